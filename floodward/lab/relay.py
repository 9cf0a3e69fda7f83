"""The one way out of a sandbox: its switches' connections, carried to a controller that the user runs."""

import socket
import threading
from contextlib import suppress

from floodward.errors import FloodwardError

Endpoint = tuple[str, int]


def check(controller: Endpoint) -> None:
    try:
        socket.create_connection(controller, timeout=5).close()
    except OSError as error:
        raise FloodwardError(
            f"no controller answers at {controller[0]}:{controller[1]} ({error.strerror or error}); "
            "start ryu-manager first, and wait until it is ready"
        ) from error


def serve(listener: socket.socket, controller: Endpoint) -> None:
    while True:
        switch, _ = listener.accept()
        threading.Thread(target=_connect, args=(switch, controller), daemon=True).start()


def _connect(switch: socket.socket, controller: Endpoint) -> None:
    # A switch whose controller is down sees its connection closed, and tries again.
    with switch, suppress(OSError), socket.create_connection(controller) as outside:
        back = threading.Thread(target=_copy, args=(outside, switch), daemon=True)
        back.start()
        _copy(switch, outside)
        back.join()


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 18):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)
