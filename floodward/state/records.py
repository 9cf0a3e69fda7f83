"""The records that a controller stores."""

from hashlib import blake2b
from ipaddress import ip_address
from typing import Annotated, Literal

import msgspec

from floodward.detect.blocks import Match, Scope

MANUAL = "manual"  # the attack of a block that the operator made
FOREVER = 7258118400.0  # the year 2200: JSON has no infinity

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
    enrolled: float = 0  # when, if it was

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

    @property
    def id(self) -> str:
        """From the fields that stay the same in every subdomain, after a move and after a restart."""
        fields = f"{float(self.since)} {self.attack} {self.source} {self.target}"
        return blake2b(fields.encode(), digest_size=4).hexdigest()


class Host(msgspec.Struct, frozen=True, tag=True, gc=False):  # there are many, and none is in a cycle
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
    identity: Annotated[str, msgspec.Meta(max_length=253)] = ""  # its 802.1X identity, once it is revoked

    @property
    def key(self) -> str:
        return self.mac


class OutsideBan(msgspec.Struct, frozen=True, tag=True):
    """What other controllers are told about a block at a subdomain's uplinks."""

    ban: Ban

    @property
    def key(self) -> str:
        return f"{self.ban.subdomain} {self.ban.key}"


class Pardon(msgspec.Struct, frozen=True, tag=True):
    """A block that was lifted while its subdomain was out of touch, until that one has lifted it too."""

    ban: Ban
    time: float

    @property
    def subdomain(self) -> str:
        return self.ban.subdomain

    @property
    def key(self) -> str:
        return f"pardon:{self.subdomain}:{self.ban.id}"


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


class Request(msgspec.Struct, frozen=True):
    """What the operator asks of a controller."""

    action: Literal[
        "approve",
        "reset",
        "reload",
        "retire",
        "block",
        "unblock",
        "mistake",
        "allow",
        "disallow",
        "load",
        "fetch",
    ]
    macs: tuple[Mac, ...] = ()
    subdomain: Text = ""  # the one to retire, or to carry this out; otherwise every one that it concerns
    addresses: tuple[Text, ...] = ()
    ids: tuple[Text, ...] = ()  # of blocks
    seconds: Annotated[float, msgspec.Meta(gt=0)] | None = None  # of a block; None until it is lifted
    text: str = ""  # the entry to allow or disallow, or the model to load

    def __post_init__(self) -> None:
        for address in self.addresses:
            ip_address(address)
