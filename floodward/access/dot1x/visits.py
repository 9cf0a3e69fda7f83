"""Queries between subdomains: a visitor's go to its home, so that its secret never has to leave there."""

import secrets
import time
from collections.abc import Callable
from typing import Literal, NamedTuple, Protocol

import msgspec

from floodward.access.dot1x.queries import SILENCE, Answer, Query, Reply
from floodward.access.dot1x.radius import GIVE_UP_S
from floodward.state import Host

ANSWER_WITHIN_S = GIVE_UP_S + 1


class Peers(Protocol):
    are_trusted: bool  # each could speak for any other anyway

    def guardian(self, mac: str) -> Host | None:
        """The record of the other subdomain that holds this device's secret, or has revoked it."""

    def revoked_as(self, identity: str) -> str | None:
        """The MAC of a device with this identity that another subdomain has revoked."""

    def tell(self, subdomain: str, note: bytes) -> None: ...


class _Note(msgspec.Struct, frozen=True):
    version: Literal[1]
    number: int
    query: Query | None = None
    answer: Answer | None = None


class _Asked(NamedTuple):
    home: str
    reply: Reply
    deadline: float


class Visits:
    def __init__(self, serve: Callable[[str, Query, Reply], None]) -> None:
        """`serve` judges a query that the named subdomain has passed on."""
        self.peers: Peers | None = None
        self._serve = serve
        self._asked: dict[int, _Asked] = {}

    def guardian(self, mac: str) -> Host | None:
        return self.peers.guardian(mac) if self.peers else None

    def ask(self, home: str, query: Query, reply: Reply) -> None:
        number = secrets.randbits(62)
        self._asked[number] = _Asked(home, reply, time.monotonic() + ANSWER_WITHIN_S)
        self._tell(home, _Note(1, number, query=query))

    def hear(self, sender: str, data: bytes) -> None:
        """Raises ValueError for anything but a note of this version."""
        try:
            note = msgspec.msgpack.decode(data, type=_Note)
        except msgspec.DecodeError as error:
            raise ValueError(str(error)) from error
        asked = self._asked.get(note.number)
        if note.query:
            self._serve(
                sender, note.query, lambda answer: self._tell(sender, _Note(1, note.number, None, answer))
            )
        elif note.answer and asked and asked.home == sender:
            self._asked.pop(note.number).reply(note.answer)

    def poll(self) -> None:
        now = time.monotonic()
        for number in [number for number, asked in self._asked.items() if now >= asked.deadline]:
            self._asked.pop(number).reply(SILENCE)

    def _tell(self, subdomain: str, note: _Note) -> None:
        if self.peers:
            self.peers.tell(subdomain, msgspec.msgpack.encode(note))
