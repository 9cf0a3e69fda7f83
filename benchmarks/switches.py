"""Emulated OpenFlow 1.3 switches: they greet a controller, send packet-ins, and count what returns."""

import select
import socket
import struct
import time
from collections.abc import Sequence

from os_ken.ofproto import ofproto_v1_3 as ofp

from benchmarks.frames import big_endian, columns
from floodward.errors import FloodwardError
from floodward.kernel import Array

ACCESS_PORTS = 4
UPLINK_PORT, UPLINK = ACCESS_PORTS + 1, "uplink"  # of the first switch
_HEADER = struct.Struct("!BBHI")
_IN_PORT, _METADATA = bytes.fromhex("80000004"), bytes.fromhex("80000408")
_SILENCE_S = 60
_STRAGGLERS_S = 1


def _message(kind: int, xid: int = 0, body: bytes = b"") -> bytes:
    return _HEADER.pack(ofp.OFP_VERSION, kind, _HEADER.size + len(body), xid) + body


def packet_ins(cookie: int, ports: Array, frames: Array, metadata: int = 0) -> Array:
    count, size = frames.shape
    body = struct.pack("!IHBBQHH", ofp.OFP_NO_BUFFER, size, ofp.OFPR_ACTION, 0, cookie, ofp.OFPMT_OXM, 24)
    front = _HEADER.pack(ofp.OFP_VERSION, ofp.OFPT_PACKET_IN, 50 + size, 0) + body + _IN_PORT
    return columns(count, front, big_endian(ports, 4), _METADATA + struct.pack("!Q2x", metadata), frames)


class Switch:
    def __init__(self, number: int, port: int) -> None:
        self.number = number
        self.cookies: dict[int, int] = {}  # of the rules that it was given, by their tag
        self.released = 0  # packet-outs of packets that came in by a port
        self.is_described = False
        self.awaits_echo = False
        self.outbox: list[memoryview] = []
        self._unread = b""
        self._socket = socket.create_connection(("127.0.0.1", port))
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._socket.setblocking(False)
        self.queue(_message(ofp.OFPT_HELLO))

    def fileno(self) -> int:
        return self._socket.fileno()

    def queue(self, messages: bytes | memoryview) -> None:
        self.outbox.append(memoryview(messages))

    def write(self) -> None:
        self.outbox[0] = self.outbox[0][self._socket.send(self.outbox[0]) :]
        if not self.outbox[0]:
            del self.outbox[0]

    def read(self) -> None:
        if not (received := self._socket.recv(1 << 20)):
            raise FloodwardError(f"the controller dropped the connection of switch {self.number}")
        data, at = self._unread + received, 0
        while at + _HEADER.size <= len(data):
            _, kind, size, xid = _HEADER.unpack_from(data, at)
            if at + size > len(data):
                break
            if kind == ofp.OFPT_PACKET_OUT and data[at + 12] == 0:  # the top byte of in_port
                self.released += 1
            else:
                self._obey(kind, xid, data[at + _HEADER.size : at + size])
            at += size
        self._unread = data[at:]

    def _obey(self, kind: int, xid: int, body: bytes) -> None:
        if kind == ofp.OFPT_FLOW_MOD and body[17] == ofp.OFPFC_ADD:
            cookie = int.from_bytes(body[:8], "big")
            self.cookies[cookie & 0xFFFF] = cookie
        elif kind == ofp.OFPT_ECHO_REPLY:
            self.awaits_echo = False
        elif kind in (ofp.OFPT_ECHO_REQUEST, ofp.OFPT_BARRIER_REQUEST):
            self.queue(_message(kind + 1, xid, body))
        elif kind == ofp.OFPT_FEATURES_REQUEST:
            self.queue(_message(kind + 1, xid, struct.pack("!QIB11x", self.number, 0, 254)))
        elif kind == ofp.OFPT_MULTIPART_REQUEST and body[1] == ofp.OFPMP_PORT_DESC:
            self.queue(_message(kind + 1, xid, body[:2] + bytes(6) + self._ports()))
            self.is_described = True

    def _ports(self) -> bytes:
        names = [f"s{self.number}-eth{port + 1}" for port in range(ACCESS_PORTS)]
        names += [UPLINK] * (self.number == 1)
        return b"".join(
            struct.pack("!I4x6s2x16s32x", port, bytes([6, 0, 0, 0, self.number, port]), name.encode())
            for port, name in enumerate(names, 1)
        )


class Switches:
    def __init__(self, count: int, port: int) -> None:
        self.all = [Switch(number, port) for number in range(1, count + 1)]
        while not all(switch.is_described for switch in self.all):
            self._insist()
        self.deliver([])

    def turn(self, seconds: float) -> bool:
        """Whether anything could be read or written within this time."""
        readable, writable, _ = select.select(self.all, [one for one in self.all if one.outbox], [], seconds)
        for switch in readable:
            switch.read()
        for switch in writable:
            switch.write()
        return bool(readable or writable)

    def _insist(self) -> None:
        if not self.turn(_SILENCE_S):
            raise FloodwardError(f"the controller was silent for {_SILENCE_S} s")

    def deliver(self, buffers: Sequence[Array], replies: int = 0) -> tuple[float, int]:
        """Send each switch's buffer. Returns the seconds until all was handled, and the packet-outs."""
        for switch, buffer in zip(self.all, buffers, strict=False):
            switch.queue(buffer.ravel().data)
        for switch in self.all:  # a controller reads in order, so its echo shows that it has read the rest
            switch.queue(_message(ofp.OFPT_ECHO_REQUEST))
            switch.awaits_echo, switch.released = True, 0
        started = time.perf_counter()
        while any(switch.awaits_echo for switch in self.all):
            self._insist()
        ended, released = time.perf_counter(), self._released()
        while released < replies and time.perf_counter() < ended + _STRAGGLERS_S:
            self.turn(_STRAGGLERS_S)
            if self._released() > released:
                ended, released = time.perf_counter(), self._released()
        return ended - started, released

    def await_releases(self, count: int) -> None:
        """Until the last delivery has drawn this many packet-outs."""
        while self._released() < count:
            self._insist()

    def _released(self) -> int:
        return sum(switch.released for switch in self.all)
