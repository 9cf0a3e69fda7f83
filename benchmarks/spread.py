"""How long a block takes from its controller's decision to the last of the other controllers."""

import re
from collections.abc import Sequence
from datetime import datetime, timedelta
from pathlib import Path
from statistics import median

from benchmarks.results import Result, Target
from floodward import state

_LOG_TICK_MS = 1  # logs cut off what is finer


def _heard_at(log: Path, source: str) -> datetime | None:
    """A controller writes this line once it has stored the block and sent its own rules."""
    pattern = rf"^(\S+) subdomain \S+ blocked \S+ \({re.escape(source)},"
    found = re.search(pattern, log.read_text(), re.MULTILINE)
    return datetime.strptime(found[1], "%H:%M:%S.%f") if found else None


def have_heard(logs: Sequence[Path], source: str) -> bool:
    return all(_heard_at(log, source) for log in logs)


def spread_ms(folder: Path, source: str, other_logs: Sequence[Path]) -> float:
    """`folder` is the state of the controller that blocked the source."""
    decided = datetime.fromtimestamp(
        next(ban.since for ban in state.read(folder, state.Ban) if ban.source == source)
    )
    decided -= timedelta(milliseconds=_LOG_TICK_MS)
    heard = filter(None, (_heard_at(log, source) for log in other_logs))
    return max((moment - decided) % timedelta(days=1) for moment in heard) / timedelta(milliseconds=1)


def results(size: str, milliseconds: list[float], target: Target | None, faults: list[str]) -> list[Result]:
    what, note = f"A block reaches every controller, {size}", f"{len(milliseconds)} SYN floods"
    return [
        Result(f"{what}, {name}", "ms", pick(milliseconds), target=target, note=note, faults=faults)
        for name, pick in (("median", median), ("slowest", max))
    ]
