"""Fading tallies of what originators do, kept three ways.

A sender's tally covers all that one host opens, and a pair's what it opens to one target over one protocol.
Nobody else can add to those. A crowd's covers all who open one kind of connection to one target.
"""

import math
from typing import NamedTuple

import numpy as np

from floodward.flows import events, services
from floodward.flows import sighting as seen
from floodward.flows.table import Table, claim, find, new_table, record_type, wipe
from floodward.kernel import Array, Record, step
from floodward.packets.numbers import mix

_WEB_PORTS = (80, 443, 8000, 8080, 8443)
_BROKER_PORTS = (1883, 8883)
_HTTP_METHODS = tuple(int.from_bytes(method, "big") for method in (b"GET ", b"POST", b"HEAD", b"PUT "))
_MQTT_CONNECT = int.from_bytes(b"MQTT", "big")
_DHCP_SERVER, _DHCP_CLIENT = 67, 68

_FADE_STEP_S = 0.002  # shorter gaps are saved up, to spare the exponentials
_FADED_AWAY = 20.0
_ZERO, _NEGLIGIBLE = np.float32(0), np.float32(1e-4)
_FAMILIAR_S = 60.0
_KNOWN_S = 3600.0
_INVITATION_S = 6.0
_PAUSE_S, _LULL_S = 2.0, 0.25
_FAST_BURST = 4.0
_HABIT_FORMS_S, _HABIT_LASTS_S = 0.25, 10.0

_TALLIED = [
    ("faded_at", "f8"),
    ("last_sent", "f8"),
    ("active_since", "f8"),
    ("surging_since", "f8"),
    ("payload_head", "i8"),
    ("payload_digest", "i8"),
    ("tally", "f4", (3, events.WIDTH)),
    # The engine's case against it; see detect/evidence.py.
    ("evidence", "f4"),
    ("accused_at", "f8"),
    ("blocked_until", "f8"),
]
HOST = record_type(
    [
        *_TALLIED,
        ("proven", "?"),  # has completed a connection, so its address is real
        ("heard_at", "f8"),
        ("sought", "f4"),  # packets a second sent to it in connections that are not complete
        ("sought_at", "f8"),
        ("spent", "f4", 3),  # of each meter's burst
        ("spent_at", "f8", 3),
        ("shielded_at", "f8"),  # when a packet to it was last stopped
        ("stopped_at", "f8"),  # and one from it
        ("flows_blocked", "u1"),
        ("flow_blocks_end", "f8"),
        ("forgiven_at", "f8"),
    ]
)
PAIR = record_type(
    [
        *_TALLIED,
        ("streak", "f4"),  # connections opened since one last completed
        ("streak_since", "f8"),
        ("answered", "?"),
        ("client", "i8", 2),  # the originator's address, once it has shown that it is real
        ("client_of", "i8"),  # the responder's key plus the protocol, from then on
        ("last_port", "i4"),
        ("blocked_port", "i4"),
    ]
)
# Ports hold a running majority vote among flagged packets: source, then destination.
CROWD = record_type(
    [
        *_TALLIED,
        ("port", "i4", 2),
        ("port_lead", "i4", 2),
        ("port_votes", "i4"),
        ("blocked_port", "i4", 2),
        ("senders_blocked", "f4"),
        ("sender_blocked_at", "f8"),
        ("spent", "f4", 1),
        ("spent_at", "f8", 1),
    ]
)
_MEMO = record_type([("time", "f8")])
_DHCP_REQUESTS = np.dtype([("unserved", "f8"), ("latest", "f8")])


class Behaviour(NamedTuple):
    hosts: Table
    pairs: Table
    crowds: Table
    memos: Table  # when a pair or a host last used a port, or a host last called out to a group
    dhcp_requests: Array


def new_behaviour() -> Behaviour:
    tables = new_table(HOST, 16), new_table(PAIR, 16), new_table(CROWD, 14), new_table(_MEMO, 17)
    return Behaviour(*tables, np.zeros(1, _DHCP_REQUESTS))


@step
def pair_key(originator: int, responder: int, protocol: int) -> int:
    return mix(originator + protocol, responder >> 1)


@step
def crowd_key(responder: int, opening: int) -> int:
    return mix(responder, opening + 1)


@step
def forget_host(behaviour: Behaviour, host_key: int, now: float) -> None:
    """Blank a host's tallies and those of crowds around it. Its pairs are blanked as each is next used."""
    slot = claim(behaviour.hosts, host_key)
    wipe(behaviour.hosts, slot)
    behaviour.hosts.records[slot].forgiven_at = now
    for opening in range(len(services.OPENINGS)):
        wipe(behaviour.crowds, find(behaviour.crowds, crowd_key(host_key, opening)))


@step
def note_sought(hosts: Table, host_key: int, now: float) -> None:
    host = hosts.records[claim(hosts, host_key)]
    host.sought = sought(host, now) + 1
    host.sought_at = now


@step
def sought(host: Record, now: float) -> float:
    return float(host.sought / (1 + now - host.sought_at))


@step
def tally_packet(
    behaviour: Behaviour, connection: Record, sighting: Record, packet: Record, happened: Array
) -> None:
    """Add a packet of either direction to the tallies of its connection's originator."""
    is_sent = sighting.from_originator
    originator, responder = (sighting.src, sighting.dst) if is_sent else (sighting.dst, sighting.src)
    sighting.pair = claim(behaviour.pairs, pair_key(originator, responder, connection.protocol))
    pair = behaviour.pairs.records[sighting.pair]
    sighting.crowd = claim(behaviour.crowds, crowd_key(responder, connection.opening))
    crowd = behaviour.crowds.records[sighting.crowd]
    sighting.originator = sighting.sender if is_sent else claim(behaviour.hosts, originator)
    sender = behaviour.hosts.records[sighting.originator]
    if 0 < pair.faded_at <= sender.forgiven_at:
        wipe(behaviour.pairs, sighting.pair)
    if happened[events.OPENED]:
        _note_opening(behaviour.memos, sender, pair, connection, sighting, happened)
        if happened[events.HOSTS]:
            pair.answered = _note_first_contact(behaviour, sighting)
            happened[events.HOSTS_ANSWERED] = pair.answered
        happened[events.BARE] = connection.opening == seen.SYN and not packet.has_tcp_options
    if is_sent:
        _note_manner(pair, crowd, connection, sighting, packet, happened)
        # A forger never hears an answer, so cannot finish a handshake, and seldom uses an address twice.
        if connection.completed if connection.protocol == services.TCP_CODE else pair.answered:
            pair.client[0], pair.client[1] = packet.src_high, packet.src_low
            pair.client_of = responder + connection.protocol
    if happened[events.COMPLETED]:
        happened[events.HOSTS_ANSWERED] = not pair.answered
        pair.answered = True
        pair.streak = 0
        if connection.opening == seen.SYN:
            # Whoever finishes a handshake is real, and is no part of a crowd that never does.
            sender.proven = True
            pair.evidence = 0
    _add(pair, happened, sighting.now)
    # Most packets are of established connections, which are a matter for the pair alone.
    if connection.completed and connection.protocol == services.TCP_CODE and not happened[events.COMPLETED]:
        return
    _add(sender, happened, sighting.now)
    _add(crowd, happened, sighting.now)


@step
def _note_first_contact(behaviour: Behaviour, sighting: Record) -> bool:
    """Count DHCP's requests and checks. True if this contact is no search for hosts, even if unanswered."""
    hosts, requests = behaviour.hosts, behaviour.dhcp_requests[0]
    now, ports = sighting.now, (sighting.src_port, sighting.dst_port)
    is_udp = sighting.protocol == services.UDP_CODE
    if is_udp and ports == (_DHCP_CLIENT, _DHCP_SERVER):
        requests.unserved = requests.unserved / (1 + now - requests.latest) + 1
        requests.latest = now
    is_probe = sighting.protocol > services.UDP_CODE
    if not (is_probe or (is_udp and ports == (_DHCP_SERVER, _DHCP_CLIENT))):
        return False
    if now - hosts.records[find(hosts, sighting.dst)].heard_at < _KNOWN_S:
        return True
    # For each device that asks, a DHCP server checks that an address is free, and then offers it.
    if now - requests.latest > _INVITATION_S or (is_probe and requests.unserved <= 0):
        return False
    requests.unserved -= is_probe
    return True


@step
def tally_refusal(behaviour: Behaviour, refused: Record, sighting: Record) -> None:
    """Add an ICMP error to the tallies of the host that it is sent to."""
    pair = claim(behaviour.pairs, pair_key(sighting.dst, sighting.src, refused.protocol))
    crowd = claim(behaviour.crowds, crowd_key(sighting.src, refused.opening))
    for scale in range(3):
        behaviour.pairs.records[pair].tally[scale, events.REFUSED] += 1
        behaviour.crowds.records[crowd].tally[scale, events.REFUSED] += 1


@step
def _note_opening(
    memos: Table, sender: Record, pair: Record, connection: Record, sighting: Record, happened: Array
) -> None:
    now = sighting.now
    if now - pair.last_sent > _FAMILIAR_S:
        happened[events.HOSTS] = 1
        pair.answered = False
        pair.streak = 0
        pair.last_port = -1
    happened[events.STRANGERS] = not sender.proven
    if pair.streak == 0:
        pair.streak_since = now
    pair.streak += 1
    if connection.protocol > services.UDP_CODE:
        return
    port = sighting.dst_port
    if port != pair.last_port:
        happened[events.PORTS] = _is_novel(memos, mix(pair.key, port), now)
        pair.last_port = port
    if happened[events.HOSTS] and sender.tally[events.LONG, events.HOSTS] > 0.5:
        happened[events.SERVICES] = _is_novel(memos, mix(sender.key, ~port), now)
    if connection.protocol == services.TCP_CODE:
        connection.application = (
            services.WEB if port in _WEB_PORTS else services.BROKER if port in _BROKER_PORTS else 0
        )
    else:
        connection.invited = is_invited(memos, sighting)


@step
def _is_novel(memos: Table, key: int, now: float) -> bool:
    memo = memos.records[claim(memos, key)]
    is_novel = now - memo.time > _FAMILIAR_S
    memo.time = now
    return bool(is_novel)


@step
def note_invitation(memos: Table, sighting: Record) -> None:
    """A call to a group, as in discovery, is answered in new connections: to the caller or to all."""
    memos.records[claim(memos, mix(sighting.src, sighting.src_port))].time = sighting.now
    if sighting.src_port != sighting.dst_port:
        memos.records[claim(memos, mix(sighting.dst, sighting.src_port))].time = sighting.now


@step
def is_invited(memos: Table, sighting: Record) -> bool:
    invitation = memos.records[find(memos, mix(sighting.dst, sighting.dst_port))]
    return bool(sighting.now - invitation.time < _INVITATION_S)


@step
def _note_manner(
    pair: Record, crowd: Record, connection: Record, sighting: Record, packet: Record, happened: Array
) -> None:
    if connection.protocol == services.TCP_CODE:
        if packet.payload_size and connection.bytes_counted <= packet.payload_size:
            if packet.payload_head >> 32 in _HTTP_METHODS:
                connection.application = services.WEB
            elif packet.payload_head & 0xFFFFFFFF == _MQTT_CONNECT:
                connection.application = services.BROKER
        if packet.payload_digest:
            happened[events.REPEATS] = connection.payload_digest == packet.payload_digest
            connection.payload_digest = packet.payload_digest
    elif packet.payload_digest and packet.fragment_start == 0:
        # The nearest earlier payload is the one to compare with.
        if connection.payload_digest:
            _compare_payload(connection, packet, happened)
        elif pair.payload_digest:
            _compare_payload(pair, packet, happened)
        elif crowd.payload_digest:
            _compare_payload(crowd, packet, happened)
        connection.payload_head = pair.payload_head = crowd.payload_head = packet.payload_head
        connection.payload_digest = pair.payload_digest = crowd.payload_digest = packet.payload_digest
    if not sighting.is_new:
        if connection.protocol != services.TCP_CODE:
            _note_pace(connection, sighting.now)
        weight = 1 / min(connection.packets[0] - 1, 16)
        connection.gap_s += (sighting.now - connection.last_sent - connection.gap_s) * weight
        connection.repeat_share += (happened[events.REPEATS] - connection.repeat_share) * weight
        connection.scrambled_share += (happened[events.SCRAMBLED] - connection.scrambled_share) * weight
    connection.last_sent = sighting.now


@step
def _note_pace(connection: Record, now: float) -> None:
    """A stream that catches up after a stall is as fast as a flood, but sends only what it was owed."""
    gap_s = now - connection.last_sent
    connection.owed = connection.owed / (1 + gap_s) + connection.habit * gap_s - 1
    span_s = min(max(now - connection.started, _HABIT_FORMS_S), _HABIT_LASTS_S)
    connection.habit = connection.habit * max(1 - gap_s / span_s, 0) + 1 / span_s


@step
def _compare_payload(earlier: Record, packet: Record, happened: Array) -> None:
    difference = earlier.payload_head ^ packet.payload_head
    bytes_in_common = 0
    for shift in range(0, 64, 8):
        bytes_in_common += difference >> shift & 0xFF == 0
    happened[events.REPEATS] = earlier.payload_digest == packet.payload_digest
    happened[events.SCRAMBLED] = bytes_in_common <= 1


@step
def fade(record: Record, now: float) -> None:
    elapsed = now - record.faded_at
    if elapsed <= _FADE_STEP_S:
        return
    record.faded_at = now
    for scale in range(3):
        time_constants = elapsed / events.FADE_S[scale]
        factor = math.exp(np.float32(-time_constants)) if time_constants < _FADED_AWAY else _ZERO
        tally = record.tally[scale]
        for event in range(len(tally)):
            # Fading all the way to zero keeps clear of denormal numbers, which are slow.
            faded = tally[event] * factor
            tally[event] = faded if faded > _NEGLIGIBLE else _ZERO


@step
def _add(record: Record, happened: Array, now: float) -> None:
    fade(record, now)
    for scale in range(3):
        tally = record.tally[scale]
        for event in range(len(happened)):
            tally[event] += happened[event]
    if happened[events.PACKETS]:
        if now - record.last_sent > _PAUSE_S:
            record.active_since = now
        if now - record.last_sent > _LULL_S:
            record.surging_since = now
        record.last_sent = now


@step
def attack_start(record: Record) -> float:
    """When the present unbroken run of packets began. A fast run is broken by a shorter pause."""
    is_fast = record.tally[events.BURST, events.PACKETS] > _FAST_BURST
    return float(record.surging_since if is_fast else record.active_since)
