"""Timestamps that jump or run backwards, turned into a time that only moves on."""

import numpy as np

from floodward.kernel import Record, step

# Far enough from zero that a blank record's times lie in the distant past.
START = 1e5
_REORDERING_S = 0.25
_SAME_TIMELINE_S = 2.0
_LONGEST_STEP_S = 86400.0

CLOCK = np.dtype(
    [
        ("now", "f8"),
        ("latest", "f8"),  # timestamp
        ("left_behind", "f8"),  # the latest timestamp before the last jump
        ("left_at", "f8"),
    ]
)


@step
def advance(clock: Record, timestamp: float) -> float:
    gap = timestamp - clock.latest
    if clock.now == 0:
        clock.now = clock.left_at = START
        clock.latest = clock.left_behind = timestamp
    elif 0 <= gap <= _SAME_TIMELINE_S:
        clock.now += gap
        clock.latest = timestamp
    elif not -_REORDERING_S <= gap <= 0:
        _jump(clock, timestamp, gap)
    return float(clock.now)


@step
def _jump(clock: Record, timestamp: float, gap: float) -> None:
    # Merged captures from two badly set clocks hop to and fro: a hop back is not time passing.
    since_left = timestamp - clock.left_behind
    resumed = clock.left_at + since_left
    clock.left_behind, clock.left_at = clock.latest, clock.now
    if since_left >= -_REORDERING_S and resumed <= clock.now + _SAME_TIMELINE_S:
        clock.now = max(clock.now, resumed)
    elif gap > 0:
        clock.now += min(gap, _LONGEST_STEP_S)
    elif gap < 0:
        clock.now += min(-gap, _SAME_TIMELINE_S)
    clock.latest = timestamp
