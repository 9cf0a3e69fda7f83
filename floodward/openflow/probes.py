"""The frames that the controller itself sends."""

from ipaddress import IPv6Address

from os_ken.lib.packet import arp, ethernet, icmpv6, ipv6, packet

from floodward.access.addresses import is_ipv6, mac_bytes
from floodward.packets.batch import ICMPV6

CONTROLLER_MAC = "0e:f1:0d:00:00:01"
CONTROLLER_ADDRESS = "fe80::cf1:dff:fe00:1"
PROBE_TYPE = 0x88B5  # IEEE 802's EtherType for local experiments
TOKEN_SIZE = 16

_BROADCAST = b"\xff" * 6
_NEAREST_BRIDGE = bytes.fromhex("0180c200000e")  # no bridge passes on this destination
_PROBE_SOURCE_AND_TYPE = mac_bytes(CONTROLLER_MAC) + PROBE_TYPE.to_bytes(2, "big")
_TYPE_AT, _HEADER_SIZE = 12, 14
_VLAN_TYPE = b"\x81\x00"
_REVERSE_ARP = bytes.fromhex("8035 0001 0800 06 04 0003")
_SMALLEST_FRAME = 60
_SOLICITED_NODES = IPv6Address("ff02::1:ff00:0").packed[:13]


def link_probe(token: bytes, is_direct: bool) -> bytes:
    target = _NEAREST_BRIDGE if is_direct else _BROADCAST
    return (target + _PROBE_SOURCE_AND_TYPE + token).ljust(_SMALLEST_FRAME, b"\0")


def token_in(frame: bytes) -> bytes:
    return frame[_HEADER_SIZE:][:TOKEN_SIZE]


def tagged(frame: bytes, vlan: int) -> bytes:
    return frame[:_TYPE_AT] + _VLAN_TYPE + vlan.to_bytes(2, "big") + frame[_TYPE_AT:] if vlan else frame


def vlan_of(frame: bytes) -> int:
    return (
        int.from_bytes(frame[_HEADER_SIZE:][:2], "big") & 0xFFF
        if frame.startswith(_VLAN_TYPE, _TYPE_AT)
        else 0
    )


def presence(mac: str) -> bytes:
    """A frame that only teaches bridges where a MAC is: reverse ARP, which hypervisors use likewise."""
    own = mac_bytes(mac)
    return (_BROADCAST + own + _REVERSE_ARP + (own + bytes(4)) * 2).ljust(_SMALLEST_FRAME, b"\0")


def solicitation(address: str) -> bytes:
    """Ask who has an address. The ARP form names no sender address (RFC 5227), so it changes no cache."""
    if is_ipv6(address):
        tail = IPv6Address(address).packed[13:]
        group = str(IPv6Address(_SOLICITED_NODES + tail))
        question = icmpv6.nd_neighbor(dst=address, option=icmpv6.nd_option_sla(hw_src=CONTROLLER_MAC))
        layers = [
            ethernet.ethernet("33:33:ff:" + tail.hex(":"), CONTROLLER_MAC, 0x86DD),
            ipv6.ipv6(nxt=ICMPV6, hop_limit=255, src=CONTROLLER_ADDRESS, dst=group),
            icmpv6.icmpv6(icmpv6.ND_NEIGHBOR_SOLICIT, data=question),
        ]
    else:
        layers = [
            ethernet.ethernet("ff:ff:ff:ff:ff:ff", CONTROLLER_MAC, 0x0806),
            arp.arp_ip(arp.ARP_REQUEST, CONTROLLER_MAC, "0.0.0.0", "00:00:00:00:00:00", address),
        ]
    frame = packet.Packet(protocols=layers)
    frame.serialize()
    return bytes(frame.data)
