"""Which addresses are whose: from the inventory, from a DHCP server, or to the first who answers for one."""

import math
from collections.abc import Callable, Iterable
from typing import Protocol

from floodward.access.addresses import is_device_address, is_ipv6, is_link_local
from floodward.access.claims import Claim, Outcome
from floodward.access.outsiders import Outsiders
from floodward.state import Device

MAX_ADDRESSES = 16  # learned ones, of each IP version
# Or a device could outrun the evidence against it by taking one address after another.
CHANGE_EVERY_S, CHANGE_BURST = 10, 8


class Hooks(Protocol):
    changed: Callable[[str], None]
    changed_hands: Callable[[str], None]
    is_elsewhere: Callable[[str], bool]

    def gives_way(self, holder: Device, newcomer: Device) -> bool: ...

    def depart(self, device: Device) -> None: ...


class Bindings:
    def __init__(self, hooks: Hooks, outsiders: Outsiders, monitor: bool) -> None:
        self._hooks = hooks
        self._outsiders = outsiders
        self._monitor = monitor
        self._owners: dict[str, Device] = {}
        self._listed: dict[str, Device] = {}  # by inventory address
        self._rested: dict[str, float] = {}  # by MAC: when its whole burst of changes is available again

    def owner(self, address: str) -> Device | None:
        return self._owners.get(address)

    def is_listed(self, address: str) -> bool:
        return address in self._listed

    def start(self, devices: Iterable[Device]) -> None:
        latest_first = sorted(devices, key=lambda device: -device.seen)
        self._listed = {address: device for device in latest_first for address in device.fixed}
        kept = {address: owner for address, owner in self._owners.items() if address in owner.learned}
        self._owners = kept | self._listed
        for device in latest_first:
            _drop(device, [own for own in device.learned if not _may_add(device, own)])
            self.settle(device)

    def arrive(self, device: Device) -> None:
        for address in device.fixed:
            self._take(device, address)

    def settle(self, device: Device) -> None:
        """Make the addresses that a device has claimed its own, as far as it may have them."""
        if self._holds_addresses(device):
            self.disown(device, [own for own in device.learned if self._obstacle(device, own, device.seen)])
            for address in device.learned:
                self._take(device, address)

    def forget(self, device: Device) -> None:
        for address in device.fixed:
            if self._listed.get(address) is device:
                del self._listed[address]
        self.disown(device, device.addresses)
        self._rested.pop(device.mac, None)

    def leave(self, device: Device) -> None:
        """A lease goes along to the next port. Other addresses are learned again there."""
        unleased = [own for own in device.learned if own not in device.leases]
        _note_former(device, unleased)
        self.disown(device, unleased)
        device.may_readdress = True

    def disown(self, device: Device, addresses: list[str]) -> None:
        _drop(device, addresses)
        for address in addresses:
            if self._owners.get(address) is device:
                del self._owners[address]
                if address in self._listed:
                    self._owners[address] = self._listed[address]

    def judge(self, device: Device, claim: Claim, now: float) -> Outcome:
        address = claim.address
        if address is None or (
            address in device.addresses and device.vlans.get(address, claim.vlan) == claim.vlan
        ):
            return Outcome.PASS
        replaced = _given_up_for(device, address, claim.vlan, now)
        if replaced is None or not _may_add(device, address):
            return Outcome.FORGED
        is_change = bool(replaced) or not is_ipv6(address)
        if self._outsiders.hold(address, device.mac, now) or (is_change and not self.may_change(device, now)):
            return Outcome.FORGED
        if self._holds_addresses(device) and (obstacle := self._obstacle(device, address, now)):
            return obstacle
        if not claim.proven:
            return Outcome.UNPROVEN
        if self._outsiders.may_exist and not claim.checked:
            return Outcome.UNCHECKED
        if is_change:
            self._count_change(device, now)
        if device.may_readdress:
            _note_former(device, replaced)
        self._bind(device, address, claim.vlan, replaced)
        self._hooks.changed(device.mac)
        return Outcome.PASS

    def may_change(self, device: Device, now: float) -> bool:
        return self._rested.get(device.mac, now) - now <= (CHANGE_BURST - 1) * CHANGE_EVERY_S

    def lease(self, device: Device, address: str, vlan: int, until: float, now: float) -> None:
        """Bind an address whoever has it. The caller has settled that."""
        if address not in device.learned:
            self._count_change(device, now)
        replaced = _replaced_by(device, address, vlan)
        # A DHCP client adds its lease to the interface, which goes on sending from the address that it had.
        kept = [own for own in replaced if own not in device.leases and not is_link_local(own)][:1]
        self._bind(device, address, vlan, [own for own in replaced if own not in kept])
        device.leases[address] = until
        self._hooks.changed(device.mac)

    def end_lease(self, device: Device, address: str) -> None:
        self.disown(device, [address])
        self._hooks.changed(device.mac)

    def _holds_addresses(self, device: Device) -> bool:
        return device.admitted or self._monitor

    def _count_change(self, device: Device, now: float) -> None:
        self._rested[device.mac] = max(self._rested.get(device.mac, now), now) + CHANGE_EVERY_S

    def _bind(self, device: Device, address: str, vlan: int, replaced: list[str]) -> None:
        self.disown(device, replaced)
        self.disown(device, _surplus(device, address))
        _drop(device, [address])
        device.learned.append(address)
        if not is_ipv6(address):
            device.may_readdress = False
            if vlan:
                device.vlans[address] = vlan
        if self._holds_addresses(device):
            self._take(device, address)

    def _obstacle(self, device: Device, address: str, now: float) -> Outcome | None:
        owner = self._owners.get(address)
        if owner is device:
            return None
        if self._hooks.is_elsewhere(address):
            return Outcome.FORGED
        if address not in device.leases and self._outsiders.hold(address, device.mac, now):
            return Outcome.FORGED
        if owner is None or (device.admitted and not owner.admitted):
            return None
        is_leased = owner.leases.get(address, now) > now
        is_there = owner.present and not self._hooks.gives_way(owner, device)
        if is_there or is_leased or (owner.seen > device.seen and address not in owner.fixed):
            return Outcome.FORGED
        return Outcome.RESERVED if device.standing != "approved" and address in self._listed else None

    def _take(self, device: Device, address: str) -> None:
        previous = self._owners.get(address)
        if previous is device:
            return
        self._owners[address] = device
        self._hooks.changed_hands(address)
        if previous:
            _drop(previous, [address])
            if address in previous.fixed and self._hooks.gives_way(previous, device):
                self._hooks.depart(previous)  # its next packet brings it back, with the address
            self._hooks.changed(previous.mac)


def _drop(device: Device, addresses: list[str]) -> None:
    device.learned = [own for own in device.learned if own not in addresses]
    for address in addresses:
        device.leases.pop(address, None)
        device.vlans.pop(address, None)


def _may_add(device: Device, address: str) -> bool:
    """A device that the inventory gives an IPv4 address gets another only from a DHCP server."""
    if not is_device_address(address) or address in device.fixed:
        return False
    return is_ipv6(address) or address in device.leases or all(map(is_ipv6, device.fixed))


def _note_former(device: Device, lost: list[str]) -> None:
    """What takes their place may be a mere alias, so the device may come back to them."""
    if device.admitted and (real := [own for own in lost if not is_ipv6(own) and not is_link_local(own)]):
        device.former = real


def _given_up_for(device: Device, address: str, vlan: int, now: float) -> list[str] | None:
    """What a device loses by giving itself an address, or None if it may not do so."""
    replaced = _replaced_by(device, address, vlan)
    if not replaced or is_ipv6(address) or device.may_readdress or not device.admitted:
        return replaced
    if address in device.former and address not in device.learned:
        return [own for own in replaced if own not in device.former and device.leases.get(own, now) <= now]
    return [own for own in replaced if is_link_local(own) or device.leases.get(own, math.inf) <= now] or None


def _replaced_by(device: Device, address: str, vlan: int) -> list[str]:
    """A new IPv4 address competes with the others in its VLAN."""
    in_vlan = [
        own for own in _alike(device, address) if not is_ipv6(own) and device.vlans.get(own, 0) == vlan
    ]
    return in_vlan or _surplus(device, address)


def _surplus(device: Device, address: str) -> list[str]:
    """Of too many addresses, the link-local one goes last."""
    alike = _alike(device, address)
    first_local = next(filter(is_link_local, alike), None)
    return sorted(alike, key=lambda own: own == first_local)[: 1 - MAX_ADDRESSES]


def _alike(device: Device, address: str) -> list[str]:
    return [own for own in device.learned if is_ipv6(own) == is_ipv6(address) and own != address]
