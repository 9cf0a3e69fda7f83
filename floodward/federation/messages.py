"""What controllers say to each other. Every message travels in an envelope that carries the version."""

from ipaddress import ip_address
from typing import Annotated

import msgspec

from floodward.config import CENTRE
from floodward.state import Attachment, Host, Mac, OutsideBan, Pardon, Request, Text

VERSION = 3
BUCKETS = 64
MAX_SUBDOMAINS = 256
MAX_NOTE = 16384
MAX_NAMED = 4096  # blocks, MACs and addresses in one order
_CENTRES_ORDERS = ("unblock", "block", "allow", "disallow", "approve", "mistake", "fetch")


class Told(msgspec.Struct, frozen=True, tag=True):
    """A subdomain's report. It travels as text, so that a bad one cannot spoil the claims beside it."""

    subdomain: Text
    table: Text
    name: str  # its key there
    body: str

    @property
    def key(self) -> str:
        return f"{self.subdomain}/{self.table}/{self.name}"


type Record = Host | OutsideBan | Pardon | Attachment | Told
BucketNumber = Annotated[int, msgspec.Meta(ge=0, lt=BUCKETS)]


class _Message(msgspec.Struct, frozen=True, tag=True):
    pass


class Changes(_Message, frozen=True):
    """From a subdomain, its claims. From the centre, its decisions."""

    records: list[Record]
    gone: list[str]


class Pulse(_Message, frozen=True):
    """The sender lives. A receiver whose copy has other digests has missed something."""

    connection: Text  # differs after each break, in which an answer may have been lost
    digests: Annotated[list[int], msgspec.Meta(max_length=BUCKETS)]  # none while the sender is unsure


class Want(_Message, frozen=True):
    buckets: Annotated[list[BucketNumber], msgspec.Meta(max_length=BUCKETS)]


class Bucket(_Message, frozen=True):
    """All the sender's records in one bucket."""

    number: BucketNumber
    records: list[Record]


class Stopping(_Message, frozen=True):
    """A subdomain's controller has been told to stop."""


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


class Note(_Message, frozen=True):
    """For one other subdomain alone. The centre passes it on if its sender is the true one."""

    sender: Text
    to: Text
    body: Annotated[bytes, msgspec.Meta(max_length=MAX_NOTE)]


class Order(_Message, frozen=True):
    """An operator's request. The centre passes it on, and each subdomain changes only its own records."""

    sender: Text
    request: Request

    def __post_init__(self) -> None:
        request = self.request
        if request.action not in orders_of(self.sender):
            raise ValueError(f"{self.sender} may not order {request.action}")
        if len(request.ids) + len(request.macs) + len(request.addresses) > MAX_NAMED:
            raise ValueError("an order names too many")


def orders_of(sender: str) -> tuple[str, ...]:
    """What one controller may ask of others."""
    return _CENTRES_ORDERS if sender == CENTRE else ("unblock",)


class Evidence(_Message, frozen=True):
    """A subdomain's answer to the order to fetch a block's capture."""

    block_id: Text
    capture: Annotated[bytes, msgspec.Meta(max_length=1 << 20)]


Replication = Changes | Bucket | Pulse
type Message = Replication | Want | Stopping | ProbeMe | Heard | Locate | Found | Note | Order | Evidence


class _Envelope(msgspec.Struct):
    version: int
    message: msgspec.Raw


_message_decoder = msgspec.json.Decoder(Message)
_record_decoder = msgspec.json.Decoder(Record)


def encode(message: Message) -> bytes:
    return msgspec.json.encode(_Envelope(VERSION, msgspec.Raw(msgspec.json.encode(message))))


def decode(data: bytes) -> Message:
    """Raises ValueError for anything but a message of this version."""
    try:
        envelope = msgspec.json.decode(data, type=_Envelope)
        if envelope.version != VERSION:
            raise ValueError(f"it has format {envelope.version}, not {VERSION}")
        message: Message = _message_decoder.decode(envelope.message)
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from error
    return message


def as_received(record: Record) -> Record:
    """The record as others will hold it: a 0 that becomes 0.0 on the way would spoil its digest."""
    received: Record = _record_decoder.decode(msgspec.json.encode(record))
    return received
