"""Where the packets lie in pcap and pcapng bytes. No I/O."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from floodward.kernel import Array, Record, kernel, step
from floodward.packets.batch import FRAME, OUTSIDE

MAX_PCAP_PACKET = 1 << 20
MAX_BLOCK = 16 << 20
MAX_INTERFACES = 1 << 16

MICROSECOND_MAGIC = 0xA1B2C3D4
PCAP_HEADER_SIZE, PCAP_RECORD_SIZE = 24, 16
# By magic number: ticks in a second, and the size of a record's header. The last is Kuznetzov's variant.
_PCAP_KINDS = {MICROSECOND_MAGIC: (1e6, 16), 0xA1B23C4D: (1e9, 16), 0xA1B2CD34: (1e6, 24)}
_RESERVED_LINK_BITS = 0x0BFF0000  # the rest of that half tells of frame check sequences

_SECTION, _INTERFACE, _OBSOLETE_PACKET, _SIMPLE_PACKET, _ENHANCED_PACKET = 0x0A0D0D0A, 1, 2, 3, 6
_BYTE_ORDERS = {b"\x1a\x2b\x3c\x4d": ">", b"\x4d\x3c\x2b\x1a": "<"}
_PCAPNG_VERSIONS = ((1, 0), (1, 2))
_END_OF_OPTIONS, _TIME_RESOLUTION, _TIME_OFFSET = 0, 9, 14
# A block's type and length in front, and its length again behind.
_BLOCK_FRAMING = 12
_SMALLEST_RECORD = 16

_INTERFACE_ROW = np.dtype(
    [("ticks_per_s", "f8"), ("time_offset", "f8"), ("snap_length", "i8"), ("link", "u2")], align=True
)

# Why a kernel stopped.
_NEEDS_BYTES, _AT_DESCRIPTION, _BAD_LENGTH, _BAD_PACKET, _BAD_INTERFACE = range(5)
_DAMAGE = {
    _BAD_LENGTH: "a record's length is impossible",
    _BAD_PACKET: "a packet does not fit in its block",
    _BAD_INTERFACE: "a packet names an interface that was never described",
}


class Found(NamedTuple):
    records: Array  # of FRAME
    used: int  # bytes; the rest begins a record that is not complete yet
    damage: str | None  # what stands at `used`, if nothing more can be read
    left_out: str | None = None  # what has been passed over so far, though it may hold packets


class _DamagedError(Exception):
    pass


@step
def _u16(buffer: Array, at: int, big_endian: bool) -> int:
    at_first = np.uint64(at)  # an unsigned index spares Numba's test for a negative one
    first, second = np.int64(buffer[at_first]), np.int64(buffer[at_first + np.uint64(1)])
    return int(first << 8 | second if big_endian else second << 8 | first)


@step
def _u32(buffer: Array, at: int, big_endian: bool) -> int:
    first, second = _u16(buffer, at, big_endian), _u16(buffer, at + 2, big_endian)
    return first << 16 | second if big_endian else second << 16 | first


@step
def _describe(record: Record, time: float, start: int, size: int, wire_size: int, link: int) -> None:
    record.time = time
    record.start = start
    record.size = size
    record.wire_size = max(size, min(wire_size, 0x7FFFFFFF))
    record.link = link
    record.origin = OUTSIDE
    record.held = False


@kernel
def _find_pcap_records(
    buffer: Array, at: int, records: Array, big_endian: bool, ticks_per_s: float, header_size: int, link: int
) -> tuple[int, int, int]:
    count = 0
    while at + header_size <= len(buffer):
        size = _u32(buffer, at + 8, big_endian)
        if size > MAX_PCAP_PACKET:
            return count, at, _BAD_LENGTH
        start = at + header_size
        if start + size > len(buffer):
            break
        time = _u32(buffer, at, big_endian) + _u32(buffer, at + 4, big_endian) / ticks_per_s
        _describe(records[count], time, start, size, _u32(buffer, at + 12, big_endian), link)
        count += 1
        at = start + size
    return count, at, _NEEDS_BYTES


@kernel
def _find_packet_blocks(
    buffer: Array, at: int, records: Array, big_endian: bool, interfaces: Array, time: float
) -> tuple[int, int, int]:
    count = 0
    while at + _BLOCK_FRAMING <= len(buffer):
        kind = _u32(buffer, at, big_endian)
        if kind in (_SECTION, _INTERFACE):
            return count, at, _AT_DESCRIPTION
        length = _u32(buffer, at + 4, big_endian)
        if length < _BLOCK_FRAMING or length > MAX_BLOCK:
            return count, at, _BAD_LENGTH
        end = at + (length + 3 & ~3)
        if end > len(buffer):
            break
        if _u32(buffer, end - 4, big_endian) != length:
            return count, at, _BAD_LENGTH
        if kind in (_ENHANCED_PACKET, _OBSOLETE_PACKET, _SIMPLE_PACKET):
            start = at + (12 if kind == _SIMPLE_PACKET else 28)
            if start > end - 4:
                return count, at, _BAD_PACKET
            number = 0
            if kind == _ENHANCED_PACKET:
                number = _u32(buffer, at + 8, big_endian)
            elif kind == _OBSOLETE_PACKET:
                number = _u16(buffer, at + 8, big_endian)
            if number >= len(interfaces):
                return count, at, _BAD_INTERFACE
            interface = interfaces[number]
            wire_size = _u32(buffer, start - 4, big_endian)
            if kind == _SIMPLE_PACKET:  # it has no time of its own, and keeps that of the packet before
                size = min(wire_size, interface.snap_length)
            else:
                size = _u32(buffer, at + 20, big_endian)
                ticks = _u32(buffer, at + 12, big_endian) * 2.0**32 + _u32(buffer, at + 16, big_endian)
                time = interface.time_offset + ticks / interface.ticks_per_s
            if start + size > end - 4:
                return count, at, _BAD_PACKET
            _describe(records[count], time, start, size, wire_size, interface.link)
            count += 1
        at = end
    return count, at, _NEEDS_BYTES


def _room_for_records(buffer: Array) -> Array:
    return np.empty(len(buffer) // _SMALLEST_RECORD, FRAME)


class Pcap:
    def __init__(self, order: str, ticks_per_s: float, header_size: int) -> None:
        self._order = order
        self._ticks_per_s = ticks_per_s
        self._header_size = header_size
        self._link: int | None = None

    def find(self, buffer: Array) -> Found:
        records, at = _room_for_records(buffer), 0
        if self._link is None:
            if len(buffer) < PCAP_HEADER_SIZE:
                return Found(records[:0], 0, None)
            major, minor, link = struct.unpack_from(self._order + "4xHH12xI", buffer.data)
            if major != 2:
                return Found(records[:0], 0, f"the header has the unknown pcap version {major}.{minor}")
            if link & _RESERVED_LINK_BITS:
                return Found(records[:0], 0, f"the header has the impossible link type {link:#x}")
            self._link, at = link & 0xFFFF, PCAP_HEADER_SIZE
        count, at, stop = _find_pcap_records(
            buffer, at, records, self._order == ">", self._ticks_per_s, self._header_size, self._link
        )
        return Found(records[:count], at, _DAMAGE.get(stop))


class Pcapng:
    def __init__(self) -> None:
        self._order = "<"
        self._interfaces = np.empty(MAX_INTERFACES, _INTERFACE_ROW)
        self._interface_count = 0
        self._time = 0.0
        self._is_skipping = False  # a section of an unknown version
        self._left_out: str | None = None

    def find(self, buffer: Array) -> Found:
        records, count, at = _room_for_records(buffer), 0, 0
        while True:
            interfaces = self._interfaces[: self._interface_count]
            if self._is_skipping:
                more, stop = 0, _AT_DESCRIPTION if at + _BLOCK_FRAMING <= len(buffer) else _NEEDS_BYTES
            else:
                more, at, stop = _find_packet_blocks(
                    buffer, at, records[count:], self._order == ">", interfaces, self._time
                )
            count += more
            if more:
                self._time = float(records["time"][count - 1])
            try:
                length = self._read_description(buffer.data[at:]) if stop == _AT_DESCRIPTION else 0
            except _DamagedError as error:
                return Found(records[:count], at, str(error))
            if not length:
                return Found(records[:count], at, _DAMAGE.get(stop), self._left_out)
            at += length

    def _read_description(self, data: memoryview) -> int:
        """Take in a section or an interface, or skip a block. Returns its length, or 0 if it is not whole."""
        is_section = int.from_bytes(data[:4], "big") == _SECTION
        order = _BYTE_ORDERS.get(bytes(data[8:12])) if is_section else self._order
        if order is None:
            raise _DamagedError("a section has no byte-order mark")
        length: int = struct.unpack_from(order + "I", data, 4)[0]
        shortest = 28 if is_section else _BLOCK_FRAMING if self._is_skipping else 20
        if not shortest <= length <= MAX_BLOCK or length % 4:
            raise _DamagedError(_DAMAGE[_BAD_LENGTH])
        if length > len(data):
            return 0
        if data[length - 4 : length] != data[4:8]:
            raise _DamagedError(_DAMAGE[_BAD_LENGTH])
        self._order = order
        if is_section:
            self._begin_section(data[8 : length - 4])
        elif not self._is_skipping:
            self._add_interface(data[8 : length - 4])
        return length

    def _begin_section(self, body: memoryview) -> None:
        major, minor = struct.unpack_from(self._order + "HH", body, 4)
        self._is_skipping = (major, minor) not in _PCAPNG_VERSIONS
        if self._is_skipping:
            self._left_out = f"a section of the unknown pcapng version {major}.{minor} was left out"
        self._interface_count = 0

    def _add_interface(self, body: memoryview) -> None:
        if self._interface_count == MAX_INTERFACES:
            raise _DamagedError(f"a section has more than {MAX_INTERFACES:,} interfaces")
        link, snap_length = struct.unpack_from(self._order + "HxxI", body)
        ticks_per_s, time_offset = 1e6, 0
        for code, value in self._options(body[8:]):
            if code == _TIME_RESOLUTION and len(value) == 1:
                ticks_per_s = (2.0 if value[0] & 0x80 else 10.0) ** (value[0] & 0x7F)
            elif code == _TIME_OFFSET and len(value) == 8:
                (time_offset,) = struct.unpack(self._order + "q", value)
            elif code in (_TIME_RESOLUTION, _TIME_OFFSET):  # to go on would give every packet a wrong time
                raise _DamagedError("an interface's time unit or offset has the wrong length")
        self._interfaces[self._interface_count] = ticks_per_s, time_offset, snap_length or MAX_BLOCK, link
        self._interface_count += 1

    def _options(self, data: memoryview) -> Iterator[tuple[int, memoryview]]:
        while len(data) >= 4:
            code, size = struct.unpack_from(self._order + "HH", data)
            if code == _END_OF_OPTIONS:
                return
            yield code, data[4 : 4 + size]
            data = data[4 + (size + 3 & ~3) :]


def format_of(magic: bytes) -> Pcap | Pcapng | None:
    """A fresh reader for the file that begins with these four bytes."""
    if len(magic) < 4:
        return None
    for order in "<>":
        (number,) = struct.unpack(order + "I", magic)
        if number in _PCAP_KINDS:
            return Pcap(order, *_PCAP_KINDS[number])
    return Pcapng() if number == _SECTION else None
