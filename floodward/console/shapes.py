"""What the HTTP API and `--json` give. Times are Unix seconds. docs/api.md lists the paths."""

import time
from typing import Literal

import msgspec

from floodward.access.roster import Entry
from floodward.detect.blocks import Match, Scope
from floodward.state import Totals, XssAlert
from floodward.state.reports import Feature, Vote

BlockState = Literal["active", "expired", "lifted", "monitored"]


class Subdomain(msgspec.Struct, frozen=True):
    name: str  # empty for a lone subdomain without --name
    up: bool  # its controller runs and, seen from the centre, is in touch
    switches: int
    monitor: bool
    model: str
    devices: int  # all but the waiting
    waiting: int
    blocks: int  # active ones
    forwarded_per_s: float
    dropped_per_s: float
    totals: Totals


class Controller(msgspec.Struct, frozen=True):
    name: str
    role: Literal["subdomain", "central", "standby"]
    running: bool
    started: float | None
    state_dir: str
    url: str | None
    centre_in_touch: bool | None  # None unless it is a subdomain that knows of a centre
    subdomains: list[Subdomain]  # itself, or all that the centre knows


class Block(msgspec.Struct, frozen=True):
    id: str
    state: BlockState
    subdomain: str  # that imposed it
    name: str | None  # this and the next two: None for senders outside
    mac: str | None
    port: str | None
    source: str | None  # None for a crowd
    target: str | None  # None for a sweep
    attack: str  # "manual" if the operator made it
    scope: Scope
    action: Literal["drop", "limit"]
    match: Match
    since: float
    until: float | None  # when it ends or ended; None if only `unblock` ends it
    after_s: float  # from the attack's first packet to the block
    offences: int
    dropped: int | None  # packets; None if only another subdomain knows
    mistake: bool

    @property
    def is_current(self) -> bool:
        """In force, or it would be but for monitor mode."""
        is_over = self.until is not None and self.until <= time.time()
        return self.state == "active" or (self.state == "monitored" and not is_over)

    def as_lifted(self) -> Block:
        return msgspec.structs.replace(self, state="lifted", until=time.time())


class Explanation(Block, frozen=True):
    model: str
    votes: tuple[Vote, ...]  # this and the next are empty if no vote is on record here
    features: tuple[Feature, ...]
    evidence_packets: int
    evidence: str | None  # the pcap's path, if it is in this state folder


class Rate(msgspec.Struct, frozen=True):
    """Packets in one second."""

    time: int
    forwarded: float
    dropped: float


class Overview(msgspec.Struct, frozen=True):
    now: float
    controller: Controller
    devices: list[Entry]
    blocks: list[Block]  # this and the next: the newest first
    alerts: list[XssAlert]
    traffic: list[Rate]  # the oldest first


class Done(msgspec.Struct, frozen=True):
    message: str
    blocks: list[Block] = []  # those that it made, lifted or marked
