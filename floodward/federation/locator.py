"""A subdomain's side of the locate exchange, in which two subdomains add routes for a pair of hosts."""

import time
from collections.abc import Callable

from floodward.federation.directory import Directory
from floodward.federation.messages import Found, Locate, Message
from floodward.openflow.pacing import Allowance
from floodward.subdomain.controller import Subdomain

LOCATES_PER_S, LOCATE_BURST = 50, 250  # for each device
PROBES_PER_S, PROBE_BURST = 200, 500  # for each asking subdomain
SOUGHT_FOR_S = 1
MAX_SOUGHT = 1024


class Locator:
    def __init__(self, subdomain: Subdomain, directory: Directory, say: Callable[[Message], None]) -> None:
        self._registry = subdomain.registry
        self._network = subdomain.network
        self._resolver = subdomain.resolver
        self._directory = directory
        self._say = say
        self._sought: dict[Locate, float] = {}
        self._locates: dict[str, Allowance] = {}
        self._probes: dict[str, Allowance] = {}

    def locate(self, locate: Locate, alone: bool) -> None:
        """`alone`: there is nobody to ask, so go by what the centre last said."""
        if not self._is_here(locate.asker):
            return
        if alone:
            self.found(locate.mac or locate.address)
        elif self._locates.setdefault(locate.asker, Allowance(LOCATES_PER_S, LOCATE_BURST)).take():
            self._say(locate)

    def found(self, mac_or_address: str) -> None:
        if host := self._directory.certified(mac_or_address):
            self._network.set_remote(host.mac, True)
            self._resolver.found(host.mac, host.addresses)

    def seek(self, locate: Locate) -> None:
        asker = self._directory.certified(locate.asker)
        if asker is None or self._confirm(locate) or self._directory.certified(locate.mac or locate.address):
            return
        if self._probes.setdefault(asker.subdomain, Allowance(PROBES_PER_S, PROBE_BURST)).take():
            self._sought.pop(locate, None)
            self._sought[locate] = time.monotonic() + SOUGHT_FOR_S
            if len(self._sought) > MAX_SOUGHT:
                del self._sought[next(iter(self._sought))]
            self._resolver.probe_for(locate.address)

    def device_changed(self, mac: str) -> None:
        if not self._is_here(mac):
            self._locates.pop(mac, None)
            return
        for locate, deadline in list(self._sought.items()):
            if time.monotonic() > deadline or self._confirm(locate):
                del self._sought[locate]

    def _is_here(self, mac: str) -> bool:
        device = self._registry.devices.get(mac)
        return bool(device and device.admitted and device.present)

    def _confirm(self, locate: Locate) -> bool:
        device = (
            self._registry.devices.get(locate.mac) if locate.mac else self._registry.owner(locate.address)
        )
        if not (device and self._is_here(device.mac) and self._directory.certified(locate.asker)):
            return False
        self._network.set_remote(locate.asker, True)
        self._say(Found(locate.asker, device.mac))
        return True
