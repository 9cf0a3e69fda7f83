"""Frames to parsed headers. Every read is checked against the captured size, since Numba checks none."""

import numpy as np

from floodward.kernel import Array, Record, kernel, step
from floodward.packets import batch
from floodward.packets.batch import PACKET, Frames
from floodward.packets.links import ETHER_ARP, ETHER_IPV4, ETHER_IPV6, read_link
from floodward.packets.numbers import mix, number

_HOP_BY_HOP, _ROUTING, _FRAGMENT, _AUTHENTICATION, _DESTINATION_OPTIONS = 0, 43, 44, 51, 60
_MAX_EXTENSION_HEADERS = 8
_DIGESTED_BYTES = 64


def parse(frames: Frames, out: Array | None = None) -> Array:
    """One PACKET per frame, written into the start of `out` if that is given."""
    count = len(frames.records)
    packets = np.empty(count, PACKET) if out is None else out[:count]
    _parse_all(frames.buffer, frames.records, packets, packets.view(np.int64))
    return packets


@kernel
def _parse_all(buffer: Array, frames: Array, packets: Array, packet_words: Array) -> None:
    for word in range(len(packet_words)):
        packet_words[word] = 0
    for position in range(len(frames)):
        frame, packet = frames[position], packets[position]
        packet.time = frame.time
        packet.origin = frame.origin
        packet.held = frame.held
        data = buffer[frame.start : frame.start + frame.size]
        ether_type, at = read_link(data, frame.link, packet)
        packet.network_offset = at
        wire_size = max(frame.wire_size, frame.size)
        if ether_type == ETHER_IPV4:
            packet.kind = _read_ipv4(data, at, wire_size, packet)
        elif ether_type == ETHER_IPV6:
            packet.kind = _read_ipv6(data, at, wire_size, packet)
        elif ether_type == ETHER_ARP:
            packet.kind = _read_arp(data, at, packet)


@step
def _read_arp(data: Array, at: int, packet: Record) -> int:
    if at + 28 > len(data):
        return batch.MALFORMED
    if number(data, at + 2, 4) != ETHER_IPV4 << 16 | 6 << 8 | 4:
        return batch.OTHER
    packet.message_type = data[at + 7]
    packet.src_low = batch.IPV4_MAPPED | number(data, at + 14, 4)
    packet.dst_low = batch.IPV4_MAPPED | number(data, at + 24, 4)
    return batch.ARP


@step
def _read_ipv4(data: Array, at: int, wire_size: int, packet: Record) -> int:
    if at + 20 > len(data) or data[at] >> 4 != 4:
        return batch.MALFORMED
    transport = at + 4 * (number(data, at, 1) & 15)
    # Segmentation offloading leaves the length at zero.
    end = at + number(data, at + 2, 2) if number(data, at + 2, 2) else wire_size
    if transport < at + 20 or end < transport:
        return batch.MALFORMED
    packet.protocol = data[at + 9]
    packet.src_low = batch.IPV4_MAPPED | number(data, at + 12, 4)
    packet.dst_low = batch.IPV4_MAPPED | number(data, at + 16, 4)
    fragment_field = number(data, at + 6, 2)
    if fragment_field & 0x3FFF:
        packet.fragment_id = number(data, at + 4, 2)
        packet.fragment_start = 8 * (fragment_field & 0x1FFF)
        packet.more_fragments = fragment_field & 0x2000 != 0
        packet.fragment_size = max(end - transport, 1)
    return batch.IPV4 if _read_transport(data, transport, end, packet) else batch.MALFORMED


@step
def _read_ipv6(data: Array, at: int, wire_size: int, packet: Record) -> int:
    if at + 40 > len(data) or data[at] >> 4 != 6:
        return batch.MALFORMED
    end = at + 40 + number(data, at + 4, 2) if number(data, at + 4, 2) else wire_size
    packet.src_high = number(data, at + 8, 8)
    packet.src_low = number(data, at + 16, 8)
    packet.dst_high = number(data, at + 24, 8)
    packet.dst_low = number(data, at + 32, 8)
    header = number(data, at + 6, 1)
    at += 40
    for _ in range(_MAX_EXTENSION_HEADERS):
        plain = header in (_HOP_BY_HOP, _ROUTING, _DESTINATION_OPTIONS)
        if packet.fragment_start or not (plain or header in (_FRAGMENT, _AUTHENTICATION)):
            break
        if at + 8 > len(data):
            return batch.MALFORMED
        size = 8
        if plain:
            size += 8 * number(data, at + 1, 1)
        elif header == _AUTHENTICATION:
            size += 4 * number(data, at + 1, 1)
        elif number(data, at + 2, 2) & 0xFFF9:
            packet.fragment_id = number(data, at + 4, 4)
            packet.fragment_start = number(data, at + 2, 2) & 0xFFF8
            packet.more_fragments = data[at + 3] & 1 != 0
            packet.fragment_size = max(end - at - size, 1)
        header = number(data, at, 1)
        at += size
    packet.protocol = header
    return batch.IPV6 if at <= end and _read_transport(data, at, end, packet) else batch.MALFORMED


@step
def _read_transport(data: Array, at: int, end: int, packet: Record) -> bool:
    """False if the header is broken. A fragment may hold any part of one, or none."""
    captured = min(end, len(data))
    is_icmp = packet.protocol == batch.ICMP or packet.protocol == batch.ICMPV6
    header_size = 0
    if packet.fragment_start == 0 and (
        is_icmp or packet.protocol == batch.UDP or packet.protocol == batch.TCP
    ):
        # The shortest snap lengths in use end after TCP's flags.
        if at + (14 if packet.protocol == batch.TCP else 8) > captured:
            return bool(packet.fragment_size > 0)
        packet.transport_offset = at
        header_size = 8
        if is_icmp:
            _read_icmp(data, at, captured, packet)
        else:
            packet.src_port = number(data, at, 2)
            packet.dst_port = number(data, at + 2, 2)
        if packet.protocol == batch.TCP:
            header_size = max(4 * (number(data, at + 12, 1) >> 4), 20)
            packet.seq = number(data, at + 4, 4)
            packet.ack = number(data, at + 8, 4)
            packet.tcp_flags = data[at + 13]
            packet.has_tcp_options = header_size > 20
    packet.payload_size = max(end - at - header_size, 0)
    _digest_payload(data, at + header_size, end, packet)
    return True


@step
def _read_icmp(data: Array, at: int, captured: int, packet: Record) -> None:
    message_type = number(data, at, 1)
    packet.message_type = message_type
    packet.message_code = data[at + 1]
    body = at + 8
    quoted_ports = captured
    if packet.protocol == batch.ICMP:
        if message_type == batch.ECHO_REQUEST or message_type == batch.ECHO_REPLY:
            packet.src_port = packet.dst_port = number(data, at + 4, 2)
        elif is_icmp_error(packet) and body + 20 <= captured:
            packet.about_protocol = data[body + 9]
            packet.about_low = batch.IPV4_MAPPED | number(data, body + 16, 4)
            quoted_ports = body + 4 * (number(data, body, 1) & 15)
    elif message_type == batch.ECHO_REQUEST6 or message_type == batch.ECHO_REPLY6:
        packet.src_port = packet.dst_port = number(data, at + 4, 2)
    elif is_icmp_error(packet) and body + 40 <= captured:
        packet.about_protocol = data[body + 6]
        packet.about_high = number(data, body + 24, 8)
        packet.about_low = number(data, body + 32, 8)
        quoted_ports = body + 40
    elif (
        batch.NEIGHBOUR_SOLICITATION <= message_type <= batch.NEIGHBOUR_ADVERTISEMENT
        and body + 16 <= captured
    ):
        packet.about_high = number(data, body, 8)
        packet.about_low = number(data, body + 8, 8)
    if quoted_ports + 8 > captured:
        return
    if packet.about_protocol == batch.TCP or packet.about_protocol == batch.UDP:
        packet.about_src_port = number(data, quoted_ports, 2)
        packet.about_dst_port = number(data, quoted_ports + 2, 2)
    elif packet.about_protocol == packet.protocol:
        packet.about_src_port = packet.about_dst_port = number(data, quoted_ports + 4, 2)


@step
def is_icmp_error(packet: Record) -> bool:
    if packet.protocol == batch.ICMP:
        return bool(packet.message_type == batch.UNREACHABLE or 11 <= packet.message_type <= 12)
    return bool(packet.protocol == batch.ICMPV6 and 1 <= packet.message_type <= 4)


@step
def _digest_payload(data: Array, start: int, end: int, packet: Record) -> None:
    size = end - start
    if size <= 0 or start + min(size, 16) > len(data):
        return
    packet.payload_head = number(data, start, 8) if size >= 8 else number(data, start, size) << 8 * (8 - size)
    captured = min(end, len(data))
    digest = packet.payload_head
    for at in range(start + 8, min(start + _DIGESTED_BYTES, captured - 7), 8):
        digest = mix(digest, number(data, at, 8))
    if size >= 8:
        digest = mix(digest, number(data, captured - 8, 8))
    packet.payload_digest = digest | 1
