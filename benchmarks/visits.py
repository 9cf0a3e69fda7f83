"""Ordinary short connections from the testbed's clients to its server."""

import itertools
import math
import random
import socket
import time

from benchmarks.testbed import Testbed
from floodward.lab import system

_PORT = 8443
_PAUSE_S = 0.02
_PATIENCE_S = 0.5  # less than TCP waits before it repeats a SYN


class Visits:
    def __init__(self, testbed: Testbed) -> None:
        self._testbed = testbed
        self._turns = itertools.count()

    def make(self, count: int) -> list[float]:
        """The seconds that each `connect` took; infinity if its exchange failed."""
        return [self._visit() for _ in range(count)]

    def _visit(self) -> float:
        time.sleep(_PAUSE_S)
        clients, address = self._testbed.clients, (self._testbed.server.ip, _PORT)
        with system.network_of(self._testbed.server.pid):
            listener = socket.create_server(address)
        with system.network_of(clients[next(self._turns) % len(clients)].pid):
            client = socket.socket()
        with listener, client:
            try:
                return _exchange(client, listener)
            except OSError:
                return math.inf


def _exchange(client: socket.socket, listener: socket.socket) -> float:
    client.settimeout(_PATIENCE_S)
    listener.settimeout(_PATIENCE_S)
    address = listener.getsockname()
    started = time.perf_counter()
    client.connect(address)
    seconds = time.perf_counter() - started
    with listener.accept()[0] as server:
        server.settimeout(_PATIENCE_S)
        for sender, receiver in ((client, server), (server, client)):
            sender.sendall(random.randbytes(random.randrange(100, 1000)))
            receiver.recv(1000)
    return seconds
