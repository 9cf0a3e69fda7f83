"""What HTTP inspection adds to a request on a real switch, and what it leaves of an upload's speed."""

import random
import socket
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import islice
from statistics import median

from benchmarks.browsing import admin_requests
from benchmarks.processes import wait_for
from benchmarks.results import Options, Result, Target, failed
from benchmarks.testbed import UNGUARDED, Testbed
from floodward.lab import admin_page, system
from floodward.openflow import pipeline

_PORT = 8000
_PAUSE_S = 0.05
_PATIENCE_S = 20
_ANSWER = b"HTTP/1.1 204 No Content\r\n\r\n"
_UPLOAD = b"PUT /firmware HTTP/1.1\r\nContent-Type: application/octet-stream\r\nContent-Length: %d\r\n\r\n"


@contextmanager
def _sockets(testbed: Testbed, turn: int) -> Iterator[tuple[socket.socket, socket.socket]]:
    with system.network_of(testbed.server.pid):
        listener = socket.create_server((testbed.server.ip, _PORT))
    with system.network_of(testbed.clients[turn % len(testbed.clients)].pid):
        client = socket.socket()
    with listener, client:
        client.settimeout(_PATIENCE_S)
        listener.settimeout(_PATIENCE_S)
        yield client, listener


def _receive(link: socket.socket, size: int) -> None:
    link.settimeout(_PATIENCE_S)
    while size and (data := link.recv(min(size, 1 << 20))):
        size -= len(data)


def _visit(testbed: Testbed, turn: int, request: bytes) -> float:
    """From before `connect` until the answer has arrived."""
    time.sleep(_PAUSE_S)
    with _sockets(testbed, turn) as (client, listener):
        started = time.perf_counter()
        client.connect(listener.getsockname())
        client.sendall(request)
        with listener.accept()[0] as server:
            _receive(server, len(request))
            server.sendall(_ANSWER)
            _receive(client, len(_ANSWER))
            return time.perf_counter() - started


def _upload(testbed: Testbed, size: int) -> float:
    request = _UPLOAD % size + random.randbytes(size)
    with _sockets(testbed, 0) as (client, listener), ThreadPoolExecutor(1) as sender:
        client.connect(listener.getsockname())
        with listener.accept()[0] as server:
            started = time.perf_counter()
            sender.submit(client.sendall, request)
            _receive(server, len(request))
            return 8e-6 * size / (time.perf_counter() - started)


def measure(options: Options) -> Iterator[Result]:
    testbed, rounds, count = Testbed(5), options.size(3, 1), options.size(60, 10)
    requests, page = admin_requests(2 * rounds * count), admin_page.AdminPage(testbed.server)
    delays: dict[bool, list[float]] = {False: [], True: []}
    speeds: dict[bool, list[float]] = {False: [], True: []}
    for is_guarded in [False, True] * rounds:
        if is_guarded:
            testbed.guard()
            wait_for("HTTP inspection", lambda: f"resubmit(,{pipeline.WEB})" in testbed.rules())
        else:
            testbed.unguard()
        delays[is_guarded] += [_visit(testbed, *turn) for turn in enumerate(islice(requests, count))]
        speeds[is_guarded].append(_upload(testbed, options.size(32, 4) << 20))
    probe = page.visit(testbed.clients[0], "/?q=%3Cscript%3Ealert(1)%3C/script%3E")
    faults = testbed.harm() + failed({"an attack was not reset": probe != admin_page.RESET})
    ours, theirs = (1000 * median(delays[side]) for side in (True, False))
    yield Result(
        "An HTTP request on a new connection, median",
        "ms",
        ours,
        theirs,
        UNGUARDED,
        Target("difference", "<=", 2),
        f"{ours - theirs:.2f} ms added, the wait of its SYN included",
        faults,
    )
    yield Result("An upload to a web port", "Mbit/s", median(speeds[True]), median(speeds[False]), UNGUARDED)
