"""What the two Ryu apps share: OS-Ken's events, passed on to a controller in the library."""

import logging
from typing import Any, ClassVar, Protocol

from os_ken.base.app_manager import OSKenApp
from os_ken.controller import ofp_event
from os_ken.controller.handler import DEAD_DISPATCHER, MAIN_DISPATCHER, set_ev_cls
from os_ken.lib import hub
from os_ken.ofproto import ofproto_v1_3 as ofp

from floodward.apps.events import EVENTS, Event
from floodward.apps.outlets import Outlets
from floodward.openflow.fabric import Fabric
from floodward.openflow.objections import read_objection
from floodward.openflow.pacing import Notices

TICK_S = 0.04
MAX_WAITING_EVENTS = 16384

log = logging.getLogger(__name__)


class Controller(Protocol):
    fabric: Fabric
    outlets: Outlets

    def start(self) -> None: ...

    def stop(self) -> None: ...

    def connect(self, channel: Any) -> None: ...

    def tick(self) -> None: ...


class ControllerApp(OSKenApp):  # type: ignore[misc]
    OFP_VERSIONS: ClassVar = [ofp.OFP_VERSION]
    _EVENTS: ClassVar = EVENTS

    def __init__(self, controller: Controller) -> None:
        super().__init__()
        self.controller = controller
        self._notices = Notices(log)
        self._unsent_events = hub.Queue()
        controller.outlets.notify = self._notify

    def start(self) -> Any:
        super().start()
        self.controller.start()
        hub.spawn(self._send_events)
        return hub.spawn(self._keep_time)

    def close(self) -> None:
        self.controller.stop()

    def _notify(self, event: Event) -> None:
        if self._unsent_events.qsize() < MAX_WAITING_EVENTS:
            self._unsent_events.put(event)
        else:
            self._notices.warn("events", "an app takes its events too slowly, so some are left out")

    def _send_events(self) -> None:
        """In a thread of its own, since sending waits for room in each app's queue."""
        while True:
            self.send_event_to_observers(self._unsent_events.get())

    def _keep_time(self) -> None:
        while True:
            hub.sleep(TICK_S)
            try:
                self.controller.tick()
            except Exception:  # without the next tick, inspection would lapse
                if self._notices.due("tick"):
                    log.exception("fault in the controller's upkeep")

    @set_ev_cls(ofp_event.EventOFPStateChange, [MAIN_DISPATCHER, DEAD_DISPATCHER])  # type: ignore[untyped-decorator]
    def connection_changed(self, event: Any) -> None:
        if event.state == DEAD_DISPATCHER:
            self.controller.fabric.disconnect(event.datapath)
        else:
            self.controller.connect(event.datapath)

    @set_ev_cls(ofp_event.EventOFPPortStateChange, MAIN_DISPATCHER)  # type: ignore[untyped-decorator]
    def port_changed(self, event: Any) -> None:
        self.controller.fabric.refresh_soon()

    @set_ev_cls(ofp_event.EventOFPBarrierReply, MAIN_DISPATCHER)  # type: ignore[untyped-decorator]
    def barrier_answered(self, event: Any) -> None:
        if switch := self.controller.fabric.switch_of(event.msg.datapath):
            switch.barrier_answered(event.msg.xid)

    @set_ev_cls(ofp_event.EventOFPFlowRemoved, MAIN_DISPATCHER)  # type: ignore[untyped-decorator]
    def rule_removed(self, event: Any) -> None:
        if switch := self.controller.fabric.switch_of(event.msg.datapath):
            switch.rule_removed(event.msg.cookie, event.msg.table_id, event.msg.priority)

    @set_ev_cls(ofp_event.EventOFPErrorMsg, MAIN_DISPATCHER)  # type: ignore[untyped-decorator]
    def switch_objected(self, event: Any) -> None:
        objection = read_objection(event.msg)
        switch = self.controller.fabric.switch_of(event.msg.datapath)
        if objection.advice:
            self._notices.warn(objection.advice, "%s", objection.advice)
        if switch and objection.rule_needs_room:
            switch.no_room_for(event.msg.xid)
