"""Real Ethernet frames, with checksums, written down in any order and played back by time."""

import struct
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from floodward.packets import batch
from floodward.packets.batch import Address, Frames
from floodward.packets.checksum import checksum

BROADCAST_MAC = b"\xff" * 6
MTU = 1500


class Host(NamedTuple):
    ip: bytes
    mac: bytes

    @property
    def is_ipv6(self) -> bool:
        return len(self.ip) == 16


def host(address: Address, mac: bytes | None = None) -> Host:
    """A host whose MAC, unless given, follows from its address."""
    packed = address.packed
    if address.is_multicast and address.version == 6:
        return Host(packed, b"\x33\x33" + packed[-4:])
    if address.is_multicast:
        return Host(packed, b"\x01\x00\x5e" + (int(address) & 0x7FFFFF).to_bytes(3, "big"))
    return Host(packed, mac or b"\x02\x00" + packed[-4:])


def sent_by(frames: Frames, sender: Host) -> NDArray[np.bool_]:
    source_macs = frames.buffer[frames.records["start"][:, None] + np.arange(6, 12)]
    return np.asarray((source_macs == list(sender.mac)).all(axis=1))


def _with_checksum(src: Host, dst: Host, protocol: int, segment: bytes, at: int) -> bytes:
    covered = segment
    if protocol != batch.ICMP:
        covered = src.ip + dst.ip + struct.pack("!HI", protocol, len(segment)) + segment
    value = checksum(covered)
    if protocol == batch.UDP and value == b"\0\0":
        value = b"\xff\xff"
    return segment[:at] + value + segment[at + 2 :]


def udp_segment(src: Host, dst: Host, src_port: int, dst_port: int, payload: bytes) -> bytes:
    segment = struct.pack("!HHHH", src_port, dst_port, 8 + len(payload), 0) + payload
    return _with_checksum(src, dst, batch.UDP, segment, 6)


def icmp_protocol(sender: Host) -> int:
    return batch.ICMPV6 if sender.is_ipv6 else batch.ICMP


def icmp_segment(src: Host, dst: Host, message_type: int, code: int, body: bytes) -> bytes:
    """`body` is all that follows the checksum."""
    return _with_checksum(src, dst, icmp_protocol(src), bytes([message_type, code, 0, 0]) + body, 2)


class Tape:
    """Each frame remembers the `mark` that was set when it was written. Marks stay outside the frames."""

    def __init__(self) -> None:
        self.mark = 0
        self._frames: list[tuple[float, bytes]] = []
        self._marks: list[int] = []
        self._datagrams = 0

    def __len__(self) -> int:
        return len(self._frames)

    def order(self) -> NDArray[np.intp]:
        """For each frame that `play` gives, how many were written before it."""
        return np.argsort([time for time, _ in self._frames], kind="stable")

    def play(self) -> tuple[Frames, NDArray[np.int64]]:
        """The frames by time, and their marks."""
        order = self.order()
        frames = batch.ethernet_frames(self._frames[position] for position in order.tolist())
        return frames, np.array(self._marks, np.int64)[order]

    def ethernet(self, time: float, src: Host, dst: Host, ether_type: bytes, body: bytes) -> None:
        self._frames.append((time, dst.mac + src.mac + ether_type + body))
        self._marks.append(self.mark)

    def new_datagram_id(self) -> int:
        self._datagrams += 1
        return self._datagrams & 0xFFFF

    def fragment(
        self,
        time: float,
        src: Host,
        dst: Host,
        protocol: int,
        ident: int,
        start: int,
        more: bool,
        body: bytes,
    ) -> bytes:
        """One IP packet holding `body` at byte `start` of its datagram. Returns that packet."""
        if src.is_ipv6:
            if start or more:
                protocol, body = 44, struct.pack("!BxHI", protocol, start | more, ident) + body
            packet = struct.pack("!IHBB", 6 << 28, len(body), protocol, 64) + src.ip + dst.ip + body
        else:
            front = struct.pack(
                "!BxHHHBB", 0x45, 20 + len(body), ident, more << 13 | start >> 3, 64, protocol
            )
            packet = front + checksum(front + src.ip + dst.ip) + src.ip + dst.ip + body
        self.ethernet(time, src, dst, b"\x86\xdd" if src.is_ipv6 else b"\x08\x00", packet)
        return packet

    def ip(self, time: float, src: Host, dst: Host, protocol: int, segment: bytes, mtu: int = MTU) -> bytes:
        """A datagram, in fragments if it must be. Gives its first packet, for an ICMP error to quote."""
        ident = self.new_datagram_id()
        if len(segment) <= mtu - (40 if src.is_ipv6 else 20):
            return self.fragment(time, src, dst, protocol, ident, 0, False, segment)
        room = (mtu - (48 if src.is_ipv6 else 20)) // 8 * 8
        pieces = [
            self.fragment(
                time, src, dst, protocol, ident, at, at + room < len(segment), segment[at : at + room]
            )
            for at in range(0, len(segment), room)
        ]
        return pieces[0]

    def tcp(
        self,
        time: float,
        src: Host,
        dst: Host,
        src_port: int,
        dst_port: int,
        flags: int,
        seq: int,
        ack: int = 0,
        payload: bytes = b"",
        options: bytes = b"",
    ) -> bytes:
        words = 5 + len(options) // 4
        urgent = len(payload) if flags & batch.URG else 0
        numbers = (seq & 0xFFFFFFFF, ack & 0xFFFFFFFF)
        header = struct.pack("!HHIIBBHHH", src_port, dst_port, *numbers, words << 4, flags, 29200, 0, urgent)
        segment = _with_checksum(src, dst, batch.TCP, header + options + payload, 16)
        return self.ip(time, src, dst, batch.TCP, segment)

    def udp(self, time: float, src: Host, dst: Host, src_port: int, dst_port: int, payload: bytes) -> bytes:
        return self.ip(time, src, dst, batch.UDP, udp_segment(src, dst, src_port, dst_port, payload))

    def icmp(self, time: float, src: Host, dst: Host, message_type: int, code: int, body: bytes) -> bytes:
        return self.ip(time, src, dst, icmp_protocol(src), icmp_segment(src, dst, message_type, code, body))

    def echo(
        self, time: float, src: Host, dst: Host, ident: int, number: int, payload: bytes, reply: bool = False
    ) -> bytes:
        types = (
            (batch.ECHO_REQUEST6, batch.ECHO_REPLY6)
            if src.is_ipv6
            else (batch.ECHO_REQUEST, batch.ECHO_REPLY)
        )
        return self.icmp(
            time, src, dst, types[reply], 0, struct.pack("!HH", ident, number & 0xFFFF) + payload
        )

    def port_unreachable(self, time: float, src: Host, dst: Host, refused_packet: bytes) -> None:
        message_type, code = (batch.UNREACHABLE6, 4) if src.is_ipv6 else (batch.UNREACHABLE, 3)
        self.icmp(time, src, dst, message_type, code, bytes(4) + refused_packet[:128])

    def resolve(self, time: float, src: Host, dst: Host, reply: bool = False) -> None:
        """`src` asks for the MAC of `dst`, or tells `dst` its own: ARP, or neighbour discovery for IPv6."""
        if src.is_ipv6 and reply:
            self.icmp(
                time, src, dst, batch.NEIGHBOUR_ADVERTISEMENT, 0, b"\x60\0\0\0" + src.ip + b"\2\1" + src.mac
            )
        elif src.is_ipv6:
            group = Host(b"\xff\x02" + bytes(9) + b"\x01\xff" + dst.ip[-3:], b"\x33\x33\xff" + dst.ip[-3:])
            self.icmp(
                time, src, group, batch.NEIGHBOUR_SOLICITATION, 0, bytes(4) + dst.ip + b"\1\1" + src.mac
            )
        else:
            header = struct.pack("!HHBBH", 1, 0x0800, 6, 4, batch.ARP_REPLY if reply else batch.ARP_REQUEST)
            body = header + src.mac + src.ip + (dst.mac if reply else bytes(6)) + dst.ip
            self.ethernet(time, src, dst if reply else Host(dst.ip, BROADCAST_MAC), b"\x08\x06", body)
