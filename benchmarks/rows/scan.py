"""`floodward scan`, as a whole process, beside Argus."""

import json
from collections.abc import Iterator
from pathlib import Path
from statistics import median

from benchmarks.capture import PACKETS_PER_CONNECTION, write_capture
from benchmarks.peers import argus
from benchmarks.processes import Cost, timed
from benchmarks.results import Options, Result, Target, failed


def checked_scan(folder: Path, connections: int) -> tuple[Cost, list[str]]:
    """Its cost, and what is wrong with its report."""
    output = folder / "scan.json"
    cost = timed("floodward", "scan", "--json", write_capture(folder, connections), output=output)
    report = json.loads(output.read_text())
    found, read = report["connections"], report["packets"]
    return cost, failed(
        {
            f"scan found {found:,} connections": found != connections,
            f"scan read {read:,} packets": read != PACKETS_PER_CONNECTION * connections,
            f"{len(report['blocks'])} blocks in healthy traffic": report["blocks"],
        }
    )


def warm_scan(folder: Path) -> None:
    checked_scan(folder, 100)


def measure(options: Options) -> Iterator[Result]:
    connections = options.size(600_000, 10_000)
    packets, capture = PACKETS_PER_CONNECTION * connections, write_capture(options.folder, connections)
    warm_scan(options.folder)
    ours, theirs, faults = [], [], set()
    for _ in range(options.size(3, 1)):
        cost, wrong = checked_scan(options.folder, connections)
        ours.append(cost.seconds)
        faults.update(wrong)
        if argus.is_installed():
            theirs.append(argus.count_flows(capture, connections).seconds)
    yield Result(
        f"Scan of {packets:,} packets in {connections:,} connections",
        "packets/s",
        packets / median(ours),
        packets / median(theirs) if theirs else None,
        "Argus" if theirs else "Argus is not installed",
        Target("ratio", ">=", 2),
        f"{median(ours):.2f} s for {capture.stat().st_size / 1e6:,.0f} MB",
        sorted(faults),
    )
