"""The two shapes that traffic takes: raw frames in one buffer, and their parsed headers."""

from collections.abc import Iterable
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

type Address = IPv4Address | IPv6Address
type Network = IPv4Network | IPv6Network

# Link types, as capture files number them.
LINK_NULL, LINK_ETHERNET, LINK_RAW, LINK_LOOP = 0, 1, 101, 108
LINK_COOKED, LINK_IPV4, LINK_IPV6, LINK_COOKED2 = 113, 228, 229, 276
RAW_IP_LINKS = (LINK_RAW, LINK_IPV4, LINK_IPV6, 12, 14)  # the last two are older numbers of the first

# Origin: what is known about the sender.
OUTSIDE = 0  # from an uplink or a capture: the source address may be forged
DEVICE = 1  # from an admitted device: the switch has checked the source
RELAYED = 2  # from the backbone: followed here, but judged by its own subdomain
FORGED = 3  # from an admitted device, under an address that is not its own: the switch has dropped it

# Kind: what the parser found.
OTHER, IPV4, IPV6, ARP, MALFORMED = range(5)

ICMP, IGMP, TCP, UDP, ICMPV6 = 1, 2, 6, 17, 58
FIN, SYN, RST, PSH, ACK, URG = 1, 2, 4, 8, 16, 32
ARP_REQUEST, ARP_REPLY = 1, 2
ECHO_REPLY, UNREACHABLE, ECHO_REQUEST = 0, 3, 8
UNREACHABLE6, ECHO_REQUEST6, ECHO_REPLY6 = 1, 128, 129
NEIGHBOUR_SOLICITATION, NEIGHBOUR_ADVERTISEMENT = 135, 136

IPV4_MAPPED = 0xFFFF << 32

FRAME = np.dtype(
    [
        ("time", "f8"),  # seconds
        ("start", "i8"),  # in the buffer
        ("size", "i4"),  # bytes in the buffer
        ("wire_size", "i4"),  # bytes on the wire; more than size after a short snap length
        ("link", "u2"),
        ("origin", "u1"),
        ("held", "?"),  # the switch waits for a verdict; otherwise this is a copy
    ],
    align=True,
)

# Addresses are two signed halves of 128 bits, IPv4 in its IPv6-mapped form. ARP gives its sender and target.
PACKET = np.dtype(
    [
        ("time", "f8"),
        ("src_high", "i8"),
        ("src_low", "i8"),
        ("dst_high", "i8"),
        ("dst_low", "i8"),
        ("src_mac", "i8"),  # 0 on links without one
        ("dst_mac", "i8"),
        # What an ICMP error quotes (destination, ports, protocol), or a neighbour message's target.
        ("about_high", "i8"),
        ("about_low", "i8"),
        ("payload_head", "i8"),  # the first 8 bytes of the payload
        ("payload_digest", "i8"),  # of its first 64 bytes and its last 8; 0 if they were not captured
        ("seq", "u4"),
        ("ack", "u4"),
        ("fragment_id", "u4"),
        ("fragment_start", "i4"),  # bytes into the datagram
        ("fragment_size", "i4"),  # 0 unless this is a fragment
        ("payload_size", "i4"),  # after the transport header, as sent
        ("network_offset", "u2"),  # from the start of the frame
        ("transport_offset", "u2"),  # 0 if the frame has no transport header
        ("src_port", "u2"),  # both ports of an ICMP echo are its identifier
        ("dst_port", "u2"),
        ("about_src_port", "u2"),
        ("about_dst_port", "u2"),
        ("about_protocol", "u1"),
        ("kind", "u1"),
        ("protocol", "u1"),
        ("tcp_flags", "u1"),
        ("message_type", "u1"),  # ICMP type or ARP operation
        ("message_code", "u1"),
        ("has_tcp_options", "?"),
        ("more_fragments", "?"),
        ("origin", "u1"),
        ("held", "?"),
    ],
    align=True,
)

# The fields of a packet that name its flow.
_END_FIELDS = ("src_high", "src_low", "dst_high", "dst_low", "src_port", "dst_port", "kind", "protocol")
ENDS = np.dtype([(name, PACKET[name]) for name in _END_FIELDS], align=True)


class Frames(NamedTuple):
    buffer: NDArray[np.uint8]
    records: NDArray[Any]  # of FRAME

    def frame(self, position: int) -> bytes:
        record = self.records[position]
        return self.buffer[record["start"] : record["start"] + record["size"]].tobytes()


def ethernet_frames(timed_frames: Iterable[tuple[float, bytes]]) -> Frames:
    timed = list(timed_frames)
    records = np.zeros(len(timed), FRAME)
    records["time"] = [time for time, _ in timed]
    records["size"] = records["wire_size"] = [len(frame) for _, frame in timed]
    records["start"] = np.cumsum(records["size"]) - records["size"]
    records["link"] = LINK_ETHERNET
    return Frames(np.frombuffer(bytearray().join(frame for _, frame in timed), np.uint8), records)


def address_from_halves(high: int, low: int) -> Address:
    address = IPv6Address(
        int(high).to_bytes(8, "big", signed=True) + int(low).to_bytes(8, "big", signed=True)
    )
    return address.ipv4_mapped or address


def address_halves(address: Address) -> tuple[int, int]:
    if address.version == 4:
        return 0, IPV4_MAPPED | int(address)
    packed = address.packed
    return int.from_bytes(packed[:8], "big", signed=True), int.from_bytes(packed[8:], "big", signed=True)


def icmp_type_field(packet: Any) -> str | None:
    """OpenFlow's name for it. To a switch, the other IP version's ICMP is just another protocol."""
    return {(IPV4, ICMP): "icmpv4_type", (IPV6, ICMPV6): "icmpv6_type"}.get(
        (packet["kind"], packet["protocol"])
    )


def mac_text(mac: int) -> str:
    return int(mac).to_bytes(6, "big").hex(":")


def network_halves(network: Network) -> tuple[int, int, int, int]:
    """The halves of its first address, then those of its mask."""
    first, last = address_halves(network.network_address), address_halves(network.broadcast_address)
    return *first, ~(first[0] ^ last[0]), ~(first[1] ^ last[1])


def in_networks(
    packets: NDArray[Any], end: Literal["src", "dst"], networks: Iterable[Network]
) -> NDArray[np.bool_]:
    inside = np.zeros(len(packets), bool)
    for high, low, high_mask, low_mask in map(network_halves, networks):
        inside |= (packets[f"{end}_high"] & high_mask == high) & (packets[f"{end}_low"] & low_mask == low)
    return inside
