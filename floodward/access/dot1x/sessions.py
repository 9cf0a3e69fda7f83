"""The access that an authentication grants: its start, its renewal and its end."""

import random
from collections.abc import Iterator

from msgspec.structs import replace

from floodward.access.inventory import MAX_NAME
from floodward.access.registry import MAX_DEVICES, MAX_PER_PORT, Registry, name_for
from floodward.state import Device, Host, Place, Session

RENEWAL_S = 60  # at least this long before the end, or half the lifetime if that is less
SHORTEST_S = 2
# Left to a device that could not renew through no fault of its own.
GRACE_S = 15


class Sessions:
    def __init__(self, registry: Registry, lifetime_s: float) -> None:
        self._registry = registry
        self._lifetime_s = lifetime_s
        self._excused: set[str] = set()

    def __iter__(self) -> Iterator[tuple[Device, Session, Place]]:
        for device in list(self._registry.devices.values()):
            if device.session and device.place:
                yield device, device.session, device.place

    def holder(self, mac: str, place: Place) -> Device | None:
        device = self._registry.devices.get(mac)
        return device if device and device.session and device.place == place else None

    def record_for(self, mac: str, place: Place, identity: str, at_home: Host | None) -> Device | None:
        """The record of a device that has authenticated. None if there is no room for a newcomer."""
        device = self._registry.devices.get(mac)
        if device and device.admitted and (device.session or not at_home):
            return device
        if device:
            self._registry.forget(device)
        if not self._make_room(place):
            return None
        if at_home is None:
            return Device(mac, self._free_name(identity, mac), "enrolled")
        learned = [address for address in at_home.addresses if address not in at_home.fixed]
        device = Device(mac, at_home.name, "enrolled", fixed=[*at_home.fixed], learned=learned, place=place)
        device.leases, device.vlans = dict(at_home.leases), dict(at_home.vlans)
        return device

    def grant(self, device: Device, place: Place, identity: str, lifetime_s: float, now: float) -> None:
        lifetime_s = max(lifetime_s or self._lifetime_s, SHORTEST_S)
        until = now + lifetime_s
        margin = min(RENEWAL_S * random.uniform(1, 2), lifetime_s / 2)  # a fleet must not renew all at once
        device.session = Session(identity, until - margin, until)
        device.secured, device.visiting, device.identity = True, "", identity
        self._excused.discard(device.mac)
        self._registry.seat(device, place, now)

    def prolong(self, device: Device, now: float, once: bool = False) -> None:
        """With `once`, for what the device itself could have brought about."""
        if not device.session or device.session.until >= now + GRACE_S:
            return
        if once:
            if device.mac in self._excused:
                return
            self._excused.add(device.mac)
        device.session = replace(device.session, until=now + GRACE_S)
        self._registry.changed(device.mac)

    def end(self, device: Device) -> None:
        self._excused.discard(device.mac)
        self._registry.unseat(device)

    def _make_room(self, place: Place) -> bool:
        if sum(device.admitted for device in self._registry.at(place)) >= MAX_PER_PORT:
            return False
        admitted = [device for device in self._registry.devices.values() if device.admitted]
        if len(admitted) < MAX_DEVICES:
            return True
        absent = [device for device in admitted if device.standing == "enrolled" and not device.present]
        if absent:
            self._registry.forget(min(absent, key=lambda device: device.seen))
        return bool(absent)

    def _free_name(self, identity: str, mac: str) -> str:
        is_taken = any(device.name == identity for device in self._registry.devices.values())
        return name_for(mac) if is_taken or len(identity) > MAX_NAME else identity
