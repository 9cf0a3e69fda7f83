"""Enough of an MQTT 3.1.1 broker for the lab's hubs, so that users need not install one."""

import socketserver
import threading
from contextlib import suppress
from typing import ClassVar

from paho.mqtt.client import topic_matches_sub
from paho.mqtt.enums import MessageType


def _packet(kind: int, body: bytes = b"") -> bytes:
    size, length = len(body), bytearray()
    while size > 127:
        size, digit = divmod(size, 128)
        length.append(digit | 128)
    return bytes([kind, *length, size]) + body


def _split_text(body: bytes) -> tuple[str, bytes]:
    end = 2 + int.from_bytes(body[:2], "big")
    return body[2:end].decode(), body[end:]


class Session(socketserver.StreamRequestHandler):
    """One client. Messages are taken at QoS 0 or 1, passed on at 0, and not retained."""

    timeout = 120
    disable_nagle_algorithm = True
    _sessions: ClassVar[set[Session]] = set()

    def handle(self) -> None:
        self._filters: list[str] = []
        self._writing = threading.Lock()
        self._sessions.add(self)
        with suppress(OSError, IndexError, UnicodeError):  # the client left, or does not speak MQTT
            while self._answer(self.rfile.read(1)[0], self._read_body()):
                pass
        self._sessions.remove(self)

    def _read_body(self) -> bytes:
        size = 0
        for shift in (0, 7, 14):  # bodies of 2 MB and more are not taken
            digit = self.rfile.read(1)[0]
            size |= (digit & 127) << shift
            if digit < 128:
                return self.rfile.read(size)
        raise ConnectionAbortedError

    def _send(self, kind: int, body: bytes = b"") -> None:
        with self._writing, suppress(OSError):
            self.request.sendall(_packet(kind, body))

    def _answer(self, header: int, body: bytes) -> bool:
        match header & 0xF0:
            case MessageType.CONNECT:
                self._send(MessageType.CONNACK, b"\0\0")
            case MessageType.PINGREQ:
                self._send(MessageType.PINGRESP)
            case MessageType.SUBSCRIBE:
                self._subscribe(body[:2], body[2:])
            case MessageType.PUBLISH if header >> 1 & 3 <= 1:
                self._publish(body, acknowledged=bool(header & 2))
            case _:
                return False
        return True

    def _subscribe(self, identifier: bytes, requests: bytes) -> None:
        granted = b""
        while requests:
            topic_filter, rest = _split_text(requests)
            self._filters.append(topic_filter)
            requests, granted = rest[1:], granted + b"\0"
        self._send(MessageType.SUBACK, identifier + granted)

    def _publish(self, body: bytes, acknowledged: bool) -> None:
        topic, rest = _split_text(body)
        if acknowledged:
            self._send(MessageType.PUBACK, rest[:2])
            body = body[: len(body) - len(rest)] + rest[2:]
        for session in self._sessions.copy():
            if session.server is self.server and any(topic_matches_sub(f, topic) for f in session._filters):
                session._send(MessageType.PUBLISH, body)
