"""A subdomain's controller: it admits devices, judges what they send, and blocks attackers at their own port.

ryu-manager controller/subdomain.py --enrol 600
"""

from typing import Any

from os_ken.cfg import CONF
from os_ken.controller import ofp_event
from os_ken.controller.handler import MAIN_DISPATCHER, set_ev_cls

from floodward.apps.app import ControllerApp
from floodward.config import subdomain_settings
from floodward.subdomain.controller import Subdomain
lazy from floodward.federation.member import Member

_COUNTERS = [
    ofp_event.EventOFPTableStatsReply,
    ofp_event.EventOFPFlowStatsReply,
    ofp_event.EventOFPMeterStatsReply,
]


class SubdomainApp(ControllerApp):
    controller: Subdomain

    def __init__(self, *_args: Any, **_contexts: Any) -> None:
        settings = subdomain_settings(CONF)
        if settings.bus:
            super().__init__(Member(settings, settings.bus))
        else:
            super().__init__(Subdomain(settings))

    @set_ev_cls(_COUNTERS, MAIN_DISPATCHER)  # type: ignore[untyped-decorator]
    def counters_read(self, event: Any) -> None:
        self.controller.reporter.tally.hear(event.msg)
