"""The process that judges HTTP for a controller: python -m floodward.subdomain.web_worker SOCKET PORT...

It is sent [switch, picks, copies] (see web/selection.py), and answers with a Report, also when idle.
"""

import heapq
import logging
import select
import socket
import sys
import time
from collections import defaultdict, deque
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import astuple
from functools import lru_cache
from typing import Any, NamedTuple

import msgpack

from floodward import linux
from floodward.errors import FloodwardError
from floodward.openflow import pipeline, rules
from floodward.openflow.pacing import Allowance, Notices
from floodward.web.guard import Guard
from floodward.web.outcome import Outcome
from floodward.web.segments import CLIENT, Segment
from floodward.web.selection import unpack
from floodward.xss.judge import Judge

HEARTBEAT_S = 0.25
MAX_QUEUED_EACH = 1 << 20  # bytes, for one client
MAX_QUEUED = 32 << 20
_TURN_BYTES = 1 << 14
_OVERHEAD = 256
_READ_SIZE = 1 << 18

log = logging.getLogger(__name__)


class Report(NamedTuple):
    packet_outs: list[tuple[int, bytes]]  # with the switch that each is for
    findings: list[tuple[tuple[Any, ...], bool]]  # the fields of a Finding, and whether it was stopped
    requests: int
    past_limits: int


class Turns:
    """A queue for each client. The one that has had the least of the processor goes next."""

    def __init__(self) -> None:
        self._queues: dict[bytes, deque[Segment]] = {}
        self._sizes: dict[bytes, int] = {}
        self._size = 0
        self._order: list[tuple[float, bytes]] = []
        self._now = 0.0  # the account of the client that went last

    def __bool__(self) -> bool:
        return bool(self._order)

    def add(self, segment: Segment) -> bool:
        client, size = segment.key[CLIENT], len(segment.frame) + _OVERHEAD
        # A client must not be able to crowd out what its server says about its connections.
        is_full = self._sizes.get(client, 0) > MAX_QUEUED_EACH and not segment.from_server
        if is_full or self._size > MAX_QUEUED:
            return False
        if client not in self._queues:
            self._queues[client], self._sizes[client] = deque(), 0
            heapq.heappush(self._order, (self._now, client))
        self._queues[client].append(segment)
        self._sizes[client] += size
        self._size += size
        return True

    def take(self) -> tuple[bytes, list[Segment]]:
        self._now, client = heapq.heappop(self._order)
        queue, taken, size = self._queues[client], [], 0
        while queue and size < _TURN_BYTES:
            taken.append(queue.popleft())
            size += len(taken[-1].frame) + _OVERHEAD
        self._sizes[client] -= size
        self._size -= size
        return client, taken

    def charge(self, client: bytes, seconds: float, postponed: list[Segment]) -> None:
        size = sum(len(segment.frame) + _OVERHEAD for segment in postponed)
        self._queues[client].extendleft(reversed(postponed))
        self._sizes[client] += size
        self._size += size
        if self._queues[client]:
            heapq.heappush(self._order, (self._now + seconds, client))
        else:
            del self._queues[client], self._sizes[client]


@lru_cache(4096)
def _empty_release(port: int) -> bytes:
    return rules.packet_out(b"", [rules.Visit(pipeline.WEB)], port)


def _release(segment: Segment) -> bytes:
    """OS-Ken takes longer to build a message than a request takes to judge, so only the length is new."""
    empty = _empty_release(segment.port)
    return empty[:2] + (len(empty) + len(segment.frame)).to_bytes(2, "big") + empty[4:] + segment.frame


def _packet_outs(outcome: Outcome) -> Iterable[tuple[int, bytes]]:
    by_switch = defaultdict(list)
    for segment in outcome.released:
        by_switch[segment.switch].append(_release(segment))
    yield from ((switch, b"".join(messages)) for switch, messages in by_switch.items())
    for segment, for_client, for_server in outcome.resets:
        yield segment.switch, rules.packet_out(for_client, [rules.Output(segment.port)])
        # As if from the client, so that the flood engine does not take the connection to be held open.
        for frame in for_server:
            yield segment.switch, rules.packet_out(frame, [rules.Visit(pipeline.ADMIT)], segment.port)


def serve(link: socket.socket, guard: Guard) -> None:
    turns, messages = Turns(), msgpack.Unpacker()
    alerts, notices = Allowance(per_s=100, burst=1000), Notices(log)
    next_heartbeat, dropped = 0.0, 0
    while True:
        if select.select([link], [], [], 0 if turns else max(next_heartbeat - time.monotonic(), 0))[0]:
            if not (data := link.recv(_READ_SIZE)):
                return
            messages.feed(data)
            for switch, picks, copies in messages:
                dropped += sum(not turns.add(segment) for segment in unpack(picks, copies, switch))
        outcome = Outcome()
        if turns:
            (client, taken), started = turns.take(), time.perf_counter()
            try:
                outcome = guard.inspect(taken, _TURN_BYTES)
            except Exception:  # one request that trips a fault must not end the inspection of all others
                if notices.due("fault"):
                    log.exception("fault while judging HTTP")
            turns.charge(client, time.perf_counter() - started, outcome.postponed)
        packet_outs = list(_packet_outs(outcome))
        findings = [(astuple(finding), stopped) for finding, stopped in outcome.findings if alerts.take()]
        report = Report(packet_outs, findings, outcome.requests, outcome.past_limits + dropped)
        if any(report) or time.monotonic() >= next_heartbeat:
            link.sendall(msgpack.packb(report))
            next_heartbeat, dropped = time.monotonic() + HEARTBEAT_S, 0


def main(descriptor: str, *ports: str) -> None:
    linux.die_with_parent()
    try:
        guard = Guard(Judge.load(), list(map(int, ports)))
    except FloodwardError as error:
        sys.exit(f"HTTP inspection cannot start: {error}")
    with socket.socket(fileno=int(descriptor)) as link, suppress(ConnectionError):
        link.setblocking(True)
        serve(link, guard)


if __name__ == "__main__":
    main(*sys.argv[1:])
