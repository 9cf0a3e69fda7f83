"""Picking out the few packets of a batch that HTTP inspection needs."""

from collections.abc import Collection

import numpy as np

from floodward.kernel import Array, Record, kernel, step
from floodward.packets import batch
from floodward.packets.batch import Frames
from floodward.web.segments import Arrival

# What may be taken from a frame.
AS_SERVER, AS_CLIENT, WAITING = 1, 2, 4

# The fields of an Arrival after its frame, and where that frame lies among the copied bytes.
_PICK = np.dtype(
    [
        ("start", "i4"),
        ("stop", "i4"),
        ("time", "f8"),
        ("network_at", "i4"),
        ("transport_at", "i4"),
        ("payload_size", "i4"),
        ("fragment_size", "i4"),
        ("from_server", "?"),
        ("waits", "?"),
        ("port", "u4"),
    ]
)
_TCP_HEADER = 20
_ROUTING, _AUTHENTICATION, _DESTINATION_OPTIONS = 43, 51, 60  # what may stand before TCP in a fragment


class Selector:
    def __init__(self, ports: Collection[int]) -> None:
        self._is_web = np.zeros(1 << 16, np.bool_)
        self._is_web[list(ports)] = True
        self._picks, self._copies = np.empty(0, _PICK), np.empty(0, np.uint8)

    def select(
        self, frames: Frames, packets: Array, roles: Array, ports: Array
    ) -> tuple[bytes, bytes] | None:
        """What `arrivals` reads. Afterwards, a role is zero unless its frame was taken as a client's."""
        if 2 * len(packets) > len(self._picks):
            self._picks = np.empty(2 * len(packets), _PICK)
        if 2 * len(frames.buffer) > len(self._copies):
            self._copies = np.empty(2 * len(frames.buffer), np.uint8)
        count, size = _pick_all(*frames, packets, roles, ports, self._is_web, self._picks, self._copies)
        return (self._picks[:count].tobytes(), self._copies[:size].tobytes()) if count else None


def arrivals(picks: bytes, copies: bytes, switch: int = 0) -> list[Arrival]:
    rows = np.frombuffer(picks, _PICK).tolist()
    return [Arrival._make((copies[row[0] : row[1]], *row[2:], switch)) for row in rows]


@step
def _is_from_client(packet: Record, is_web: Array) -> bool:
    if packet.kind != batch.IPV4 and packet.kind != batch.IPV6:
        return False
    if packet.fragment_size:  # its port may be in another fragment
        is_extension = packet.protocol in (_ROUTING, _AUTHENTICATION, _DESTINATION_OPTIONS)
        return bool(packet.protocol == batch.TCP or (packet.kind == batch.IPV6 and is_extension))
    says_more_than_ack = packet.payload_size > 0 or packet.tcp_flags & (batch.FIN | batch.RST | batch.URG)
    return bool(packet.protocol == batch.TCP and is_web[packet.dst_port] and says_more_than_ack)


@step
def _is_from_server(packet: Record, is_web: Array) -> bool:
    return bool(packet.protocol == batch.TCP and is_web[packet.src_port] and not packet.fragment_size)


@step
def _copy(data: Array, packet: Record, pick: Record, copies: Array, at: int) -> int:
    room = copies[at : at + len(data)]
    for offset in range(len(data)):
        room[offset] = data[offset]
    pick.start, pick.stop, pick.time = at, at + len(data), packet.time
    pick.network_at, pick.transport_at = packet.network_offset, packet.transport_offset
    pick.payload_size, pick.fragment_size = packet.payload_size, packet.fragment_size
    return at + len(data)


@kernel
def _pick_all(
    buffer: Array,
    frames: Array,
    packets: Array,
    roles: Array,
    ports: Array,
    is_web: Array,
    picks: Array,
    copies: Array,
) -> tuple[int, int]:
    count = size = 0
    last_news = -1
    for position in range(len(packets)):
        frame, packet, role = frames[position], packets[position], roles[position]
        data = buffer[frame.start : frame.start + frame.size]
        if role & AS_SERVER and _is_from_server(packet, is_web):
            news = np.int64(packet.ack) << 16 | np.int64(packet.dst_port)
            # The segments of a long response all acknowledge the same byte.
            if news != last_news or packet.tcp_flags & (batch.SYN | batch.FIN | batch.RST):
                last_news, pick = int(news), picks[count]
                size = _copy(data[: packet.transport_offset + _TCP_HEADER], packet, pick, copies, size)
                pick.from_server, pick.waits, pick.port = True, False, 0
                count += 1
        if role & AS_CLIENT and _is_from_client(packet, is_web):
            pick = picks[count]
            size = _copy(data, packet, pick, copies, size)
            pick.from_server, pick.waits, pick.port = False, role & WAITING != 0, ports[position]
            count += 1
        else:
            roles[position] = 0
    return count, size
