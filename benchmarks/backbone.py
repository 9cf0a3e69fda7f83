"""Emulated switches in a star: one for each subdomain's controller, around the centre's."""

import struct
import time
from collections.abc import Callable, Sequence

import numpy as np
from os_ken.ofproto import ofproto_v1_3 as ofp

from benchmarks.processes import wait_for
from benchmarks.switches import UPLINK, UPLINK_PORT, Switch, Switches, packet_ins
from floodward.openflow import pipeline, wire

BACKBONE = UPLINK  # the name of each subdomain's port to the centre's switch
_CHECK_EVERY_S = 0.3
_PROBE = pipeline.Reason.PROBE << pipeline._REASON_SHIFT


class _Core(Switch):
    """It carries the centre's probes, and keeps the matches of its admission and forwarding rules."""

    def __init__(self, port: int, edges: Sequence[Switch]) -> None:
        self._rules: dict[int, set[bytes]] = {pipeline.ADMIT: set(), pipeline.FORWARD: set()}
        self._edges = edges
        super().__init__(0x1000, port)

    def routed(self) -> int:
        """How many devices can both send and be reached."""
        return min(map(len, self._rules.values()))

    def _ports(self) -> bytes:
        return b"".join(
            struct.pack("!I4x6s2x16s32x", port, bytes([6, 1, 0, 0, 0, port]), f"core-eth{port}".encode())
            for port in range(1, len(self._edges) + 1)
        )

    def _obey(self, kind: int, xid: int, body: bytes) -> None:
        super()._obey(kind, xid, body)
        if kind == ofp.OFPT_FLOW_MOD:
            cookie, table, command, match_size = struct.unpack_from("!Q8xBB24xH", body)
            if table in self._rules and command == ofp.OFPFC_ADD and cookie & wire.TAG_LINGERS:
                self._rules[table].add(body[44 : 40 + match_size])
        elif kind == ofp.OFPT_PACKET_OUT:
            actions_size, port = struct.unpack_from("!8xH10xI", body)
            edge, frame = self._edges[port - 1], np.frombuffer(body[16 + actions_size :], np.uint8)
            if cookie := edge.cookies.get(wire.TAG_QUESTION):
                probe = packet_ins(cookie, np.array([UPLINK_PORT]), frame[None], _PROBE)
                edge.queue(probe.tobytes())


class Star(Switches):
    def __init__(self, centre_port: int, subdomain_ports: Sequence[int]) -> None:
        self.edges = [Switch(1, port) for port in subdomain_ports]
        self.core = _Core(centre_port, self.edges)
        self.all = [*self.edges, self.core]
        self.serve_until(
            "the controllers' rules", lambda: all(wire.TAG_QUESTION in one.cookies for one in self.all)
        )

    def serve_until(self, what: str, holds: Callable[[], object], seconds: float = 60) -> None:
        def check_and_serve() -> bool:
            if holds():
                return True
            end = time.monotonic() + _CHECK_EVERY_S
            while (left := end - time.monotonic()) > 0:
                self.turn(left)
            return False

        wait_for(what, check_and_serve, seconds)
