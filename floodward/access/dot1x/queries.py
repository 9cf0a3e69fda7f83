"""One step of an authentication, as it passes between the authenticator and whoever judges it."""

from collections.abc import Callable
from typing import Annotated, Literal

import msgspec

from floodward.access.dot1x.eapol import MAX_EAP
from floodward.state import Mac, Text

MAX_ATTRIBUTE = 253  # bytes in one RADIUS attribute

_Packet = Annotated[bytes, msgspec.Meta(max_length=MAX_EAP)]
_State = Annotated[bytes, msgspec.Meta(max_length=MAX_ATTRIBUTE)]


class Query(msgspec.Struct, frozen=True):
    mac: Mac
    port: Text
    identity: Annotated[bytes, msgspec.Meta(min_length=1, max_length=MAX_ATTRIBUTE)]
    eap: _Packet
    state: _State = b""  # from the previous answer


class Answer(msgspec.Struct, frozen=True):
    verdict: Literal["challenge", "accept", "reject", "silence"]
    eap: _Packet = b""
    state: _State = b""
    user: bytes = b""  # whom the server accepted
    lifetime_s: Annotated[float, msgspec.Meta(ge=0)] = 0  # of a session or a challenge, or 0
    vlan: int = 0  # the one that the server confines it to, if any
    why: Annotated[str, msgspec.Meta(pattern=r"^[ -~]{0,200}\Z")] = ""


SILENCE = Answer("silence")

# Asking never waits. Each query gets exactly one reply, at once or from a later poll.
type Reply = Callable[[Answer], None]


def refusal(why: str) -> Answer:
    return Answer("reject", why=why)
