"""Reading TCP segments, and writing the few that inspection sends: resets, and small corrections."""

import struct
from typing import NamedTuple

from floodward.packets.batch import ACK, RST, TCP, URG

SEQUENCE_SPACE = 1 << 32
_HEADER = struct.Struct("!4sIIBB")
_FLAGS_AT, _CHECKSUM_AT, _SHORTEST_HEADER = 13, 16, 20
_HOP_LIMIT = 64


class Arrival(NamedTuple):
    """A frame, with what the packet parser found in it."""

    frame: bytes
    time: float
    network_at: int
    transport_at: int
    payload_size: int  # as sent: a capture may hold less
    fragment_size: int
    from_server: bool
    waits: bool  # the switch has not forwarded it
    port: int
    switch: int

    @property
    def is_ipv4(self) -> bool:
        return self.frame[self.network_at] >> 4 == 4

    def addresses(self) -> tuple[bytes, bytes]:
        frame, at = self.frame, self.network_at
        if frame[at] >> 4 == 4:
            return frame[at + 12 : at + 16], frame[at + 16 : at + 20]
        return frame[at + 8 : at + 24], frame[at + 24 : at + 40]


class Segment(NamedTuple):
    source: bytes
    target: bytes
    ports: bytes  # the source's, then the target's
    seq: int
    ack: int
    flags: int
    data: bytes
    arrival: Arrival

    @property
    def port_numbers(self) -> tuple[int, int]:
        return struct.unpack("!HH", self.ports)


def read_segment(arrival: Arrival, datagram: bytes | None = None) -> Segment:
    """From the frame itself, or from the TCP datagram that it has completed."""
    raw, at = (arrival.frame, arrival.transport_at) if datagram is None else (datagram, 0)
    ports, seq, ack, words, flags = _HEADER.unpack_from(raw, at)
    at += max(4 * (words >> 4), _SHORTEST_HEADER)
    data = raw[at : at + arrival.payload_size] if datagram is None else raw[at:]
    return Segment(*arrival.addresses(), ports, seq, ack, flags, data, arrival)


def checksum(data: bytes) -> bytes:
    """RFC 1071. Modulo 0xFFFF, a number equals the sum of its 16-bit words."""
    return (-int.from_bytes(data + bytes(len(data) % 2), "big") % 0xFFFF).to_bytes(2, "big")


def _corrected(segment: Segment, at: int, byte: int) -> Segment:
    """With one byte changed, counting from the TCP header. A wrong checksum stays wrong (RFC 1624)."""
    frame, start = bytearray(segment.arrival.frame), segment.arrival.transport_at
    field = slice(start + _CHECKSUM_AT, start + _CHECKSUM_AT + 2)
    total = int.from_bytes(frame[field], "big") + (frame[start + at] - byte << 8 * (1 - at % 2))
    frame[start + at], frame[field] = byte, (total % 0xFFFF).to_bytes(2, "big")
    return read_segment(segment.arrival._replace(frame=bytes(frame)))


def without_urgency(segment: Segment) -> Segment:
    return _corrected(segment, _FLAGS_AT, segment.flags & ~URG)


def with_first_byte(segment: Segment, byte: int) -> Segment:
    words = segment.arrival.frame[segment.arrival.transport_at + _FLAGS_AT - 1] >> 4
    return _corrected(segment, max(4 * words, _SHORTEST_HEADER), byte)


def reset_for_server(segment: Segment, seq: int) -> bytes:
    link = segment.arrival.frame[: segment.arrival.network_at]
    return link + _reset(segment.source, segment.target, segment.ports, seq, segment.ack)


def reset_for_client(segment: Segment, ack: int) -> bytes:
    frame, ports = segment.arrival.frame, segment.ports
    link = frame[6:12] + frame[:6] + frame[12 : segment.arrival.network_at]
    return link + _reset(segment.target, segment.source, ports[2:] + ports[:2], segment.ack, ack)


def _reset(source: bytes, target: bytes, ports: bytes, seq: int, ack: int) -> bytes:
    size = _SHORTEST_HEADER
    tcp = _HEADER.pack(ports, seq % SEQUENCE_SPACE, ack % SEQUENCE_SPACE, size << 2, RST | ACK) + bytes(2)
    tcp += checksum(source + target + struct.pack("!HH", TCP, size) + tcp) + bytes(2)
    if len(source) > 4:
        return struct.pack("!IHBB", 6 << 28, size, TCP, _HOP_LIMIT) + source + target + tcp
    ip = struct.pack("!BBHIBB", 0x45, 0, 20 + size, 0, _HOP_LIMIT, TCP)
    return ip + checksum(ip + source + target) + source + target + tcp
