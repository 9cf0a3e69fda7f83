"""Carries TCP through a sandbox's wall: its switches out to the user's controller, or a browser in."""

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


def serve(listener: socket.socket, goal: Endpoint) -> None:
    while True:
        client, _ = listener.accept()
        threading.Thread(target=_connect, args=(client, goal), daemon=True).start()


def _connect(client: socket.socket, goal: Endpoint) -> None:
    # While the goal is down, a client sees its connection closed, and tries again.
    with client, suppress(OSError), socket.create_connection(goal) as server:
        back = threading.Thread(target=_copy, args=(server, client), daemon=True)
        back.start()
        _copy(client, server)
        back.join()


def _copy(source: socket.socket, sink: socket.socket) -> None:
    with suppress(OSError):
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while data := source.recv(1 << 18):
            sink.sendall(data)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)
