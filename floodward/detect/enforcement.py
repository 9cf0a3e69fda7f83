"""Blocks as the engine applies them: to packets already on their way up, and to the rest of a capture."""

import numpy as np

from floodward.flows import sighting as seen
from floodward.flows.behaviour import Behaviour, crowd_key, pair_key
from floodward.flows.switch_model import passes_limit
from floodward.flows.table import claim, find
from floodward.kernel import Record, step
from floodward.packets.batch import Address, address_from_halves

ANY_PORT = -1
_ANSWER_WITHIN_S = 3.0
_SPARED_BELOW = 4.0  # flagged votes
_MOST_SPARED = 128


@step
def is_blocked(behaviour: Behaviour, sighting: Record) -> bool:
    sender = behaviour.hosts.records[sighting.sender]
    if sender.blocked_until > sighting.now:
        return True
    if sender.flow_blocks_end <= sighting.now:
        return False
    pair = behaviour.pairs.records[
        find(behaviour.pairs, pair_key(sighting.src, sighting.dst, sighting.protocol))
    ]
    return bool(pair.blocked_until > sighting.now and _matches(pair.blocked_port, sighting.dst_port))


@step
def is_over_limit(behaviour: Behaviour, sighting: Record) -> bool:
    crowd = behaviour.crowds.records[find(behaviour.crowds, crowd_key(sighting.dst, sighting.opening))]
    if not is_covered(crowd, sighting):
        return False
    pair = behaviour.pairs.records[
        find(behaviour.pairs, pair_key(sighting.src, sighting.dst, sighting.protocol))
    ]
    is_known_client = pair.client_of and pair.evidence < _SPARED_BELOW
    return not is_known_client and not passes_limit(crowd, sighting.now)


def known_clients(behaviour: Behaviour, client_of: int) -> tuple[Address, ...]:
    """The latest real clients of a crowd's victim. Its rule lets them through."""
    pairs = behaviour.pairs.records
    clients = pairs[np.flatnonzero(pairs["client_of"] == client_of)]
    clients = clients[clients["evidence"] < _SPARED_BELOW]
    latest = clients["client"][np.argsort(-clients["last_sent"])[:_MOST_SPARED]]
    return tuple(address_from_halves(high, low) for high, low in latest.tolist())


@step
def is_covered(crowd: Record, sighting: Record) -> bool:
    """Whether a rule in force against this crowd matches the packet."""
    ports = crowd.blocked_port
    in_force = crowd.blocked_until > sighting.now
    return bool(in_force and _matches(ports[0], sighting.src_port) and _matches(ports[1], sighting.dst_port))


@step
def _matches(blocked_port: int, port: int) -> bool:
    return blocked_port in (ANY_PORT, port)


@step
def note_undelivered(behaviour: Behaviour, sighting: Record) -> None:
    behaviour.hosts.records[claim(behaviour.hosts, sighting.dst)].shielded_at = sighting.now
    behaviour.hosts.records[sighting.sender].stopped_at = sighting.now


@step
def answers_the_undelivered(behaviour: Behaviour, sighting: Record) -> bool:
    """A capture goes on to show a victim answering packets that the switch would never have given it."""
    is_unprovoked = sighting.from_originator and sighting.opening >= seen.SYN_ACK
    if sighting.opening == seen.SYN or (sighting.connection and not is_unprovoked):
        return False
    sender = behaviour.hosts.records[sighting.sender]
    # A reset may also be its sender's answer to that answer.
    provoked_at = max(sender.shielded_at, sender.stopped_at if sighting.opening == seen.RST else 0.0)
    if sighting.now - provoked_at < _ANSWER_WITHIN_S:
        return True
    return bool(behaviour.hosts.records[find(behaviour.hosts, sighting.dst)].blocked_until > sighting.now)
