"""A Ryu app that hears of Floodward's blocks and admissions.

ryu-manager controller/subdomain.py examples/watcher.py --enrol 600
"""

from ryu.base import app_manager
from ryu.controller.handler import set_ev_cls

from floodward.apps.events import EventAdmission, EventBlock, EventStranger, EventUnblock


class Watcher(app_manager.RyuApp):
    @set_ev_cls(EventAdmission)
    def admitted(self, event):
        self.logger.info("watcher: %s is in, on %s", event.device.name, event.device.place.name)

    @set_ev_cls(EventStranger)
    def appeared(self, event):
        self.logger.info("watcher: %s is waiting", event.device.mac)

    @set_ev_cls(EventBlock)
    def blocked(self, event):
        block = event.block
        self.logger.info("watcher: block %s stops %s: %s", block.id, event.name or block.source, block.attack)

    @set_ev_cls(EventUnblock)
    def unblocked(self, event):
        self.logger.info(
            "watcher: block %s %s", event.block.id, "was lifted" if event.lifted else "has ended"
        )
