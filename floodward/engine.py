"""Packets in, verdicts and blocks out: the one pipeline that the controller, scans and tests all run."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from floodward.detect import enforcement, evidence
from floodward.detect.blocks import DEFER, DROP, PASS, SETTLE, Block, Policy
from floodward.detect.model import Model
from floodward.detect.response import block_for
from floodward.detect.vote import NORMAL, Ensemble, vote
from floodward.flows import events, services, tcp
from floodward.flows import sighting as seen
from floodward.flows.behaviour import forget_host
from floodward.flows.columns import COLUMNS, ROW
from floodward.flows.connections import is_counted
from floodward.flows.features import copy_own_columns, write_features
from floodward.flows.fragments import slips_past_admission
from floodward.flows.outgoing import is_outgoing, mark_outgoing
from floodward.flows.table import lost
from floodward.flows.tracker import Tracker, arrive, follow, is_due, is_sent_up, new_tracker, settle
from floodward.kernel import Array, Record, kernel, specialised, step
from floodward.packets.batch import OUTSIDE, PACKET, RELAYED, Address, Network, address_halves, network_halves

BLOCK_S = 300.0
# Live, the switch's rule takes over within milliseconds, and the controller decides how long it stays.
_HANDOVER_S = 2.0
# Past this many connections in a row that are quick and unanswered, more wait a moment for the answers.
_UNANSWERED_BURST = 32
_FAILED_BEFORE = 3

_STATUS = np.dtype(
    [
        ("connections", "i8"),
        ("flagged", "i8"),
        ("crowd_blocks_end", "f8"),
        ("captured", "?"),
        ("drop_flagged", "?"),
        ("finished_connections", "?"),
    ],
    align=True,
)


class Outcome(NamedTuple):
    verdicts: Array  # valid until the next batch
    blocks: list[Block]
    opened: Array  # likewise: the slot of the connection that each packet began, or 0


class Counts(NamedTuple):
    packets: int
    connections: int
    flagged: int
    lost: int  # open TCP connections that a full table pushed out


class _Court(NamedTuple):
    status: Array
    ensemble: Ensemble
    vote_weights: Array
    row: Array
    row_values: Array
    own_values: Array  # the same without other hosts' traffic
    allowed: Array  # per network: the halves of its address, then those of its mask


class _Results(NamedTuple):
    verdicts: Array
    opened: Array
    decisions: Array

    @classmethod
    def for_batches_of(cls, count: int) -> _Results:
        return cls(np.empty(count, np.uint8), np.empty(count, np.int32), np.empty(count, evidence.DECISION))


class Jury(NamedTuple):
    """A model made ready to vote in one engine. Any thread may make one."""

    model: Model
    ensemble: Ensemble

    @classmethod
    def of(cls, model: Model) -> Jury:
        return cls(model, model.ensemble(COLUMNS))


def _network_rows(networks: Iterable[Network]) -> Array:
    return np.array([network_halves(network) for network in networks], np.int64).reshape(-1, 4)


class Engine:
    """With `captured`, packets first pass a model of the switch: its meters, and the blocks made so far."""

    def __init__(
        self,
        model: Model,
        policy: Policy = "evidence",
        allowed: Iterable[Network] = (),
        captured: bool = False,
    ) -> None:
        self._packets = 0
        self._tracker = new_tracker()
        self._status = np.zeros(1, _STATUS)
        self._status[["captured", "drop_flagged"]] = captured, policy == "paper"
        self._allowed = _network_rows(allowed)
        self.use(Jury.of(model))
        self._results = _Results.for_batches_of(0)
        arguments = (self._tracker, self._court, np.empty(0, PACKET), *self._results)
        # Numba takes longer to work out the types of these nested tuples than to judge a small batch.
        self._judge_all = specialised(_judge_all, *arguments)
        self._forgive = specialised(_forgive, self._tracker, 0, 0)

    @property
    def counts(self) -> Counts:
        connections, flagged = self._status[["connections", "flagged"]].item()
        return Counts(self._packets, connections, flagged, lost(self._tracker.connections))

    def process(self, packets: Array) -> Outcome:
        if packets.dtype != PACKET or not packets.flags.c_contiguous:
            packets = np.ascontiguousarray(packets, PACKET)
        count = len(packets)
        if count > len(self._results.verdicts):
            self._results = _Results.for_batches_of(count)
        self._packets += count
        verdicts, opened, decisions = self._results
        decided = self._judge_all(self._tracker, self._court, packets, verdicts, opened, decisions)
        behaviour, classes = self._tracker.behaviour, self.model.classes
        blocks = [
            block_for(decision, packets[decision["position"]], classes[decision["attack"]], behaviour)
            for decision in decisions[:decided]
        ]
        return Outcome(verdicts[:count], blocks, opened[:count])

    def outgoing(self, originators: Array, responders: Array, slots: Array | None) -> tuple[Array, Array]:
        """The live connections that devices have opened, from or to these hosts: see `mark_outgoing`.

        Gives their positions among the slots, or in the whole table, and their ENDS, the oldest first.
        """
        records = self._tracker.connections.records
        slots = np.arange(len(records), dtype=np.int32) if slots is None else slots
        marks = np.empty(len(slots), bool)
        mark_outgoing(records, slots, self._tracker.sighting["now"][0], originators, responders, marks)
        positions = np.flatnonzero(marks)
        positions = positions[np.argsort(records["started"][slots[positions]])]
        return positions, records["ends"][slots[positions]]

    def use(self, jury: Jury) -> None:
        """Vote with another model from now on. Connections and evidence are kept."""
        self.model = jury.model
        self._status["finished_connections"] = jury.model.finished_connections
        weights, row = evidence.vote_weights(jury.model.classes), np.zeros(1, ROW)
        rows = row, row.view(np.float32), np.zeros(len(COLUMNS), np.float32)
        self._court = _Court(self._status, jury.ensemble, weights, *rows, self._allowed)

    def allow(self, networks: Iterable[Network]) -> None:
        """Replace the networks whose hosts are never blocked."""
        self._allowed = _network_rows(networks)
        self._court = self._court._replace(allowed=self._allowed)

    def forgive(self, address: Address) -> None:
        """Forget what this host has done, and what crowds have done to it."""
        self._forgive(self._tracker, *address_halves(address))


@kernel
def _forgive(tracker: Tracker, high: int, low: int) -> None:
    sighting = tracker.sighting[0]
    forget_host(tracker.behaviour, seen.host_key(sighting.seed, high, low), sighting.now)


@kernel
def _judge_all(
    tracker: Tracker, court: _Court, packets: Array, verdicts: Array, opened: Array, decisions: Array
) -> int:
    decided, sighting = 0, tracker.sighting[0]
    for position in range(len(packets)):
        decision = decisions[decided]
        decision.position = position
        decision.scope = evidence.NOTHING
        verdict = _judge(tracker, court, packets[position], decision)
        verdicts[position] = DROP if slips_past_admission(packets[position]) else verdict
        opened[position] = sighting.connection if sighting.is_new else 0
        decided += decision.scope != evidence.NOTHING
    return decided


@step
def _judge(tracker: Tracker, court: _Court, packet: Record, decision: Record) -> int:
    if not arrive(tracker, packet):
        return PASS
    status, sighting, behaviour = court.status[0], tracker.sighting[0], tracker.behaviour
    is_limited = status.captured and status.crowd_blocks_end > sighting.now
    is_stopped = enforcement.is_blocked(behaviour, sighting) or (
        is_limited and enforcement.is_over_limit(behaviour, sighting)
    )
    if is_stopped and not _answers_a_device(tracker, packet):
        enforcement.note_undelivered(behaviour, sighting)
        return DROP
    if status.captured and enforcement.answers_the_undelivered(behaviour, sighting):
        return PASS
    if not is_sent_up(tracker, packet, status.captured):
        if sighting.held:
            enforcement.note_undelivered(behaviour, sighting)
        return DROP if sighting.held else PASS
    connection = follow(tracker, packet)
    status.connections += sighting.is_new and is_counted(connection)
    if connection.origin != RELAYED and _is_due(tracker, status, connection):
        _try(tracker, court, connection, packet, decision)
    if decision.scope != evidence.NOTHING or connection.dropped:
        return DROP
    if settle(connection, sighting, packet):
        return SETTLE
    return DEFER if _outruns_answers(tracker, connection) else PASS


@step
def _answers_a_device(tracker: Tracker, packet: Record) -> bool:
    """A block on an outsider, whose address may have been forged, stops only what that address begins."""
    sighting = tracker.sighting[0]
    is_answer = packet.origin == OUTSIDE and not sighting.from_originator and sighting.opening != seen.ECHO
    return bool(is_answer and is_outgoing(tracker.connections.records[sighting.connection]))


@step
def _is_due(tracker: Tracker, status: Record, connection: Record) -> bool:
    sighting = tracker.sighting[0]
    if not status.finished_connections:
        return is_due(connection, sighting, tracker.happened)
    # To a model of ended connections every fresh SYN looks like a flood's, so it is asked when they end.
    if connection.excused or connection.flagged or not is_counted(connection):
        return False
    if connection.protocol != services.TCP_CODE:
        return bool(sighting.is_new or sighting.wrong_fragments)
    if sighting.is_new:
        return bool(tracker.behaviour.pairs.records[sighting.pair].streak > _FAILED_BEFORE)
    return tcp.is_over(connection)


@step
def _try(tracker: Tracker, court: _Court, connection: Record, packet: Record, decision: Record) -> None:
    """Vote on the connection, and fill in the decision if that completes a case."""
    status, sighting, behaviour = court.status[0], tracker.sighting[0], tracker.behaviour
    write_features(court.row[0], court.row_values, behaviour, connection, sighting, packet)
    attack, is_own = _vote(tracker, court, connection)
    connection.suspect = attack != NORMAL
    if attack == NORMAL:
        evidence.credit(behaviour, sighting)
        return
    status.flagged += not connection.flagged and is_counted(connection)
    connection.flagged = True
    if _is_allowed(court.allowed, packet, sighting.from_originator):
        return
    if status.drop_flagged:
        if not connection.dropped and connection.protocol != services.ARP_CODE:
            decision.scope = evidence.CONNECTION
        connection.dropped = True
    else:
        # One packet of these can crash its target, so none waits for a case to be made.
        connection.dropped = connection.land or sighting.wrong_fragments > 0
        decision.scope = evidence.weigh(behaviour, connection, sighting, court.vote_weights[attack], is_own)
    if decision.scope != evidence.NOTHING:
        decision.attack = attack
        deciding = court.own_values if is_own and not status.finished_connections else court.row_values
        for column in range(len(deciding)):
            decision.row[column] = deciding[column]
        until = sighting.now + (BLOCK_S if status.captured else _HANDOVER_S)
        evidence.sentence(behaviour, connection, sighting, decision, until)
        if decision.scope == evidence.CROWD:
            status.crowd_blocks_end = until


@step
def _vote(tracker: Tracker, court: _Court, connection: Record) -> tuple[int, bool]:
    """The attack, and whether the sender's own behaviour shows it, so that nobody can frame a neighbour."""
    attack = vote(court.ensemble, court.row_values)
    if attack == NORMAL:
        return NORMAL, False
    if court.status[0].finished_connections:
        # Such a model knows only the shared windows: the sender must have filled about half of them itself.
        pair = tracker.behaviour.pairs.records[tracker.sighting[0].pair]
        return attack, bool(4 * pair.tally[events.SECOND, events.OPENED] >= connection.host_size[0])
    copy_own_columns(court.row_values, court.own_values)
    alone = vote(court.ensemble, court.own_values)
    return (attack, False) if alone == NORMAL else (alone, True)


@step
def _is_allowed(networks: Array, packet: Record, from_originator: bool) -> bool:
    high, low = (packet.src_high, packet.src_low) if from_originator else (packet.dst_high, packet.dst_low)
    for network in range(len(networks)):
        if (
            high & networks[network, 2] == networks[network, 0]
            and low & networks[network, 3] == networks[network, 1]
        ):
            return True
    return False


@step
def _outruns_answers(tracker: Tracker, connection: Record) -> bool:
    sighting = tracker.sighting[0]
    if not (sighting.is_new and sighting.held) or sighting.to_group or connection.excused:
        return False
    pair = tracker.behaviour.pairs.records[sighting.pair]
    return bool(min(pair.streak, pair.tally[events.BURST, events.OPENED]) > _UNANSWERED_BURST)
