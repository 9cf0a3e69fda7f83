"""Every other command, on a small input and on a large one."""

import itertools
import os
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from benchmarks.capture import write_capture
from benchmarks.processes import timed, warm_controller
from benchmarks.results import Options, Result


class Case(NamedTuple):
    command: str
    unit: str
    small: int
    large: int
    last_argument: Callable[[int], object] = str
    lacks: str = ""


def _records(source: Path, folder: Path, count: int) -> Path:
    """The first records of a file, from the top again if it has too few."""
    path = folder / f"{count}-{source.name}"
    path.write_text("".join(itertools.islice(itertools.cycle(source.read_text().splitlines(True)), count)))
    return path


def _cases(options: Options) -> list[Case]:
    folder, kdd = options.folder, Path(options.data) / "nsl-kdd"
    train, test = kdd / "KDDTrain+.txt", kdd / "KDDTest+.txt"
    data = "" if train.exists() and test.exists() else "the public data (floodward data fetch, or --data)"
    root = "root" if os.geteuid() else ""

    def capture(connections: int) -> Path:
        return write_capture(folder, connections, devices=30)

    return [
        Case("train --scenes", "scenes", 50, 500),
        Case("train --recipe paper", "records", 2500, 25_000, lambda n: _records(train, folder, n), data),
        Case("evaluate", "records", 2250, 225_000, lambda n: _records(test, folder, n), data),
        Case("evaluate", "connections", 1000, 100_000, capture),
        Case("features", "connections", 1000, 100_000, capture),
        Case("replay --dry-run --records", "records a label", 1, 80),
        Case("replay --speed 20", "connections", 20, 2000, capture, root),
        Case("lab start three --hosts", "hosts", 6, 120, lacks=root),
    ]


def measure(options: Options) -> Iterator[Result]:
    warm_controller(options.folder)
    for case in _cases(options):
        name, *flags = case.command.split()
        what = f"floodward {case.command}"
        if case.lacks:
            yield Result(what, note=f"not measured: needs {case.lacks}")
            continue
        command = ["floodward", name, *([f"--out={options.folder}/model.npz"] * (name == "train")), *flags]
        size = options.size(case.large, case.small)
        # The first run fills the caches, and is the only one of a quick run.
        sizes = options.size([case.small, case.small, size], [size])
        *earlier, large = (timed(*command, str(case.last_argument(each))) for each in sizes)
        peer = f"itself, on {case.small:,}" if earlier else ""
        for field, unit in (("seconds", "s"), ("peak_mb", "MB")):
            small = getattr(earlier[-1], field) if earlier else None
            yield Result(f"{what}: {size:,} {case.unit}", unit, getattr(large, field), small, peer)
