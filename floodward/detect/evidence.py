"""Votes judge connections; a block takes a run of them against one sender, or against one crowd."""

import numpy as np

from floodward.detect.enforcement import ANY_PORT, is_covered
from floodward.flows import events, services
from floodward.flows import sighting as seen
from floodward.flows.behaviour import Behaviour, attack_start
from floodward.flows.columns import COLUMNS
from floodward.kernel import Array, Record, step
from floodward.packets.batch import OUTSIDE

NOTHING, SENDER, FLOW, CROWD, CONNECTION = range(5)

# Flagged votes that make a case.
_AGAINST_SENDER = 10.0  # that hold with everybody else's traffic left out
_AGAINST_MEMBER = 16.0  # on an admitted device's part in a crowd
_AGAINST_CROWD = 40.0
_SMALLEST_CROWD = 4
_LARGEST_SUBNET = 1000.0
# Attacks that need only a packet or two, and that nothing healthy resembles, count for several votes.
_WEIGHTS = {"land": 5.0, "teardrop": 5.0, "ping-of-death": 10.0}
# A normal vote takes this much back, so that a busy host's rare false flags never add up.
_CREDIT = 0.05
_FADE_S = 10.0

_ONE_FLOW_PACKETS = 16
_FLOWS_BEFORE_SENDER = 2
_FAST_BURST, _PACKETS_TO_SHOW = 6.5, 350.0
_REFLECTORS = 3.5
_FEW_PORTS = 3.5
_MOST_SENDERS_BLOCKED = 32  # of one crowd; the rest share one rule
_SENDER_FORGOTTEN_S = 10.0  # so all of them are by the time that their blocks end
_COMMON_PORT_LEAD = 0.6
_SWEPT_HOSTS = 16.0

DECISION = np.dtype(
    [
        ("position", "i8"),  # of the packet that decided it
        ("after_s", "f8"),
        ("client_of", "i8"),  # what the pairs of the victim's clients hold
        ("row", "f4", len(COLUMNS)),
        ("port", "i4", 2),  # source and destination, or ANY_PORT
        ("scope", "u1"),
        ("attack", "u1"),
        ("opening", "u1"),
        ("origin", "u1"),
        ("is_sweep", "?"),
        ("is_never_healthy", "?"),
        ("by_responder", "?"),  # that packet went to the accused
    ],
    align=True,
)


def vote_weights(classes: tuple[str, ...]) -> Array:
    return np.array([_WEIGHTS.get(name, 1.0) for name in classes], np.float32)


@step
def credit(behaviour: Behaviour, sighting: Record) -> None:
    _credit(behaviour.hosts.records[sighting.originator])
    _credit(behaviour.pairs.records[sighting.pair])
    _credit(behaviour.crowds.records[sighting.crowd])


@step
def _credit(accused: Record) -> None:
    accused.evidence = max(accused.evidence - _CREDIT, 0.0)


@step
def _accuse(accused: Record, weight: float, now: float) -> float:
    accused.evidence = accused.evidence / (1 + (now - accused.accused_at) / _FADE_S) + weight
    accused.accused_at = now
    return float(accused.evidence)


@step
def weigh(behaviour: Behaviour, connection: Record, sighting: Record, weight: float, is_own: bool) -> int:
    """Add a flagged vote to the right case, and give the scope of the block that it calls for, if any.

    `is_own` says that the vote holds on the sender's own behaviour alone.
    """
    now = sighting.now
    sender = behaviour.hosts.records[sighting.originator]
    pair, crowd = behaviour.pairs.records[sighting.pair], behaviour.crowds.records[sighting.crowd]
    # Fading starts at once, so a run of exactly the stated length must not fall a hair short.
    weight *= 1.04
    if is_own and not (connection.origin == OUTSIDE and _address_is_no_guide(crowd, connection, sighting)):
        if _accuse(sender, weight, now) < _AGAINST_SENDER:
            return NOTHING
        return FLOW if _may_be_a_stream(sender, connection, now) else SENDER
    if not (is_own or _is_one_of_a_crowd(pair, crowd, connection, sighting)):
        return NOTHING
    part = _accuse(pair, weight, now)
    if connection.origin != OUTSIDE:
        return FLOW if part >= _AGAINST_MEMBER else NOTHING
    if not is_own and part > _AGAINST_CROWD / _SMALLEST_CROWD:
        return NOTHING
    if is_covered(crowd, sighting):
        return NOTHING
    evidence = _accuse(crowd, weight * (_AGAINST_CROWD / _AGAINST_SENDER if is_own else 1.0), now)
    _vote_on_ports(crowd, sighting, evidence < 2)
    return CROWD if evidence >= _AGAINST_CROWD else NOTHING


@step
def _is_one_of_a_crowd(pair: Record, crowd: Record, connection: Record, sighting: Record) -> bool:
    own, everyones = pair.tally[events.SECOND, events.PACKETS], crowd.tally[events.SECOND, events.PACKETS]
    is_small_part = own * _SMALLEST_CROWD <= everyones
    # A sender that has just begun at speed is left a moment to show whether it attacks on its own.
    is_fast = pair.tally[events.BURST, events.PACKETS] > _FAST_BURST
    may_be_lone = is_fast and pair.tally[events.LONG, events.PACKETS] < _PACKETS_TO_SHOW
    # A whole subnet announces itself, answers one search, or asks after a host that is down.
    is_local = crowd.tally[events.LONG, events.HOSTS] < _LARGEST_SUBNET
    is_chatter = is_local and (sighting.to_group or connection.invited)
    return bool(is_small_part and not (may_be_lone or is_chatter or connection.protocol == services.ARP_CODE))


@step
def _address_is_no_guide(crowd: Record, connection: Record, sighting: Record) -> bool:
    """Land and smurf packets carry the victim's address, and reflected ones a bystander's."""
    is_reflected = (
        connection.opening >= seen.SYN_ACK and crowd.tally[events.LONG, events.HOSTS] >= _REFLECTORS
    )
    are_many = _senders_blocked(crowd, sighting.now) > _MOST_SENDERS_BLOCKED - 1
    return bool(_is_land_or_smurf(connection, sighting) or is_reflected or are_many)


@step
def _senders_blocked(crowd: Record, now: float) -> float:
    return float(max(crowd.senders_blocked - (now - crowd.sender_blocked_at) / _SENDER_FORGOTTEN_S, 0.0))


@step
def _is_land_or_smurf(connection: Record, sighting: Record) -> bool:
    return bool(connection.land or (sighting.to_group and connection.opening == seen.ECHO))


@step
def _may_be_a_stream(sender: Record, connection: Record, now: float) -> bool:
    """One UDP flow that carries something may be a camera whose recorder died."""
    is_udp = connection.opening == seen.UDP or connection.opening == seen.UDP_REPLY
    is_one_flow = connection.packets[0] >= _ONE_FLOW_PACKETS and connection.bytes[0] > 0
    has_form = sender.flow_blocks_end > now and sender.flows_blocked >= _FLOWS_BEFORE_SENDER
    return bool(is_udp and is_one_flow and not connection.wrong_fragments and not has_form)


@step
def _vote_on_ports(crowd: Record, sighting: Record, start_afresh: bool) -> None:
    """Boyer and Moore's running majority, to find a port that the flood has in common."""
    if start_afresh:
        crowd.port_votes = crowd.port_lead[0] = crowd.port_lead[1] = 0
    crowd.port_votes += 1
    for end, port in enumerate((sighting.src_port, sighting.dst_port)):
        if crowd.port_lead[end] == 0:
            crowd.port[end] = port
        crowd.port_lead[end] += 1 if crowd.port[end] == port else -1


@step
def sentence(
    behaviour: Behaviour, connection: Record, sighting: Record, decision: Record, until: float
) -> None:
    """Put the decision's block in force inside the engine, and fill in what its rule must match."""
    sender = behaviour.hosts.records[sighting.originator]
    pair, crowd = behaviour.pairs.records[sighting.pair], behaviour.crowds.records[sighting.crowd]
    decision.opening, decision.origin = connection.opening, connection.origin
    decision.by_responder = not sighting.from_originator
    decision.port[0] = decision.port[1] = ANY_PORT
    decision.is_sweep = False
    decision.is_never_healthy = _is_land_or_smurf(connection, sighting)
    since = attack_start(pair)
    src_port, dst_port = sighting.src_port, sighting.dst_port
    if decision.by_responder:
        src_port, dst_port = dst_port, src_port
    if decision.scope == CONNECTION:
        decision.port[0], decision.port[1] = src_port, dst_port
        since = connection.started
    elif decision.scope == SENDER:
        sender.blocked_until = until
        sender.evidence = 0
        crowd.senders_blocked = _senders_blocked(crowd, sighting.now) + (connection.origin == OUTSIDE)
        crowd.sender_blocked_at = sighting.now
        hosts = sender.tally[events.LONG, events.HOSTS]
        decision.is_sweep = hosts >= _SWEPT_HOSTS and pair.tally[events.LONG, events.PACKETS] < _SWEPT_HOSTS
        if decision.is_sweep:
            since = attack_start(sender)
    elif decision.scope == FLOW:
        sender.flows_blocked = (sender.flows_blocked if sender.flow_blocks_end > sighting.now else 0) + 1
        sender.flow_blocks_end = pair.blocked_until = until
        sender.evidence = pair.evidence = 0
        is_one_port = (
            pair.tally[events.LONG, events.PORTS] < _FEW_PORTS and connection.opening != seen.FRAGMENT
        )
        decision.port[1] = pair.blocked_port = dst_port if is_one_port else ANY_PORT
    else:
        for end in range(2):
            if crowd.port_lead[end] >= _COMMON_PORT_LEAD * crowd.port_votes:
                decision.port[end] = crowd.port[end]
            crowd.blocked_port[end] = decision.port[end]
        decision.client_of = sighting.dst + connection.protocol
        crowd.blocked_until = until
        crowd.evidence = 0
        since = attack_start(crowd)
    decision.after_s = sighting.now - since
