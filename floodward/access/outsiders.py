"""Who has been heard behind the uplinks, such as the gateway. No device may pose as one of them."""

import math
from collections.abc import Collection, Iterable
from ipaddress import IPv4Network

from netaddr import EUI

from floodward.access.addresses import is_device_address, is_ipv6

MAX_OUTSIDERS = 1024
KEPT_S = 600
ANSWERED_WITHIN_S = 1
GUESS_AGAIN_S = 1


class Outsiders:
    def __init__(self) -> None:
        self.may_exist = False  # there is an uplink
        self._macs: dict[str, tuple[str, float]] = {}  # by address, with the time
        self._addresses: dict[str, tuple[str, float]] = {}  # by MAC: its latest
        self._guessed: dict[str, float] = {}

    def note(self, address: str, mac: str, now: float) -> None:
        for heard, key, value in ((self._macs, address, mac), (self._addresses, mac, address)):
            heard.pop(key, None)
            heard[key] = value, now
            if len(heard) > MAX_OUTSIDERS:
                del heard[next(iter(heard))]

    def keep(self, macs: Collection[str]) -> None:
        """Forget all others."""
        self._macs = {address: heard for address, heard in self._macs.items() if heard[0] in macs}
        self._addresses = {mac: heard for mac, heard in self._addresses.items() if mac in macs}

    def hold(self, address: str, against: str, now: float) -> bool:
        """Whether the address is in use outside, by another MAC than this one."""
        mac, heard = self._macs.get(address, (against, now))
        return mac != against and now - heard < KEPT_S

    def address_of(self, mac: str) -> str | None:
        return self._addresses[mac][0] if mac in self._addresses else None

    def just_heard(self, mac: str, now: float) -> bool:
        return mac in self._addresses and now - self._addresses[mac][1] < ANSWERED_WITHIN_S

    def guesses(self, mac: str, nearby: Iterable[str], now: float) -> set[str]:
        """Where to ask whether a MAC is a gateway's. No protocol asks for a MAC itself."""
        if known := self.address_of(mac):
            return {known}
        subnets = [
            IPv4Network((address, 24), strict=False)
            for address in nearby
            if is_device_address(address) and not is_ipv6(address)
        ]
        usual = {str(subnet[host]) for subnet in subnets for host in (1, 254)}
        due = {address for address in usual if now - self._guessed.get(address, -math.inf) > GUESS_AGAIN_S}
        if len(self._guessed) > MAX_OUTSIDERS:
            self._guessed.clear()
        self._guessed |= dict.fromkeys(due, now)
        return {str(EUI(mac).ipv6_link_local()), *due}
