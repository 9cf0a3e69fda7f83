"""Records that one controller writes and others copy.

Changes are sent as they happen. Digests in each pulse reveal what a copy has missed, whatever the cause, and
only the buckets that differ are sent again. A bucket replaces its copy whole, so what was deleted stays so.
"""

import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from hashlib import blake2b

import msgspec

from floodward.federation.messages import BUCKETS, Bucket, Changes, Message, Pulse, Record, Want, as_received
from floodward.openflow.pacing import Allowance

PULSE_EVERY_S = 0.25
SILENT_AFTER_S = 1
WANT_AGAIN_S = 5
_MOST_CHANGES = 256  # in one message, so that no receiver is kept long from its switches


def _bucket_of(key: str) -> int:
    return zlib.crc32(key.encode()) % BUCKETS


def _digest(record: Record | None) -> int:
    return (
        int.from_bytes(blake2b(msgspec.json.encode(record), digest_size=6).digest(), "big") if record else 0
    )


class Records:
    def __init__(self, records: Iterable[Record] = ()) -> None:
        self.digests = [0] * BUCKETS
        self.buckets: list[dict[str, Record]] = [{} for _ in range(BUCKETS)]
        for record in records:
            self.put(record.key, record)

    def __iter__(self) -> Iterator[Record]:
        return iter([record for bucket in self.buckets for record in bucket.values()])

    def __len__(self) -> int:
        return sum(map(len, self.buckets))

    def get(self, key: str) -> Record | None:
        return self.buckets[_bucket_of(key)].get(key)

    def put(self, key: str, record: Record | None) -> bool:
        """Returns whether that is a change."""
        number = _bucket_of(key)
        bucket = self.buckets[number]
        old = bucket.pop(key, None)
        if record:
            bucket[key] = record
        self.digests[number] ^= _digest(old) ^ _digest(record)
        return record != old


class Original:
    """`soon` runs a function once the present work is done, so that a burst of changes is one message."""

    def __init__(
        self, records: Records, send: Callable[[Message], None], soon: Callable[[Callable[[], None]], object]
    ) -> None:
        self.records = records
        self._send = send
        self._soon = soon
        self._unsent: dict[str, Record | None] = {}

    def put(self, key: str, record: Record | None) -> None:
        record = record and as_received(record)
        if self.records.put(key, record):
            if not self._unsent:
                self._soon(self.flush)
            self._unsent[key] = record

    def flush(self) -> None:
        """Call before any other message, which may rest on these changes."""
        unsent, self._unsent = list(self._unsent.items()), {}
        for start in range(0, len(unsent), _MOST_CHANGES):
            part = unsent[start : start + _MOST_CHANGES]
            self._send(Changes([one for _, one in part if one], [key for key, one in part if not one]))

    def answer(self, want: Want) -> list[Bucket]:
        return [Bucket(number, list(self.records.buckets[number].values())) for number in want.buckets]


class Resync:
    """The buckets that one copy has asked for. They are sent at a pace that leaves time for the others."""

    def __init__(self) -> None:
        self.wanted: set[int] = set()
        self._pace = Allowance(per_s=BUCKETS, burst=4 * BUCKETS)

    def due(self) -> Want:
        numbers = [number for number in sorted(self.wanted) if self._pace.take()]
        self.wanted.difference_update(numbers)
        return Want(numbers)


class Copy:
    def __init__(
        self, records: Records, send: Callable[[Message], None], changed: Callable[[str, Record | None], None]
    ) -> None:
        self.records = records
        self.agrees = False  # with the original, as of its last pulse
        self._send = send
        self._changed = changed
        self._heard = -float(SILENT_AFTER_S)
        self._connection = ""
        self._wanted: set[int] = set()
        self._want_again = 0.0

    @property
    def is_silent(self) -> bool:
        return time.monotonic() - self._heard >= SILENT_AFTER_S

    def reconnected(self) -> None:
        self._wanted.clear()

    def receive(self, message: Changes | Bucket | Pulse) -> None:
        self._heard = time.monotonic()
        if isinstance(message, Pulse):
            self._compare(message)
            return
        fresh = {record.key: record for record in message.records}
        if isinstance(message, Bucket):
            self._wanted.discard(message.number)
            self._want_again = self._heard + WANT_AGAIN_S
        stale = message.gone if isinstance(message, Changes) else self.records.buckets[message.number]
        for key, record in (dict.fromkeys(stale) | fresh).items():
            if self.records.put(key, record):
                self._changed(key, record)

    def _compare(self, pulse: Pulse) -> None:
        self.agrees = pulse.digests == self.records.digests
        if self._wanted and pulse.connection == self._connection and self._heard < self._want_again:
            return  # the answer is on its way, and asking again would only slow a busy sender
        self._connection, self._want_again = pulse.connection, self._heard + WANT_AGAIN_S
        self._wanted = {n for n, digest in enumerate(pulse.digests) if digest != self.records.digests[n]}
        if self._wanted:
            self._send(Want(sorted(self._wanted)))
