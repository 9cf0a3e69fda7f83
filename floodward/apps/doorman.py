"""Holds the HTTP port, and runs the server on it as a process of its own once somebody connects.

So no request takes time from the loop, and a controller that nobody asks spends nothing on HTTP.
"""

import contextlib
import errno
import logging
import re
import secrets
import select
import socket
import subprocess
import time
from pathlib import Path
from typing import Any

from os_ken.lib import hub

from floodward.access.private_files import keep_private, write_private
from floodward.config import HttpAddress
from floodward.console.address import TOKEN, read_token
from floodward.errors import FloodwardError
from floodward.linux import python_module
from floodward.openflow.pacing import Notices

HEARTBEAT_S = 1
LONGEST_PAUSE_S = 60
_USABLE_TOKEN = re.compile(r"[!-~]{16,}")

log = logging.getLogger(__name__)


class Doorman:
    def __init__(self, address: HttpAddress, folder: Path) -> None:
        self.url: str | None = None
        self._address = address
        self._folder = folder
        self._server: subprocess.Popen[bytes] | None = None
        self._thread: Any = None
        self._notices = Notices(log)

    def start(self) -> None:
        host, wanted = self._address
        try:
            self._provide_token()
            door = self._listen(wanted)
        except (OSError, UnicodeError, FloodwardError) as error:
            log.warning("no dashboard, API or metrics at %s:%d: %s", host, wanted, error)
            return
        bound, port = door.getsockname()[:2]
        shown = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(bound, bound)
        self.url = f"http://[{shown}]:{port}" if ":" in shown else f"http://{shown}:{port}"
        if wanted not in (0, port):
            log.warning("port %d is in use, so HTTP is on port %d. To choose, give --http", wanted, port)
        log.info("dashboard and metrics at %s: `floodward status` prints a link with the token", self.url)
        self._thread = hub.spawn(self._attend, door)

    def stop(self) -> None:
        if self._thread:
            hub.kill(self._thread)
        if self._server:
            self._server.kill()
            self._server.wait()

    def _provide_token(self) -> None:
        path = self._folder / TOKEN
        if path.exists() and _USABLE_TOKEN.fullmatch(read_token(self._folder)):
            keep_private(path)
        else:
            write_private(path, f"{secrets.token_urlsafe()}\n".encode(), lasting=False)

    def _listen(self, port: int) -> socket.socket:
        host = self._address.host
        door = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
        try:
            door.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            door.bind((host, port))
            door.listen(socket.SOMAXCONN)
        except OSError as error:
            door.close()
            if port and error.errno == errno.EADDRINUSE:
                return self._listen(0)
            raise
        return door

    def _attend(self, door: socket.socket) -> None:
        pause = HEARTBEAT_S
        while True:
            select.select([door], [], [])
            started = time.monotonic()
            try:
                self._provide_token()  # the file may have been emptied since, and that would let anyone in
                cause = f"exit status {self._run_server(door.fileno())}"
            except (OSError, FloodwardError) as error:
                cause = str(error)
            self._notices.warn("ended", "the HTTP server has ended (%s); the next request starts it", cause)
            # The connection that started it may still be waiting, and would start a failing one for ever.
            pause = (
                HEARTBEAT_S
                if time.monotonic() - started > LONGEST_PAUSE_S
                else min(2 * pause, LONGEST_PAUSE_S)
            )
            hub.sleep(pause - HEARTBEAT_S)

    def _run_server(self, door: int) -> int:
        """It ends when its standard input does, and takes each byte there as a sign that the loop runs."""
        command = [*python_module("floodward.console"), str(self._folder), str(door), self._address.host]
        self._server = server = subprocess.Popen(
            command, bufsize=0, stdin=subprocess.PIPE, pass_fds=[door], start_new_session=True
        )
        assert server.stdin
        with contextlib.suppress(BrokenPipeError), server.stdin:
            while server.poll() is None:
                server.stdin.write(b".")
                hub.sleep(HEARTBEAT_S)
        return server.wait()
