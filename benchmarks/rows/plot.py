"""A victim's traffic through one attack, with and without Floodward."""

import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib.figure import Figure  # type: ignore[import-not-found, unused-ignore]

from benchmarks.floods import KINDS, RATE, Attacker, Tap
from benchmarks.results import Options, Result
from benchmarks.testbed import UNGUARDED, Testbed
from benchmarks.visits import Visits
from floodward import home
from floodward.kernel import Array

_CALM_S, _ATTACK_S, _BIN_S, _CLOSE_UP_MS = 2, 4, 0.2, 60
_FLOOD, _HEALTHY, _GUARDED, _SHADE = "#d1495b", "#30638e", "#00876c", "#f1f1f1"


class Arrivals(NamedTuple):
    """In seconds from the attack's first packet."""

    healthy: Array
    flood: Array


def _record(testbed: Testbed) -> Arrivals:
    attacker, visits = Attacker(testbed, KINDS["SYN"]), Visits(testbed)
    end = time.monotonic() + 2 * _CALM_S + _ATTACK_S

    def keep_visiting() -> None:
        while time.monotonic() < end:
            visits.make(1)

    with closing(Tap(testbed.server)) as tap, ThreadPoolExecutor() as pool:
        visiting = pool.submit(keep_visiting)
        time.sleep(_CALM_S)
        started = time.time()
        attacker.send(RATE, _ATTACK_S)
        visiting.result()
        seen = [(when - started, frame) for when, frame in tap.drain()]
    return Arrivals(
        np.array([when for when, frame in seen if frame[6:12] != attacker.mac]),
        np.array([when for when, frame in seen if frame in attacker.frames]),
    )


def _draw_rates(axes: Any, title: str, arrivals: Arrivals) -> None:
    edges = np.arange(-_CALM_S, _ATTACK_S + _CALM_S + _BIN_S / 2, _BIN_S)
    healthy, flood = (np.histogram(times, edges)[0] / _BIN_S for times in arrivals)
    axes.axvspan(0, _ATTACK_S, color=_SHADE)
    axes.text(_ATTACK_S / 2, 1.27 * RATE, "the attacker is sending", ha="center", color="dimgrey", fontsize=9)
    axes.stairs(healthy + flood, edges, baseline=healthy, fill=True, color=_FLOOD, label="Flood")
    axes.stairs(healthy, edges, fill=True, color=_HEALTHY, label="Healthy")
    axes.set_title(f"{title}: {len(arrivals.flood):,} flood packets arrive", loc="left", fontsize=10)
    axes.set(xlim=(edges[0], edges[-1]), ylim=(0, 1.4 * RATE), ylabel="Packets a second")


def _draw_close_up(axes: Any, unguarded: Arrivals, guarded: Arrivals) -> None:
    for name, arrivals, colour in (
        ("Without Floodward", unguarded, _FLOOD),
        ("With Floodward", guarded, _GUARDED),
    ):
        times = 1000 * arrivals.flood[arrivals.flood < _CLOSE_UP_MS / 1000]
        counts = [*range(len(times) + 1), len(times)]
        axes.step([0, *times, _CLOSE_UP_MS], counts, where="post", color=colour, linewidth=2, label=name)
    axes.set_title(f"The first {_CLOSE_UP_MS} ms", loc="left", fontsize=10)
    axes.set(xlim=(0, _CLOSE_UP_MS), ylim=(0, None), xlabel="Milliseconds", ylabel="Flood packets so far")
    axes.legend(frameon=False, loc="upper left", fontsize=9)


def _draw(unguarded: Arrivals, guarded: Arrivals, path: Path) -> None:
    figure = Figure(figsize=(10, 4.8), dpi=150, layout="constrained")
    figure.suptitle(f"What reaches the victim of a SYN flood of {RATE:,} packets a second", fontweight="bold")
    panels = figure.subplot_mosaic("AAC;BBC")
    _draw_rates(panels["A"], "Without Floodward", unguarded)
    _draw_rates(panels["B"], "With Floodward", guarded)
    _draw_close_up(panels["C"], unguarded, guarded)
    panels["B"].set_xlabel("Seconds from the flood's first packet")
    panels["A"].legend(frameon=False, loc="upper left", fontsize=9)
    for axes in panels.values():
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path)
    home.give_to_caller(path)


def measure(options: Options) -> Iterator[Result]:
    testbed = Testbed(25)
    guarded = _record(testbed)
    faults = testbed.harm()
    testbed.unguard()
    unguarded = _record(testbed)
    _draw(unguarded, guarded, Path(str(options.plot)))
    counts = len(guarded.flood), len(unguarded.flood)
    yield Result("Flood packets delivered in the plot", "packets", *counts, UNGUARDED, faults=faults)
