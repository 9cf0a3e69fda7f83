"""Fragments: which connection each belongs to, and whether they fit together."""

from floodward.flows import events
from floodward.flows.table import Table, claim, record_type, wipe
from floodward.kernel import Array, Record, step
from floodward.packets import batch
from floodward.packets.numbers import mix

# Short, because a fast sender uses an identifier again within seconds.
_LIFETIME_S = 1.0
_DHCP_PORTS = (67, 68, 546)
_FIRST_DISCOVERY_TYPE, _LAST_DISCOVERY_TYPE = 133, 137

DATAGRAM = record_type(
    [
        ("started", "f8"),
        ("size", "i4"),  # 0 until the last fragment is seen
        ("received", "i4"),
        ("first_end", "i4"),
        ("previous_start", "i4"),
        ("previous_end", "i4"),
        ("src_port", "u2"),
        ("dst_port", "u2"),
        ("opening", "u1"),
        ("has_header", "?"),
    ]
)


@step
def follow_fragment(datagrams: Table, sighting: Record, packet: Record, happened: Array) -> None:
    slot = claim(datagrams, mix(mix(sighting.src, packet.fragment_id << 8 | packet.protocol), sighting.dst))
    datagram = datagrams.records[slot]
    start, end = packet.fragment_start, packet.fragment_start + packet.fragment_size
    is_duplicate = start == datagram.previous_start and end == datagram.previous_end
    is_whole = datagram.size and datagram.received >= datagram.size
    if sighting.now - datagram.started > _LIFETIME_S or (is_whole and not is_duplicate):
        wipe(datagrams, slot)
        datagram.started = sighting.now
        happened[events.LOOSE_FRAGMENTS] = 1
        is_duplicate = False
    if packet.transport_offset:
        datagram.has_header = True
        datagram.src_port, datagram.dst_port = sighting.src_port, sighting.dst_port
        datagram.opening = sighting.opening
    elif datagram.has_header:
        sighting.src_port, sighting.dst_port = datagram.src_port, datagram.dst_port
        sighting.opening = datagram.opening
    if is_duplicate or (start == 0 and end == datagram.first_end):
        return
    sighting.oversize = end > (65535 if packet.kind == batch.IPV6 else 65515)
    overlaps_previous = start < datagram.previous_end and datagram.previous_start < end
    sighting.overlap = start < datagram.first_end or overlaps_previous
    misaligned = packet.more_fragments and (end - start) % 8 != 0
    ends_too_soon = not packet.more_fragments and end < datagram.previous_end
    sighting.wrong_fragments = int(misaligned) + int(ends_too_soon) + sighting.overlap + sighting.oversize
    datagram.previous_start, datagram.previous_end = start, end
    datagram.received += end - start
    if start == 0:
        datagram.first_end = end
    if not packet.more_fragments:
        datagram.size = end
    if datagram.size and datagram.received >= datagram.size:
        happened[events.LOOSE_FRAGMENTS] -= 1


@step
def slips_past_admission(packet: Record) -> bool:
    """The switch checks a device's DHCP and neighbour discovery, but sees neither in a fragment."""
    if packet.origin != batch.DEVICE or not packet.fragment_size or packet.fragment_start:
        return False
    if not packet.transport_offset:  # its header is in a later fragment, which RFC 7112 forbids
        return packet.protocol in (batch.UDP, batch.ICMPV6) or packet.kind == batch.MALFORMED
    if packet.protocol == batch.UDP:
        return packet.dst_port in _DHCP_PORTS
    is_discovery = _FIRST_DISCOVERY_TYPE <= packet.message_type <= _LAST_DISCOVERY_TYPE
    return bool(packet.protocol == batch.ICMPV6 and is_discovery)
