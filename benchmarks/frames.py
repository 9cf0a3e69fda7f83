"""Ethernet frames by the million: each function gives one row of bytes for each connection."""

from typing import NamedTuple

import numpy as np

from floodward.kernel import Array
from floodward.packets.batch import TCP, UDP

# As Linux sends them: segment size, selective acknowledgement, timestamps, window scale.
SYN_OPTIONS = bytes.fromhex("020405b4 0402 080a0001e24000000000 01 030307")
MAC_PREFIX = b"\x02\x00"  # the address follows


class Ends(NamedTuple):
    """IPv4 addresses and ports, as integers."""

    src: Array
    dst: Array
    src_port: Array
    dst_port: Array

    def back(self) -> Ends:
        return Ends(self.dst, self.src, self.dst_port, self.src_port)


def big_endian(values: Array, size: int) -> Array:
    return values.astype(f">u{size}").view(np.uint8).reshape(-1, size)


def columns(count: int, *parts: Array | bytes) -> Array:
    """Side by side; bytes are the same in every row."""
    arrays = [np.frombuffer(part, np.uint8)[None] if isinstance(part, bytes) else part for part in parts]
    return np.hstack([np.broadcast_to(array, (count, array.shape[1])) for array in arrays])


def _checksum(rows: Array, start: int) -> Array:
    total = rows.view(">u2").sum(1, np.int64) + start
    return big_endian(0xFFFF - total % 0xFFFF, 2)


def _ip(ends: Ends, protocol: int, checksum_at: int, *segment: Array | bytes) -> Array:
    """The segment is what follows the ports, and has an even length."""
    src, dst = big_endian(ends.src, 4), big_endian(ends.dst, 4)
    ethernet = MAC_PREFIX, dst, MAC_PREFIX, src, b"\x08\x00"
    header = bytes([0x45, 0, 0, 0, 0, 0, 0x40, 0, 64, protocol, 0, 0]), src, dst
    ports = big_endian(ends.src_port, 2), big_endian(ends.dst_port, 2)
    frames = columns(len(src), *ethernet, *header, *ports, *segment)
    packets = frames[:, 14:]
    size = packets.shape[1]
    packets[:, 2:4] = divmod(size, 256)
    packets[:, 10:12] = _checksum(packets[:, :20], 0)
    packets[:, 20 + checksum_at : 22 + checksum_at] = _checksum(packets[:, 12:], protocol + size - 20)
    return frames


def tcp(
    ends: Ends, flags: int, seq: Array, ack: Array, options: bytes = b"", data: Array | bytes = b""
) -> Array:
    rest = bytes([(5 + len(options) // 4) << 4, flags]) + bytes.fromhex("faf0 0000 0000") + options
    return _ip(ends, TCP, 16, big_endian(seq, 4), big_endian(ack, 4), rest, data)


def udp(ends: Ends, data: Array) -> Array:
    return _ip(ends, UDP, 6, (8 + data.shape[1]).to_bytes(2, "big"), bytes(2), data)
