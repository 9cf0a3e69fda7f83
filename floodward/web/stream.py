"""One direction of a TCP connection, put in order.

A segment beyond a hole may go on at once, since the server cannot read it before the hole is filled. Whatever
has gone on is kept until the server acknowledges it, so that no other version of those bytes can follow.
"""

from bisect import bisect_left, bisect_right

from floodward.web.segments import SEQUENCE_SPACE

# Linux's largest send buffer by default, so no healthy sender has more than this unacknowledged.
MAX_KEPT = 4 << 20
MAX_HOLES = 1024
MAX_REWINDS = 64
_REACH = 1 << 24  # a segment further off than this belongs to another connection
_HALF_SPACE = SEQUENCE_SPACE // 2
_RUN_OVERHEAD = 128


class Conflict(Exception):
    """A segment differs from bytes that have already gone on."""


class Unchecked(Exception):
    """A segment cannot be kept, or compared with what went before."""


class Stream:
    """Positions are sequence numbers that do not wrap."""

    __slots__ = ("_ahead", "_ahead_size", "_kept", "_rewinds", "_starts", "acked", "next", "size", "start")

    def __init__(self, start: int, acked: int | None = None) -> None:
        self.start = self.next = start
        self.acked = acked  # by the server
        self._kept = bytearray()  # the bytes just before `next`
        self._starts: list[int] = []
        self._ahead: list[bytearray] = []
        self._ahead_size = self._rewinds = 0
        self.size = 0  # the bytes held

    def position(self, seq: int) -> int | None:
        """None if the number is not of this stream."""
        if seq == self.next:
            return seq
        at = self.next + (seq - self.next + _HALF_SPACE) % SEQUENCE_SPACE - _HALF_SPACE
        if -_REACH <= at - self.next <= _REACH:
            return at
        sure = self.start if self.acked is None else self.acked
        return at if min(sure, self.next) - _REACH <= at <= max(sure, self.next) + _REACH else None

    def last_byte(self) -> int | None:
        return self._kept[-1] if self._kept else None

    def acknowledge(self, ack: int) -> bool:
        """Whether the number is of this stream."""
        if (at := self.position(ack)) is None:
            return False
        if self.acked is None or at > self.acked:
            self.acked = at
            if self._kept:
                del self._kept[: at - self.next if at < self.next else None]
                self.size = len(self._kept) + self._ahead_size
        return True

    def rewind(self, at: int) -> bool:
        """Begin again from an earlier byte, if the stream was first seen in the middle."""
        at = at if self.acked is None else max(at, self.acked)
        if at >= self.start or self.next - len(self._kept) != self.start or self._rewinds == MAX_REWINDS:
            return False
        self._rewinds += 1
        if self._kept:
            self._starts.insert(0, self.start)
            self._ahead.insert(0, self._kept)
            self._ahead_size += len(self._kept) + _RUN_OVERHEAD
        self.start = self.next = at
        self._kept, self.size = bytearray(), self._ahead_size
        return True

    def add(self, at: int, data: bytes) -> bytes:
        """The bytes that the server can read once it has this segment, and could not before."""
        if at < self.next:
            self._compare(at, data[: self.next - at])
            at, data = self.next, data[self.next - at :]
        if data and (self._ahead or at > self.next):
            self._merge(at, data)
            data = self._take_run() if self._starts[0] == self.next else b""
        self.next += len(data)
        self._kept += data
        if len(self._kept) > MAX_KEPT:
            del self._kept[:-MAX_KEPT]
        self.size = len(self._kept) + self._ahead_size
        return data

    def skip_hole(self, regardless: bool = False) -> bytes:
        """The bytes after a hole that the server has acknowledged: its filling went past us unseen."""
        if not self._ahead or not (regardless or (self.acked is not None and self._starts[0] <= self.acked)):
            return b""
        self.skip_to(self._starts[0])
        return self.add(self.next, self._take_run())

    def skip_to(self, at: int) -> None:
        """Past bytes that the server has acknowledged, once `skip_hole` has no more to give."""
        self.next = at
        self._kept.clear()
        self.size = self._ahead_size

    def _compare(self, at: int, data: bytes) -> None:
        if self.acked is not None and at < self.acked:
            at, data = self.acked, data[self.acked - at :]
        offset = at - self.next + len(self._kept)
        if data and offset < 0:
            raise Unchecked
        if data and self._kept[offset : offset + len(data)] != data:
            raise Conflict

    def _merge(self, at: int, data: bytes) -> None:
        """Into one run with those that it touches."""
        starts, runs, end = self._starts, self._ahead, at + len(data)
        first, last = bisect_left(starts, at), bisect_right(starts, end)
        if first and starts[first - 1] + len(runs[first - 1]) >= at:
            first -= 1
        touched = list(zip(starts[first:last], runs[first:last], strict=True))
        for start, run in touched:
            low, high = max(start, at), min(start + len(run), end)
            if run[low - start : high - start] != data[low - at : high - at]:
                raise Conflict
        held = self._ahead_size - _RUN_OVERHEAD * len(runs)
        is_full = held + len(data) > MAX_KEPT or (len(runs) >= MAX_HOLES and not touched)
        if at > self.next and is_full:
            raise Unchecked
        self._ahead_size -= sum(len(run) + _RUN_OVERHEAD for _, run in touched)
        start, merged = touched[0] if touched and touched[0][0] <= at else (at, bytearray())
        for piece_at, piece in [(at, bytearray(data)), *touched[-1:]]:
            merged += piece[start + len(merged) - piece_at :]
        starts[first:last], runs[first:last] = [start], [merged]
        self._ahead_size += len(merged) + _RUN_OVERHEAD

    def _take_run(self) -> bytes:
        del self._starts[0]
        self._ahead_size -= len(self._ahead[0]) + _RUN_OVERHEAD
        return bytes(self._ahead.pop(0))
