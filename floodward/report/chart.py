"""A timeline as coordinates, in hundredths of a lane's width and height."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from floodward.kernel import Array
from floodward.report.timeline import Timeline

_UNITS = ((2 * 86400, 86400, "d"), (2 * 3600, 3600, "h"), (300, 60, "min"), (1, 1, "s"), (0, 0.001, "ms"))
_MOST_TICKS = 8
_MARK_WIDTH, _MARK_ROWS = 2.0, 4


class Mark(NamedTuple):
    place: float
    row: int


class Lane(NamedTuple):
    total: int
    peak: float  # packets a second, as is `top`
    top: float
    outline: str  # an SVG path


class Chart:
    def __init__(self, timeline: Timeline) -> None:
        self._timeline = timeline
        self.bin_s = timeline.bin_s
        self._span_s = len(timeline.counts) * timeline.bin_s
        self.passed, self.dropped = (self._lane(counts) for counts in timeline.counts.T)

    def _lane(self, counts: Array) -> Lane:
        rates = counts / self.bin_s
        top = _round_above(float(rates.max()) or 1)
        edges = np.linspace(0, 100, len(rates) + 1)[1:]
        steps = (f"V{100 - 100 * rate / top:.1f}H{edge:.2f}" for rate, edge in zip(rates, edges, strict=True))
        return Lane(int(counts.sum()), float(rates.max()), top, f"M0 100{''.join(steps)}V100")

    def offset_of(self, timestamp: float) -> float:
        return self._timeline.offset_of(timestamp)

    def marks(self, timestamps: Iterable[float]) -> list[Mark]:
        """Those that would cover each other go on different rows, while there are any."""
        marks, ends = [], [-_MARK_WIDTH] * _MARK_ROWS
        for timestamp in timestamps:
            place = round(100 * self.offset_of(timestamp) / self._span_s, 2)
            row = next(
                (row for row, end in enumerate(ends) if abs(place - end) >= _MARK_WIDTH), _MARK_ROWS - 1
            )
            ends[row] = place
            marks.append(Mark(place, row))
        return marks

    @property
    def ticks(self) -> list[tuple[float, str]]:
        unit_s, unit = next((size, name) for least, size, name in _UNITS if self._span_s >= least)
        span = self._span_s / unit_s
        values = np.arange(0, 0.96 * span, _round_above(span / _MOST_TICKS))
        return [(round(100 * value / span, 2), f"{value:g} {unit}") for value in values.tolist()]


def _round_above(value: float) -> float:
    power = 10 ** np.floor(np.log10(value))
    return float(next(step * power for step in (1, 2, 5, 10) if step * power >= value))
