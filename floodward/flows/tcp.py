"""A TCP connection's state and byte counts, from whichever of its packets are seen."""

import math

from floodward.flows import events, services
from floodward.flows import sighting as seen
from floodward.kernel import Array, Record, step
from floodward.packets.batch import ACK, FIN, RST, SYN, URG

ORIGINATOR, RESPONDER = 0, 1
_PLAUSIBLE_JUMP = 1 << 26  # bytes that may pass between two sampled packets
_MOST_HIDDEN_SEGMENTS = 1000.0
_TRICKLE_AFTER_S = 1.5
_TRICKLE_BYTES = 8192
_SUBSCRIBER_RATIO = 1.25


@step
def kdd_flag(connection: Record) -> int:
    if connection.protocol != services.TCP_CODE:
        return services.SF
    if connection.opening != seen.SYN:
        return services.OTH
    ours, theirs = connection.flags[ORIGINATOR], connection.flags[RESPONDER]
    if not theirs & SYN:
        if theirs & RST:
            return services.REJ
        return services.RSTOS0 if ours & RST else services.SH if ours & FIN else services.S0
    if ours & RST:
        return services.RSTO
    if theirs & RST:
        return services.RSTR
    if ours & FIN:
        return services.SF if theirs & FIN else services.S2
    return services.S3 if theirs & FIN else services.S1


@step
def is_over(connection: Record) -> bool:
    ours, theirs = connection.flags[ORIGINATOR], connection.flags[RESPONDER]
    return bool((ours | theirs) & RST or ours & theirs & FIN)


@step
def payload_bytes(connection: Record, side: int) -> int:
    # A FIN takes up a sequence number.
    return int(max(connection.bytes[side] - (connection.flags[side] & FIN), 0))


@step
def follow_segment(connection: Record, packet: Record, side: int, now: float, happened: Array) -> None:
    flags = packet.tcp_flags
    was_over = is_over(connection)
    if flags & RST:
        if side == RESPONDER and not connection.completed:
            happened[events.REFUSED] = 1
            connection.refusals += 1
        elif not (connection.completed or was_over) and connection.opening == seen.SYN:
            happened[events.ABORTED] = 1
    else:
        _follow_numbers(connection, packet, side, now, happened)
        happened[events.REPLIES] = side
        if not (connection.completed or was_over) and _shows_completion(connection, packet, side):
            complete(connection, happened)
    if not was_over:
        connection.flags[side] |= flags
    if flags & URG:
        connection.urgent = min(connection.urgent + 1, 255)
    # Taking back only what is left of the +1 keeps the fading tallies true without any timer.
    closes = connection.counted_open and flags & (FIN | RST)
    speaks = connection.counted_mute and (closes or connection.bytes[RESPONDER] > 0)
    if closes or speaks:
        left = math.exp((connection.started - now) / events.FADE_S[events.LONG])
        if closes:
            happened[events.OPEN] -= left
            connection.counted_open = False
        if speaks:
            happened[events.MUTE] -= left
            connection.counted_mute = False


@step
def complete(connection: Record, happened: Array) -> None:
    connection.completed = True
    happened[events.COMPLETED] = 1
    if connection.opening == seen.SYN:
        connection.counted_open = connection.counted_mute = True
        happened[events.OPEN] = happened[events.MUTE] = 1


@step
def _shows_completion(connection: Record, packet: Record, side: int) -> bool:
    if connection.opening != seen.SYN:
        return side == RESPONDER
    # The originator's own ACK is proof enough, so a SYN-ACK that a meter hid is not held against it.
    is_ack = packet.tcp_flags & (SYN | ACK) == ACK
    return bool(is_ack and (side == ORIGINATOR or packet.payload_size > 0))


@step
def _follow_numbers(connection: Record, packet: Record, side: int, now: float, happened: Array) -> None:
    flags, size = packet.tcp_flags, packet.payload_size
    start = packet.seq + (1 if flags & SYN else 0)
    is_first = not connection.numbered[side]
    if is_first:
        connection.numbered[side] = True
        connection.next_seq[side] = start
    gained = _reach(connection, side, start + size + (flags & FIN))
    heard = 0
    if flags & ACK and connection.numbered[1 - side]:
        heard = _reach(connection, 1 - side, packet.ack)
    if side == RESPONDER:
        return
    if not is_first:
        if flags & SYN:
            happened[events.RETRIES] = 1
        if max(abs(gained), abs(heard)) > _PLAUSIBLE_JUMP:
            happened[events.SCRAMBLED] = 1
            return
        if gained <= 0 and packet.ack == connection.last_ack:
            happened[events.REPEATS] = 1
    connection.last_ack = packet.ack
    if size and not flags & SYN:
        _count_segments(connection, packet, now, happened)


@step
def _count_segments(connection: Record, packet: Record, now: float, happened: Array) -> None:
    size = packet.payload_size
    connection.segment_size += (size - connection.segment_size) * (0.125 if connection.segment_size else 1.0)
    fresh = connection.bytes[ORIGINATOR] - connection.bytes_counted
    connection.bytes_counted = connection.bytes[ORIGINATOR]
    segments = 1 + min(max(fresh - size, 0) / connection.segment_size, _MOST_HIDDEN_SEGMENTS)
    happened[events.BYTES] = fresh
    receives_more = connection.bytes[RESPONDER] > _SUBSCRIBER_RATIO * connection.bytes[ORIGINATOR]
    if connection.application == services.BROKER and receives_more:
        return  # a subscriber acknowledges messages as fast as the broker sends them
    happened[events.SEGMENTS] = segments
    if packet.ack != connection.ack_at_last_segment:
        happened[events.TURNS] = segments
    connection.ack_at_last_segment = packet.ack
    is_slow = now - connection.started > _TRICKLE_AFTER_S and connection.bytes_counted < _TRICKLE_BYTES
    if connection.counted_mute and is_slow:
        happened[events.TRICKLES] = 1


@step
def _reach(connection: Record, side: int, seq: int) -> int:
    """Note that `side` has sent everything before `seq`. Gives how far that moves it on, or back."""
    gained: int = ((seq - connection.next_seq[side] + (1 << 31)) & 0xFFFFFFFF) - (1 << 31)
    if gained > 0:
        connection.next_seq[side] = seq & 0xFFFFFFFF
        connection.bytes[side] += gained
    return gained
