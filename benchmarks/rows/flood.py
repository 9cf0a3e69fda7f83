"""From a flood's first packet sent to its last one delivered, at 2,000 packets a second."""

import random
import time
from collections.abc import Iterator
from statistics import median

from benchmarks.floods import KINDS, RATE, Attacker, Outcome
from benchmarks.peers import fastnetmon, stock_osken
from benchmarks.processes import free_port
from benchmarks.results import Options, Result, Target, failed
from benchmarks.testbed import Testbed

_LONGEST_S = 5


def _flood(testbed: Testbed, kind: str, pause_s: float = 0) -> Outcome:
    attacker = Attacker(testbed, KINDS[kind])
    time.sleep(random.uniform(0, pause_s))
    return attacker.attack(RATE, _LONGEST_S)


def _against_peer(testbed: Testbed, kinds: list[str]) -> list[Outcome]:
    # Both peers look once a second, and a flood may begin anywhere in that second.
    return [_flood(testbed, kind, pause_s=1) for kind in kinds]


def _milliseconds(outcomes: list[Outcome]) -> list[float]:
    return [1000 * outcome.last_s for outcome in outcomes]


def _note(outcomes: list[Outcome]) -> str:
    delivered = median(outcome.delivered for outcome in outcomes)
    stopped = sum(outcome.stopped for outcome in outcomes)
    return f"{stopped} of {len(outcomes)} stopped, median {delivered:,.0f} packets delivered"


def measure(options: Options) -> Iterator[Result]:
    repeats, peer_kinds = options.size(5, 1), options.size(list(KINDS), ["SYN"])
    testbed = Testbed(2 + repeats * len(KINDS) + 2 * len(peer_kinds))
    ours: dict[str, list[Outcome]] = {kind: [] for kind in KINDS}
    for _ in range(repeats):
        for kind in KINDS:
            ours[kind].append(_flood(testbed, kind))
    faults = testbed.harm() + failed({"the victim was cut off": not testbed.is_serving()})

    peers = {}
    if fastnetmon.is_installed():
        with fastnetmon.guarding(testbed, options.folder):
            peers["FastNetMon"] = _against_peer(testbed, peer_kinds)
    else:
        yield Result("FastNetMon", note="not measured: it is not installed")
    with stock_osken.running("polling_app", port := free_port(), options.folder):
        testbed.attach(port)
        peers["Ryu app that polls counters"] = _against_peer(testbed, peer_kinds)

    for kind, outcomes in ours.items():
        times = _milliseconds(outcomes)
        for name, value, bound in (("median", median(times), 20), ("worst", max(times), 50)):
            yield Result(
                f"Last packet delivered: {kind}, {name}",
                "ms",
                value,
                target=Target("ours", "<=", bound),
                note=_note(outcomes) if name == "median" else "",
                faults=faults,
            )
    overall = median(time for outcomes in ours.values() for time in _milliseconds(outcomes))
    for name, outcomes in peers.items():
        yield Result(
            "Last packet delivered: all kinds, median",
            "ms",
            overall,
            median(_milliseconds(outcomes)),
            name,
            Target("ours", "<=", 20),
            f"peer: {_note(outcomes)}; {testbed.datapath} datapath",
            faults + failed({"the peer missed a flood": not all(one.stopped for one in outcomes)}),
        )
