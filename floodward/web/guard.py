"""Segments in, verdicts and findings out: what the controller's worker and `scan` both run."""

import math
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from floodward.packets.batch import ACK, FIN, RST, SYN, URG
from floodward.web import segments
from floodward.web.connections import Connection, Connections
from floodward.web.findings import EVASION, XSS, Finding, finding_in
from floodward.web.fragments import Fragments
from floodward.web.heads import Request
from floodward.web.requests import Found, Requests
from floodward.web.segments import Segment, reassembled
from floodward.web.stream import Conflict, Stream, Unchecked
from floodward.web.values import Unreadable
from floodward.xss.judge import Judge

MAX_RESETS = 4  # for one connection: the first may be lost
_SYN_ACK = SYN | ACK
_UNPACKING_COST = 2048  # in bytes of a budget, for each step
_SLICE = 2048  # bytes read between two looks at the budget


class Reset(NamedTuple):
    segment: Segment  # from the client
    for_client: bytes
    for_server: list[bytes]


@dataclass
class Outcome:
    """A waiting frame that is not named here is dropped, or is a fragment that waits for the others."""

    released: list[Segment] = field(default_factory=list)
    postponed: list[Segment] = field(default_factory=list)  # to be given again, before their client's others
    resets: list[Reset] = field(default_factory=list)
    findings: list[tuple[Finding, bool]] = field(default_factory=list)  # and whether it was stopped
    requests: int = 0
    past_limits: int = 0  # segments dropped and connections forgotten


class Guard:
    def __init__(self, judge: Judge, ports: Collection[int]) -> None:
        self._judge = judge
        self._ports = frozenset(ports)
        self._connections = Connections()
        self._fragments = Fragments()
        self._outcome = Outcome()
        self._budget = math.inf

    def inspect(self, batch: list[Segment], budget: float = math.inf) -> Outcome:
        """Once about `budget` bytes have been read and judged, the rest is postponed."""
        outcome = self._outcome = Outcome()
        self._budget = budget
        for position, segment in enumerate(batch):
            if self._budget <= 0:
                outcome.postponed += batch[position:]
                break
            if segment.from_server:
                self._hear_server(segment)
            elif segment.fragment_size:
                self._add_fragment(segment)
            elif (passed := self._hear_client(segment)) and segment.waits:
                outcome.released.append(passed)
        return outcome

    def finish(self) -> Outcome:
        """At the end of a capture, judge what lies beyond holes and what is unfinished."""
        outcome = self._outcome = Outcome()
        self._budget = math.inf
        for connection in self._connections:
            self._judge_remains(connection)
        return outcome

    def _add_fragment(self, fragment: Segment) -> None:
        if not (datagram := self._fragments.add(fragment)):
            return
        pieces, tcp = datagram.pieces, datagram.tcp()
        if tcp and (segment := reassembled(fragment, tcp)).port_numbers()[1] in self._ports:
            pieces = datagram.renumbered() if self._hear_client(segment) else []
        self._outcome.released += [piece for piece in pieces if piece.waits]

    def _hear_server(self, segment: Segment) -> None:
        key, flags = segment.key, segment.flags
        if flags & _SYN_ACK == _SYN_ACK:
            self._connections.accepted(key, segment)
        if flags & (ACK | RST) == ACK and (connection := self._connections.acknowledged(key, segment.ack)):
            if connection.last:
                self._cross_holes(connection, connection.last)
            self._charge(connection)
        if flags & (FIN | RST):
            self._connections.closed(key)

    def _hear_client(self, segment: Segment) -> Segment | None:
        """The segment as it may go on."""
        key, flags, waits = segment.key, segment.flags, segment.waits
        if flags & URG and waits:  # a server takes the urgent byte out of the stream, or does not
            if segment.fragment_size:
                return None
            segment = segments.without_urgency(segment)
        if flags & RST or not segment.data:
            if not (found := self._connections.find(key, segment.seq)):
                return segment
            connection, at = found
            if flags & FIN and at < connection.closes_at:
                connection.closes_at = at
            if flags & RST if connection.resets else not (connection.requests.is_midway or connection.unread):
                if not connection.last:  # it has only now been opened
                    self._charge(connection)
                return segment
        elif found := self._connections.find_or_open(key, segment):
            connection, at = found
        else:
            self._outcome.past_limits += 1
            return None
        passed = None if connection.resets and waits else self._follow(connection, segment, at)
        if connection.resets and waits:
            self._reset(connection, segment)
            passed = None
        self._charge(connection)
        return passed

    def _follow(self, connection: Connection, segment: Segment, at: int) -> Segment | None:
        stream, data = connection.stream, b"" if segment.flags & RST else segment.data
        connection.last = segment
        if data and at < stream.start and stream.rewind(at):
            connection.requests = Requests()
            connection.unread.clear()
            connection.passed = stream.next
        if data and at > stream.next and not self._approach(connection, segment, at):
            return None
        if len(data) == 1 and at == stream.next - 1 and (byte := stream.last_byte()) is not None:
            # A keep-alive may carry any byte in place of the last one (RFC 9293, 3.8.4).
            data = bytes([byte])
            if segment.waits and data != segment.data:
                if segment.fragment_size:
                    return None
                segment = segments.with_only_byte(segment, byte)
        try:
            fresh = stream.add(at, data)
        except Unchecked:
            self._outcome.past_limits += 1
            if not segment.waits and at > stream.next:
                self._cross_holes(connection, segment, regardless=True)
            return None
        except Conflict:
            self._refuse(connection, segment, "two versions of the same bytes")
            if segment.waits:
                return None
            connection.stream = Stream(at)  # both have gone on, so this version is judged as well
            fresh = connection.stream.add(at, data)
        if not self._catch_up(connection, segment, fresh):
            return None
        if not fresh:
            self._cross_holes(connection, segment)
        if segment.flags & FIN:  # it may overtake data, and a false one may come first
            connection.closes_at = min(connection.closes_at, at + len(data))
        if segment.flags & RST or connection.stream.next >= connection.closes_at:
            self._read(connection, segment, None)
        if not connection.resets:
            connection.passed = connection.stream.next
        return segment

    def _approach(self, connection: Connection, segment: Segment, at: int) -> bool:
        """Whether a segment beyond a hole may be added. Only the server knows if it has that hole too."""
        stream = connection.stream
        if stream.acked is None:
            return not segment.waits
        if stream.acked > stream.next:
            self._cross_holes(connection, segment)
            if not self._catch_up(connection, segment, b""):
                return False
        if (start := min(stream.acked, at)) > stream.next:
            self._read(connection, segment, None)
            stream.skip_to(start)
            connection.requests, connection.passed = Requests(), start
        return True

    def _catch_up(self, connection: Connection, segment: Segment, fresh: bytes) -> bool:
        """Whether all was read. The segment that fills a hole can bring megabytes with it."""
        unread = connection.unread
        if not unread and 0 < len(fresh) <= _SLICE:
            self._budget -= len(fresh)
            self._read(connection, segment, fresh)
        else:
            unread += fresh
        while unread and not connection.resets:
            if self._budget <= 0:
                if not segment.fragment_size:
                    self._outcome.postponed.append(segment)
                return False
            data = bytes(unread[:_SLICE])
            del unread[:_SLICE]
            self._budget -= len(data)
            self._read(connection, segment, data)
        return True

    def _cross_holes(self, connection: Connection, segment: Segment, regardless: bool = False) -> None:
        while not connection.unread and (fresh := connection.stream.skip_hole(regardless)):
            segment = segment._replace(waits=False)  # too late to stop
            self._read(connection, segment, None)
            connection.requests = Requests()
            self._catch_up(connection, segment, fresh)

    def _read(self, connection: Connection, segment: Segment, data: bytes | None) -> None:
        """Without data, judge what is unfinished."""
        if connection.is_response:
            return
        requests = connection.requests
        before = requests.count
        try:
            found = requests.flush() if data is None else requests.feed(data)
        except Unreadable as error:
            self._refuse(connection, segment, str(error))
        else:
            if data and requests.unread:
                connection.unread[:0] = requests.unread
                self._budget -= _UNPACKING_COST
            self._judge_values(connection, segment, found)
        self._outcome.requests += requests.count - before

    def _judge_values(self, connection: Connection, segment: Segment, found: Found) -> None:
        score, threshold = self._judge.score, self._judge.threshold
        for request, fields in found:
            for name, value in () if request.is_reported else fields:
                if value.isalnum():
                    continue
                self._budget -= len(value)
                if (certainty := score(value)) >= threshold:
                    request.is_reported = True
                    self._report(
                        connection, segment, finding_in(segment, XSS, request.summary, name, value, certainty)
                    )
                    break
            if connection.resets:
                return

    def _refuse(self, connection: Connection, segment: Segment, reason: str) -> None:
        if not connection.is_refused:
            request = connection.requests.request or Request()
            self._report(
                connection, segment, finding_in(segment, EVASION, request.summary, b"", reason.encode(), 1.0)
            )
        connection.requests, connection.is_refused = Requests(), True

    def _report(self, connection: Connection, segment: Segment, finding: Finding) -> None:
        self._outcome.findings.append((finding, segment.waits))
        if segment.waits:
            connection.resets = 1

    def _reset(self, connection: Connection, segment: Segment) -> None:
        """The server takes a reset only at the very byte that it expects."""
        stream, expected = connection.stream, connection.passed
        if connection.resets <= MAX_RESETS:
            places = {expected, expected if stream.acked is None else stream.acked}
            end = segment.seq + bool(segment.flags & SYN) + len(segment.data)
            for_server = [segments.reset_for_server(segment, at) for at in sorted(places)]
            self._outcome.resets.append(Reset(segment, segments.reset_for_client(segment, end), for_server))
        connection.resets += 1
        connection.stream, connection.requests, connection.last = (
            Stream(expected, stream.acked),
            Requests(),
            None,
        )
        connection.unread.clear()

    def _charge(self, connection: Connection) -> None:
        for evicted in self._connections.charge(connection):
            if not (evicted.last and evicted.is_midway):
                continue
            self._outcome.past_limits += 1
            if not evicted.last.waits:
                self._judge_remains(evicted)
            elif evicted.stream.acked is not None:  # or its request could be finished unjudged
                self._reset(evicted, evicted.last)

    def _judge_remains(self, connection: Connection) -> None:
        if connection.last and connection.is_midway:
            self._cross_holes(connection, connection.last, regardless=True)
            self._read(connection, connection.last, None)
