"""Argus turns a capture into flow records."""

import shutil
from pathlib import Path

from benchmarks.processes import Cost, timed
from floodward.errors import FloodwardError

_SMALLEST_RECORD = 64  # bytes


def is_installed() -> bool:
    return bool(shutil.which("argus"))


def count_flows(capture: Path, connections: int) -> Cost:
    records = capture.with_suffix(".argus")
    cost = timed("argus", "-X", "-P", "0", "-r", capture, "-w", records)  # no configuration file, no port
    if records.stat().st_size < _SMALLEST_RECORD * connections:
        raise FloodwardError(f"Argus wrote too little for {connections:,} connections")
    records.unlink()
    return cost
