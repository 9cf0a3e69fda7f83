"""The Redis server that the centre runs when it is given no other."""

import os
import shutil
import subprocess
import time
from pathlib import Path
from urllib.parse import quote

from floodward.errors import FloodwardError

SOCKET = "bus.sock"
_LONGEST_SOCKET_PATH = 107
_STARTS_WITHIN_S = 10


class PrivateRedis:
    """It has no TCP port, and only the state folder's owner and root can open its socket."""

    def __init__(self, folder: Path) -> None:
        self._socket = folder / SOCKET
        self.url = f"unix://{quote(str(self._socket))}"
        if len(os.fsencode(self._socket)) > _LONGEST_SOCKET_PATH:
            raise FloodwardError(
                f"{self._socket} is too long a path for a socket: give a shorter --state-dir"
            )
        server = shutil.which("redis-server") or shutil.which("valkey-server")
        if server is None:
            raise FloodwardError("redis-server is not installed: install that package, or give --bus URL")
        self._command = [
            *("setpriv", "--pdeathsig", "KILL", server),
            *("--port", "0", "--unixsocket", str(self._socket), "--unixsocketperm", "600"),
            *("--save", "", "--appendonly", "no"),
        ]
        self._process = self._start()

    def _start(self) -> subprocess.Popen[bytes]:
        self._socket.unlink(missing_ok=True)
        # A session of its own keeps Ctrl-C from reaching it before it reaches us.
        process = subprocess.Popen(
            self._command,
            cwd=self._socket.parent,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.DEVNULL,
            start_new_session=True,
        )
        deadline = time.monotonic() + _STARTS_WITHIN_S
        while not self._socket.exists():
            if process.poll() is not None or time.monotonic() > deadline:
                process.kill()
                raise FloodwardError(f"Redis did not start on {self._socket}")
            time.sleep(0.01)
        if os.geteuid() == 0:
            os.chown(self._socket, self._socket.parent.stat().st_uid, -1, follow_symlinks=False)
        return process

    def keep_alive(self) -> None:
        if self._process.poll() is not None:
            self._process = self._start()

    def stop(self) -> None:
        self._process.kill()
        self._process.wait()
        self._socket.unlink(missing_ok=True)
