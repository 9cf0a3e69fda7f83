"""The records that a controller stores."""

from collections.abc import Iterator
from ipaddress import ip_address
from typing import Annotated, Literal, TypeAlias, TypeVar

import msgspec

from floodward.detect.blocks import Match, Scope

VERSION = 1

Mac = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{2}(:[0-9a-f]{2}){5}\Z")]
Text = Annotated[str, msgspec.Meta(max_length=64, pattern=r"^[^\x00-\x1f\x7f-\x9f]*\Z")]


class Place(msgspec.Struct, frozen=True, order=True):
    """A switch port. Its own hardware address tells it from an earlier port with the same number."""

    switch: int
    port: int
    hardware: str
    name: str


class Session(msgspec.Struct, frozen=True):
    """A device's 802.1X authentication at its present place."""

    identity: str
    renew: float  # when it is asked to authenticate again
    until: float


class Device(msgspec.Struct):
    """A device of this subdomain, or a stranger that has been seen in it. Its key is its MAC."""

    mac: Mac
    name: str
    standing: Literal["waiting", "enrolled", "approved", "listed"]
    subdomain: str = ""
    fixed: list[str] = []  # addresses that the inventory gives it
    learned: list[str] = []
    place: Place | None = None
    present: bool = False
    may_readdress: bool = False  # its link has been down since it learned its IPv4 address
    seen: float = 0
    leases: dict[str, float] = {}  # by learned address: when its DHCP lease ends
    vlans: dict[str, int] = {}  # by learned IPv4 address: the tag that it is used with, if any
    moved_from: Place | None = None  # where it was before it moved without authenticating
    secured: bool = False  # it gets in only through 802.1X, and is present only while it has a session
    revoked: bool = False
    session: Session | None = None
    credential: str = ""  # a keyed digest that changes when its secret does
    home: str = ""  # of a visitor, the subdomain that holds its secret
    visiting: str = ""  # the other subdomain in which it last authenticated
    identity: str = ""  # under which it last authenticated
    former: list[str] = []  # IPv4 addresses that it last lost to a move or a new one, and may return to

    def approve(self) -> bool:
        """Admit it where it is now, and say whether that applies: the inventory outranks an approval."""
        if self.standing == "listed":
            return False
        self.standing, self.moved_from = "approved", None
        return True

    @property
    def admitted(self) -> bool:
        return self.standing != "waiting"

    @property
    def addresses(self) -> list[str]:
        return self.fixed + sorted(self.learned, key=lambda address: ":" in address)


class Ban(msgspec.Struct, frozen=True):
    """A block with its lifetime. It is kept after it ends, so that a repeat counts as one."""

    key: str  # the MAC, if it stops a whole device
    subdomain: Text
    scope: Scope
    attack: Text
    action: Literal["drop", "limit"]
    mac: Mac | None  # the device at whose port it applies; None for the uplinks
    match: Match
    source: Text | None
    target: Text | None
    after_s: float
    since: float
    until: float
    offences: int
    place: Place | None = None  # the port that it stays with, if it was earned after an unauthenticated move


class Host(msgspec.Struct, frozen=True, tag=True):
    """What other controllers are told about a device. It is certified while it is present."""

    subdomain: Text
    mac: Mac
    name: Text
    addresses: Annotated[tuple[Text, ...], msgspec.Meta(max_length=64)]
    present: bool
    bans: tuple[Ban, ...] = ()  # those in force at its port
    secured: bool = False  # this and the next three as in Device
    revoked: bool = False
    home: Text = ""
    visiting: Text = ""
    fixed: Annotated[tuple[Text, ...], msgspec.Meta(max_length=64)] = ()  # the addresses from an inventory
    leases: Annotated[dict[Text, float], msgspec.Meta(max_length=64)] = {}  # this and the next as in Device
    vlans: Annotated[
        dict[Text, Annotated[int, msgspec.Meta(ge=0, le=4095)]], msgspec.Meta(max_length=64)
    ] = {}

    @property
    def key(self) -> str:
        return self.mac


class OutsideBan(msgspec.Struct, frozen=True, tag=True):
    """What other controllers are told about a block at a subdomain's uplinks."""

    ban: Ban

    @property
    def key(self) -> str:
        return f"{self.ban.subdomain} {self.ban.key}"


class Attachment(msgspec.Struct, frozen=True, tag=True):
    """The backbone port behind which the centre has found a subdomain."""

    subdomain: Text
    place: Place
    stopped: float = 0  # when its controller said that it was stopping

    @property
    def key(self) -> str:
        return self.key_of(self.subdomain)

    @staticmethod
    def key_of(subdomain: str) -> str:
        return f"port:{subdomain}"


class Trunk(msgspec.Struct, frozen=True, order=True):
    """A link between two switches of one controller."""

    near: Place
    far: Place
    live: bool = True  # otherwise it is down, and is trusted again when it comes back
    spare: bool = False  # no trunk: the near port is closed, since the far one leads to the same segment


class Counts(msgspec.Struct, frozen=True):
    """What the engine has seen since the controller started."""

    packets: int
    connections: int
    flagged: int
    lost: int  # open connections that a full table pushed out
    shed_bytes: int  # of held packets that a congested switch was never sent


class Request(msgspec.Struct, frozen=True):
    """What the command line asks of the controller."""

    action: Literal["approve", "reset", "reload", "retire"]
    macs: tuple[Mac, ...] = ()
    subdomain: str = ""  # the one to retire


Stored = TypeVar("Stored", Device, Ban, Host, OutsideBan, Attachment, Trunk, Counts)
TABLES: dict[type, str] = {
    Device: "devices",
    Ban: "blocks",
    Host: "hosts",
    OutsideBan: "outside_blocks",
    Attachment: "attachments",
    Trunk: "trunks",
    Counts: "counts",
}
REQUESTS = "requests"

# By table and key: the record as JSON, or None to delete it.
Changes: TypeAlias = dict[tuple[str, str], str | None]


def from_json(text: str, kind: type[Stored]) -> Stored:
    record = msgspec.json.decode(text, type=kind)
    try:
        for address in _addresses_in(record):
            ip_address(address)
    except ValueError as error:
        raise msgspec.ValidationError(str(error)) from error
    return record


def _addresses_in(record: msgspec.Struct) -> Iterator[str]:
    """No more than is checked on the bus, or a peer could have a record stored that stops the next start."""
    match record:
        case Device():
            yield from record.fixed + record.learned + record.former
        case Host():
            yield from record.addresses + record.fixed
            for ban in record.bans:
                yield from _addresses_in(ban)
        case OutsideBan():
            yield from _addresses_in(record.ban)
        case Ban(source=str(source)) if source:
            yield source


def as_json(record: msgspec.Struct) -> str:
    return msgspec.json.encode(record).decode()
