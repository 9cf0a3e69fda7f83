"""Follows each device's DHCP exchanges, and binds what a trusted server gives it."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from floodward.access import dhcp
from floodward.access.addresses import is_device_address
from floodward.access.registry import Registry
from floodward.state import Device

ANSWER_WITHIN_S = 0.5  # for the holder of an address that the server has given to another
MAX_WISHES = 16
# A server keeps an address for each client identifier. A healthy device may have a new one at each boot.
NEW_IDENTIFIER_EVERY_S, IDENTIFIER_BURST = 3600, 16
_ETHERNET_ID = b"\x01"  # a client identifier that is a MAC (RFC 2132, 9.14)


class _Grant(NamedTuple):
    address: str
    vlan: int
    until: float
    since: float


@dataclass
class _Client:
    transaction: bytes = b""
    vlan: int = 0
    client_id: bytes | None = None
    offered: str | None = None
    wishes: set[str] = field(default_factory=set)  # addresses that it named before any server did
    identifiers: deque[bytes | None] = field(default_factory=lambda: deque(maxlen=IDENTIFIER_BURST))
    rested: float = 0  # when its whole burst of new identifiers is available again

    def may_use(self, client_id: bytes | None, now: float) -> bool:
        if client_id not in self.identifiers:
            if self.rested - now > (IDENTIFIER_BURST - 1) * NEW_IDENTIFIER_EVERY_S:
                return False
            self.rested = max(self.rested, now) + NEW_IDENTIFIER_EVERY_S
            self.identifiers.append(client_id)
        return True

    def wished_for(self, address: str) -> bool:
        return address in self.wishes or len(self.wishes) >= MAX_WISHES


class Leases:
    def __init__(self, registry: Registry) -> None:
        self.probe: Callable[[Device, str], None] = lambda holder, address: None
        self.refused: Callable[[Device, str], None] = lambda device, address: None
        self._registry = registry
        self._clients: dict[str, _Client] = {}
        self._identified: dict[bytes, str] = {}  # by client identifier: the MAC that got a lease with it
        self._grants: dict[str, _Grant] = {}  # by MAC: not bound yet

    def vet(self, device: Device, message: dhcp.Message, vlan: int, now: float) -> str | None:
        """Take note of a request, or say why the server may not hear it."""
        if message.is_answer or message.mac != device.mac or self._is_anothers(message.client_id, device):
            return "it names another client"
        client = self._clients.setdefault(device.mac, _Client())
        if not client.may_use(message.client_id, now):
            return "it keeps making up client identifiers, which would use up the server's addresses"
        client.transaction, client.vlan = message.transaction, vlan
        if client.client_id != message.client_id:
            self._drop_identifier(device.mac)
            client.client_id = message.client_id
        if message.address and message.address != client.offered and not client.wished_for(message.address):
            client.wishes.add(message.address)
        return None

    def release(self, device: Device, message: dhcp.Message) -> None:
        if message.kind == dhcp.RELEASE and message.address and message.address in device.leases:
            self._registry.bindings.end_lease(device, message.address)

    def answer(self, message: dhcp.Message, now: float) -> None:
        client, address = self._clients.get(message.mac), message.address
        if not (client and message.is_answer and message.transaction == client.transaction):
            return
        if address is None or not is_device_address(address):
            return
        if message.kind == dhcp.OFFER:
            client.offered = address
        elif message.kind in (dhcp.ACK, None):
            if client.client_id:
                self._identified[client.client_id] = message.mac
            self._grants[message.mac] = _Grant(address, client.vlan, now + message.lease_s, now)
            self._try(message.mac, now)

    def tick(self, now: float) -> None:
        for mac in list(self._grants):
            self._try(mac, now)
        for mac in [mac for mac in self._clients if mac not in self._registry.devices]:
            self._drop_identifier(mac)
            del self._clients[mac]
        for device in [device for device in self._registry.devices.values() if device.leases]:
            ended = [address for address, until in device.leases.items() if until <= now]
            for address in ended if ended and self._may_have_left(device) else ():
                self._registry.bindings.end_lease(device, address)

    def _may_have_left(self, device: Device) -> bool:
        """Otherwise it may be asleep, or have renewed its lease while the switch was on its own."""
        return not device.present or (self._registry.is_shared(device.place) and not device.may_readdress)

    def _drop_identifier(self, mac: str) -> None:
        if (client_id := self._clients[mac].client_id) and self._identified.get(client_id) == mac:
            del self._identified[client_id]

    def _is_anothers(self, client_id: bytes | None, device: Device) -> bool:
        """A server files leases under this, so a copy would move another device's lease to the sender."""
        if not client_id:
            return False
        mac = self._identified.get(client_id) or client_id.removeprefix(_ETHERNET_ID).hex(":")
        other = self._registry.devices.get(mac)
        return other is not None and other is not device and other.admitted and other.present

    def _try(self, mac: str, now: float) -> None:
        registry, grant = self._registry, self._grants.pop(mac)
        device, holder = registry.devices.get(mac), registry.owner(grant.address)
        if device is None or not registry.is_active(device) or grant.address in device.fixed:
            return
        if holder is not device:
            if self._is_taken(device, holder, grant, now):
                self.refused(device, grant.address)
                return
            is_doubtful = holder and holder.present and now < grant.since + ANSWER_WITHIN_S
            if holder and is_doubtful:
                registry.watch(holder, now)
                self.probe(holder, grant.address)
            if is_doubtful or not registry.bindings.may_change(device, now):
                self._grants[mac] = grant
                return
        registry.bindings.lease(device, grant.address, grant.vlan, grant.until, now)

    def _is_taken(self, device: Device, holder: Device | None, grant: _Grant, now: float) -> bool:
        """A server's own choice outranks a silent holder who may have left. A client's wish does not."""
        registry, address = self._registry, grant.address
        if registry.bindings.is_listed(address) or registry.is_elsewhere(address):
            return True
        is_wish = self._clients[device.mac].wished_for(address)
        if holder is None or not holder.present:
            return is_wish and registry.outsiders.hold(address, device.mac, now)
        if holder.seen > grant.since:
            return True
        if address in holder.leases:
            return is_wish and holder.leases[address] > now
        return is_wish or not (holder.leases or registry.is_shared(holder.place))
