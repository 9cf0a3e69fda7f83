"""The lab's own addresses, which replace every address in what is replayed."""

import itertools
from ipaddress import IPv4Address, ip_address

from floodward.errors import FloodwardError
from floodward.packets.batch import Address
from floodward.traffic.tape import Host, host

# Mininet numbers a topology's hosts from 10.0.0.1, in 10.0.0.0/8.
BROADCAST = IPv4Address("10.255.255.255")
GATEWAY = host(IPv4Address("10.255.255.254"))  # at the far end of the uplink
_INSIDE = {4: ip_address("10.1.0.0"), 6: ip_address("fd00:f1::1:0")}
_OUTSIDE = {4: ip_address("100.64.0.0"), 6: ip_address("fd00:f2::1:0")}
_MOST = 4_000_000


class AddressPool:
    """Gives no address twice, so that one replay's blocks do not meet the next one's hosts."""

    def __init__(self, first: int = 0) -> None:
        self._inside, self._outside = itertools.count(first), itertools.count(first)

    def inside(self, version: int = 4) -> Host:
        return host(_nth(_INSIDE[version], next(self._inside)))

    def outside(self, version: int = 4) -> Host:
        return Host(_nth(_OUTSIDE[version], next(self._outside)).packed, GATEWAY.mac)


def _nth(first: Address, number: int) -> Address:
    if number >= _MOST:
        raise FloodwardError(f"one lab has room for {_MOST:,} replayed addresses")
    block, last_byte = divmod(number, 254)  # none ends in 0 or 255, as networks and broadcasts do
    return first + 256 * block + last_byte + 1
