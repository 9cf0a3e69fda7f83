"""From the start of a frame to its network header."""

from floodward.kernel import Array, Record, step
from floodward.packets import batch
from floodward.packets.numbers import number

ETHER_IPV4, ETHER_ARP, ETHER_IPV6 = 0x0800, 0x0806, 0x86DD
_UNKNOWN = 0
_VLAN_TAGS = (0x8100, 0x88A8, 0x9100)
_MPLS, _PPPOE, _VN_TAG = 0x8847, 0x8864, 0x8926
_PPP_IPV4, _PPP_IPV6 = 0x21, 0x57
_MAX_TAGS = 8


@step
def read_link(data: Array, link: int, packet: Record) -> tuple[int, int]:
    """Fill in the MACs, and give the EtherType of what the frame carries and where that starts."""
    if link == batch.LINK_ETHERNET and len(data) >= 14:
        packet.dst_mac = number(data, 0, 6)
        packet.src_mac = number(data, 6, 6)
        return _past_tags(data, number(data, 12, 2), 14)
    if link == batch.LINK_COOKED and len(data) >= 16:
        if number(data, 4, 2) == 6:
            packet.src_mac = number(data, 6, 6)
        return _past_tags(data, number(data, 14, 2), 16)
    if link == batch.LINK_COOKED2 and len(data) >= 20:
        if data[11] == 6:
            packet.src_mac = number(data, 12, 6)
        return _past_tags(data, number(data, 0, 2), 20)
    if link == batch.LINK_NULL or link == batch.LINK_LOOP:
        # The family's number and byte order differ between systems; the IP version does not.
        return _by_ip_version(data, 4), 4
    if link in batch.RAW_IP_LINKS:
        return _by_ip_version(data, 0), 0
    return _UNKNOWN, 0


@step
def _by_ip_version(data: Array, at: int) -> int:
    version = number(data, at, 1) >> 4 if at < len(data) else 0
    return ETHER_IPV4 if version == 4 else ETHER_IPV6 if version == 6 else _UNKNOWN


@step
def _past_tags(data: Array, ether_type: int, at: int) -> tuple[int, int]:
    for _ in range(_MAX_TAGS):
        if ether_type == ETHER_IPV4 or at + 8 > len(data):
            break
        if ether_type in _VLAN_TAGS:
            ether_type, at = number(data, at + 2, 2), at + 4
        elif ether_type == _VN_TAG:
            ether_type, at = number(data, at + 4, 2), at + 6
        elif ether_type == _MPLS:
            is_last_label = data[at + 2] & 1
            ether_type, at = _by_ip_version(data, at + 4) if is_last_label else _MPLS, at + 4
        elif ether_type == _PPPOE and number(data, at + 6, 2) in (_PPP_IPV4, _PPP_IPV6):
            ether_type, at = _by_ip_version(data, at + 8), at + 8
        else:
            break
    return ether_type, at
