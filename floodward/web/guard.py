"""Segments in, verdicts and findings out: what the controller's worker and `scan` both run."""

import math
from collections.abc import Collection
from itertools import starmap

from floodward.packets.batch import ACK, FIN, RST, SYN, URG
from floodward.web import segments
from floodward.web.connections import Connection, Connections, Key
from floodward.web.findings import EVASION, XSS, Finding, finding_in
from floodward.web.fragments import Fragments
from floodward.web.heads import Request
from floodward.web.outcome import Outcome, Reset
from floodward.web.requests import Found, Requests
from floodward.web.segments import Segment, reassembled
from floodward.web.stream import Conflict, Stream, Unchecked
from floodward.web.values import Unreadable
from floodward.xss.judge import Judge

MAX_RESETS = 4  # for one connection: the first may be lost
_SYN_ACK, _ACK_RST, _FIN_RST = SYN | ACK, ACK | RST, FIN | RST
_UNPACKING_COST = 2048  # in bytes of a budget, for each step
_SLICE = 2048  # bytes read between two looks at the budget


def _only_acknowledges(segment: Segment) -> bool:
    """Such a segment need not wait until its connection has been read."""
    return segment.from_server and not segment.flags & (SYN | FIN | RST)


class Guard:
    """It puts the segments of many connections in order, then reads them all, and then judges them all.

    A processor runs these three short loops faster than one long one.
    """

    def __init__(self, judge: Judge, ports: Collection[int]) -> None:
        self._judge = judge
        self._ports = frozenset(ports)
        self._connections = Connections()
        self._fragments = Fragments()
        self._outcome = Outcome()
        self._budget = math.inf
        self._to_read: dict[Key, tuple[Connection, Segment]] = {}

    def inspect(self, batch: list[Segment], budget: float = math.inf) -> Outcome:
        """Once about `budget` bytes have been read and judged, the rest is postponed."""
        outcome = self._outcome = Outcome()
        self._budget, self._to_read = budget, {}
        passed, rest = [], iter(batch)
        for segment in rest:
            if segment.fragment_size or (segment.key in self._to_read and not _only_acknowledges(segment)):
                passed += self._read_all()
            if self._budget <= 0:
                rest = iter([segment, *rest])
                break
            if segment.from_server:
                self._hear_server(segment)
            elif segment.fragment_size:
                passed += self._add_fragment(segment)
            elif at_once := self._hear_client(segment):
                passed.append(at_once)
        outcome.released = [segment for segment in passed + self._read_all() if segment.waits]
        outcome.postponed += rest
        return outcome

    def finish(self) -> Outcome:
        """At the end of a capture, judge what lies beyond holes and what is unfinished."""
        outcome = self._outcome = Outcome()
        self._budget = math.inf
        for connection in self._connections:
            self._judge_remains(connection)
        return outcome

    def _add_fragment(self, fragment: Segment) -> list[Segment]:
        """The fragments that may go on."""
        if not (datagram := self._fragments.add(fragment)):
            return []
        tcp = datagram.tcp()
        if tcp and (segment := reassembled(fragment, tcp)).port_numbers()[1] in self._ports:
            return datagram.renumbered() if self._hear_client(segment) or self._read_all() else []
        return datagram.pieces

    def _hear_server(self, segment: Segment) -> None:
        key, flags, connections = segment.key, segment.flags, self._connections
        if flags & _SYN_ACK == _SYN_ACK:
            connections.accepted(key, segment)
        if key not in connections.by_key:
            return
        if flags & _ACK_RST == ACK and (connection := connections.acknowledged(key, segment.ack)):
            if connection.last:
                self._cross_holes(connection, connection.last)
            connections.charge(connection)
        if flags & _FIN_RST:
            connections.closed(key)

    def _hear_client(self, segment: Segment) -> Segment | None:
        """The segment, if it may go on without being read."""
        flags = segment.flags
        if flags & URG and segment.waits:  # a server takes the urgent byte out of the stream, or does not
            if segment.fragment_size:
                return None
            segment = segments.without_urgency(segment)
        if not (data := b"" if flags & RST else segment.data):
            if not (found := self._connections.find(segment.key, segment.seq)):
                return segment
            connection, at = found
            if flags & FIN and at < connection.closes_at:
                connection.closes_at = at
            if flags & RST if connection.resets else not (connection.requests.is_midway or connection.unread):
                if not connection.last:  # it has only now been opened
                    self._connections.charge(connection)
                return segment
        elif found := self._connections.find_or_open(segment.key, segment):
            connection, at = found
        else:
            self._outcome.past_limits += 1
            return None
        if (connection.resets and segment.waits) or not self._follow(connection, segment, at, data):
            self._settle(connection, segment)
        return None

    def _follow(self, connection: Connection, segment: Segment, at: int, data: bytes) -> bool:
        """Whether the segment has its place in the stream, and is to be read."""
        stream, connection.last = connection.stream, segment
        if data and at != stream.next:
            if not (placed := self._place(connection, segment, at)):
                return False
            segment, data = placed
        try:
            connection.unread += stream.add(at, data)
        except Unchecked:
            self._outcome.past_limits += 1
            if not segment.waits and at > stream.next:
                self._cross_holes(connection, segment, regardless=True)
            return False
        except Conflict:
            self._refuse(connection, segment, "two versions of the same bytes")
            if segment.waits:
                return False
            connection.stream = Stream(at)  # both have gone on, so this version is judged as well
            connection.unread += connection.stream.add(at, data)
        if segment.flags & FIN:  # it may overtake data, and a false one may come first
            connection.closes_at = min(connection.closes_at, at + len(data))
        if not connection.unread:
            self._cross_holes(connection, segment)
        self._to_read[segment.key] = connection, segment
        return True

    def _read_all(self) -> list[Segment]:
        """The segments that may go on."""
        passed, waiting = [], self._to_read.values()
        for (connection, segment), found in zip(waiting, list(starmap(self._read, waiting)), strict=True):
            self._judge_values(connection, segment, found)
            if not connection.unread or self._catch_up(connection, segment):
                if segment.flags & RST or connection.stream.next >= connection.closes_at:
                    self._judge_unfinished(connection, segment)
                if not connection.resets:
                    connection.passed = connection.stream.next
                if not (connection.resets and segment.waits):
                    passed.append(segment)
            self._settle(connection, segment)
        self._to_read.clear()
        for evicted in self._connections.evict():
            self._give_up(evicted)
        return passed

    def _settle(self, connection: Connection, segment: Segment) -> None:
        if connection.resets and segment.waits:
            self._reset(connection, segment)
        self._connections.charge(connection)

    def _place(self, connection: Connection, segment: Segment, at: int) -> tuple[Segment, bytes] | None:
        """A segment that is out of order and its data, if they may be added."""
        stream, data = connection.stream, segment.data
        if at < stream.start and stream.rewind(at):
            connection.requests = Requests()
            connection.unread.clear()
            connection.passed = stream.next
        if at > stream.next and not self._approach(connection, segment, at):
            return None
        if len(data) == 1 and at == stream.next - 1 and (byte := stream.last_byte()) is not None:
            # A keep-alive may carry any byte in place of the last one (RFC 9293, 3.8.4).
            data = bytes([byte])
            if segment.waits and data != segment.data:
                if segment.fragment_size:
                    return None
                segment = segments.with_only_byte(segment, byte)
        return segment, data

    def _approach(self, connection: Connection, segment: Segment, at: int) -> bool:
        """Whether a segment beyond a hole may be added. Only the server knows if it has that hole too."""
        stream = connection.stream
        if stream.acked is None:
            return not segment.waits
        if stream.acked > stream.next:
            self._cross_holes(connection, segment)
            if not self._catch_up(connection, segment):
                return False
        if (start := min(stream.acked, at)) > stream.next:
            self._judge_unfinished(connection, segment)
            stream.skip_to(start)
            connection.requests, connection.passed = Requests(), start
        return True

    def _catch_up(self, connection: Connection, segment: Segment) -> bool:
        """Whether all was read. The segment that fills a hole can bring megabytes with it."""
        while connection.unread and not connection.resets:
            if self._budget <= 0:
                if not segment.fragment_size:
                    self._outcome.postponed.append(segment)
                return False
            self._judge_values(connection, segment, self._read(connection, segment))
        return True

    def _cross_holes(self, connection: Connection, segment: Segment, regardless: bool = False) -> None:
        while not connection.unread and (fresh := connection.stream.skip_hole(regardless)):
            segment = segment._replace(waits=False)  # too late to stop
            self._judge_unfinished(connection, segment)
            connection.requests = Requests()
            connection.unread += fresh
            self._catch_up(connection, segment)

    def _read(self, connection: Connection, segment: Segment) -> Found:
        """The values in the next slice of what is unread."""
        unread, requests = connection.unread, connection.requests
        if not unread or connection.resets or self._budget <= 0:
            return []
        data, before = bytes(unread[:_SLICE]), requests.count
        del unread[:_SLICE]
        self._budget -= len(data)
        try:
            found = [] if connection.is_response else requests.feed(data)
        except Unreadable as error:
            self._refuse(connection, segment, str(error))
            found = []
        if requests.unread:
            unread[:0] = requests.unread
            self._budget -= _UNPACKING_COST
        self._outcome.requests += requests.count - before
        return found

    def _judge_unfinished(self, connection: Connection, segment: Segment) -> None:
        try:
            self._judge_values(connection, segment, connection.requests.flush())
        except Unreadable as error:
            self._refuse(connection, segment, str(error))

    def _judge_values(self, connection: Connection, segment: Segment, found: Found) -> None:
        judge = self._judge
        for request, fields in found:
            for name, value in () if request.is_reported else fields:
                self._budget -= len(value)
                if (certainty := judge.score(value)) >= judge.threshold:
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

    def _give_up(self, evicted: Connection) -> None:
        if not (evicted.last and evicted.is_midway):
            return
        self._outcome.past_limits += 1
        if not evicted.last.waits:
            self._judge_remains(evicted)
        elif evicted.stream.acked is not None:  # or its request could be finished unjudged
            self._reset(evicted, evicted.last)

    def _judge_remains(self, connection: Connection) -> None:
        if connection.last and connection.is_midway:
            self._cross_holes(connection, connection.last, regardless=True)
            self._judge_unfinished(connection, connection.last)
