"""Devices and addresses that a flag names, such as those that are never blocked."""

import re
from collections.abc import Iterable
from ipaddress import IPv4Network, IPv6Network, ip_address, ip_network

from floodward.access.addresses import canonical_mac
from floodward.errors import FloodwardError
from floodward.state import Device

_MEANT_AS_ADDRESS = re.compile(r"[\d.]*\.[\d.]*(/.*)?|[\da-fA-F]*:[\da-fA-F:.]*(/.*)?")


class AllowList:
    def __init__(self, entries: Iterable[str], flag: str = "--allow") -> None:
        self.names: set[str] = set()
        self.macs: set[str] = set()
        self.networks: list[IPv4Network | IPv6Network] = []
        for entry in entries:
            try:
                self.networks.append(ip_network(entry, strict=False))
            except ValueError:
                if mac := canonical_mac(entry):
                    self.macs.add(mac)
                elif _MEANT_AS_ADDRESS.fullmatch(entry):
                    raise FloodwardError(f"{flag} {entry}: not a valid MAC, address or network") from None
                else:
                    self.names.add(entry)

    def covers(self, device: Device) -> bool:
        named = device.name in self.names or device.mac in self.macs
        return named or any(map(self.covers_address, device.addresses))

    def covers_address(self, address: str) -> bool:
        return any(ip_address(address) in network for network in self.networks)
