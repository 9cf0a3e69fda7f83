"""Ordinary requests a second on one core, from frames to verdicts, beside libinjection."""

import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

import numpy as np

from benchmarks import browsing
from benchmarks.peers import injection
from benchmarks.results import Options, Result, Target, failed
from floodward.packets.batch import Frames
from floodward.packets.headers import parse
from floodward.web.guard import Guard
from floodward.web.selection import AS_CLIENT, AS_SERVER, WAITING, Selector, unpack
from floodward.xss.judge import Judge

_PORTS = (80,)
_BATCH = 256  # frames
_KEPT_ALIVE = 10
_ATTACK = b"GET /?q=%3Cscript%3Ealert(1)%3C/script%3E HTTP/1.1\r\nHost: camera.test\r\n\r\n"


def judge_all(frames: Frames) -> tuple[float, int, int]:
    """The seconds, requests and findings of a new guard, whose judge remembers no value."""
    guard, selector = Guard(Judge.load(), _PORTS), Selector(_PORTS)
    requests = findings = 0
    ports, started = np.zeros(_BATCH, np.uint32), time.process_time()
    for first in range(0, len(frames.records), _BATCH):
        batch = Frames(frames.buffer, frames.records[first : first + _BATCH])
        roles = np.full(_BATCH, AS_CLIENT | AS_SERVER | WAITING, np.uint8)
        if picked := selector.select(batch, parse(batch), roles, ports):
            outcome = guard.inspect(unpack(*picked))
            requests, findings = requests + outcome.requests, findings + len(outcome.findings)
    return time.process_time() - started, requests, findings


def _compare(name: str, ordinary: list[bytes], each: int, rounds: int) -> Result:
    requests = [*ordinary, _ATTACK]
    frames, ours, theirs = browsing.connections(requests, each), [], []
    for _ in range(rounds):
        seconds, judged, findings = judge_all(frames)
        ours.append(len(requests) / seconds)
        if injection.is_installed():
            started = time.process_time()
            injection.count_attacks(requests)
            theirs.append(len(requests) / (time.process_time() - started))
    # What follows a false alarm on its connection is never read.
    is_complete = len(requests) - (findings - 1) * each <= judged <= len(requests)
    return Result(
        f"HTTP requests: {name}, {each} to a connection",
        "/s",
        median(ours),
        median(theirs) if theirs else None,
        injection.NAME if theirs else "libinjection is not installed",
        Target("ours", ">=", 20_000),
        f"{findings - 1} false alarms in {len(ordinary):,}",
        failed({f"{judged:,} requests were judged": not is_complete, "the attack was missed": not findings}),
    )


def measure(options: Options) -> Iterator[Result]:
    count, rounds = options.size(36_000, 1000), options.size(3, 1)
    judge_all(browsing.connections([_ATTACK], 1))
    sets = {
        "CSIC 2010": browsing.csic_requests(Path(options.data))[:count],
        "admin pages": list(browsing.admin_requests(count)),
    }
    for name, requests in sets.items():
        if not requests:
            yield Result(f"HTTP requests: {name}", note=f"not measured: --data holds no {browsing.CSIC}")
        for each in (1, _KEPT_ALIVE) if requests else ():
            yield _compare(name, requests, each, rounds)
