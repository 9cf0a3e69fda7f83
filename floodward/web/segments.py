"""Reading TCP segments, and writing the few that inspection sends: resets, and small corrections."""

import struct
from typing import NamedTuple

from floodward.packets.batch import ACK, RST, TCP, URG
from floodward.packets.checksum import checksum

SEQUENCE_SPACE = 1 << 32
CLIENT, SERVER, PORTS = slice(0, 16), slice(16, 32), slice(32, 36)  # in a key; IPv4 is mapped into IPv6
SHORTEST_HEADER = 20
_HEADER = struct.Struct("!4sIIBB")
_FLAGS_AT, _CHECKSUM_AT = 13, 16
_HOP_LIMIT = 64


class Segment(NamedTuple):
    """Of a server's segment, only the numbers are kept. An IP fragment has only its frame and addresses."""

    frame: bytes
    data: bytes
    switch: int
    key: bytes  # of its connection: the client's address, the server's, and their ports
    seq: int
    ack: int
    flags: int
    from_server: bool
    waits: bool  # the switch has not forwarded it
    port: int  # of the switch
    time: float
    network_at: int
    transport_at: int
    fragment_size: int

    @property
    def is_ipv4(self) -> bool:
        return self.frame[self.network_at] >> 4 == 4

    def addresses(self) -> tuple[bytes, bytes]:
        """The client's and the server's, as the frame has them."""
        size = 4 if self.is_ipv4 else 16
        return self.key[CLIENT][-size:], self.key[SERVER][-size:]

    def port_numbers(self) -> tuple[int, int]:
        return struct.unpack("!HH", self.key[PORTS])


def reassembled(fragment: Segment, tcp: bytes) -> Segment:
    ports, seq, ack, words, flags = _HEADER.unpack_from(tcp)
    data = tcp[max(4 * (words >> 4), SHORTEST_HEADER) :]
    return fragment._replace(
        key=fragment.key[: PORTS.start] + ports, seq=seq, ack=ack, flags=flags, data=data
    )


def _corrected(segment: Segment, at: int, byte: int) -> bytes:
    """With one byte changed, counting from the TCP header. A wrong checksum stays wrong (RFC 1624)."""
    frame, start = bytearray(segment.frame), segment.transport_at
    field = slice(start + _CHECKSUM_AT, start + _CHECKSUM_AT + 2)
    total = int.from_bytes(frame[field], "big") + (frame[start + at] - byte << 8 * (1 - at % 2))
    frame[start + at], frame[field] = byte, (total % 0xFFFF).to_bytes(2, "big")
    return bytes(frame)


def without_urgency(segment: Segment) -> Segment:
    flags = segment.flags & ~URG
    return segment._replace(frame=_corrected(segment, _FLAGS_AT, flags), flags=flags)


def with_only_byte(segment: Segment, byte: int) -> Segment:
    size = max(4 * (segment.frame[segment.transport_at + _FLAGS_AT - 1] >> 4), SHORTEST_HEADER)
    return segment._replace(frame=_corrected(segment, size, byte), data=bytes([byte]))


def reset_for_server(segment: Segment, seq: int) -> bytes:
    link = segment.frame[: segment.network_at]
    return link + _reset(*segment.addresses(), segment.key[PORTS], seq, segment.ack)


def reset_for_client(segment: Segment, ack: int) -> bytes:
    frame, ports, (client, server) = segment.frame, segment.key[PORTS], segment.addresses()
    link = frame[6:12] + frame[:6] + frame[12 : segment.network_at]
    return link + _reset(server, client, ports[2:] + ports[:2], segment.ack, ack)


def _reset(source: bytes, target: bytes, ports: bytes, seq: int, ack: int) -> bytes:
    size = SHORTEST_HEADER
    tcp = _HEADER.pack(ports, seq % SEQUENCE_SPACE, ack % SEQUENCE_SPACE, size << 2, RST | ACK) + bytes(2)
    tcp += checksum(source + target + struct.pack("!HH", TCP, size) + tcp) + bytes(2)
    if len(source) > 4:
        return struct.pack("!IHBB", 6 << 28, size, TCP, _HOP_LIMIT) + source + target + tcp
    ip = struct.pack("!BBHIBB", 0x45, 0, 20 + size, 0, _HOP_LIMIT, TCP)
    return ip + checksum(ip + source + target) + source + target + tcp
