"""NSL-KDD's two windows, the last 2 seconds and the last 255 connections, at a fixed cost per connection."""

from typing import NamedTuple

import numpy as np

from floodward.flows import services
from floodward.flows.table import Table, claim, new_table, record_type
from floodward.kernel import Array, Record, step
from floodward.packets.numbers import mix

BY_TIME, BY_NUMBER = 0, 1
_SECONDS = 2.0
_CONNECTIONS = 255
_COUNT_CAP = 511
_RING_BITS = 12  # past 2,048 connections a second, the first window is shorter than 2 s

NO_ERROR, SYN_ERROR, RESET_ERROR = range(3)

# What a connection keeps of the windows as they stood when it began, its own error left out.
SNAPSHOT_FIELDS = [
    ("host_size", "u2", 2),
    ("host_errors", "u2", (2, 2)),
    ("host_services", "u2", 2),
    ("service_size", "u2", 2),
    ("service_errors", "u2", (2, 2)),
    ("service_hosts", "u2", 2),
    ("both_size", "u2", 2),
    ("same_src_port", "u2"),
    ("error", "u1"),
]

# The connections in each window that share a destination, a service, both, or a destination and source port.
_GROUP = record_type([("size", "u2", 2), ("errors", "u2", (2, 2)), ("distinct", "u2", 2)])
_ENTRY = np.dtype(
    [("time", "f8"), ("host", "i4"), ("service", "i4"), ("both", "i4"), ("port", "i4"), ("error", "i8")]
)
_NEXT = 2


class Windows(NamedTuple):
    ring: Array
    serials: Array  # of each window's oldest connection, then of the next to come
    groups: Table


def new_windows() -> Windows:
    # With eight slots for each entry of the ring, no group is evicted while an entry refers to it.
    return Windows(
        np.zeros(1 << _RING_BITS, _ENTRY), np.zeros(3, np.int64), new_table(_GROUP, _RING_BITS + 3)
    )


@step
def error_of(flag: int, has_ended: bool) -> int:
    if services.REJ <= flag <= services.RSTOS0:
        return RESET_ERROR
    # Established and not yet closed is only an error once it is certain that no close will come.
    if flag == services.S0 or flag == services.SH or (has_ended and services.S1 <= flag <= services.S3):
        return SYN_ERROR
    return NO_ERROR


@step
def enter(windows: Windows, connection: Record, destination: int, src_port: int, dst_port: int) -> None:
    serial = windows.serials[_NEXT]
    ring, groups = windows.ring, windows.groups
    while windows.serials[BY_TIME] < serial and (
        serial - windows.serials[BY_TIME] >= len(ring)
        or ring[windows.serials[BY_TIME] & len(ring) - 1].time < connection.started - _SECONDS
    ):
        _leave(windows, BY_TIME)
    if serial - windows.serials[BY_NUMBER] >= _CONNECTIONS:
        _leave(windows, BY_NUMBER)
    windows.serials[_NEXT] += 1
    connection.serial = serial
    connection.error = NO_ERROR
    entry = ring[serial & len(ring) - 1]
    entry.time = connection.started
    entry.error = NO_ERROR
    entry.host = claim(groups, destination)
    # In the data, ports that share a name are still different services, and ICMP has no source port.
    is_icmp = connection.protocol == services.ICMP_CODE
    which = 1 + (connection.protocol << 16) + (connection.service if is_icmp else dst_port)
    entry.service = claim(groups, mix(0, which))
    entry.both = claim(groups, mix(destination, which))
    entry.port = claim(groups, mix(destination, (1 if is_icmp else src_port + 1) << 20))
    host, service = groups.records[entry.host], groups.records[entry.service]
    for window in range(2):
        _count(groups, entry, window, 1)
        connection.host_size[window] = host.size[window]
        connection.host_services[window] = host.distinct[window]
        connection.service_size[window] = service.size[window]
        connection.service_hosts[window] = service.distinct[window]
        connection.both_size[window] = groups.records[entry.both].size[window]
        for error in range(2):
            connection.host_errors[window, error] = host.errors[window, error]
            connection.service_errors[window, error] = service.errors[window, error]
    connection.same_src_port = groups.records[entry.port].size[BY_NUMBER]


@step
def restate(windows: Windows, connection: Record, error: int) -> None:
    """Later connections see this one's state as it is by then."""
    if error == connection.error:
        return
    entry = windows.ring[connection.serial & len(windows.ring) - 1]
    for window in range(2):
        if connection.serial >= windows.serials[window]:
            _count_error(windows.groups, entry, window, connection.error, -1)
            _count_error(windows.groups, entry, window, error, 1)
            entry.error = error
    connection.error = error


@step
def _leave(windows: Windows, window: int) -> None:
    entry = windows.ring[windows.serials[window] & len(windows.ring) - 1]
    _count(windows.groups, entry, window, -1)
    _count_error(windows.groups, entry, window, entry.error, -1)
    windows.serials[window] += 1


@step
def _count(groups: Table, entry: Record, window: int, change: int) -> None:
    host, service, both = (
        groups.records[entry.host],
        groups.records[entry.service],
        groups.records[entry.both],
    )
    if both.size[window] == (0 if change > 0 else 1):
        host.distinct[window] += change
        service.distinct[window] += change
    host.size[window] += change
    service.size[window] += change
    both.size[window] += change
    groups.records[entry.port].size[window] += change


@step
def _count_error(groups: Table, entry: Record, window: int, error: int, change: int) -> None:
    if error != NO_ERROR:
        groups.records[entry.host].errors[window, error - 1] += change
        groups.records[entry.service].errors[window, error - 1] += change


@step
def write_window_features(row: Record, connection: Record) -> None:
    """Address resolution is in no window, and reads as alone in both."""
    syn, reset = connection.error == SYN_ERROR, connection.error == RESET_ERROR
    hosts, same_service = max(connection.host_size[BY_TIME], 1), max(connection.service_size[BY_TIME], 1)
    row.count = min(hosts, _COUNT_CAP)
    row.srv_count = min(same_service, _COUNT_CAP)
    row.serror_rate = (connection.host_errors[BY_TIME, 0] + syn) / hosts
    row.rerror_rate = (connection.host_errors[BY_TIME, 1] + reset) / hosts
    row.srv_serror_rate = (connection.service_errors[BY_TIME, 0] + syn) / same_service
    row.srv_rerror_rate = (connection.service_errors[BY_TIME, 1] + reset) / same_service
    row.same_srv_rate = connection.both_size[BY_TIME] / hosts
    row.diff_srv_rate = _variety(connection.host_services[BY_TIME], hosts)
    row.srv_diff_host_rate = _variety(connection.service_hosts[BY_TIME], same_service)
    hosts, same_service = max(connection.host_size[BY_NUMBER], 1), max(connection.service_size[BY_NUMBER], 1)
    row.dst_host_count = hosts
    row.dst_host_srv_count = same_service
    row.dst_host_serror_rate = (connection.host_errors[BY_NUMBER, 0] + syn) / hosts
    row.dst_host_rerror_rate = (connection.host_errors[BY_NUMBER, 1] + reset) / hosts
    row.dst_host_srv_serror_rate = (connection.service_errors[BY_NUMBER, 0] + syn) / same_service
    row.dst_host_srv_rerror_rate = (connection.service_errors[BY_NUMBER, 1] + reset) / same_service
    row.dst_host_same_srv_rate = connection.both_size[BY_NUMBER] / hosts
    row.dst_host_diff_srv_rate = _variety(connection.host_services[BY_NUMBER], hosts)
    row.dst_host_srv_diff_host_rate = _variety(connection.service_hosts[BY_NUMBER], same_service)
    row.dst_host_same_src_port_rate = connection.same_src_port / hosts


@step
def _variety(distinct: int, size: int) -> float:
    return distinct / size if distinct > 1 else 0.0
