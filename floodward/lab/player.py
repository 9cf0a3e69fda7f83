"""Sends frames on schedule, and notes which of them arrive."""

import time
from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from floodward.kernel import Array
from floodward.lab.turns import PATIENCE_S, Conversations, Turns

_MOST_PER_S = 20_000
_BURST = 32  # the userspace datapath queues only some 200 packets a port
_QUIET_S = 0.3


class Performance(NamedTuple):
    sent_at: Array  # per frame, in seconds from the start; NaN for an answer whose question never arrived
    arrived: Array  # per frame: its receiver got it


class Player:
    def __init__(
        self,
        frames: Sequence[bytes],
        conversations: Conversations,
        send: Callable[[bytes], None],
        receive: Callable[[float], list[bytes]],
    ) -> None:
        """`receive` waits up to some seconds for frames."""
        self._frames, self._transmit, self._receive = frames, send, receive
        self._turns = Turns(conversations, self._send)
        self._performance = Performance(np.full(len(frames), np.nan), np.zeros(len(frames), bool))
        # Frames are recognised by their bytes alone. Of equal ones, an arrival is put down to the latest.
        self._under_way: defaultdict[bytes, list[int]] = defaultdict(list)
        self._deadlines: deque[tuple[float, int]] = deque()
        self._start = self._last_activity = time.monotonic()

    def play(self, times: Array, on_progress: Callable[[int], None]) -> Performance:
        offsets = times.tolist()
        self._start = earliest = time.monotonic()
        for position, offset in enumerate(offsets):
            due = max(self._start + offset, earliest)
            while (now := time.monotonic()) < due:
                self._listen(due)
            earliest = max(earliest, now - _BURST / _MOST_PER_S) + 1 / _MOST_PER_S
            self._turns.due(position)
            self._deadlines.append((now + PATIENCE_S, position))
            if position % 16 == 0:
                self._listen(now)
                on_progress(position)
        while self._deadlines or (self._under_way and time.monotonic() < self._last_activity + _QUIET_S):
            self._listen(time.monotonic() + PATIENCE_S)
        return self._performance

    def _send(self, position: int) -> None:
        self._last_activity = time.monotonic()
        self._transmit(self._frames[position])
        self._performance.sent_at[position] = self._last_activity - self._start
        self._under_way[self._frames[position]].append(position)

    def _listen(self, until: float) -> None:
        if self._deadlines:
            until = min(until, self._deadlines[0][0])
        for frame in self._receive(max(until - time.monotonic(), 0)):
            if positions := self._under_way.get(frame):
                position = positions.pop()
                if not positions:
                    del self._under_way[frame]
                self._performance.arrived[position] = True
                self._last_activity = time.monotonic()
                self._turns.arrived(position)
        now = time.monotonic()
        while self._deadlines and self._deadlines[0][0] <= now:
            self._turns.overdue(self._deadlines.popleft()[1])
