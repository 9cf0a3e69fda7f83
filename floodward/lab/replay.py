"""Send a schedule through a lab, and gather what the controllers and the receivers saw."""

import random
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from ipaddress import ip_address
from pathlib import Path
from typing import Any

import numpy as np
from msgspec import Struct

from floodward import state
from floodward.console.view import View
from floodward.detect.blocks import Block, Match
from floodward.lab.addresses import AddressPool
from floodward.lab.layout import load_topology
from floodward.lab.network import Lab
from floodward.lab.player import Performance
from floodward.lab.schedule import Schedule
from floodward.lab.scorecard import Judge, Scorecard
from floodward.lab.stage import Stage
from floodward.lab.turns import conversations_of
from floodward.packets.batch import DEVICE, OUTSIDE, Address
from floodward.report.page import MOST_LISTED, Section
from floodward.report.timeline import Timeline
from floodward.scan import Report
from floodward.web.findings import Finding

_STATE_LAG_S = 0.35  # how old a controller's stored counts may be
_EXPLAINED_WITHIN_S = 10
# Each field of a Report that is counted, with its name in Totals.
_COUNTED = {
    "connections": "connections",
    "flagged": "flagged",
    "http_requests": "http_requests",
    "http_attacks": "xss",
}


@dataclass(frozen=True)
class Result:
    report: Report  # in the addresses of what was replayed
    scorecard: Scorecard
    sent: int
    unasked: int  # answers left unsent, because their questions never arrived
    seconds: float
    late_s: float  # the furthest that a packet fell behind its time
    performance: Performance
    block_ids: list[str]

    def details(self) -> dict[str, Any]:
        """The JSON keys that a replay adds to those of a scan."""
        sending = {
            "sent": self.sent,
            "unasked": self.unasked,
            "seconds": round(self.seconds, 3),
            "late_s": round(self.late_s, 3),
        }
        return sending | {"scorecard": self.scorecard.as_json()}


def new_pool(own_controllers: bool) -> AddressPool:
    # The user's controller outlives a lab, and still blocks the hosts of the last one.
    return AddressPool(0 if own_controllers else random.randrange(1_000_000))


class Replayer:
    """Replays into one lab. Each replay's hosts stay plugged in, with their rules, until the next."""

    def __init__(self, lab: Lab, pool: AddressPool, outside_state: Path | None = None) -> None:
        """`outside_state` is the state folder of a controller that the user runs."""
        self.lab, self.pool = lab, pool
        self._folders = [controller.folder for controller in lab.controllers]
        if outside_state:
            self._folders += state.folders(outside_state)
        self._stage: Stage | None = None  # its hosts last as long as it does

    def replay(self, schedule: Schedule, on_progress: Callable[[int], None] = lambda _: None) -> Result:
        stage = self._stage = Stage(self.lab, schedule, self.pool)
        stage.admit()
        conversations = conversations_of(schedule.frames)
        counts_before, started = self._counts(), time.time()
        sent_at, arrived = performance = stage.play(
            schedule.frames, schedule.times, conversations, on_progress
        )
        counts = {name: count - counts_before[name] for name, count in self._counts().items()}
        originals = {str(ip_address(actor.host.ip)): actor.known_as for actor in schedule.cast}
        bans = sorted(
            (ban for ban in self._stored(state.Ban) if ban.since >= started), key=lambda ban: ban.since
        )
        blocks = [_as_block(ban, originals, started) for ban in bans]
        alerts = sorted(self._stored(state.XssAlert), key=lambda alert: alert.time)
        findings = [_as_finding(alert, originals, started) for alert in alerts if alert.time >= started]
        scorecard = Judge(schedule, sent_at, arrived, blocks, stage.probe).scorecard()
        self.lab.check_controllers()
        report = replace(schedule.report, blocks=blocks, findings=findings, **counts)
        sent = np.isfinite(sent_at)
        return Result(
            report,
            scorecard,
            sent=int(sent.sum()),
            unasked=int((~sent).sum()),
            seconds=float(sent_at[sent].max(initial=0)),
            late_s=float((sent_at - schedule.times)[sent].max(initial=0)),
            performance=performance,
            block_ids=[ban.id for ban in bans],
        )

    def section(self, result: Result) -> Section:
        """Its part of an HTML report."""
        sent_at, arrived = result.performance
        order = np.argsort(sent_at)[: result.sent]  # what was never sent comes last
        timeline = Timeline()
        timeline.add(sent_at[order], ~arrived[order])
        reasons = self._explained(result.block_ids[:MOST_LISTED])
        return Section(result.report, timeline, reasons, result.scorecard.as_json())

    def _explained(self, block_ids: list[str]) -> list[state.Case | None]:
        """A controller explains a block some time after it has made it."""
        deadline = time.monotonic() + _EXPLAINED_WITHIN_S
        while True:
            cases = {case.key: case for case in self._stored(state.Case) if case.votes}
            if cases.keys() >= set(block_ids) or time.monotonic() > deadline:
                return list(map(cases.get, block_ids))
            time.sleep(0.1)

    def _counts(self) -> dict[str, Any]:
        time.sleep(_STATE_LAG_S)
        stored = [View(folder).status.totals for folder in self._folders]
        return {name: sum(getattr(totals, field) for totals in stored) for name, field in _COUNTED.items()}

    def _stored[Stored: Struct](self, kind: type[Stored]) -> list[Stored]:
        return [record for folder in self._folders for record in state.read(folder, kind)]


def start_replayer(
    subdomains: int, pool: AddressPool, flags: list[str], outside_state: Path | None
) -> Replayer:
    """In a new lab of one subdomain or three."""
    topology = load_topology("single" if subdomains == 1 else "three", hosts=subdomains)
    return Replayer(Lab(topology, None if outside_state else flags), pool, outside_state)


def _as_block(ban: state.Ban, originals: dict[str, Address], started: float) -> Block:
    def original(text: str | None) -> Address | None:
        return None if text is None else originals.get(text, ip_address(text))

    match: Match = {
        name: str(originals.get(value, value)) if isinstance(value, str) else value
        for name, value in ban.match.items()
    }
    return Block(
        scope=ban.scope,
        attack=ban.attack,
        action=ban.action,
        source=original(ban.source),
        source_mac=ban.mac or "",
        origin=DEVICE if ban.mac else OUTSIDE,
        target=original(ban.target),
        match=match,
        time=ban.since - started,
        after_s=ban.after_s,
    )


def _as_finding(alert: state.XssAlert, originals: dict[str, Address], started: float) -> Finding:
    return Finding(
        time=alert.time - started,
        source=str(originals.get(alert.source, alert.source)),
        source_port=alert.source_port,
        target=str(originals.get(alert.target, alert.target)),
        target_port=alert.target_port,
        attack=alert.attack,
        method=alert.method,
        host=alert.host,
        path=alert.path,
        parameter=alert.field,
        value=alert.value,
        score=alert.score,
    )
