"""Picking out the few packets of a batch that HTTP inspection needs."""

from collections.abc import Collection
from itertools import repeat

import numpy as np

from floodward.kernel import Array, Record, kernel, step
from floodward.packets import batch
from floodward.packets.batch import Frames
from floodward.packets.numbers import mix
from floodward.web.fragments import EXTENSION_HEADERS
from floodward.web.segments import PORTS, SHORTEST_HEADER, Segment

# What may be taken from a frame.
AS_SERVER, AS_CLIENT, WAITING = 1, 2, 4

# Where a frame and its data lie among the copied bytes, then the other fields of a Segment.
_PICK = np.dtype(
    [
        ("start", "i4"),
        ("stop", "i4"),
        ("data_start", "i4"),
        ("data_stop", "i4"),
        ("key", "u1", PORTS.stop),
        ("seq", "u4"),
        ("ack", "u4"),
        ("flags", "u1"),
        ("from_server", "?"),
        ("waits", "?"),
        ("port", "u4"),
        ("time", "f8"),
        ("network_at", "i4"),
        ("transport_at", "i4"),
        ("fragment_size", "i4"),
    ]
)
_FIELDS = _PICK.names or ()
_WITH_KEY_AS_BYTES = np.dtype(
    [(name, f"V{PORTS.stop}" if name == "key" else _PICK[name]) for name in _FIELDS]
)
_ACKS_REMEMBERED = 4096


class Selector:
    def __init__(self, ports: Collection[int]) -> None:
        self._is_web = np.zeros(1 << 16, np.bool_)
        self._is_web[list(ports)] = True
        self._acks = np.zeros(_ACKS_REMEMBERED, np.int64)
        self._picks, self._copies = np.empty(0, _PICK), np.empty(0, np.uint8)

    def select(
        self, frames: Frames, packets: Array, roles: Array, ports: Array
    ) -> tuple[bytes, bytes] | None:
        """What `unpack` reads. Afterwards, a role is zero unless its frame was taken as a client's."""
        if 2 * len(packets) > len(self._picks):
            self._picks = np.empty(2 * len(packets), _PICK)
        if len(frames.buffer) > len(self._copies):
            self._copies = np.empty(len(frames.buffer), np.uint8)
        count, size = _pick_all(
            *frames, packets, roles, ports, self._is_web, self._acks, self._picks, self._copies
        )
        return (self._picks[:count].tobytes(), self._copies[:size].tobytes()) if count else None


def unpack(picks: bytes, copies: bytes, switch: int = 0) -> list[Segment]:
    table = np.frombuffer(picks, _WITH_KEY_AS_BYTES)
    starts, stops, data_starts, data_stops, *columns = (table[name].tolist() for name in _FIELDS)
    frames = [copies[start:stop] for start, stop in zip(starts, stops, strict=True)]
    data = [copies[start:stop] for start, stop in zip(data_starts, data_stops, strict=True)]
    # A named tuple's own constructor takes twice as long.
    return list(map(tuple.__new__, repeat(Segment), zip(frames, data, repeat(switch), *columns)))


@step
def _is_from_client(packet: Record, is_web: Array) -> bool:
    if packet.kind != batch.IPV4 and packet.kind != batch.IPV6:
        return False
    if packet.fragment_size:  # its port may be in another fragment
        is_extension = packet.protocol in EXTENSION_HEADERS
        return bool(packet.protocol == batch.TCP or (packet.kind == batch.IPV6 and is_extension))
    says_more_than_ack = packet.payload_size > 0 or packet.tcp_flags & (batch.FIN | batch.RST | batch.URG)
    return bool(packet.protocol == batch.TCP and is_web[packet.dst_port] and says_more_than_ack)


@step
def _is_news_from_server(packet: Record, is_web: Array, acks: Array) -> bool:
    """The segments of a response all acknowledge the same byte, and one of them is enough."""
    if packet.protocol != batch.TCP or not is_web[packet.src_port] or packet.fragment_size:
        return False
    ends = mix(mix(packet.src_low, packet.src_port), mix(packet.dst_low, packet.dst_port))
    slot, news = ends % len(acks), mix(ends, packet.ack)
    is_repeat, acks[slot] = acks[slot] == news, news
    return bool(not is_repeat or packet.tcp_flags & (batch.SYN | batch.FIN | batch.RST))


@step
def _put(key: Array, at: int, size: int, value: int) -> None:
    for offset in range(size):
        key[at + offset] = value >> 8 * (size - 1 - offset) & 0xFF


@step
def _describe(packet: Record, pick: Record, from_server: bool) -> None:
    source, target = (1, 0) if from_server else (0, 1)
    _put(pick.key, 16 * source, 8, packet.src_high)
    _put(pick.key, 16 * source + 8, 8, packet.src_low)
    _put(pick.key, 16 * target, 8, packet.dst_high)
    _put(pick.key, 16 * target + 8, 8, packet.dst_low)
    _put(pick.key, 32 + 2 * source, 2, packet.src_port)
    _put(pick.key, 32 + 2 * target, 2, packet.dst_port)
    pick.seq, pick.ack, pick.flags, pick.time = packet.seq, packet.ack, packet.tcp_flags, packet.time
    pick.network_at, pick.transport_at = packet.network_offset, packet.transport_offset
    pick.fragment_size, pick.from_server, pick.waits = packet.fragment_size, from_server, False
    pick.start = pick.stop = pick.data_start = pick.data_stop = pick.port = 0


@step
def _copy(frame: Array, packet: Record, pick: Record, copies: Array, at: int) -> int:
    room = copies[at : at + len(frame)]
    for offset in range(len(frame)):
        room[offset] = frame[offset]
    pick.start, pick.stop = at, at + len(frame)
    if not packet.fragment_size:
        header_size = max(4 * (frame[packet.transport_offset + 12] >> 4), SHORTEST_HEADER)
        pick.data_start = at + packet.transport_offset + header_size
        pick.data_stop = min(pick.data_start + packet.payload_size, pick.stop)  # a capture may hold less
    return at + len(frame)


@kernel
def _pick_all(
    buffer: Array,
    frames: Array,
    packets: Array,
    roles: Array,
    ports: Array,
    is_web: Array,
    acks: Array,
    picks: Array,
    copies: Array,
) -> tuple[int, int]:
    count = size = 0
    for position in range(len(packets)):
        frame, packet, role = frames[position], packets[position], roles[position]
        if role & AS_SERVER and _is_news_from_server(packet, is_web, acks):
            _describe(packet, picks[count], True)
            count += 1
        if role & AS_CLIENT and _is_from_client(packet, is_web):
            pick = picks[count]
            _describe(packet, pick, False)
            size = _copy(buffer[frame.start : frame.start + frame.size], packet, pick, copies, size)
            pick.waits, pick.port = role & WAITING != 0, ports[position]
            count += 1
        else:
            roles[position] = 0
    return count, size
