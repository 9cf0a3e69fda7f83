"""Packets whose target the switch does not know: find it, here or in another subdomain."""

from collections.abc import Callable, Iterable
from typing import Protocol

from os_ken.lib import hub

from floodward.access.addresses import is_device_address
from floodward.access.registry import Registry
from floodward.openflow import pipeline
from floodward.openflow.fabric import Fabric
from floodward.state import Ban
from floodward.subdomain.network import Network
from floodward.subdomain.questions import Parking, Question


class Peers(Protocol):
    """The other subdomains."""

    def mac_of(self, address: str) -> str | None: ...

    def locate(self, asker: str, address: str, mac: str | None) -> None: ...

    def hear_probe(self, token: bytes) -> None: ...

    def share(self, mac: str) -> None: ...

    def share_ban(self, ban: Ban) -> None: ...


class Resolver:
    def __init__(self, fabric: Fabric, registry: Registry, network: Network, monitor: bool) -> None:
        self.peers: Peers | None = None
        self.repeats_for: Callable[[str], Iterable[float]] = lambda mac: ()
        self._fabric = fabric
        self._registry = registry
        self._network = network
        self._monitor = monitor
        self._parking = Parking()

    def unknown_target(self, question: Question) -> None:
        mac = question.target_mac
        due = self._parking.park(mac, question)
        if self._network.place_of(mac):
            self.found(mac)
        elif due:
            self.probe_for(question.target, question.vlan)
            if self.peers and question.place != self._network.backbone:
                self.peers.locate(question.source_mac, question.target, mac)

    def solicitation(self, question: Question) -> None:
        """It has gone to this subdomain's ports. If its target is not here, it must cross as unicast."""
        owner = self._registry.owner(question.target)
        if self.peers is None or (owner and owner.present) or self._fabric.is_trunk(question.place):
            return
        mac = self.peers.mac_of(question.target)
        if mac in self._network.remote:
            question.resume(pipeline.FORWARD, mac)
            for delay in self.repeats_for(question.source_mac):
                hub.spawn_after(delay, question.resume, pipeline.FORWARD, mac)
        elif (mac or is_device_address(question.source)) and self._parking.park(question.target, question):
            self.peers.locate(question.source_mac, question.target, None)

    def probe_for(self, address: str, vlan: int | None = None) -> None:
        """Make a silent host speak."""
        if is_device_address(address):
            vlans = self._network.known_vlans() if vlan is None else [vlan]
            self._network.solicit(address, self._network.access_ports(), vlans)

    def found(self, mac: str, remote_addresses: Iterable[str] = ()) -> None:
        """Send on what waited for a MAC that now has a route."""
        place = self._network.place_of(mac)
        if place is None:
            return
        already_sent = place in self._network.uplinks or (self._monitor and place != self._network.backbone)
        for question in self._parking.collect(mac):
            if not already_sent:
                question.resume(pipeline.FORWARD)
        for address in remote_addresses:
            for question in self._parking.collect(address):
                question.resume(pipeline.FORWARD, mac)
