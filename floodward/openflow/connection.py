"""A channel's life: a handshake that ends in time, an ID of its own, and an end when the switch has gone."""

import contextlib
import math
import socket
from typing import Any

from os_ken.cfg import CONF
from os_ken.controller.handler import CONFIG_DISPATCHER, HANDSHAKE_DISPATCHER, MAIN_DISPATCHER
from os_ken.lib import hub

from floodward.openflow.channel import Channel

PATIENCE = 3  # in socket timeouts, of 5 s by default
_MISS_SEND_LEN = 128  # OpenFlow's default

_latest: dict[int, _Connection] = {}  # by datapath ID


def serve(link: socket.socket, address: Any) -> None:
    patience_s = PATIENCE * CONF.socket_timeout
    with link, contextlib.closing(_Connection(link, address)) as connection:
        _notice_loss(link, patience_s)
        deadline = hub.spawn_after(patience_s, connection.end_handshake)
        try:
            connection.serve()
        finally:
            deadline.cancel()
            if _latest.get(connection.id) is connection:
                del _latest[connection.id]


def _notice_loss(link: socket.socket, within_s: float) -> None:
    """TCP alone would keep a switch that has lost its power, and its devices, for a quarter of an hour."""
    link.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    link.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, math.ceil(1000 * within_s))
    for option in (socket.TCP_KEEPIDLE, socket.TCP_KEEPINTVL):
        link.setsockopt(socket.IPPROTO_TCP, option, math.ceil(within_s / PATIENCE))


class _Connection(Channel):
    @property
    def bridge(self) -> str:
        local = self.ports.get(self.ofproto.OFPP_LOCAL)
        name = local.name.decode(errors="replace") if local else ""
        return f"{name!r} at {self.address[0]}"

    def set_state(self, state: str) -> None:
        if state == CONFIG_DISPATCHER:
            # Open vSwitch sends no packets on a `ptcp:` connection until it has had this message.
            config = self.ofproto_parser.OFPSetConfig(self, self.ofproto.OFPC_FRAG_NORMAL, _MISS_SEND_LEN)
            self.send_msg(config)
        elif state == MAIN_DISPATCHER and self.id is not None:
            if (first := _latest.get(self.id, self)).bridge != self.bridge:
                self._hang_up(
                    f"{self.bridge} has the datapath ID of {first.bridge}, {self.id:016x}. Give each its "
                    "own: in Mininet with addSwitch(NAME, dpid=ID), elsewhere in other-config:datapath-id"
                )
                return
            _latest[self.id] = self
        super().set_state(state)

    def end_handshake(self) -> None:
        if self.state in (HANDSHAKE_DISPATCHER, CONFIG_DISPATCHER):
            self._hang_up("it did not finish the OpenFlow handshake")
