"""The devices of one subdomain: who is admitted, where each is pinned, and which addresses are whose."""

import math
from collections.abc import Callable, Collection, Iterable
from enum import Enum, auto
from typing import NamedTuple

from floodward.access.addresses import is_device_address, is_ipv6
from floodward.state import Device, Place

MAX_DEVICES = 4096
MAX_WAITING = 1024
MAX_PER_PORT = 256
MAX_ADDRESSES = 16
# A full port keeps its strangers this long, so that a stream of made-up MACs causes no stream of changes.
WAITING_KEPT_S = 60
LEASE_WITHIN_S = 60
# Or a device could outrun the evidence against it by taking one lease after another.
ADDRESS_KEPT_S = 10
MAX_OUTSIDERS = 1024
OUTSIDER_KEPT_S = 600


class Outcome(Enum):
    PASS = auto()
    UNPROVEN = auto()  # the address is free, but the device has yet to answer for it
    STRANGER = auto()
    NO_ROOM = auto()
    COPIED_MAC = auto()
    FORGED = auto()
    RESERVED = auto()  # the address is an absent inventory device's, which takes an approval
    BARRED = auto()  # it is revoked, or has to authenticate at this port first


class Claim(NamedTuple):
    """Who a packet says it is from."""

    mac: str
    place: Place
    address: str | None  # None while the sender has none, as in DHCP
    proven: bool  # by ARP or neighbour discovery, which a tool that forges IP headers does not speak


def name_for(mac: str, digits: int = 12) -> str:
    return "device-" + mac.replace(":", "")[-digits:]


class Registry:
    """Decides admission. It does no I/O: its owner sets the hooks below and acts on `changed`."""

    def __init__(self, remembered: Iterable[Device], subdomain: str = "", monitor: bool = False) -> None:
        self.devices = {device.mac: device for device in remembered}
        self.enrol_until = 0.0
        self.changed: Callable[[str], None] = lambda mac: None
        self.changed_hands: Callable[[str], None] = lambda address: None
        self.is_blocked: Callable[[str], bool] = lambda mac: False
        self.is_barred: Callable[[str, Place], bool] = lambda mac, place: False
        self.is_elsewhere: Callable[[str], bool] = lambda mac_or_address: False
        self._subdomain = subdomain
        self._monitor = monitor
        self._owners: dict[str, Device] = {}
        self._leasing: dict[str, float] = {}  # by MAC: when it asked DHCP for an address
        self._addressed: dict[str, float] = {}  # by MAC: when it learned its IPv4 address
        self._outsiders: dict[str, tuple[str, float]] = {}  # by address: a MAC behind an uplink, and when
        for device in self.devices.values():
            device.present, device.subdomain = False, subdomain

    def is_active(self, device: Device) -> bool:
        """Whether the switch should carry its traffic."""
        return device.present and (device.admitted or self._monitor)

    def owner(self, address: str) -> Device | None:
        return self._owners.get(address)

    def start(self, inventory: list[Device] | None) -> None:
        """Index what was remembered. An inventory, if there is one, replaces the previous one."""
        if inventory is not None:
            listed = {device.mac for device in inventory}
            for device in list(self.devices.values()):
                if device.standing == "listed" and device.mac not in listed:
                    self.forget(device)
            for entry in inventory:
                device = self.devices.setdefault(entry.mac, Device(entry.mac, entry.name, "listed"))
                device.name, device.standing, device.subdomain = entry.name, "listed", self._subdomain
                device.fixed = list(entry.fixed)
                device.learned = [own for own in device.learned if self._may_add(device, own, beside=[])]
        self._owners = {own: device for device in self.devices.values() for own in device.fixed}
        for device in sorted(self.devices.values(), key=lambda device: -device.seen):
            if device.admitted or self._monitor:
                self._settle_addresses(device)
            self.changed(device.mac)

    def ports_changed(self, up: Collection[Place], connected: Collection[int]) -> None:
        for device in list(self.devices.values()):
            if device.place is None or device.present == (device.place in up):
                continue
            if device.present:
                device.present = False
                device.may_readdress |= device.place.switch in connected
            else:
                self._arrive(device)
            self.changed(device.mac)

    def sight(self, claim: Claim, now: float) -> Outcome:
        """Judge a packet that the switch did not recognise, and learn from it."""
        if self.is_barred(claim.mac, claim.place):
            return Outcome.BARRED
        device = self.devices.get(claim.mac)
        if (device and device.present and device.place != claim.place) or self.is_elsewhere(claim.mac):
            return Outcome.COPIED_MAC
        device = device or self._meet(claim, now)
        if device is None:
            return Outcome.NO_ROOM
        device.seen = now
        if not device.present:
            if device.place != claim.place:
                self._disown(device, device.learned)
            device.place = claim.place
            self._arrive(device)
            self.changed(device.mac)
        if not device.admitted and now < self.enrol_until and self._may_enrol(claim.place):
            self._admit(device, approved=False)
        outcome = self._judge_address(device, claim, now)
        return outcome if device.admitted or outcome is Outcome.UNPROVEN else Outcome.STRANGER

    def seat(self, device: Device, place: Place, now: float) -> None:
        """Put a device, new or known, where it has proved who it is, even if its old port is still up."""
        self.devices[device.mac] = device
        if device.place != place:
            self._disown(device, device.learned)
        device.place, device.seen, device.subdomain = place, now, self._subdomain
        self._arrive(device)
        self._settle_addresses(device)
        self.changed(device.mac)

    def unseat(self, device: Device) -> None:
        """Take away a device's access, whatever the state of its port."""
        device.place, device.present, device.session = None, False, None
        self._disown(device, device.learned)
        self.changed(device.mac)

    def note_lease_request(self, mac: str, now: float) -> None:
        """A device may restart unseen, behind an access point, and be given another address."""
        if mac in self.devices:
            self._leasing[mac] = now

    def note_outsider(self, address: str, mac: str, now: float) -> None:
        """An address in use behind an uplink, such as the gateway's, is not free."""
        self._outsiders.pop(address, None)
        self._outsiders[address] = mac, now
        if len(self._outsiders) > MAX_OUTSIDERS:
            del self._outsiders[next(iter(self._outsiders))]

    def keep_outsiders(self, macs: Collection[str]) -> None:
        """Free the addresses of all others."""
        self._outsiders = {address: heard for address, heard in self._outsiders.items() if heard[0] in macs}

    def approve(self, mac: str) -> None:
        device = self.devices.get(mac)
        if device and device.standing != "listed":
            self._admit(device, approved=True)

    def forget(self, device: Device) -> None:
        self._disown(device, device.addresses)
        del self.devices[device.mac]
        self._leasing.pop(device.mac, None)
        self._addressed.pop(device.mac, None)
        self.changed(device.mac)

    def at(self, place: Place) -> list[Device]:
        return [device for device in self.devices.values() if device.present and device.place == place]

    def _meet(self, claim: Claim, now: float) -> Device | None:
        neighbours = self.at(claim.place)
        if len(neighbours) >= MAX_PER_PORT and not self._forget_oldest(
            other for other in neighbours if not other.admitted and now - other.seen > WAITING_KEPT_S
        ):
            return None
        waiting = [other for other in self.devices.values() if not other.admitted]
        if len(waiting) >= MAX_WAITING:
            self._forget_oldest(waiting)
        name = name_for(claim.mac, digits=6)
        if any(other.name == name for other in self.devices.values()):
            name = name_for(claim.mac)
        device = self.devices[claim.mac] = Device(claim.mac, name, "waiting", self._subdomain)
        return device

    def _forget_oldest(self, candidates: Iterable[Device]) -> bool:
        oldest = min(candidates, key=lambda device: device.seen, default=None)
        if oldest:
            self.forget(oldest)
        return oldest is not None

    def _may_enrol(self, place: Place) -> bool:
        if any(self.is_blocked(neighbour.mac) for neighbour in self.at(place)):
            return False
        admitted = [device for device in self.devices.values() if device.admitted]
        return len(admitted) < MAX_DEVICES or self._forget_oldest(
            device for device in admitted if device.standing == "enrolled" and not device.present
        )

    def _admit(self, device: Device, approved: bool) -> None:
        device.standing = "approved" if approved else "enrolled"
        self._settle_addresses(device)
        self.changed(device.mac)

    def _arrive(self, device: Device) -> None:
        device.present = True
        for address in device.fixed:
            self._take(device, address)

    def _settle_addresses(self, device: Device) -> None:
        """Make the addresses that a device has claimed its own, as far as it may have them."""
        device.learned = [own for own in device.learned if self._obstacle(device, own) is None]
        for address in device.learned:
            self._take(device, address)

    def _judge_address(self, device: Device, claim: Claim, now: float) -> Outcome:
        address = claim.address
        if address is None or address in device.addresses:
            return Outcome.PASS
        holds_addresses = device.admitted or self._monitor
        replaceable = device.may_readdress or not device.admitted or self._is_leasing(device, now)
        if not self._may_add(device, address, beside=[] if replaceable else device.learned):
            return Outcome.FORGED
        outsider, heard = self._outsiders.get(address, (device.mac, now))
        if outsider != device.mac and now - heard < OUTSIDER_KEPT_S:
            return Outcome.FORGED
        if holds_addresses and (obstacle := self._obstacle(device, address)):
            return obstacle
        if not claim.proven:
            return Outcome.UNPROVEN
        same_kind = [own for own in device.learned if is_ipv6(own) == is_ipv6(address)]
        self._disown(device, same_kind[: 1 - MAX_ADDRESSES] if is_ipv6(address) else same_kind)
        device.learned.append(address)
        if not is_ipv6(address):
            device.may_readdress = False
            self._leasing.pop(device.mac, None)
            self._addressed[device.mac] = now
        if holds_addresses:
            self._take(device, address)
        self.changed(device.mac)
        return Outcome.PASS

    def _is_leasing(self, device: Device, now: float) -> bool:
        asked, addressed = (times.get(device.mac, -math.inf) for times in (self._leasing, self._addressed))
        return now - asked < LEASE_WITHIN_S and now - addressed >= ADDRESS_KEPT_S

    def _may_add(self, device: Device, address: str, beside: list[str]) -> bool:
        if not is_device_address(address) or address in device.fixed:
            return False
        return is_ipv6(address) or all(is_ipv6(own) for own in device.fixed + beside)

    def _obstacle(self, device: Device, address: str) -> Outcome | None:
        owner = self._owners.get(address)
        if owner is device:
            return None
        if self.is_elsewhere(address):
            return Outcome.FORGED
        if owner is None or (device.admitted and not owner.admitted):
            return None
        if owner.present or (owner.seen > device.seen and address not in owner.fixed):
            return Outcome.FORGED
        if device.standing != "approved" and any(address in other.fixed for other in self.devices.values()):
            return Outcome.RESERVED
        return None

    def _take(self, device: Device, address: str) -> None:
        previous = self._owners.get(address)
        if previous is device:
            return
        self._owners[address] = device
        self.changed_hands(address)
        if previous:
            previous.learned = [own for own in previous.learned if own != address]
            self.changed(previous.mac)

    def _disown(self, device: Device, addresses: list[str]) -> None:
        device.learned = [own for own in device.learned if own not in addresses]
        for address in addresses:
            if self._owners.get(address) is device:
                del self._owners[address]
                for other in self.devices.values():
                    if other is not device and address in other.fixed:
                        self._owners[address] = other
