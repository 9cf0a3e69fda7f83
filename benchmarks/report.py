"""Results as a table or as JSON, with the machine that they came from."""

import os
import platform
import re
from pathlib import Path
from typing import Any

import msgspec
from rich import box
from rich.table import Column, Table
from rich.text import Text

from benchmarks.results import Result

_MET = {True: Text("yes", "green"), False: Text("NO", "bold red"), None: Text("")}


def hardware() -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return (
        f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores, "
        f"{memory / 2**30:.0f} GiB, Linux {platform.release()}, Python {platform.python_version()}"
    )


def as_json(results: dict[str, list[Result]], quick: bool) -> dict[str, Any]:
    entries = [
        {"row": row, **msgspec.to_builtins(result), "ratio": result.ratio, "met": result.met}
        for row, of_row in results.items()
        for result in of_row
    ]
    return {"version": 1, "hardware": hardware(), "quick": quick, "results": entries}


def _figure(value: float | None, unit: str = "") -> str:
    if value is None:
        return ""
    return f"{value:{',.0f' if abs(value) >= 100 else '.3g'}} {unit}".strip()


def _target(result: Result) -> str:
    if result.target is None:
        return ""
    unit = {"ours": result.unit, "ratio": "x peer", "difference": f"{result.unit} added"}[result.target.of]
    return f"{result.target.relation} {_figure(result.target.bound, unit)}"


def as_table(results: dict[str, list[Result]]) -> Table:
    figures = (Column(name, justify="right") for name in ("Ours", "Peer", "Ratio", "Target"))
    table = Table("Row", "What", *figures, "Met", "Peer is", "Notes", box=box.MARKDOWN)
    for row, of_row in results.items():
        for result in of_row:
            notes = [*(f"INVALID: {fault}" for fault in result.faults), result.note]
            table.add_row(
                row,
                result.what,
                _figure(result.ours, result.unit),
                _figure(result.peer, result.unit),
                _figure(result.ratio),
                _target(result),
                _MET[result.met],
                result.peer_name,
                "; ".join(filter(None, notes)),
            )
    return table
