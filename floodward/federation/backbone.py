"""Keeps the backbone's rules true to the directory: a certified MAC passes from its subdomain's port."""

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from os_ken.lib import hub

from floodward.federation.directory import Directory
from floodward.federation.messages import Record
from floodward.kernel import Array
from floodward.openflow import pipeline, probes
from floodward.openflow.fabric import Fabric
from floodward.openflow.rules import Rule
from floodward.openflow.switch import Switch
from floodward.packets.batch import Frames
from floodward.state import Attachment, Host, Place, Store

_SLICE = 32  # devices, between two turns of the other threads
_SLICE_PAUSE_S = 0.001


class Backbone:
    def __init__(self, store: Store, directory: Directory, trunks: tuple[str, ...]) -> None:
        self.fabric = Fabric(store, pipeline.backbone_switch(), trunks)
        self.fabric.changed = self._update_all
        self._directory = directory
        self._places: dict[str, Place] = {}
        self._due: dict[str, None] = {}
        self._is_catching_up = False
        for record in directory.others.values():
            self.changed(None, record)
        directory.changed = self.changed

    def take(self, channel: Any) -> None:
        """Becoming its master makes the switch refuse rules from a centre that was in office before."""
        ofp, parser = channel.ofproto, channel.ofproto_parser
        channel.send_msg(parser.OFPRoleRequest(channel, ofp.OFPCR_ROLE_MASTER, 0))
        channel.receiver = _Receiver(self.fabric, self.fabric.connect(channel))

    def release(self) -> list[Any]:
        """Leave the switches as they are, and return their channels."""
        channels = [switch.channel for switch in self.fabric.switches.values()]
        self.fabric.switches.clear()
        self.fabric.refresh()
        for channel in channels:
            channel.receiver = None
        return channels

    def changed(self, old: Record | None, new: Record | None) -> None:
        record = new or old
        if isinstance(record, Host):
            if record.bans or (isinstance(old, Host) and old.present):
                self._update(record.mac)  # what stops traffic does not queue
            else:
                self._update_soon([record.mac])
        elif isinstance(record, Attachment):
            self._places.pop(record.subdomain, None)
            if new:
                self._places[record.subdomain] = record.place
            hosts = self._directory.hosts.values()
            self._update_soon([host.mac for host in hosts if host.subdomain == record.subdomain])

    def once_routed(self, macs: list[str], then: Callable[[], None]) -> None:
        for mac in macs:
            self._update(mac)
        _once_applied(list(self.fabric.switches.values()), then)

    def _update_all(self) -> None:
        for host in self._directory.hosts.values():
            if host.bans:
                self._update(host.mac)
        self._update_soon(list(self._directory.hosts))

    def _update_soon(self, macs: list[str]) -> None:
        self._due |= dict.fromkeys(macs)
        if self._due and not self._is_catching_up:
            self._is_catching_up = True
            hub.spawn(self._catch_up)

    def _catch_up(self) -> None:
        """Rules for thousands of devices take seconds, and the lease must be renewed meanwhile."""
        try:
            while self._due:
                for mac in list(islice(self._due, _SLICE)):
                    self._update(mac)
                hub.sleep(_SLICE_PAUSE_S)
        finally:
            self._is_catching_up = False

    def _update(self, mac: str) -> None:
        self._due.pop(mac, None)
        for switch in self.fabric.switches.values():
            switch.set_rules(mac, self._rules(switch, mac))

    def _rules(self, switch: Switch, mac: str) -> Iterator[Rule]:
        if ban := self._directory.block_on(mac):
            yield pipeline.block({"eth_src": mac}, ban.until)
        host = self._directory.certified(mac)
        place = self._places.get(host.subdomain) if host else None
        if place is None or not self.fabric.is_up(place):
            return
        if port := self.fabric.toward(switch, place):
            yield pipeline.route(mac, port, then=None)
        if place.switch == switch.id:
            yield pipeline.certified(place.port, mac)


def _once_applied(unsure: list[Switch], then: Callable[[], None]) -> None:
    if unsure:
        unsure[0].once_applied(lambda: _once_applied(unsure[1:], then))
    else:
        then()


class _Receiver(NamedTuple):
    fabric: Fabric
    switch: Switch

    def traffic(self, frames: Frames, tickets: Array) -> None:
        """The backbone inspects nothing."""

    def web(self, frames: Frames, tickets: Array) -> None:
        """Nor HTTP, which is judged where it enters."""

    def question(self, packet_in: Any) -> None:
        if place := self.fabric.places.get((self.switch.id, packet_in.match["in_port"])):
            self.fabric.hear(probes.token_in(bytes(packet_in.data)), place)
