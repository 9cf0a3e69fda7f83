"""An OS-Ken app that parses each packet-in, asks scikit-learn, and replies. It is spared the features."""

from typing import Any

import numpy as np
from os_ken.controller import ofp_event
from os_ken.controller.handler import MAIN_DISPATCHER, set_ev_cls
from os_ken.ofproto import ofproto_v1_3 as ofp
from os_ken.ofproto import ofproto_v1_3_parser as parser

from benchmarks.peers.parsing_app import ParsingApp
from benchmarks.peers.scikit_learn import Committee
from floodward.detect.model import load_model


class VotingApp(ParsingApp):
    def __init__(self) -> None:
        super().__init__()
        model = load_model("default")
        self._committee, self._row = Committee(model), np.zeros((1, len(model.inputs)), np.float32)

    @set_ev_cls(ofp_event.EventOFPPacketIn, MAIN_DISPATCHER)  # type: ignore[untyped-decorator]
    def packet_in(self, event: Any) -> None:
        super().packet_in(event)
        self._committee.flags(self._row)
        message, actions = event.msg, [parser.OFPActionOutput(ofp.OFPP_NORMAL)]
        switch, port = message.datapath, message.match["in_port"]
        switch.send_msg(parser.OFPPacketOut(switch, ofp.OFP_NO_BUFFER, port, actions, message.data))
