"""EAP over RADIUS (RFC 3579). pyrad signs the requests and checks both authenticators of each reply."""

import logging
import random
import socket
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from pyrad import packet
from pyrad.dictionary import Dictionary

from floodward.access.dot1x import attributes
from floodward.access.dot1x.queries import SILENCE, Answer, Query, Reply
from floodward.access.private_files import keep_private
from floodward.errors import FloodwardError

PORT = 1812
FIRST_WAIT_S = 0.3  # each later one is about twice the last (RFC 5080, 2.2.1)
GIVE_UP_S = 5
MAX_IN_FLIGHT = 64  # more would only queue at the server, and be sent again

_VERDICTS = (packet.AccessAccept, packet.AccessReject, packet.AccessChallenge)
_LONGEST_REPLY = 4096
_NO_NAMES = Dictionary()

log = logging.getLogger(__name__)


@dataclass
class _Pending:
    query: Query
    reply: Reply
    since: float
    request: Any = None
    due: float = 0
    wait_s: float = FIRST_WAIT_S


class RadiusClient:
    def __init__(self, address: tuple[Any, ...], secret: bytes, subdomain: str, title: str) -> None:
        self.link: socket.socket | None = None  # not blocking
        self.address = address
        self._secret = secret
        self._nas = (subdomain or "floodward").encode()
        self._title = title
        self._backlog: deque[_Pending] = deque()
        self._in_flight: dict[int, _Pending] = {}
        self._free = deque(range(256))
        self._last_heard = self._last_forgery = self._next_warning = 0.0

    def ask(self, query: Query, reply: Reply) -> None:
        self._backlog.append(_Pending(query, reply, time.monotonic()))
        self._launch()

    def poll(self) -> None:
        if not self._in_flight:
            return
        with suppress(OSError):
            for _ in range(4 * MAX_IN_FLIGHT):
                if self.link:
                    self._receive(self.link.recv(_LONGEST_REPLY))
        now = time.monotonic()
        for number, pending in list(self._in_flight.items()):
            if now - pending.since >= GIVE_UP_S:
                self._report_silence(pending.since, now)
                self._finish(number, SILENCE)
            elif now >= pending.due:
                self._send(pending)
        while self._backlog and now - self._backlog[0].since >= GIVE_UP_S:
            self._backlog.popleft().reply(SILENCE)
        self._launch()

    def close(self) -> None:
        if self.link:
            self.link.close()
        self.link = None

    def _launch(self) -> None:
        while self._backlog and len(self._in_flight) < MAX_IN_FLIGHT:
            number, pending = self._free.popleft(), self._backlog.popleft()
            pending.request, pending.since = self._request(number, pending.query), time.monotonic()
            self._in_flight[number] = pending
            self._send(pending)

    def _request(self, number: int, query: Query) -> Any:
        request = packet.AuthPacket(id=number, secret=self._secret, dict=_NO_NAMES)
        for code, values in attributes.of_request(query, self._nas).items():
            request[code] = values
        request.add_message_authenticator()
        return request

    def _send(self, pending: _Pending) -> None:
        if self.link:
            wait_s = pending.wait_s * random.uniform(0.9, 1.1)
            pending.due, pending.wait_s = time.monotonic() + wait_s, 2 * wait_s
            with suppress(OSError):  # like a loss on the way
                self.link.connect(self.address)  # each time, since there may have been no route before
                self.link.send(pending.request.RequestPacket())

    def _receive(self, data: bytes) -> None:
        try:
            reply = packet.Packet(packet=data, dict=_NO_NAMES)
        except packet.PacketError:
            return
        pending = self._in_flight.get(reply.id)
        if pending is None or reply.code not in _VERDICTS:
            return
        if not pending.request.VerifyReply(reply, enforce_ma=True):
            self._last_forgery = time.monotonic()
            return
        if self._next_warning:
            log.info("%s answers again", self._title)
        self._last_heard, self._next_warning = time.monotonic(), 0
        self._finish(reply.id, attributes.answer_in(reply))

    def _finish(self, number: int, answer: Answer) -> None:
        self._free.append(number)
        self._in_flight.pop(number).reply(answer)

    def _report_silence(self, since: float, now: float) -> None:
        if self._last_heard < since and now >= self._next_warning:
            self._next_warning = now + 60
            fault = "sends replies that fail their check" if self._last_forgery > since else "does not answer"
            log.warning(
                "%s %s: it is down, or has another shared secret. Nobody new gets in by 802.1X",
                self._title,
                fault,
            )


def site_server(where: str, secret_file: Path, subdomain: str) -> RadiusClient:
    try:
        parts = urlsplit(f"//[{where}]" if where.count(":") > 1 and "[" not in where else f"//{where}")
        if not parts.hostname or parts.path or parts.username or parts.port == 0:
            raise ValueError("it is not HOST or HOST:PORT")
        found = socket.getaddrinfo(parts.hostname, parts.port or PORT, type=socket.SOCK_DGRAM)
    except (ValueError, OSError) as error:
        raise FloodwardError(f"--radius {where!r}: {error}") from error
    family, kind, _, _, address = min(found, key=lambda choice: choice[0])  # servers list clients by IPv4
    client = RadiusClient(address, _read_secret(secret_file), subdomain, f"the RADIUS server at {where}")
    client.link = socket.socket(family, kind)
    client.link.setblocking(False)
    return client


def _read_secret(path: Path) -> bytes:
    try:
        lines = path.read_text(encoding="utf-8-sig").strip().splitlines()
    except OSError as error:
        raise FloodwardError(f"--radius-secret-file {path}: {error.strerror}") from error
    except UnicodeDecodeError:
        raise FloodwardError(f"--radius-secret-file {path} is not UTF-8") from None
    if len(lines) != 1:
        raise FloodwardError(f"--radius-secret-file {path} should hold one line, the shared secret")
    keep_private(path)
    return lines[0].encode()
