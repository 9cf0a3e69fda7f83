"""The connection to one switch: OS-Ken's Datapath with its two loops replaced by batched ones.

Only this module and the listener rely on OS-Ken's internals; tests/openflow/test_channel.py guards them.
"""

import contextlib
import logging
import ssl
import time
from typing import Any, Protocol

import numpy as np
from os_ken.base.app_manager import Datapath  # its own module cannot be imported first
from os_ken.controller import ofp_event
from os_ken.controller.handler import DEAD_DISPATCHER
from os_ken.exception import OFPTruncatedMessage, OFPUnknownVersion
from os_ken.lib import hub
from os_ken.ofproto import ofproto_parser, ofproto_v1_5
from os_ken.ofproto import ofproto_v1_3 as ofp

from floodward.kernel import Array
from floodward.openflow import wire
from floodward.openflow.pacing import Notices
from floodward.packets.batch import FRAME, Frames

# Room for the largest message twice over, yet small enough that one batch takes a few milliseconds.
BUFFER_SIZE = 1 << 17
MAX_BATCH = BUFFER_SIZE // wire.SMALLEST_PACKET_IN
# With this much unsent, a switch gets rules but no more packets; with the second, it is disconnected.
CONGESTED_BYTES = 1 << 21
STALLED_BYTES = 1 << 25

log = logging.getLogger(__name__)
_notices = Notices(log)


class Receiver(Protocol):
    def traffic(self, frames: Frames, tickets: Array) -> None: ...

    def web(self, frames: Frames, tickets: Array) -> None: ...

    def question(self, packet_in: Any) -> None: ...


def _plain_hello(hello: bytearray) -> bytearray:
    """A later version and unknown elements must be tolerated. OS-Ken fails on one, and on padding."""
    at, bitmap = wire.HEADER_SIZE, bytearray()
    while length := int.from_bytes(hello[at + 2 : at + 4], "big"):
        if int.from_bytes(hello[at : at + 2], "big") == ofp.OFPHET_VERSIONBITMAP:
            bitmap = hello[at : at + length]
        at += length + -length % 8
    version, size = min(hello[0], ofproto_v1_5.OFP_VERSION), wire.HEADER_SIZE + len(bitmap)
    return bytearray([version, ofp.OFPT_HELLO, *divmod(size, 256)]) + hello[4 : wire.HEADER_SIZE] + bitmap


class Channel(Datapath):  # type: ignore[misc]
    """Sending never blocks or yields, so a stalled switch holds up nobody and handlers run undisturbed."""

    def __init__(self, socket: Any, address: Any) -> None:
        self.receiver: Receiver | None = None
        self.unsent = 0
        self._outbox = hub.Queue()
        self._asked: set[tuple[int, int | None]] = set()  # types of message, and of statistics
        self._plain_socket = None if isinstance(socket, ssl.SSLSocket) else socket.fd
        super().__init__(socket, address)
        # Mininet looks for its controller with telnet, and reads our greeting as its shell's output. It
        # crashes on what is not UTF-8, and after a byte of 1 waits for ever for a process ID. So begin at 2.
        self.xid = 1

    def send(self, buf: Any, close_socket: bool = False) -> bool:
        if self.state == DEAD_DISPATCHER:
            return False
        if self._plain_socket and not self.unsent and not close_socket:
            with contextlib.suppress(OSError):  # the sending loop meets the same error, and deals with it
                buf = buf[self._plain_socket.send(buf) :]
        if len(buf) and self.unsent <= STALLED_BYTES:
            self.unsent += len(buf)
            self._outbox.put((bytes(buf), close_socket))
            if self.unsent > STALLED_BYTES:
                self._hang_up("it has stopped reading")
        return True

    def set_xid(self, msg: Any) -> Any:
        self._asked.add((msg.cls_msg_type, getattr(msg, "cls_stats_type", None)))
        return super().set_xid(msg)

    def _hang_up(self, reason: str) -> None:
        _notices.warn(
            (self.address[0], reason), "dropped the connection from %s: %s", self.address[0], reason
        )
        with contextlib.suppress(OSError):
            self.socket.shutdown(2)

    def _send_loop(self) -> None:
        try:
            last = False
            while not last:
                data, last = self._outbox.get()
                self.socket.sendall(data)
                self.unsent -= len(data)
            self._close_write()
        except OSError as error:
            self._hang_up(f"cannot send ({error})")

    def _recv_loop(self) -> None:
        buffer = np.empty(BUFFER_SIZE, np.uint8)
        view = buffer.data
        frames, tickets = np.zeros(MAX_BATCH, FRAME), np.zeros(MAX_BATCH, wire.TICKET)
        spans = np.zeros(BUFFER_SIZE // wire.HEADER_SIZE, wire.SPAN)
        size = 0
        while self.state != DEAD_DISPATCHER and (received := self._receive(view[size:])):
            size, now = size + received, time.monotonic()
            frame_count, span_count, used = wire.split(buffer, size, now, frames, tickets, spans)
            if used == wire.BROKEN:
                self._hang_up("it does not speak OpenFlow")
                return
            if frame_count and self.receiver:
                self._guarded(self.receiver.traffic, Frames(buffer, frames[:frame_count]), tickets)
            if span_count:
                frame_count, span_count = wire.gather_web(buffer, spans[:span_count], now, frames, tickets)
                if frame_count and self.receiver:
                    self._guarded(self.receiver.web, Frames(buffer, frames[:frame_count]), tickets)
                for start, length, is_question in spans[:span_count].tolist():
                    self._dispatch(bytearray(view[start : start + length]), is_question)
            size -= used
            if size and used:
                buffer[:size] = buffer[used : used + size]
            hub.sleep(0)  # a busy socket never blocks, and the other switches need their turn

    def _receive(self, room: memoryview) -> int:
        while self.state != DEAD_DISPATCHER:
            try:
                return int(self.socket.recv_into(room))
            except TimeoutError:
                continue
            except EOFError, OSError:
                break
        return 0

    def _dispatch(self, data: bytearray, is_question: bool) -> None:
        if data[1] == ofp.OFPT_HELLO:
            data = _plain_hello(data)
        header = ofproto_parser.header(data)
        if header[0] not in self.supported_ofp_version and header[1] != self.ofproto.OFPT_HELLO:
            return  # the rest of a handshake that has failed
        if not self._is_safe_to_parse(data):
            self._hang_up("it sent a malformed or unasked message")
            return
        try:
            message = ofproto_parser.msg(self, *header, data)
        except OFPTruncatedMessage, OFPUnknownVersion:
            self._hang_up("it sent a malformed or unasked message")
            return
        if message is None:
            return
        if is_question:
            if self.receiver:
                self._guarded(self.receiver.question, message)
            return
        event = ofp_event.ofp_msg_to_ev(message)
        self.ofp_brick.send_event_to_observers(event, self.state)
        for handler in list(self.ofp_brick.get_handlers(event, self.state)):
            self._guarded(handler, event)

    def _is_safe_to_parse(self, data: bytearray) -> bool:
        """OS-Ken loops for ever on a list with an entry of length zero. These messages hold such lists."""
        version, kind = data[:2]
        if kind == ofp.OFPT_ERROR:  # its handler takes the reason for a failed greeting to be ASCII
            return int.from_bytes(data[8:10], "big") != ofp.OFPET_HELLO_FAILED or data[12:].isascii()
        if version != ofp.OFP_VERSION:
            return True
        if kind == ofp.OFPT_MULTIPART_REPLY:
            return (ofp.OFPT_MULTIPART_REQUEST, int.from_bytes(data[8:10], "big")) in self._asked
        if kind == ofp.OFPT_QUEUE_GET_CONFIG_REPLY:
            return (ofp.OFPT_QUEUE_GET_CONFIG_REQUEST, None) in self._asked
        return bool(kind != ofp.OFPT_FLOW_MOD)

    def _guarded(self, handler: Any, *arguments: Any) -> None:
        # One packet that trips a fault must not cost every device its switch connection.
        try:
            handler(*arguments)
        except Exception:
            if _notices.due(handler.__name__):
                log.exception("fault while handling a packet from switch %s", self.id)
