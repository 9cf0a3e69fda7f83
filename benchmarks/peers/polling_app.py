"""The usual Ryu defence: poll the ports' counters, and shut a port that sends too fast."""

from typing import Any, ClassVar

from os_ken.base.app_manager import OSKenApp
from os_ken.controller import ofp_event
from os_ken.controller.handler import MAIN_DISPATCHER, set_ev_cls
from os_ken.lib import hub
from os_ken.ofproto import ofproto_v1_3 as ofp
from os_ken.ofproto import ofproto_v1_3_parser as parser

_POLL_S = 1
_MOST_PER_S = 500
_VICTIM_PORT = 1  # spared, or its answers would count as a flood


def _add_rule(switch: Any, priority: int, actions: list[Any], **match: int) -> None:
    steps = [parser.OFPInstructionActions(ofp.OFPIT_APPLY_ACTIONS, actions)]
    switch.send_msg(
        parser.OFPFlowMod(switch, priority=priority, match=parser.OFPMatch(**match), instructions=steps)
    )


class PollingApp(OSKenApp):  # type: ignore[misc]
    OFP_VERSIONS: ClassVar = [ofp.OFP_VERSION]

    def __init__(self) -> None:
        super().__init__()
        self._received: dict[int, int] = {}

    @set_ev_cls(ofp_event.EventOFPStateChange, MAIN_DISPATCHER)  # type: ignore[untyped-decorator]
    def connected(self, event: Any) -> None:
        _add_rule(event.datapath, 0, [parser.OFPActionOutput(ofp.OFPP_NORMAL)])
        hub.spawn(self._poll, event.datapath)

    def _poll(self, switch: Any) -> None:
        while switch.send_msg(parser.OFPPortStatsRequest(switch)):
            hub.sleep(_POLL_S)

    @set_ev_cls(ofp_event.EventOFPPortStatsReply, MAIN_DISPATCHER)  # type: ignore[untyped-decorator]
    def counted(self, event: Any) -> None:
        for port in event.msg.body:
            growth = port.rx_packets - self._received.get(port.port_no, port.rx_packets)
            self._received[port.port_no] = port.rx_packets
            if growth > _MOST_PER_S * _POLL_S and port.port_no != _VICTIM_PORT:
                _add_rule(event.msg.datapath, 1, [], in_port=port.port_no)
