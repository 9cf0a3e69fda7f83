"""One packet as the tables see it: whose it is, what connection it would open, and what it changed."""

import numpy as np

from floodward.flows import services
from floodward.kernel import Record, step
from floodward.packets import batch
from floodward.packets.headers import is_icmp_error
from floodward.packets.numbers import mix

# Positions in services.OPENINGS. Those from SYN_ACK on are normally answers to something.
SYN, ACK, ODD_FLAGS, UDP, ECHO, ICMP, FRAGMENT, RESOLVE = range(8)
SYN_ACK, RST, UDP_REPLY, ECHO_REPLY, ICMP_ERROR, RESOLVED = range(8, 14)

# Services that answer a small forged request with a large reply.
_AMPLIFIERS = (7, 17, 19, 53, 69, 111, 123, 137, 161, 389, 520, 1434, 1900, 3283, 3702, 5353, 5683, 11211)
_IS_AMPLIFIER = np.isin(np.arange(65536), _AMPLIFIERS)
_PORTLESS_PORTS = 0xFF00
_SSDP_REPLY = int.from_bytes(b"HTTP/1.1", "big")

SIGHTING = np.dtype(
    [
        ("seed", "i8"),
        ("now", "f8"),
        ("src", "i8"),  # keys of the two hosts
        ("dst", "i8"),
        ("src_port", "i8"),
        ("dst_port", "i8"),
        ("protocol", "i8"),  # position in services.PROTOCOLS
        ("opening", "i8"),
        ("to_group", "?"),
        # Set while the packet is followed.
        ("connection", "i8"),  # slots
        ("sender", "i8"),
        ("originator", "i8"),
        ("pair", "i8"),
        ("crowd", "i8"),
        ("is_new", "?"),
        ("from_originator", "?"),
        ("wrong_fragments", "i8"),
        ("oversize", "?"),
        ("overlap", "?"),
        ("held", "?"),
    ],
    align=True,
)


@step
def host_key(seed: int, high: int, low: int) -> int:
    return mix(seed ^ high * (seed | 1), low)


@step
def is_portless(protocol: int) -> bool:
    """GRE, ESP and the like. Each is followed as one UDP flow between two hosts, as a tunnel over UDP is."""
    return protocol not in (batch.ICMP, batch.IGMP, batch.TCP, batch.UDP, batch.ICMPV6)


@step
def port_for(protocol: int, port: int) -> int:
    return _PORTLESS_PORTS + protocol if is_portless(protocol) else port


@step
def sight(sighting: Record, packet: Record) -> bool:
    """False for what is not followed: IGMP, what is not IP, and address resolution that asks nobody."""
    sighting.is_new = False
    if packet.kind == batch.OTHER or packet.kind == batch.MALFORMED:
        return False
    unspecified = packet.src_high == 0 and (packet.src_low == 0 or packet.src_low == batch.IPV4_MAPPED)
    # Devices that have no address yet all send from the same one, and a forged one is somebody else's.
    is_known_by_mac = unspecified or packet.origin == batch.FORGED
    src_high, src_low = (-1, packet.src_mac) if is_known_by_mac else (packet.src_high, packet.src_low)
    sighting.src = host_key(sighting.seed, src_high, src_low)
    sighting.dst = host_key(sighting.seed, packet.dst_high, packet.dst_low)
    sighting.src_port, sighting.dst_port = packet.src_port, packet.dst_port
    sighting.to_group = _is_to_group(packet)
    sighting.oversize = sighting.overlap = False
    sighting.wrong_fragments = 0
    if packet.protocol == batch.TCP:
        sighting.protocol, sighting.opening = services.TCP_CODE, _tcp_opening(packet.tcp_flags)
    elif packet.protocol == batch.UDP:
        is_reply = _IS_AMPLIFIER[packet.src_port] and packet.src_port != packet.dst_port
        sighting.protocol = services.UDP_CODE
        sighting.opening = UDP_REPLY if is_reply or packet.payload_head == _SSDP_REPLY else UDP
    elif packet.kind == batch.ARP or packet.protocol == batch.ICMP or packet.protocol == batch.ICMPV6:
        sighting.protocol, sighting.opening = services.ICMP_CODE, _message_opening(packet)
    elif is_portless(packet.protocol):
        sighting.protocol, sighting.opening = services.UDP_CODE, FRAGMENT if packet.fragment_start else UDP
        sighting.src_port = sighting.dst_port = port_for(packet.protocol, 0)
        return True
    else:
        return False
    if sighting.opening == RESOLVE or sighting.opening == RESOLVED:
        _sight_resolution(sighting, packet)
        # A request sent straight to a MAC only checks on a neighbour that is already known.
        is_check = sighting.opening == RESOLVE and packet.dst_mac != 0 and not packet.dst_mac >> 40 & 1
        return bool(not (unspecified or is_check) and sighting.src != sighting.dst)
    if packet.transport_offset == 0:
        sighting.opening = FRAGMENT
    elif sighting.opening == ICMP or sighting.opening == ICMP_ERROR:
        sighting.dst_port = packet.message_type << 8 | packet.message_code
    return True


@step
def _sight_resolution(sighting: Record, packet: Record) -> None:
    """Asking for a host's MAC counts as a connection to that host, so that sweeps of a subnet show."""
    sighting.protocol = services.ARP_CODE
    sighting.to_group = False
    if packet.kind == batch.IPV6:
        target = host_key(sighting.seed, packet.about_high, packet.about_low)
        if sighting.opening == RESOLVE:
            sighting.dst = target
        else:
            sighting.src = target


@step
def _is_to_group(packet: Record) -> bool:
    if packet.dst_mac >> 40 & 1:
        return True
    if packet.kind == batch.IPV6:
        return bool(packet.dst_high >> 56 == -1)
    # A subnet's broadcast address cannot be known from one packet; .255 is by far the usual one.
    looks_like_broadcast = packet.dst_low & 0xFF == 0xFF and (
        packet.dst_mac == 0 or packet.protocol == batch.ICMP
    )
    return bool(packet.dst_low >> 28 & 15 == 14 or looks_like_broadcast)


@step
def _tcp_opening(flags: int) -> int:
    if flags & batch.RST:
        return RST
    if flags & batch.SYN:
        return SYN_ACK if flags & batch.ACK else SYN
    return ACK if flags & batch.ACK else ODD_FLAGS


@step
def _message_opening(packet: Record) -> int:
    message = packet.message_type
    if packet.kind == batch.ARP:
        return RESOLVE if message == batch.ARP_REQUEST else RESOLVED
    if is_icmp_error(packet):
        return ICMP_ERROR
    if packet.protocol == batch.ICMP:
        return ECHO if message == batch.ECHO_REQUEST else ECHO_REPLY if message == batch.ECHO_REPLY else ICMP
    if message == batch.NEIGHBOUR_SOLICITATION:
        return RESOLVE
    if message == batch.NEIGHBOUR_ADVERTISEMENT:
        return RESOLVED
    return ECHO if message == batch.ECHO_REQUEST6 else ECHO_REPLY if message == batch.ECHO_REPLY6 else ICMP
