"""HTTP inspection of a capture, in which nothing waits for a verdict."""

from collections.abc import Collection
from functools import cache

import numpy as np

from floodward.kernel import Array
from floodward.packets.batch import Frames
from floodward.web.findings import Finding
from floodward.web.guard import Guard
from floodward.web.outcome import Outcome
from floodward.web.selection import AS_CLIENT, AS_SERVER, Selector, unpack
from floodward.xss.judge import Judge

MAX_FINDINGS = 10_000

_shipped_judge = cache(Judge.load)


class CaptureInspector:
    def __init__(self, ports: Collection[int]) -> None:
        self.requests = self.found = 0
        self.findings: list[Finding] = []  # the first MAX_FINDINGS
        self._ports = ports
        self._selector = Selector(ports)
        self._guard: Guard | None = None  # a capture without HTTP does not wait for the model to load

    def inspect(self, frames: Frames, packets: Array) -> None:
        roles, ports = (
            np.full(len(packets), AS_SERVER | AS_CLIENT, np.uint8),
            np.zeros(len(packets), np.uint32),
        )
        if self._ports and (picked := self._selector.select(frames, packets, roles, ports)):
            self._guard = self._guard or Guard(_shipped_judge(), self._ports)
            self._note(self._guard.inspect(unpack(*picked)))

    def finish(self) -> None:
        if self._guard:
            self._note(self._guard.finish())

    def _note(self, outcome: Outcome) -> None:
        self.requests += outcome.requests
        self.found += len(outcome.findings)
        self.findings += [finding for finding, _ in outcome.findings[: MAX_FINDINGS - len(self.findings)]]
