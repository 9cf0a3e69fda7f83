"""A connection, its windows and its originator's tallies, written out as one row."""

import numpy as np

from floodward.flows import columns, events, services, tcp
from floodward.flows.behaviour import Behaviour, fade
from floodward.flows.events import BURST, LONG, SECOND
from floodward.flows.switch_model import samples_are_scarce
from floodward.flows.windows import write_window_features
from floodward.kernel import Array, Record, step

_QUIC_PORT = 443
_SERVER_PORTS = (1883, 5683, 8000, 8080, 8443, 8883)
_SHORTEST_GAP_S = 1e-5
_FIRST_SHARED = len(columns.OWN_COLUMNS)


def _places(names: tuple[str, ...]) -> Array:
    """For each tally column: its position in a row, its scale and its event."""
    parts = [name.split("_", 1)[1].rsplit("_", 1) for name in names]
    return np.array(
        [
            (
                columns.COLUMNS.index(name),
                ("burst", "second", "long").index(scale),
                events.EVENTS.index(event),
            )
            for name, (event, scale) in zip(names, parts, strict=True)
        ],
        np.uint32,
    )


_SENDER_PLACES = _places(columns.SENDER_TALLIES)
_PAIR_PLACES = _places(columns.PAIR_TALLIES)
_CROWD_PLACES = _places(columns.CROWD_TALLIES)


@step
def write_kdd_features(row: Record, connection: Record) -> None:
    row.duration = int(connection.last_seen - connection.started)
    row.protocol_type = connection.protocol
    row.service = connection.service
    row.flag = tcp.kdd_flag(connection)
    row.src_bytes = tcp.payload_bytes(connection, tcp.ORIGINATOR)
    row.dst_bytes = (
        0 if connection.protocol == services.ICMP_CODE else tcp.payload_bytes(connection, tcp.RESPONDER)
    )
    row.land = connection.land
    row.wrong_fragment = connection.wrong_fragments
    row.urgent = connection.urgent
    write_window_features(row, connection)


@step
def write_features(
    row: Record, values: Array, behaviour: Behaviour, connection: Record, sighting: Record, packet: Record
) -> None:
    """`values` is `row` seen as an array."""
    sender = behaviour.hosts.records[sighting.originator]
    pair, crowd = behaviour.pairs.records[sighting.pair], behaviour.crowds.records[sighting.crowd]
    fade(sender, sighting.now)
    fade(crowd, sighting.now)
    write_kdd_features(row, connection)
    _write_flow(row, connection, sighting, packet)
    _copy_tallies(values, sender, _SENDER_PLACES)
    _copy_tallies(values, pair, _PAIR_PLACES)
    _copy_tallies(values, crowd, _CROWD_PLACES)
    _write_sender(row, sender, sighting.now)
    _write_pair(row, pair, sighting.now)
    _write_crowd(row, crowd, pair)


@step
def copy_own_columns(values: Array, alone: Array) -> None:
    """Leave blank every column that another host could have filled."""
    for column in range(_FIRST_SHARED):
        alone[column] = values[column]


@step
def _copy_tallies(values: Array, owner: Record, places: Array) -> None:
    for place in range(len(places)):
        values[places[place, 0]] = max(owner.tally[places[place, 1], places[place, 2]], 0)


@step
def _write_flow(row: Record, connection: Record, sighting: Record, packet: Record) -> None:
    has_ports = connection.protocol <= services.UDP_CODE
    row.opening = connection.opening
    row.application = connection.application
    row.to_group = sighting.to_group
    row.to_system_port = has_ports and sighting.dst_port < 1024 and sighting.dst_port != _QUIC_PORT
    row.from_system_port = has_ports and (sighting.src_port < 1024 or sighting.src_port in _SERVER_PORTS)
    row.invited = connection.invited
    row.payload_size = packet.payload_size
    row.is_fragment = packet.fragment_size > 0
    row.oversize = sighting.oversize
    row.overlap = sighting.overlap
    row.flow_packets = connection.packets[tcp.ORIGINATOR]
    row.flow_replies = connection.packets[tcp.RESPONDER]
    row.flow_rate = 0 if sighting.is_new else 1 / max(connection.gap_s, _SHORTEST_GAP_S)
    row.flow_owed = max(connection.owed, 0)
    row.flow_surplus = max(-connection.owed, 0)
    row.flow_refusals = connection.refusals
    row.flow_repeat_share = connection.repeat_share
    row.flow_scrambled_share = connection.scrambled_share
    row.flow_segment_size = connection.segment_size


@step
def _write_sender(row: Record, sender: Record, now: float) -> None:
    row.sender_saturated = samples_are_scarce(sender, now)
    row.sender_proven = sender.proven
    row.sender_silent_hosts = max(
        sender.tally[LONG, events.HOSTS] - sender.tally[LONG, events.HOSTS_ANSWERED], 0
    )
    row.sender_silent_share = row.sender_silent_hosts / max(sender.tally[LONG, events.HOSTS], 1)
    row.sender_backlog_s = _seconds_worth(row.sender_silent_hosts, sender, events.HOSTS)


@step
def _write_pair(row: Record, pair: Record, now: float) -> None:
    row.pair_streak = pair.streak
    row.pair_streak_s = now - pair.streak_since if pair.streak else 0
    row.pair_unfinished = _unfinished(pair, LONG)
    row.pair_unfinished_share = _unfinished(pair, SECOND) / max(pair.tally[SECOND, events.OPENED], 1)
    row.pair_backlog_s = _seconds_worth(row.pair_unfinished, pair, events.OPENED)
    row.pair_repeat_share = _share(pair, events.REPEATS, events.PACKETS)
    row.pair_scrambled_share = _share(pair, events.SCRAMBLED, events.PACKETS)
    row.pair_reply_share = _share(pair, events.REPLIES, events.PACKETS)


@step
def _write_crowd(row: Record, crowd: Record, pair: Record) -> None:
    row.crowd_unfinished = _unfinished(crowd, LONG)
    row.crowd_unfinished_share = _unfinished(crowd, SECOND) / max(crowd.tally[SECOND, events.OPENED], 1)
    row.crowd_backlog_s = _seconds_worth(row.crowd_unfinished, crowd, events.OPENED)
    row.crowd_new_share = _share(crowd, events.HOSTS, events.PACKETS)
    row.crowd_bare_share = _share(crowd, events.BARE, events.OPENED)
    row.crowd_retry_share = _share(crowd, events.RETRIES, events.PACKETS)
    row.crowd_stranger_share = _share(crowd, events.STRANGERS, events.OPENED)
    junk = (
        crowd.tally[SECOND, events.EMPTY]
        + crowd.tally[SECOND, events.REPEATS]
        + crowd.tally[SECOND, events.SCRAMBLED]
    )
    packets = max(crowd.tally[SECOND, events.PACKETS], 1)
    row.crowd_junk_share = min(junk / packets, 1)
    row.crowd_sender_share = min(pair.tally[SECOND, events.PACKETS] / packets, 1)


@step
def _share(owner: Record, part: int, whole: int) -> float:
    return float(min(owner.tally[SECOND, part] / max(owner.tally[SECOND, whole], 1), 1))


@step
def _unfinished(owner: Record, scale: int) -> float:
    return float(max(owner.tally[scale, events.OPENED] - owner.tally[scale, events.COMPLETED], 0))


@step
def _seconds_worth(backlog: float, owner: Record, event: int) -> float:
    """How long the backlog took to build at the present pace: about one round trip when all is well."""
    return float(backlog * events.FADE_S[BURST] / max(owner.tally[BURST, event], 1))
