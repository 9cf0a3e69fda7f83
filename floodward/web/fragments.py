"""IP fragments that may carry TCP. They wait until their datagram is whole, since no other shows its port."""

import secrets
import struct
from collections import Counter, OrderedDict
from dataclasses import dataclass, field

from floodward.packets.batch import TCP
from floodward.packets.checksum import checksum
from floodward.web.segments import SHORTEST_HEADER, Segment
from floodward.web.stream import Conflict, Stream, Unchecked

PATIENCE_S = 30
MAX_DATAGRAM = 65535
MAX_BYTES_EACH = 1 << 20  # for one sender
MAX_BYTES = 16 << 20
_OVERHEAD = 512
_AUTHENTICATION = 51
EXTENSION_HEADERS = (43, _AUTHENTICATION, 60)  # what may stand before TCP in an IPv6 datagram

_Key = tuple[bytes, bytes, int]


@dataclass
class Datagram:
    began: float
    pieces: list[Segment] = field(default_factory=list)
    stream: Stream = field(default_factory=lambda: Stream(0))
    data: bytearray = field(default_factory=bytearray)
    protocol: int = TCP  # of what its data begins with
    length: int | None = None
    size: int = 0

    def tcp(self) -> bytes | None:
        protocol, at = self.protocol, 0
        while protocol in EXTENSION_HEADERS and at + 2 <= len(self.data):
            unit = 4 if protocol == _AUTHENTICATION else 8
            protocol, at = self.data[at], at + 8 + unit * self.data[at + 1]
        return bytes(self.data[at:]) if protocol == TCP and at + SHORTEST_HEADER <= len(self.data) else None

    def renumbered(self) -> list[Segment]:
        """Under a new identifier, the server cannot mix these with fragments that it was sent earlier."""
        number, pieces = secrets.token_bytes(4), []
        for piece in self.pieces:
            frame, at = bytearray(piece.frame), piece.network_at
            if piece.is_ipv4:
                frame[at + 4 : at + 6], frame[at + 10 : at + 12] = number[:2], bytes(2)
                frame[at + 10 : at + 12] = checksum(bytes(frame[at : _data_at(piece)]))
            else:
                frame[_data_at(piece) - 4 : _data_at(piece)] = number
            pieces.append(piece._replace(frame=bytes(frame)))
        return pieces


def _data_at(piece: Segment) -> int:
    frame, at = piece.frame, piece.network_at
    if piece.is_ipv4:
        return at + 4 * (frame[at] & 15)
    return at + 40 + int.from_bytes(frame[at + 4 : at + 6], "big") - piece.fragment_size


class Fragments:
    def __init__(self) -> None:
        self._datagrams: OrderedDict[_Key, Datagram] = OrderedDict()
        self._sizes: Counter[bytes] = Counter()
        self._size = 0

    def add(self, piece: Segment) -> Datagram | None:
        """The datagram, once it is whole. One whose fragments disagree is dropped."""
        frame, data_at = piece.frame, _data_at(piece)
        if not piece.network_at + 20 <= data_at <= len(frame) - piece.fragment_size:
            return None
        if piece.is_ipv4:
            number, bits, protocol = struct.unpack_from("!HHxB", frame, piece.network_at + 4)
            start, is_last = 8 * (bits & 0x1FFF), not bits & 0x2000
        else:
            protocol, bits, number = struct.unpack_from("!BxHI", frame, data_at - 8)
            start, is_last = bits & 0xFFF8, not bits & 1
        self._expire(piece.time)
        key, cost = (*piece.addresses(), number), 2 * len(frame) + _OVERHEAD
        end = start + piece.fragment_size
        if end > MAX_DATAGRAM or self._sizes[key[0]] + cost > MAX_BYTES_EACH:
            return None
        datagram = self._datagrams.setdefault(key, Datagram(piece.time))
        datagram.pieces.append(piece)
        datagram.size += cost
        self._sizes[key[0]] += cost
        self._size += cost
        try:
            datagram.data += datagram.stream.add(start, frame[data_at : data_at + piece.fragment_size])
            # Only the last fragment may end between two units of 8 bytes; receivers trim any other.
            if datagram.length not in (None, end) if is_last else piece.fragment_size % 8:
                raise Conflict
        except Conflict, Unchecked:
            self._remove(key)
            return None
        if start == 0:
            datagram.protocol = protocol
        if is_last:
            datagram.length = end
        return self._remove(key) if datagram.length == datagram.stream.size == len(datagram.data) else None

    def _expire(self, now: float) -> None:
        while self._datagrams:
            key, oldest = next(iter(self._datagrams.items()))
            if self._size <= MAX_BYTES and now - oldest.began < PATIENCE_S:
                break
            self._remove(key)

    def _remove(self, key: _Key) -> Datagram:
        datagram = self._datagrams.pop(key)
        self._size -= datagram.size
        self._sizes[key[0]] -= datagram.size
        if not self._sizes[key[0]]:
            del self._sizes[key[0]]
        return datagram
