"""Bounds on what the network can make the controller do or say."""

import logging
import time
from collections.abc import Hashable


class Allowance:
    """A token bucket."""

    def __init__(self, per_s: float, burst: float) -> None:
        self._per_s = per_s
        self._burst = self._tokens = burst
        self._counted = time.monotonic()

    def take(self) -> bool:
        now = time.monotonic()
        self._tokens = min(self._burst, self._tokens + (now - self._counted) * self._per_s)
        self._counted = now
        if self._tokens < 1:
            return False
        self._tokens -= 1
        return True


class Every:
    """A timer for work that a tick does only now and then. It is due at first."""

    def __init__(self, seconds: float) -> None:
        self._seconds = seconds
        self._next = 0.0

    def is_due(self) -> bool:
        """Saying so starts the next span."""
        now = time.monotonic()
        if now < self._next:
            return False
        self._next = now + self._seconds
        return True


class Notices:
    """Log lines that others can provoke: each subject once a minute, and few in all."""

    REPEAT_S = 60
    MAX_SUBJECTS = 4096

    def __init__(self, log: logging.Logger) -> None:
        self._log = log
        self._allowance = Allowance(per_s=2, burst=250)
        self._said: dict[Hashable, float] = {}
        self._left_out = 0

    def due(self, subject: Hashable) -> bool:
        now = time.monotonic()
        if now < self._said.get(subject, 0):
            return False
        if not self._allowance.take():
            self._left_out += 1
            return False
        if self._left_out:
            self._log.warning("(%d lines were left out)", self._left_out)
            self._left_out = 0
        if len(self._said) >= self.MAX_SUBJECTS:
            self._said.clear()
        self._said[subject] = now + self.REPEAT_S
        return True

    def warn(self, subject: Hashable, message: str, *values: object) -> None:
        if self.due(subject):
            self._log.warning(message, *values)
