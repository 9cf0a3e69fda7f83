"""The central app, giving up on a subdomain after two seconds instead of ten minutes."""

from floodward.controller.central import CentralApp

from floodward.federation import office


class ImpatientApp(CentralApp):
    def __init__(self, *args, **contexts):
        office.LAPSE_AFTER_S = 2
        super().__init__(*args, **contexts)
