"""The subdomain app with an engine that obeys UDP ports, so that tests can cause each verdict and block."""

import numpy as np
from floodward.controller.subdomain import SubdomainApp

from floodward.detect.blocks import DEFER, DROP, SETTLE, Block
from floodward.engine import Counts, Outcome
from floodward.packets.batch import ENDS, RELAYED, UDP, address_from_halves, mac_text
from floodward.subdomain import controller as subdomain

VERDICTS = {7001: DEFER, 7002: SETTLE, 7003: DROP}
BLOCKS = {7010: ("sender", "drop"), 7011: ("flow", "drop"), 7012: ("flow", "limit"), 7013: ("crowd", "drop")}


class ScriptedEngine:
    def __init__(self, model, **_options):
        self.model = model
        self.counts = Counts(0, 0, 0, 0)

    def allow(self, networks):
        pass

    def forgive(self, address):
        pass

    def outgoing(self, *_):
        return np.zeros(0, int), np.zeros(0, ENDS)

    def process(self, packets):
        """`connections` counts the held UDP packets."""
        verdicts, blocks = np.zeros(len(packets), np.uint8), []
        held = np.flatnonzero(packets["held"] & (packets["protocol"] == UDP) & (packets["origin"] != RELAYED))
        self.counts = Counts(self.counts.packets + len(packets), self.counts.connections + len(held), 0, 0)
        for position in held:
            packet = packets[position]
            port = int(packet["dst_port"])
            verdicts[position] = VERDICTS.get(port, 0)
            if port in BLOCKS:
                blocks.append(block_for(packet, *BLOCKS[port]))
        return Outcome(verdicts, blocks, np.zeros(len(packets), np.int32))


def block_for(packet, scope, action):
    source = address_from_halves(packet["src_high"], packet["src_low"])
    target = address_from_halves(packet["dst_high"], packet["dst_low"])
    udp = {"ip_proto": UDP, "ipv4_dst": str(target)}
    match = {
        "sender": {"ipv4_src": str(source)},
        "flow": {"ipv4_src": str(source), **udp, "udp_dst": 9000},
        "crowd": udp,
    }[scope]
    mac, origin = mac_text(packet["src_mac"]), int(packet["origin"])
    source = None if scope == "crowd" else source
    return Block(
        scope, "test flood", action, source, mac, origin, target, {"eth_type": 0x800, **match}, 0, 0.01
    )


class ScriptedApp(SubdomainApp):
    def __init__(self, *args, **contexts):
        subdomain.Engine = ScriptedEngine
        super().__init__(*args, **contexts)
