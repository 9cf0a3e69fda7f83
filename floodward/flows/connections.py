"""The connection table: which connection a packet belongs to, and what it does to it."""

from floodward.flows import events, services, tcp
from floodward.flows import sighting as seen
from floodward.flows.table import Table, claim, find, record_type, wipe
from floodward.flows.tcp import ORIGINATOR, RESPONDER
from floodward.flows.windows import SNAPSHOT_FIELDS
from floodward.kernel import Array, Record, step
from floodward.packets import batch
from floodward.packets.numbers import mix

_IDLE_S = 60.0
_ESTABLISHED_IDLE_S = 7200.0
_RESOLVE_IDLE_S = 5.0
_CALLERS_LEAD = 16  # packets
_ECHO_SERVICE, _ECHO_REPLY_SERVICE = (services.SERVICES.index(name) for name in ("eco_i", "ecr_i"))

# Fields with two values hold the originator's, then the responder's.
CONNECTION = record_type(
    [
        ("protocol", "u1"),
        ("service", "u1"),
        ("opening", "u1"),
        ("origin", "u1"),
        ("originator_end", "i8"),  # key of its address and port
        ("ends", batch.ENDS),  # of its first packet; never a feature
        ("started", "f8"),
        ("last_seen", "f8"),
        ("bytes", "i8", 2),
        ("packets", "u4", 2),
        ("errors", "u4"),  # ICMP errors that quote it
        ("refusals", "u4"),  # resets and ICMP errors with which the responder turns it down
        ("completed", "?"),
        ("land", "?"),
        ("urgent", "u1"),
        ("wrong_fragments", "u1"),
        # TCP
        ("flags", "u1", 2),  # all that were seen
        ("numbered", "u1", 2),
        ("first_seq", "u4"),
        ("next_seq", "i8", 2),
        ("last_ack", "u4"),
        ("ack_at_last_segment", "u4"),
        ("bytes_counted", "i8"),
        ("segment_size", "f4"),
        ("counted_open", "?"),
        ("counted_mute", "?"),
        # The originator's manner; see behaviour.py.
        ("application", "u1"),
        ("invited", "?"),
        ("payload_head", "i8"),
        ("payload_digest", "i8"),
        ("last_sent", "f8"),
        ("gap_s", "f4"),
        ("habit", "f4"),  # packets a second
        ("owed", "f4"),  # packets by which it lags behind that habit; negative when it is ahead
        ("repeat_share", "f4"),
        ("scrambled_share", "f4"),
        # What the engine made of it.
        ("excused", "?"),
        ("flagged", "?"),  # by any vote
        ("suspect", "?"),  # by the latest
        ("dropped", "?"),
        ("settled", "u1", 2),
        ("serial", "i8"),
        *SNAPSHOT_FIELDS,
    ]
)


@step
def _end(host: int, port: int) -> int:
    return mix(host, port)


@step
def _key(one_end: int, other_end: int, protocol: int) -> int:
    return mix(min(one_end, other_end) + protocol, max(one_end, other_end) >> 1)


@step
def look_up(connections: Table, sighting: Record) -> int:
    """The slot of the packet's connection if there is one, without changing anything."""
    src_end = _end(sighting.src, sighting.src_port)
    slot = find(connections, _key(src_end, _end(sighting.dst, sighting.dst_port), sighting.protocol))
    sighting.from_originator = slot == 0 or connections.records[slot].originator_end == src_end
    return slot


@step
def follow_connection(
    connections: Table, slot: int, sighting: Record, packet: Record, happened: Array
) -> None:
    """`slot` is what `look_up` gave."""
    if slot == 0 or _is_another(connections.records[slot], sighting, packet):
        slot = _open(connections, sighting, packet)
        happened[events.OPENED] = 1
    sighting.connection = slot
    connection = connections.records[slot]
    side = ORIGINATOR if sighting.from_originator else RESPONDER
    connection.last_seen = sighting.now
    connection.packets[side] += 1
    connection.wrong_fragments = min(connection.wrong_fragments + sighting.wrong_fragments, 3)
    happened[events.PACKETS] = 1 - side
    if connection.protocol == services.TCP_CODE and packet.transport_offset:
        tcp.follow_segment(connection, packet, side, sighting.now, happened)
    elif connection.protocol != services.TCP_CODE:
        connection.bytes[side] += packet.payload_size
        if side == ORIGINATOR:
            happened[events.BYTES] = packet.payload_size
            happened[events.EMPTY] = packet.payload_size == 0 and connection.protocol != services.ARP_CODE
        elif packet.fragment_start == 0:
            happened[events.REPLIES] = 1
            happened[events.COMPLETED] = not connection.completed
            connection.completed = True


@step
def _is_another(connection: Record, sighting: Record, packet: Record) -> bool:
    """Whether the packet starts a new connection on an old one's addresses and ports."""
    idle = sighting.now - connection.last_seen
    if connection.protocol == services.ARP_CODE:
        return bool(sighting.opening == seen.RESOLVE and idle > _RESOLVE_IDLE_S)
    if sighting.opening == seen.ECHO and not sighting.from_originator:
        return True
    # Only originators are judged, so a flood must not pass as the reply to an answer that its search drew.
    is_outrun = connection.packets[RESPONDER] > connection.packets[ORIGINATOR] + _CALLERS_LEAD
    if connection.invited and is_outrun and not sighting.from_originator:
        return True
    if sighting.opening == seen.SYN and packet.transport_offset:
        is_retry = connection.opening == seen.SYN and packet.seq == connection.first_seq
        return bool(tcp.is_over(connection) or not is_retry or idle > _IDLE_S)
    return has_lapsed(connection, sighting.now)


@step
def is_counted(connection: Record) -> bool:
    """NSL-KDD knows only TCP, UDP and ICMP, and so do our counts and records."""
    return not (connection.protocol == services.ARP_CODE or seen.is_portless(connection.ends.protocol))


@step
def has_lapsed(connection: Record, now: float) -> bool:
    is_open = (
        connection.protocol == services.TCP_CODE and connection.completed and not tcp.is_over(connection)
    )
    return bool(now - connection.last_seen > (_ESTABLISHED_IDLE_S if is_open else _IDLE_S))


@step
def _open(connections: Table, sighting: Record, packet: Record) -> int:
    src_end, dst_end = _end(sighting.src, sighting.src_port), _end(sighting.dst, sighting.dst_port)
    slot = claim(connections, _key(src_end, dst_end, sighting.protocol))
    connection = connections.records[slot]
    if connection.started:
        wipe(connections, slot)
    sighting.is_new = sighting.from_originator = True
    connection.originator_end = src_end
    _copy_ends(packet, connection.ends)
    connection.started = sighting.now
    connection.protocol = sighting.protocol
    connection.opening = sighting.opening
    connection.origin = packet.origin
    connection.first_seq = packet.seq
    to_itself = packet.src_low == packet.dst_low and packet.src_high == packet.dst_high
    has_one_port = sighting.protocol <= services.UDP_CODE and sighting.src_port == sighting.dst_port != 0
    connection.land = to_itself and has_one_port
    if sighting.opening == seen.ECHO or sighting.opening == seen.ECHO_REPLY:
        connection.service = _ECHO_SERVICE if sighting.opening == seen.ECHO else _ECHO_REPLY_SERVICE
    elif packet.protocol != batch.ICMPV6:
        connection.service = services.SERVICE_CODES[sighting.protocol, sighting.dst_port]
    return slot


@step
def _copy_ends(packet: Record, ends: Record) -> None:
    ends.src_high, ends.src_low, ends.src_port = packet.src_high, packet.src_low, packet.src_port
    ends.dst_high, ends.dst_low, ends.dst_port = packet.dst_high, packet.dst_low, packet.dst_port
    ends.kind, ends.protocol = packet.kind, packet.protocol


@step
def quoted_connection(connections: Table, sighting: Record, packet: Record) -> int:
    """The slot of the connection that an ICMP error quotes, unless it has had more errors than packets."""
    protocol = services.TCP_CODE if packet.about_protocol == batch.TCP else services.ICMP_CODE
    if packet.about_protocol == batch.UDP or seen.is_portless(packet.about_protocol):
        protocol = services.UDP_CODE
    about = seen.host_key(sighting.seed, packet.about_high, packet.about_low)
    target_end = _end(about, seen.port_for(packet.about_protocol, packet.about_dst_port))
    slot = find(connections, _key(_quoted_sender(sighting, packet), target_end, protocol))
    connection = connections.records[slot]
    return slot if connection.errors < connection.packets[ORIGINATOR] + connection.packets[RESPONDER] else 0


@step
def _quoted_sender(sighting: Record, packet: Record) -> int:
    return _end(sighting.dst, seen.port_for(packet.about_protocol, packet.about_src_port))


@step
def is_refusal(quoted: Record, sighting: Record, packet: Record) -> bool:
    """Only the responder itself can refuse a connection, so that no third host can frame the originator."""
    by_responder = packet.about_high == packet.src_high and packet.about_low == packet.src_low
    unreachable = batch.UNREACHABLE6 if packet.protocol == batch.ICMPV6 else batch.UNREACHABLE
    to_originator = quoted.originator_end == _quoted_sender(sighting, packet)
    return bool(by_responder and to_originator and packet.message_type == unreachable)
