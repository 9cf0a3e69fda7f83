"""Every connection once, as it ended: records of the kind that NSL-KDD holds."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from floodward.flows import services, tcp, windows
from floodward.flows import sighting as seen
from floodward.flows.columns import KDD_COLUMNS
from floodward.flows.connections import CONNECTION, follow_connection, is_counted
from floodward.flows.features import write_kdd_features
from floodward.flows.tracker import Tracker, arrive, new_tracker
from floodward.kernel import Array, Record, kernel, step
from floodward.packets.batch import PACKET

_RECORD = np.dtype([(name, "f8") for name in KDD_COLUMNS])


class Records(NamedTuple):
    rows: Array  # by start, in KDD_COLUMNS order
    openers: Array  # each connection's first packet, turned round if the capture began with the server's


def connection_records(batches: Iterable[Array]) -> Records:
    """Unlike the live engine, this sees every packet, and its windows know how each connection ended."""
    tracker = new_tracker()
    ended, openers = np.empty(0, CONNECTION), np.empty(0, PACKET)
    count = 0
    for packets in batches:
        if count + len(packets) > len(ended):
            ended, openers = (_grown(array, count, 2 * count + len(packets)) for array in (ended, openers))
        count = _follow_all(tracker, packets, ended, openers, count)
    rows = np.zeros(count, _RECORD)
    _write_rows(tracker, ended, openers, rows)
    return Records(rows.view(np.float64).reshape(count, len(KDD_COLUMNS)), openers[:count])


def _grown(array: Array, used: int, size: int) -> Array:
    larger = np.empty(size, array.dtype)
    larger[:used] = array[:used]
    return larger


@kernel
def _follow_all(tracker: Tracker, packets: Array, ended: Array, openers: Array, count: int) -> int:
    sighting = tracker.sighting[0]
    for position in range(len(packets)):
        packet = packets[position]
        if not arrive(tracker, packet):
            continue
        follow_connection(tracker.connections, sighting.connection, sighting, packet, tracker.happened)
        connection = tracker.connections.records[sighting.connection]
        if not is_counted(connection):
            continue
        if sighting.is_new:
            connection.serial = count
            openers[count] = packet
            count += 1
        ended[connection.serial] = connection
    return count


@kernel
def _write_rows(tracker: Tracker, ended: Array, openers: Array, rows: Array) -> None:
    for serial in range(len(rows)):
        connection, opener = ended[serial], openers[serial]
        if _began_with_the_server(connection, opener):
            _turn_round(connection, opener)
        destination = seen.host_key(tracker.sighting[0].seed, opener.dst_high, opener.dst_low)
        windows.enter(tracker.windows, connection, destination, opener.src_port, opener.dst_port)
        windows.restate(tracker.windows, connection, windows.error_of(tcp.kdd_flag(connection), True))
        write_kdd_features(rows[serial], connection)


@step
def _began_with_the_server(connection: Record, opener: Record) -> bool:
    from_service = opener.src_port < services.FIRST_OTHER_PORT <= opener.dst_port
    return bool(connection.opening == seen.SYN_ACK or (connection.opening == seen.ACK and from_service))


@step
def _turn_round(connection: Record, opener: Record) -> None:
    opener.src_high, opener.dst_high = opener.dst_high, opener.src_high
    opener.src_low, opener.dst_low = opener.dst_low, opener.src_low
    opener.src_mac, opener.dst_mac = opener.dst_mac, opener.src_mac
    opener.src_port, opener.dst_port = opener.dst_port, opener.src_port
    connection.bytes[0], connection.bytes[1] = connection.bytes[1], connection.bytes[0]
    connection.flags[0], connection.flags[1] = connection.flags[1], connection.flags[0]
    connection.service = services.SERVICE_CODES[services.TCP_CODE, opener.dst_port]
