"""Records that are for people to read. No rule depends on them."""

from typing import Annotated

import msgspec

from floodward.state.records import Ban, Mac, Text

TRAFFIC_KEPT_S = 600

Count = Annotated[int, msgspec.Meta(ge=0, le=1 << 62)]


class Vote(msgspec.Struct, frozen=True):
    member: str
    weight: float  # its share of the whole vote
    vote: str  # "normal" or an attack


class Feature(msgspec.Struct, frozen=True):
    name: str
    meaning: str
    value: float | str
    ordinary: float | str
    weight: float  # the share of the whole vote that it turned


class Packet(msgspec.Struct, frozen=True):
    protocol: int
    source: Text
    source_port: int
    target: Text
    target_port: int


class Case(msgspec.Struct, frozen=True):
    """What is known about one block, during it and afterwards. Its key is the block's ID."""

    subdomain: Text
    ban: Ban
    name: str | None  # this and the next: of the device, when it was blocked
    port: str | None
    monitored: bool = False  # in monitor mode, so it has no rule
    model: str = ""
    packet: Packet | None = None  # the attack's last before the block
    votes: tuple[Vote, ...] = ()
    features: tuple[Feature, ...] = ()  # heaviest first
    evidence_packets: Count = 0
    dropped: Count = 0
    lifted: float | None = None
    mistake: bool = False

    @property
    def key(self) -> str:
        return self.ban.id


class XssAlert(msgspec.Struct, frozen=True):
    """An HTTP request that carried a script. All its text is the sender's."""

    time: float
    source: Text
    source_port: int
    target: Text
    target_port: int
    method: str
    host: str
    path: str
    field: str  # where the script was, such as a parameter's name
    value: str
    score: float
    blocked: bool
    attack: str = "xss"  # or http-evasion: then there is no field, and the value says what was wrong
    mac: Mac | None = None  # this and the next: of the sender, if it is a device
    name: str | None = None
    subdomain: Text = ""

    @property
    def key(self) -> str:
        return f"{self.time:.6f} {self.source} {self.source_port}"


class Stranger(msgspec.Struct, frozen=True):
    """What the centre is told of a waiting device."""

    subdomain: Text
    mac: Mac
    name: str
    addresses: tuple[Text, ...]
    port: str | None
    present: bool

    @property
    def key(self) -> str:
        return self.mac


class Allowed(msgspec.Struct, frozen=True):
    """A name, MAC, address or network that is never blocked."""

    subdomain: Text
    entry: str
    by_flag: bool  # given with --allow, so no command can take it back

    @property
    def key(self) -> str:
        return f"--allow {self.entry}" if self.by_flag else self.entry


class Totals(msgspec.Struct):
    """Since the controller started."""

    forwarded: Count = 0  # this and the next: packets that met the blocks, by the switches' counters
    dropped: Count = 0
    inspected: Count = 0  # packets that reached the engine
    connections: Count = 0
    flagged: Count = 0
    connections_lost: Count = 0  # open ones that a full table pushed out
    shed_bytes: Count = 0  # of held packets that a congested switch was never sent
    blocks: Count = 0
    http_requests: Count = 0
    http_unjudged: Count = 0  # past a limit
    xss: Count = 0
    events_lost: Count = 0


class Status(msgspec.Struct, frozen=True):
    """A controller as it last described itself."""

    subdomain: Text
    started: float
    url: str | None = None  # of its HTTP server
    config: tuple[str, ...] = ()  # the config files and folders that it was started with
    switches: Count = 0
    monitor: bool = False
    model: str = ""
    model_flag: str = ""  # the --model that it was started with
    model_loads: Count = 0  # attempts since the start
    model_fault: str = ""  # why the last one was refused
    forwarded_per_s: float = 0
    dropped_per_s: float = 0
    totals: Totals = msgspec.field(default_factory=Totals)
    in_touch: tuple[str, ...] | None = None  # on a bus: the centre, or the subdomains of a centre in office
    standby: bool = False

    @property
    def key(self) -> str:
        return "status"


class Sample(msgspec.Struct, frozen=True):
    """One second in which there was traffic."""

    time: int
    rates: dict[str, tuple[float, float]]  # by subdomain: packets forwarded and dropped


type Report = Case | XssAlert | Stranger | Allowed | Status  # what a subdomain tells the centre
