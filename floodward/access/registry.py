"""The devices of one subdomain: who is admitted, and where each is pinned."""

import math
from collections.abc import Callable, Collection, Iterable
from itertools import islice

from floodward.access.addresses import is_device_address
from floodward.access.bindings import Bindings
from floodward.access.claims import Claim, Outcome
from floodward.access.index import Index
from floodward.access.outsiders import Outsiders
from floodward.state import Device, Place

MAX_DEVICES = 4096
MAX_WAITING = 1024
MAX_PER_PORT = 256
# A full port keeps its strangers this long, so that a stream of made-up MACs causes no stream of changes.
WAITING_KEPT_S = 60
# The switch does not report a known device's packets. After the first span it is told to report the next
# one; a device on a shared port that sends none in the second has left, since no link will say so.
WATCHED_AFTER_S = 3600
DEPARTED_AFTER_S = 24 * 3600
CALLED_AT_ONCE = 8  # each one's rules are sent again, while held packets wait
ROAMS_EVERY_S = 1
# A gateway in use speaks within minutes. Without an end, a forger behind an uplink could oust any device.
CONTESTED_FOR_S = 3600


def name_for(mac: str, digits: int = 12) -> str:
    return "device-" + mac.replace(":", "")[-digits:]


def is_same_port(one: Place | None, other: Place | None) -> bool:
    """Even if the port has been made anew."""
    return one is not None and other is not None and (one.switch, one.name) == (other.switch, other.name)


class Registry:
    """Decides admission. It does no I/O: its owner sets the hooks below and acts on `changed`."""

    def __init__(self, remembered: Iterable[Device], subdomain: str = "", monitor: bool = False) -> None:
        self.devices = {device.mac: device for device in remembered}
        self.enrol_until = 0.0
        self.watched: dict[str, float] = {}  # by MAC: since when its next packet is awaited
        self.changed: Callable[[str], None] = lambda mac: None
        self.changed_hands: Callable[[str], None] = lambda address: None
        self.is_blocked: Callable[[str], bool] = lambda mac: False
        self.blocked_at: Callable[[Place], Collection[str]] = lambda place: ()  # by blocks that stay there
        self.is_barred: Callable[[str, Place], bool] = lambda mac, place: False
        self.is_wireless: Callable[[Place], bool] = lambda place: False
        self.is_elsewhere: Callable[[str], bool] = lambda mac_or_address: False
        self.outsiders = Outsiders()
        self.bindings = Bindings(self, self.outsiders, monitor)
        self._subdomain = subdomain
        self._monitor = monitor
        self._index = Index()
        self._unheard: set[str] = set()  # present only because their link has come back
        for device in self.devices.values():
            device.subdomain = subdomain
            device.may_readdress |= bool(device.leases)  # see `overlooked`

    def is_active(self, device: Device) -> bool:
        """Whether the switch should carry its traffic."""
        return device.present and (device.admitted or self._monitor)

    def owner(self, address: str) -> Device | None:
        return self.bindings.owner(address)

    def at(self, place: Place) -> list[Device]:
        return list(self._index.at.get(place, {}).values())

    def is_shared(self, place: Place | None) -> bool:
        """Whether a device may leave a port without its link going down."""
        if place is None:
            return False
        neighbours = self._index.at.get(place, {}).values()
        return self.is_wireless(place) or sum(device.admitted for device in neighbours) > 1

    def is_awaited(self, mac: str) -> bool:
        """Whether the switch should report the device's next packet."""
        return mac in self.watched or mac in self._unheard

    def gives_way(self, holder: Device, newcomer: Device) -> bool:
        """Whether another device seems to have been plugged in where this one was."""
        is_in_doubt = holder.mac in self._unheard and holder.may_readdress and not holder.session
        return is_in_doubt and newcomer.admitted and newcomer.present and newcomer.place == holder.place

    def may_be_copy(self, device: Device, address: str, now: float) -> bool:
        """An uplink has heard its MAC with this address. An echo has its own, and a forger another's."""
        is_contested = device.standing == "enrolled" and now - device.enrolled < CONTESTED_FOR_S
        is_claimed = self.owner(address) or self.outsiders.hold(address, device.mac, now)
        return is_contested and is_device_address(address) and not is_claimed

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
        self.bindings.start(self.devices.values())
        for device in sorted(self.devices.values(), key=lambda device: device.seen):
            self._changed(device)

    def ports_changed(self, up: Collection[Place], connected: Collection[int]) -> None:
        changing = [
            (one, one.place)
            for one in self.devices.values()
            if one.place and one.present != (one.place in up)
        ]
        in_use = {
            place for one, place in changing if one.present and one.admitted and one.mac not in self._unheard
        }
        for device, place in changing:
            if not device.present:
                self._arrive(device)
                self._unheard.add(device.mac)
            elif device.mac in self._unheard and place in in_use and not device.session:
                self.depart(device)  # or a socket that guests take turns at would gather them all
                continue
            else:
                device.present = False
                device.may_readdress |= place.switch in connected
            self._changed(device)

    def overlooked(self, switch: int) -> None:
        """A switch has been on its own, so its devices may have spoken, or been given a lease, unseen."""
        for device in self.devices.values():
            if device.place and device.place.switch == switch:
                device.may_readdress |= bool(device.leases)
                self.watched.pop(device.mac, None)

    def sight(self, claim: Claim, now: float) -> Outcome:
        """Judge a packet that the switch did not recognise, and learn from it."""
        if self.is_barred(claim.mac, claim.place):
            return Outcome.BARRED
        device = self.devices.get(claim.mac)
        is_in_place = bool(device and device.present and device.place == claim.place)
        if self.is_elsewhere(claim.mac):
            return Outcome.COPIED_MAC
        if not is_in_place and (objection := self._objection(device, claim, now)):
            return objection
        device = device or self._meet(claim, now)
        if device is None:
            return Outcome.NO_ROOM
        self.hear(device, now)
        if not is_in_place:
            self._move(device, claim.place)
        if not device.admitted and now < self.enrol_until and self._may_enrol(claim.place):
            device.standing, device.moved_from, device.enrolled = "enrolled", None, now
            self._let_in(device)
        outcome = self.bindings.judge(device, claim, now)
        is_open = outcome in (Outcome.UNPROVEN, Outcome.UNCHECKED)
        return outcome if device.admitted or is_open else Outcome.STRANGER

    def seat(self, device: Device, place: Place, now: float) -> None:
        """Put a device, new or known, where it has proved who it is, even if its old port is still up."""
        if (namesake := self.devices.get(device.mac)) and namesake is not device:
            self.bindings.forget(namesake)
        self.devices[device.mac] = device
        if device.place != place:
            self.bindings.leave(device)
        device.place, device.seen, device.subdomain, device.moved_from = place, now, self._subdomain, None
        self._arrive(device)
        self.bindings.settle(device)
        self._changed(device)

    def unseat(self, device: Device) -> None:
        """Take away a device's access, whatever the state of its port."""
        device.place, device.present, device.session = None, False, None
        self.bindings.leave(device)
        self._changed(device)

    def approve(self, mac: str) -> None:
        device = self.devices.get(mac)
        if device and device.approve():
            self._let_in(device)

    def forget(self, device: Device) -> None:
        self.bindings.forget(device)
        del self.devices[device.mac]
        self._unheard.discard(device.mac)
        self.watched.pop(device.mac, None)
        self._index.remove(device.mac)
        self.changed(device.mac)

    def watch(self, device: Device, now: float) -> None:
        if device.mac not in self.watched:
            self.watched[device.mac] = now
            self.changed(device.mac)

    def hear(self, device: Device, now: float) -> None:
        device.seen = now
        self._index.touch(device.mac)
        was_awaited = self.is_awaited(device.mac)
        self._unheard.discard(device.mac)
        self.watched.pop(device.mac, None)
        if was_awaited:
            self.changed(device.mac)

    def call_roll(self, now: float) -> None:
        silent = (
            device
            for device in self.devices.values()
            if now - device.seen > WATCHED_AFTER_S
            and device.present
            and device.admitted
            and not device.session
            if now - self.watched.get(device.mac, -math.inf) > DEPARTED_AFTER_S
            and self.is_shared(device.place)
        )
        for device in list(islice(silent, CALLED_AT_ONCE)):
            if device.mac in self.watched:
                self.depart(device)
            else:
                self.watch(device, now)

    def depart(self, device: Device) -> None:
        device.moved_from = device.moved_from or device.place
        self.unseat(device)

    def _changed(self, device: Device) -> None:
        if not device.present:
            self._unheard.discard(device.mac)
            self.watched.pop(device.mac, None)
        self._index.put(device)
        self.changed(device.mac)

    def _objection(self, device: Device | None, claim: Claim, now: float) -> Outcome | None:
        """Why a MAC may not appear at a port."""
        if device and device.present and device.place:
            # Whoever took an absent device's MAC and earned a block with it cannot keep the device out.
            is_back = is_same_port(claim.place, device.moved_from)
            roams = self.is_wireless(device.place) and self.is_wireless(claim.place)
            if not (is_back and device.mac in self.blocked_at(device.place)) and not (
                roams and now - device.seen > ROAMS_EVERY_S
            ):
                return Outcome.COPIED_MAC
        if claim.mac in self.blocked_at(claim.place) and not (device and device.place == claim.place):
            return Outcome.COPIED_MAC
        may_be_enrolled = self.outsiders.may_exist and now < self.enrol_until
        if (may_be_enrolled or self.outsiders.address_of(claim.mac)) and not (device and device.admitted):
            if self.outsiders.just_heard(claim.mac, now):
                return Outcome.COPIED_MAC
            if not claim.checked:
                return Outcome.UNCHECKED
        return None

    def _move(self, device: Device, place: Place) -> None:
        if device.place != place:
            self.bindings.leave(device)
        origin = device.moved_from or device.place
        device.moved_from = origin if device.admitted and not is_same_port(origin, place) else None
        device.place = place
        self._arrive(device)
        self._changed(device)

    def _arrive(self, device: Device) -> None:
        device.present = True
        self.bindings.arrive(device)

    def _meet(self, claim: Claim, now: float) -> Device | None:
        neighbours = self._index.at.get(claim.place, {}).values()
        if len(neighbours) >= MAX_PER_PORT and not self._forget_first(
            other for other in neighbours if not other.admitted and now - other.seen > WAITING_KEPT_S
        ):
            return None
        if len(self._index.waiting) >= MAX_WAITING:
            self._forget_first(self._index.waiting.values())
        name = name_for(claim.mac, digits=6)
        if name in self._index.names:
            name = name_for(claim.mac)
        device = self.devices[claim.mac] = Device(claim.mac, name, "waiting", self._subdomain)
        return device

    def _forget_first(self, candidates: Iterable[Device]) -> bool:
        first = next(iter(candidates), None)
        if first:
            self.forget(first)
        return first is not None

    def _may_enrol(self, place: Place) -> bool:
        if self.blocked_at(place) or any(self.is_blocked(neighbour.mac) for neighbour in self.at(place)):
            return False
        admitted = len(self.devices) - len(self._index.waiting)
        return admitted < MAX_DEVICES or self._forget_first(self._index.spare.values())

    def _let_in(self, device: Device) -> None:
        self.bindings.settle(device)
        self._changed(device)
