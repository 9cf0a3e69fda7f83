"""Peak resident memory: of a controller whose tables overflow, and of `scan` as its file grows."""

from collections.abc import Iterator

from benchmarks.fleet import SWITCHES, Fleet, subdomain
from benchmarks.processes import warm_controller
from benchmarks.results import Options, Result, Target, failed
from benchmarks.rows.scan import checked_scan, warm_scan

_ROUNDS = 20


def _controller(options: Options) -> Result:
    each, burst = options.size(3125, 25), options.size(500_000, 5000)
    connections, forged = _ROUNDS * SWITCHES * each, _ROUNDS * burst
    warm_controller(options.folder)
    with subdomain(Fleet(options.size(250, 40)), options.folder) as controller:
        at_rest, switches = controller.process.peak_mb(), controller.switches
        for _ in range(_ROUNDS):
            controller.serve(controller.prepare(each))
        faults, before = controller.skipped_work(), controller.counts().inspected
        for turn in range(_ROUNDS):  # each delivery ends with an echo on every connection
            switches.deliver([controller.fleet.forged(switches.all[0], turn * burst, burst)])
        seen = controller.counts().inspected - before
        own, worker = controller.process.peak_mb(), controller.process.children_mb()
        return Result(
            f"Controller and HTTP worker after {connections:,} connections and {forged:,} forged sources",
            "MB",
            own + worker,
            target=Target("ours", "<=", 500),
            note=f"controller {own:.0f} MB, {at_rest:.0f} before; all {SWITCHES} switches still connected",
            faults=faults + failed({f"the engine saw {seen:,} forged packets": seen != forged}),
        )


def _scan(options: Options) -> Result:
    connections = options.size(60_000, 2000)
    warm_scan(options.folder)
    small, small_faults = checked_scan(options.folder, connections)
    large, large_faults = checked_scan(options.folder, 10 * connections)
    return Result(
        f"Scan of {10 * connections:,} connections",
        "MB",
        large.peak_mb,
        small.peak_mb,
        "itself, on a tenth",
        Target("ratio", "<=", 1.1),
        faults=small_faults + large_faults,
    )


def measure(options: Options) -> Iterator[Result]:
    yield _controller(options)
    yield _scan(options)
