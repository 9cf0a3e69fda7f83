"""The time that `connect` takes, on a quiet network and while a neighbour floods the same server."""

import math
import multiprocessing
from collections.abc import Iterator
from statistics import median

from benchmarks.floods import KINDS, RATE, Attacker
from benchmarks.results import Options, Result, Target, failed
from benchmarks.testbed import UNGUARDED, Testbed
from benchmarks.visits import Visits

_FLOODS = {f"a neighbour floods at {RATE:,}/s": RATE, "a neighbour floods unthrottled": None}
_LONGEST_FLOOD_S = 60


def _beside_flood(testbed: Testbed, visits: Visits, count: int, rate: int | None) -> list[float]:
    attacker = Attacker(testbed, KINDS["SYN"])
    flood = multiprocessing.get_context("fork").Process(target=attacker.send, args=(rate, _LONGEST_FLOOD_S))
    flood.start()
    try:
        return visits.make(count)
    finally:
        flood.kill()
        flood.join()


def among(hosts: int, rounds: int, count: int, has_targets: bool) -> Iterator[Result]:
    testbed = Testbed(hosts)
    visits = Visits(testbed)
    theirs: list[float] = []
    ours: dict[str, list[float]] = {name: [] for name in ("idle", *_FLOODS)}
    for _ in range(rounds):
        testbed.unguard()
        theirs += visits.make(count)
        testbed.guard()
        ours["idle"] += visits.make(count)
        for name, rate in _FLOODS.items():
            ours[name] += _beside_flood(testbed, visits, count, rate)
    for name, seconds in ours.items():
        middle, lost = 1000 * median(seconds), seconds.count(math.inf)
        yield Result(
            f"New connection, {hosts} hosts, {name}, median",
            "ms",
            middle if math.isfinite(middle) else None,
            1000 * median(theirs),
            f"{UNGUARDED}, idle",
            Target("difference", "<=", 1 if name == "idle" else 3) if has_targets else None,
            f"{middle - 1000 * median(theirs):.2f} ms added; {lost} of {len(seconds)} failed",
            testbed.harm() + failed({"most connections failed": not math.isfinite(middle)}),
        )


def measure(options: Options) -> Iterator[Result]:
    return among(25, options.size(3, 1), options.size(60, 20), has_targets=True)
