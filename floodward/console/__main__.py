"""The HTTP server's process, which apps/doorman.py starts with STATE_DIR SOCKET_NUMBER HOST."""

import logging
import os
import socket
import sys
import threading
import time
from pathlib import Path

STALLED_AFTER_S = 5
MAX_CLIENTS = 512
IDLE_S = 10
MAX_REQUEST_BYTES = 1 << 15  # a browser sends the cookies of every other server on localhost


class _Heartbeat(threading.Thread):
    def __init__(self) -> None:
        super().__init__(daemon=True)
        self._heard = time.monotonic()

    def run(self) -> None:
        while os.read(0, 4096):
            self._heard = time.monotonic()
        os._exit(0)  # the controller is gone, and its successor will want the port

    def is_recent(self) -> bool:
        return time.monotonic() - self._heard < STALLED_AFTER_S


def main(folder: Path, door: socket.socket, host: str) -> None:
    heartbeat = _Heartbeat()
    heartbeat.start()
    os.nice(10)
    import waitress

    from floodward.console.address import read_token
    from floodward.console.api import create_app

    logging.getLogger("waitress").setLevel(logging.ERROR)  # clients must not be able to fill the log
    names = {"localhost", host, socket.gethostname().lower()}
    waitress.serve(
        create_app(folder, read_token(folder), names, heartbeat.is_recent),
        sockets=[door],
        threads=8,
        ident="floodward",
        connection_limit=MAX_CLIENTS,
        channel_timeout=IDLE_S,
        cleanup_interval=1,
        max_request_header_size=MAX_REQUEST_BYTES,
        max_request_body_size=MAX_REQUEST_BYTES,
        asyncore_use_poll=True,
        log_socket_errors=False,
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), socket.socket(fileno=int(sys.argv[2])), sys.argv[3])
