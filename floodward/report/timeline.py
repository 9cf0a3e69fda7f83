"""Packets passed and dropped over time, in a fixed amount of memory however long the traffic lasts."""

import numpy as np

from floodward.flows.clock import CLOCK, START, advance
from floodward.kernel import Array, kernel

_BINS = 256
_FINEST_S = 1 / 1024


@kernel
def _follow(clock: Array, timestamps: Array, offsets: Array) -> None:
    for position in range(len(timestamps)):
        offsets[position] = advance(clock[0], timestamps[position]) - START


class Timeline:
    """It runs on the engine's clock, so that a capture whose timestamps jump still gives one line."""

    def __init__(self) -> None:
        self.seconds = 0.0
        self.bin_s = _FINEST_S
        self._clock = np.zeros(1, CLOCK)
        self._counts = np.zeros((_BINS, 2), np.int64)
        self._landmarks = np.full((_BINS, 2), np.nan)  # of one packet in each bin: its timestamp and offset

    @property
    def counts(self) -> Array:
        """For each bin so far, the packets passed and those dropped."""
        return self._counts[: int(self.seconds / self.bin_s) + 1]

    def add(self, timestamps: Array, dropped: Array) -> None:
        if not len(timestamps):
            return
        timestamps = np.ascontiguousarray(timestamps)
        offsets = np.empty(len(timestamps))
        _follow(self._clock, timestamps, offsets)
        self.seconds = float(offsets[-1])
        while self.seconds >= _BINS * self.bin_s:
            self._coarsen()
        bins = (offsets / self.bin_s).astype(np.intp)
        self._counts += np.bincount(2 * bins + dropped, minlength=2 * _BINS).reshape(_BINS, 2)
        self._landmarks[bins, 0], self._landmarks[bins, 1] = timestamps, offsets

    def _coarsen(self) -> None:
        self.bin_s *= 2
        earlier, later = self._landmarks[::2], self._landmarks[1::2]
        landmarks = np.where(np.isnan(later), earlier, later)
        counts = self._counts[::2] + self._counts[1::2]
        self._landmarks = np.vstack([landmarks, np.full_like(landmarks, np.nan)])
        self._counts = np.vstack([counts, np.zeros_like(counts)])

    def offset_of(self, timestamp: float) -> float:
        """Where on the line something that bears this timestamp belongs."""
        distances = np.nan_to_num(np.abs(self._landmarks[:, 0] - timestamp), nan=np.inf)
        known, offset = self._landmarks[distances.argmin()]
        return float(np.nan_to_num(offset + timestamp - known).clip(0, self.seconds))
