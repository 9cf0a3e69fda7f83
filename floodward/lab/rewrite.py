"""One captured packet, with the lab's addresses in every header and its checksums made right."""

from collections.abc import Callable
from typing import NamedTuple

from floodward.packets import batch
from floodward.packets.checksum import checksum
from floodward.traffic.tape import Host

# Takes a packed address, and whether it is a source; gives the lab's host for it.
Mapping = Callable[[bytes, bool], Host]

_CHECKSUM_AT = {batch.TCP: 16, batch.UDP: 6, batch.ICMP: 2, batch.ICMPV6: 2}
_QUOTING_TYPES = {batch.ICMP: (3, 4, 11, 12), batch.ICMPV6: (1, 2, 3, 4)}
_ROUTER_TYPES = {batch.ICMP: (5, 9), batch.ICMPV6: (134, 137)}  # redirects and advertisements
_ROUTER_SOLICITATION = 133
_LINK_ADDRESS_OPTIONS = (1, 2)
_ROUTER_ALERT = b"\x94\x04\0\0"
_ROUTING_HEADER, _OPTION_HEADERS = 43, (0, 60)


class Shape(NamedTuple):
    """What the parser found in an IP packet."""

    protocol: int
    transport_at: int  # from the start of the IP header; 0 if the packet has no transport header
    is_whole: bool


def steers_routes(packet: bytes, shape: Shape) -> bool:
    """Whether a packet names routers. It would change the routes of the lab's hosts, so it is not sent."""
    if packet[0] >> 4 == 6:
        after_options = packet[40:41] if packet[6] in _OPTION_HEADERS else packet[6:7]
        if after_options == bytes([_ROUTING_HEADER]):
            return True
    return shape.transport_at > 0 and packet[shape.transport_at] in _ROUTER_TYPES.get(shape.protocol, ())


def restore_length(captured: bytes, wire_size: int) -> bytes:
    """An IP packet without the link's padding, with zeros for what a snap length cut off."""
    at, base = (2, 0) if captured[0] >> 4 == 4 else (4, 40)
    stated = int.from_bytes(captured[at : at + 2], "big")
    if stated == 0:  # left to segmentation offloading, or an empty IPv6 packet
        stated = min(wire_size - base, 0xFFFF)
        captured = captured[:at] + stated.to_bytes(2, "big") + captured[at + 2 :]
    size = min(base + stated, wire_size)
    return captured[:size].ljust(size, b"\0")


def rewrite_arp(packet: bytes, source: Host, target: Host) -> bytes:
    is_reply = packet[7] == batch.ARP_REPLY
    return packet[:8] + source.mac + source.ip + (target.mac if is_reply else bytes(6)) + target.ip


def rewrite_ip(packet: bytes, shape: Shape, source: Host, target: Host, mapping: Mapping | None) -> bytes:
    """`mapping` is for the addresses inside ICMP; a packet that is itself quoted has none."""
    if source.is_ipv6:
        old_addresses, header_size = packet[8:40], 40
        header = packet[:8] + source.ip + target.ip
    else:
        old_addresses, header_size = packet[12:20], 4 * (packet[0] & 15)
        options = packet[20:header_size]
        if options != _ROUTER_ALERT:
            options = b"\1" * len(options)  # the others record routes
        rest = source.ip + target.ip + options
        header = packet[:10] + checksum(packet[:10] + rest) + rest
    at = _CHECKSUM_AT.get(shape.protocol, 0)
    old = packet[shape.transport_at :]
    if not (at and shape.transport_at and len(old) >= at + 2):
        return header + packet[header_size:]

    new = old
    if mapping and shape.protocol in _QUOTING_TYPES:
        new = _rewrite_icmp(old, shape.protocol, source, mapping)
    addresses = source.ip + target.ip
    if shape.protocol == batch.ICMP:
        old_addresses = addresses = b""
    if shape.protocol == batch.UDP and old[at : at + 2] == b"\0\0" and not source.is_ipv6:
        value = b"\0\0"  # the sender chose to have none
    else:
        if shape.is_whole:
            sizes = addresses and bytes([0, shape.protocol]) + len(new).to_bytes(4, "big")
            value = checksum(addresses + sizes + new[:at] + new[at + 2 :])
        else:  # the rest is out of sight, so only the change can be applied (RFC 1624)
            removed, kept = checksum(old_addresses + old), new[:at] + new[at + 2 :]
            value = checksum(removed + addresses + kept)
        if shape.protocol == batch.UDP and value == b"\0\0":
            value = b"\xff\xff"
    return header + packet[header_size : shape.transport_at] + new[:at] + value + new[at + 2 :]


def _rewrite_icmp(message: bytes, protocol: int, source: Host, mapping: Mapping) -> bytes:
    kind = message[0]
    if kind in _QUOTING_TYPES[protocol]:
        return message[:8] + _rewrite_quoted(message[8:], source.is_ipv6, mapping)
    if protocol == batch.ICMPV6 and kind == _ROUTER_SOLICITATION:
        return message[:8] + _rewrite_options(message[8:], source)
    is_neighbour_message = kind in (batch.NEIGHBOUR_SOLICITATION, batch.NEIGHBOUR_ADVERTISEMENT)
    if protocol == batch.ICMPV6 and is_neighbour_message and len(message) >= 24:
        return message[:8] + mapping(message[8:24], False).ip + _rewrite_options(message[24:], source)
    return message


def _rewrite_options(options: bytes, source: Host) -> bytes:
    rewritten, at = bytearray(options), 0
    while at + 8 <= len(options) and options[at + 1]:
        if options[at] in _LINK_ADDRESS_OPTIONS:
            rewritten[at + 2 : at + 8] = source.mac
        at += 8 * options[at + 1]
    return bytes(rewritten)


def _rewrite_quoted(quoted: bytes, is_ipv6: bool, mapping: Mapping) -> bytes:
    header_size = 40 if is_ipv6 else 4 * (int.from_bytes(quoted[:1], "big") & 15)
    if not 20 <= header_size <= len(quoted):
        return bytes(len(quoted))
    if is_ipv6:
        source, target, shape = quoted[8:24], quoted[24:40], Shape(quoted[6], header_size, False)
    else:
        is_first = int.from_bytes(quoted[6:8], "big") & 0x1FFF == 0
        source, target, shape = quoted[12:16], quoted[16:20], Shape(quoted[9], header_size * is_first, False)
    return rewrite_ip(quoted, shape, mapping(source, True), mapping(target, False), None)
