"""Devices and addresses that a flag names, such as those that are never blocked."""

import re
from collections.abc import Iterable
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network

from floodward.access.addresses import canonical_mac
from floodward.access.roster import Entry
from floodward.errors import FloodwardError
from floodward.state import Device

_MEANT_AS_ADDRESS = re.compile(r"[\d.]*\.[\d.]*(/.*)?|[\da-fA-F]*:[\da-fA-F:.]*(/.*)?")


def canonical_entry(entry: str, flag: str = "--allow") -> str:
    """One spelling of a name, MAC, address or network."""
    try:
        network = ip_network(entry, strict=False)
    except ValueError:
        if mac := canonical_mac(entry):
            return mac
        if _MEANT_AS_ADDRESS.fullmatch(entry):
            raise FloodwardError(f"{flag} {entry}: not a valid MAC, address or network") from None
        return entry
    return str(network.network_address if network.num_addresses == 1 else network)


class AllowList:
    def __init__(self, entries: Iterable[str], flag: str = "--allow") -> None:
        self.replace(canonical_entry(entry, flag) for entry in entries)

    def replace(self, canonical_entries: Iterable[str]) -> None:
        self.names: set[str] = set()
        self.macs: set[str] = set()
        self.networks: list[IPv4Network | IPv6Network] = []
        for entry in canonical_entries:
            try:
                self.networks.append(ip_network(entry))
            except ValueError:
                (self.macs if canonical_mac(entry) else self.names).add(entry)

    def covers(self, device: Device | Entry) -> bool:
        named = device.name in self.names or device.mac in self.macs
        return named or any(map(self.covers_address, device.addresses))

    def covers_address(self, address: str) -> bool:
        if not self.networks:
            return False
        parsed = ip_address(address)
        return any(parsed in network for network in self.networks)
