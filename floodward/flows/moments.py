"""Feature rows taken at the moments when the engine votes: what a live model is trained and judged on."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from floodward.flows.columns import COLUMNS, ROW
from floodward.flows.features import write_features
from floodward.flows.tracker import Tracker, arrive, follow, is_due, is_sent_up, new_tracker, settle
from floodward.kernel import Array, kernel


class Moments(NamedTuple):
    rows: Array  # float32, in COLUMNS order
    packets: Array  # the packet that each was taken at
    positions: Array  # and its place among all the packets
    connections: Array  # rows of one connection share a number


def voting_moments(batches: Iterable[Array]) -> Iterable[Moments]:
    """Packets pass the model of the switch's meters, and nobody is ever blocked."""
    tracker = new_tracker()
    passed = 0
    for packets in batches:
        rows = np.empty((len(packets), len(COLUMNS)), np.float32)
        positions, connections = np.empty(len(packets), np.int64), np.empty(len(packets), np.int64)
        count = _take_rows(tracker, packets, rows.view(ROW).ravel(), rows, positions, connections)
        yield Moments(
            rows[:count], packets[positions[:count]], positions[:count] + passed, connections[:count]
        )
        passed += len(packets)


@kernel
def _take_rows(
    tracker: Tracker, packets: Array, rows: Array, values: Array, positions: Array, numbers: Array
) -> int:
    sighting = tracker.sighting[0]
    count = 0
    for position in range(len(packets)):
        packet = packets[position]
        if not (arrive(tracker, packet) and is_sent_up(tracker, packet, True)):
            continue
        connection = follow(tracker, packet)
        if is_due(connection, sighting, tracker.happened):
            write_features(rows[count], values[count], tracker.behaviour, connection, sighting, packet)
            positions[count] = position
            numbers[count] = connection.key + connection.serial
            count += 1
        settle(connection, sighting, packet)
    return count
