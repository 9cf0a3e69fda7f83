"""Work that must not hold up the controller's loop: anything that touches a disk or takes milliseconds."""

import logging
import sys
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, ClassVar

from floodward.errors import FloodwardError

# How long a job may keep the interpreter from the loop. Python's usual 5 ms would be felt by each SYN.
# It holds only while there are jobs, since every thread that waits for the interpreter wakes this often.
JOB_TURN_S = 0.0002
_USUAL_TURN_S = sys.getswitchinterval()


log = logging.getLogger(__name__)


class Background:
    """One thread that does jobs in order. Their results come back to whoever calls `collect`."""

    _uncollected: ClassVar = 0  # jobs of all instances

    def __init__(self, name: str) -> None:
        self._name = name
        self._thread = ThreadPoolExecutor(1, name)
        self._jobs: deque[tuple[Future[Any], Callable[[Any], object]]] = deque()
        self._failure = ""

    def __len__(self) -> int:
        return len(self._jobs)

    def start[Result](
        self, job: Callable[[], Result], then: Callable[[Result], object] = lambda result: None
    ) -> None:
        Background._uncollected += 1
        sys.setswitchinterval(JOB_TURN_S)
        self._jobs.append((self._thread.submit(job), then))

    def collect(self) -> None:
        while self._jobs and self._jobs[0][0].done():
            job, then = self._jobs.popleft()
            Background._uncollected -= 1
            if not Background._uncollected:
                sys.setswitchinterval(_USUAL_TURN_S)
            error = job.exception()
            if error is None:
                then(job.result())
            elif type(error).__name__ != self._failure:  # a full disk fails every job
                is_expected = isinstance(error, OSError | FloodwardError)
                log.error(
                    "fault in the work on %s: %s", self._name, error, exc_info=None if is_expected else error
                )
            self._failure = type(error).__name__

    def close(self) -> None:
        self._thread.shutdown()
        self.collect()
