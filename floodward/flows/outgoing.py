"""Finding the connections that devices have opened, so that blocks at an uplink can spare the answers."""

import numpy as np

from floodward.flows import connections, services, tcp
from floodward.flows import sighting as seen
from floodward.kernel import Array, Record, kernel, step
from floodward.packets.batch import DEVICE, RELAYED


@step
def is_outgoing(connection: Record) -> bool:
    """Whether an admitted device began it by asking for something."""
    if connection.origin != DEVICE and connection.origin != RELAYED:
        return False
    if connection.protocol == services.TCP_CODE:
        # One that begins with an ACK is older than the controller, or than its record.
        return bool(connection.opening <= seen.ACK and not tcp.is_over(connection))
    # An answer to a search is no request, and anyone can provoke one.
    return bool(connection.opening in (seen.UDP, seen.UDP_REPLY, seen.ECHO) and not connection.invited)


@kernel
def mark_outgoing(
    records: Array, slots: Array, now: float, originators: Array, responders: Array, marks: Array
) -> None:
    """Mark the slots of live ones from or to these hosts, given as the sorted low halves of addresses."""
    for position in range(len(slots)):
        connection = records[slots[position]]
        ends = connection.ends
        marks[position] = (
            is_outgoing(connection)
            and (_is_among(ends.src_low, originators) or _is_among(ends.dst_low, responders))
            and not connections.has_lapsed(connection, now)
        )


@step
def _is_among(address: int, addresses: Array) -> bool:
    position = np.searchsorted(addresses, address)
    return bool(position < len(addresses) and addresses[position] == address)
