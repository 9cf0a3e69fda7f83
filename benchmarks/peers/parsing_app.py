"""An OS-Ken app that parses each packet-in, and does nothing more."""

from typing import Any, ClassVar

from os_ken.base.app_manager import OSKenApp
from os_ken.controller import ofp_event
from os_ken.controller.handler import MAIN_DISPATCHER, set_ev_cls
from os_ken.lib.packet.packet import Packet
from os_ken.ofproto import ofproto_v1_3 as ofp


class ParsingApp(OSKenApp):  # type: ignore[misc]
    OFP_VERSIONS: ClassVar = [ofp.OFP_VERSION]

    @set_ev_cls(ofp_event.EventOFPPacketIn, MAIN_DISPATCHER)  # type: ignore[untyped-decorator]
    def packet_in(self, event: Any) -> None:
        Packet(event.msg.data)
