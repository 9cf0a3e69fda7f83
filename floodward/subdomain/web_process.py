"""The controller's end of its HTTP worker: starting it, starting it again, and never waiting for it."""

import contextlib
import logging
import math
import os
import signal
import socket
import subprocess
import time
from collections.abc import Callable, Collection
from typing import Any

import msgpack
from os_ken.lib import hub

from floodward import linux

MAX_UNSENT = 8 << 20
SILENT_S = 1.5  # then nothing more is held for it
HUNG_S = 10
RESTART_PAUSES_S = (0, 1, 5, 30, 120)
_NICENESS = 5  # floods come first
_STEADY_S = 60
_POLL_S = 0.01
_READ_SIZE = 1 << 17

log = logging.getLogger(__name__)


def _start_worker(link: int, ports: Collection[int]) -> subprocess.Popen[bytes]:
    command = [*linux.python_module("floodward.subdomain.web_worker"), *map(str, (link, *ports))]
    # Ctrl-C is for the controller. In a session of its own, the worker's niceness would count for nothing.
    mask = signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT])
    try:
        process = subprocess.Popen(command, stdin=subprocess.DEVNULL, pass_fds=[link])
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    os.setpriority(os.PRIO_PROCESS, process.pid, os.nice(0) + _NICENESS)
    return process


class _Run:
    def __init__(self, ports: Collection[int], on_report: Callable[..., None]) -> None:
        self.heard_at = math.nan  # until it is ready
        self.started_at = time.monotonic()
        self.has_ended = False
        self._unsent = 0
        self._outbox = hub.Queue()
        self._link, theirs = socket.socketpair()
        with theirs:
            self.process = _start_worker(theirs.fileno(), ports)
        self._threads = [hub.spawn(self._receive, on_report), hub.spawn(self._send_backlog)]

    def send(self, data: bytes) -> bool:
        if self._unsent > MAX_UNSENT:
            return False
        if not self._unsent:
            with contextlib.suppress(OSError):
                data = data[self._link.fd.send(data) :]  # type: ignore[attr-defined]
        if data:
            self._unsent += len(data)
            self._outbox.put(data)
        return True

    def end(self) -> None:
        for thread in self._threads:
            hub.kill(thread)
        self._link.close()
        self.process.kill()

    def _send_backlog(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                data = self._outbox.get()
                self._link.sendall(data)
                self._unsent -= len(data)

    def _receive(self, on_report: Callable[..., None]) -> None:
        reports = msgpack.Unpacker()
        try:
            with contextlib.suppress(OSError):
                while data := self._link.recv(_READ_SIZE):
                    self.heard_at = time.monotonic()
                    reports.feed(data)
                    for report in reports:
                        on_report(*report)
                    hub.sleep(0)  # a busy socket never blocks, and the switches need their turn
        finally:
            self.has_ended = True


class WebProcess:
    """Making one starts the worker, if there are ports to inspect."""

    def __init__(self, ports: Collection[int]) -> None:
        self.ports = ports
        self.on_report: Callable[..., None] = lambda *report: None
        self._run: _Run | None = None
        self._failures = 0
        self._next_start = 0.0 if ports else math.inf
        self.supervise()

    @property
    def is_answering(self) -> bool:
        run = self._run
        return bool(run and not run.has_ended and time.monotonic() - run.heard_at < SILENT_S)

    def wait(self) -> None:
        """Until the worker answers or ends. Floods go unwatched meanwhile, so not for ever."""
        deadline = time.monotonic() + HUNG_S
        while self._run and not (self._run.has_ended or self.is_answering) and time.monotonic() < deadline:
            hub.sleep(_POLL_S)

    def send(self, *message: Any) -> bool:
        return bool(self._run and self._run.send(msgpack.packb(message)))

    def supervise(self) -> None:
        now, run = time.monotonic(), self._run
        if run and (run.has_ended or now - run.heard_at > HUNG_S):
            self.stop()
            self._failed("has ended" if run.has_ended else "hangs", now - run.started_at)
        elif not run and now >= self._next_start:
            try:
                self._run = _Run(self.ports, lambda *report: self.on_report(*report))
            except OSError as error:
                self._failed(f"cannot start ({error.strerror})", 0)

    def stop(self) -> None:
        if self._run:
            self._run.end()
            hub.spawn(self._run.process.wait)
            self._run = None

    def _failed(self, how: str, after_s: float) -> None:
        self._failures = 0 if after_s > _STEADY_S else self._failures
        pause_s = RESTART_PAUSES_S[min(self._failures, len(RESTART_PAUSES_S) - 1)]
        self._failures += 1
        self._next_start = time.monotonic() + pause_s
        log.warning("the HTTP worker %s; another starts in %d s", how, pause_s)
