"""How long a port must wait between attempts, after some have failed."""

from collections import Counter
from dataclasses import dataclass, field

FREE_FAILURES = 3
LONGEST_WAIT_S = 4
FORGOTTEN_AFTER_S = 60


@dataclass
class Penalty:
    """Of one port. A success does not lift it, or one true secret would buy guesses at the others."""

    failures: int = 0
    by_mac: Counter[str] = field(default_factory=Counter)  # of known devices only, so that it is bounded
    last_failure: float = 0
    last_turn: float = 0

    def add(self, known_mac: str | None, now: float) -> None:
        self.failures += 1
        self.last_failure = now
        if known_mac:
            self.by_mac[known_mac] += 1

    def is_over(self, now: float) -> bool:
        return now - self.last_failure >= FORGOTTEN_AFTER_S

    def spares(self, known_mac: str | None) -> bool:
        """A known device that has not failed here itself never waits for its neighbours' faults."""
        return self.failures < FREE_FAILURES or (known_mac is not None and not self.by_mac[known_mac])

    def take_turn(self, now: float) -> bool:
        if now - self.last_turn < min(1 + self.failures - FREE_FAILURES, LONGEST_WAIT_S):
            return False
        self.last_turn = now
        return True
