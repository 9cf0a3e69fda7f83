"""Following packets through all the tables, and knowing when a connection is due for a vote."""

import secrets
from typing import NamedTuple

import numpy as np

from floodward.flows import behaviour, connections, events, services, tcp, windows
from floodward.flows import sighting as seen
from floodward.flows.behaviour import Behaviour, new_behaviour
from floodward.flows.clock import CLOCK, advance
from floodward.flows.fragments import DATAGRAM, follow_fragment
from floodward.flows.switch_model import HELD, passes_meter, route_up, samples_are_scarce
from floodward.flows.table import KEPT_LONGER, Table, claim, find, new_table
from floodward.flows.windows import Windows, new_windows
from floodward.kernel import Array, Record, step

# A host that is sent this many unfinished packets a second is answering more than the meters show.
_BESIEGED = 40.0
_BUSY = 50.0  # connections a second
_LATE_ANSWER_S = 120.0
_SETTLE_AFTER_PACKETS = 48
_SETTLE_AFTER_S = 2.0
# A flow this fast is watched for longer, since its rate cannot be told from a metered sample.
_TORRENT_GAP_S = 1 / 5000
_TORRENT_PACKETS = 480


class Tracker(NamedTuple):
    clock: Array
    sighting: Array  # of the current packet
    happened: Array  # its events
    connections: Table
    datagrams: Table
    windows: Windows
    behaviour: Behaviour


def new_tracker() -> Tracker:
    sighting = np.zeros(1, seen.SIGHTING)
    sighting["seed"] = secrets.randbits(63)
    return Tracker(
        np.zeros(1, CLOCK),
        sighting,
        np.zeros(events.WIDTH, np.float32),
        new_table(connections.CONNECTION, 18),
        new_table(DATAGRAM, 14),
        new_windows(),
        new_behaviour(),
    )


@step
def arrive(tracker: Tracker, packet: Record) -> bool:
    """Start on a packet. False if it is of a kind that is not followed."""
    sighting = tracker.sighting[0]
    sighting.now = advance(tracker.clock[0], packet.time)
    if not seen.sight(sighting, packet):
        return False
    for event in range(events.WIDTH):
        tracker.happened[event] = 0
    if packet.fragment_size:
        follow_fragment(tracker.datagrams, sighting, packet, tracker.happened)
    sighting.sender = claim(tracker.behaviour.hosts, sighting.src)
    tracker.behaviour.hosts.records[sighting.sender].heard_at = sighting.now
    sighting.connection = connections.look_up(tracker.connections, sighting)
    return bool(sighting.connection or sighting.opening != seen.RESOLVED)


@step
def is_sent_up(tracker: Tracker, packet: Record, captured: bool) -> bool:
    """Live packets have passed the real meters, but still spend tokens here to show when those run dry."""
    sighting = tracker.sighting[0]
    route = route_up(tracker.connections.records[sighting.connection], sighting, packet)
    passes = passes_meter(tracker.behaviour.hosts.records[sighting.sender], route, sighting.now)
    sighting.held = route == HELD if captured else packet.held
    return passes or not captured


@step
def follow(tracker: Tracker, packet: Record) -> Record:
    """Update every table, and give the packet's connection."""
    sighting, happened = tracker.sighting[0], tracker.happened
    hosts = tracker.behaviour.hosts
    is_solicited = sighting.opening == seen.ICMP_ERROR and _follow_error(tracker, packet)
    connections.follow_connection(tracker.connections, sighting.connection, sighting, packet, happened)
    connection = tracker.connections.records[sighting.connection]
    if connection.protocol != services.ARP_CODE:
        if sighting.is_new:
            windows.enter(tracker.windows, connection, sighting.dst, sighting.src_port, sighting.dst_port)
        windows.restate(tracker.windows, connection, windows.error_of(tcp.kdd_flag(connection), False))
    if sighting.from_originator and connection.opening >= seen.SYN_ACK:
        connection.excused = is_solicited or _was_provoked(tracker.behaviour, connection, sighting)
    if connection.excused:
        return connection
    if sighting.opening == seen.SYN_ACK and not (sighting.from_originator or connection.completed):
        # The originator's meter may hide the ACK that finishes this handshake: unknown, not missing.
        originator = hosts.records[find(hosts, sighting.dst)]
        if samples_are_scarce(originator, sighting.now):
            tcp.complete(connection, happened)
    if sighting.from_originator and sighting.to_group and connection.protocol != services.TCP_CODE:
        behaviour.note_invitation(tracker.behaviour.memos, sighting)
    behaviour.tally_packet(tracker.behaviour, connection, sighting, packet, happened)
    _set_lives(tracker.behaviour, connection, sighting)
    if sighting.from_originator and not connection.completed:
        behaviour.note_sought(hosts, sighting.dst, sighting.now)
    return connection


@step
def _set_lives(tallies: Behaviour, connection: Record, sighting: Record) -> None:
    """When a table is full, what is finished, unanswered or a busy sender's goes first."""
    sender, pair = tallies.hosts.records[sighting.originator], tallies.pairs.records[sighting.pair]
    is_over = tcp.is_over(connection)
    is_open = connection.completed and not is_over
    is_quiet = sender.tally[events.SECOND, events.OPENED] < _BUSY
    connection.in_use = is_open and connection.protocol == services.TCP_CODE
    connection.lives = KEPT_LONGER if is_open and is_quiet else is_quiet and not is_over
    if sender.proven:
        sender.lives = KEPT_LONGER
        if is_quiet and pair.answered:
            pair.lives = KEPT_LONGER


@step
def _was_provoked(tallies: Behaviour, connection: Record, sighting: Record) -> bool:
    """Whether an answer that belongs to no known connection is likely to be a true answer all the same."""
    hosts = tallies.hosts
    if behaviour.sought(hosts.records[sighting.sender], sighting.now) > _BESIEGED:
        return True
    target = hosts.records[find(hosts, sighting.dst)]
    if sighting.now - target.blocked_until < _LATE_ANSWER_S:
        return True
    if connection.opening == seen.ICMP_ERROR:
        # Address translation can leave an error quoting a packet that was never seen in that form.
        unanswered = target.tally[events.LONG, events.OPENED] - target.tally[events.LONG, events.COMPLETED]
        return bool(connection.packets[tcp.ORIGINATOR] <= unanswered)
    return bool(connection.opening == seen.ECHO_REPLY and behaviour.is_invited(tallies.memos, sighting))


@step
def _follow_error(tracker: Tracker, packet: Record) -> bool:
    """Charge an ICMP error to the connection that it quotes. False if there is none."""
    sighting = tracker.sighting[0]
    slot = connections.quoted_connection(tracker.connections, sighting, packet)
    if slot == 0:
        return False
    quoted = tracker.connections.records[slot]
    quoted.errors += 1
    if connections.is_refusal(quoted, sighting, packet):
        quoted.refusals += 1
        behaviour.tally_refusal(tracker.behaviour, quoted, sighting)
    return True


@step
def is_due(connection: Record, sighting: Record, happened: Array) -> bool:
    """A connection is voted on at its first packet, then now and again as its originator sends."""
    if connection.excused or not sighting.from_originator:
        return False
    if sighting.is_new or sighting.wrong_fragments or connection.suspect:
        return True
    is_established = connection.completed and connection.protocol == services.TCP_CODE
    return bool(
        connection.packets[tcp.ORIGINATOR] & (7 if is_established else 3) == 0 or happened[events.TRICKLES]
    )


@step
def settle(connection: Record, sighting: Record, packet: Record) -> bool:
    """Whether this direction of a held UDP or ICMP flow can now be left to the switch."""
    if not sighting.held or connection.protocol == services.TCP_CODE or packet.fragment_size:
        return False
    side = tcp.ORIGINATOR if sighting.from_originator else tcp.RESPONDER
    packets = connection.packets[side]
    if connection.suspect or (side == tcp.ORIGINATOR and connection.gap_s < _TORRENT_GAP_S):
        is_time = packets % _TORRENT_PACKETS == 0
    else:
        is_slow = connection.gap_s * _SETTLE_AFTER_PACKETS > _SETTLE_AFTER_S
        has_lasted = is_slow and sighting.now - connection.started > _SETTLE_AFTER_S
        is_time = packets % (4 if has_lasted else _SETTLE_AFTER_PACKETS) == 0
    connection.settled[side] |= is_time
    return bool(is_time)
