"""What controllers say to each other. Every message travels in an envelope that carries the version."""

from ipaddress import ip_address
from typing import Annotated, TypeAlias

import msgspec

from floodward.state import Host, Mac, Text

VERSION = 1


class _Message(msgspec.Struct, frozen=True, tag=True):
    pass


class RollCall(_Message, frozen=True):
    """The centre has started or reconnected, and asks each subdomain to join again."""


class Join(_Message, frozen=True):
    """A subdomain's whole list. The centre answers with the lists of the others."""

    hosts: list[Host]


class Hosts(_Message, frozen=True):
    """One subdomain's whole list, relayed."""

    subdomain: Text
    hosts: list[Host]


class Update(_Message, frozen=True):
    subdomain: Text
    mac: Mac
    host: Host | None  # None once it is neither certified nor blocked


class ProbeMe(_Message, frozen=True):
    """A subdomain's backbone port has come up."""


class Heard(_Message, frozen=True):
    """A probe from the centre's switch has reached a subdomain's backbone port."""

    token: Annotated[bytes, msgspec.Meta(max_length=64)]


class Locate(_Message, frozen=True):
    """Who has this MAC or, if none is given, this address? Sent to the centre, and by it to the others."""

    asker: Mac
    address: Text
    mac: Mac | None

    def __post_init__(self) -> None:
        ip_address(self.address)


class Found(_Message, frozen=True):
    """The owner's confirmation. Sent to the centre, and by it to the asker's subdomain."""

    asker: Mac
    mac: Mac


Message: TypeAlias = RollCall | Join | Hosts | Update | ProbeMe | Heard | Locate | Found


class _Envelope(msgspec.Struct):
    version: int
    message: msgspec.Raw


def encode(message: Message) -> bytes:
    return msgspec.json.encode(_Envelope(VERSION, msgspec.Raw(msgspec.json.encode(message))))


def decode(data: bytes) -> Message:
    """Raises ValueError for anything but a message of this version."""
    try:
        envelope = msgspec.json.decode(data, type=_Envelope)
        if envelope.version != VERSION:
            raise ValueError(f"it has format {envelope.version}, not {VERSION}")
        message: Message = msgspec.json.decode(envelope.message, type=Message)
    except msgspec.DecodeError as error:
        raise ValueError(str(error)) from error
    return message
