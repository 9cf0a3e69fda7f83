"""Keeps a subdomain's admission and forwarding rules true to its devices and ports."""

from collections import Counter
from collections.abc import Iterator

from floodward.access.allowlist import AllowList
from floodward.access.registry import Registry
from floodward.config import Settings
from floodward.openflow import pipeline
from floodward.openflow.fabric import Fabric
from floodward.openflow.pipeline import Lane
from floodward.openflow.rules import Rule
from floodward.openflow.switch import Switch
from floodward.packets.batch import DEVICE, OUTSIDE, RELAYED
from floodward.state import Device, Place

MAX_NEIGHBOURS = 1024


class Network:
    def __init__(self, settings: Settings, fabric: Fabric, registry: Registry, allowed: AllowList) -> None:
        self.uplinks: list[Place] = []
        self.backbone: Place | None = None
        self.remote: set[str] = set()  # MACs that have been located in other subdomains
        self.neighbours: dict[str, Place] = {}  # MACs behind uplinks
        self._members: dict[str, Place] = {}
        self._members_at: Counter[Place] = Counter()
        self._settings = settings
        self._fabric = fabric
        self._registry = registry
        self._allowed = allowed

    def is_edge(self, place: Place) -> bool:
        return place.name in self._settings.uplinks or place.name == self._settings.backbone

    def access_ports(self) -> list[Place]:
        places = self._fabric.places.values()
        return [place for place in places if not self.is_edge(place) and not self._fabric.is_trunk(place)]

    def place_of(self, mac: str) -> Place | None:
        if mac in self._members:
            return self._members[mac]
        if mac in self.remote:
            return self.backbone
        return self.neighbours.get(mac)

    def update_ports(self) -> None:
        places = self._fabric.places.values()
        self.uplinks = [place for place in places if place.name in self._settings.uplinks]
        self.backbone = next((place for place in places if place.name == self._settings.backbone), None)
        behind_uplinks = self.neighbours
        self.neighbours = {mac: place for mac, place in behind_uplinks.items() if place in self.uplinks}
        for switch in self._fabric.switches.values():
            switch.set_rules("edges", self._edge_rules(switch))
        for mac in {*self._registry.devices, *self.remote, *behind_uplinks}:
            self._update_rules(mac)
        self._update_flooding()

    def update(self, mac: str) -> None:
        before = self._members.get(mac)
        self._update_rules(mac)
        after = self._members.get(mac)
        emptied, opened = before and not self._members_at[before], after and self._members_at[after] == 1
        if after != before and (emptied or opened):
            self._update_flooding()

    def set_remote(self, mac: str, located: bool) -> None:
        if located != (mac in self.remote):
            self.remote ^= {mac}
            self.update(mac)

    def learn_neighbour(self, mac: str, uplink: Place) -> None:
        known = self.neighbours.pop(mac, None)
        self.neighbours[mac] = uplink
        if known != uplink:
            self.update(mac)
        if len(self.neighbours) > MAX_NEIGHBOURS:
            oldest = next(iter(self.neighbours))
            del self.neighbours[oldest]
            self.update(oldest)

    def _update_rules(self, mac: str) -> None:
        device = self._registry.devices.get(mac)
        if left := self._members.pop(mac, None):
            self._members_at[left] -= 1
        if device and device.place and self._registry.is_active(device):
            self._members[mac] = device.place
            self._members_at[device.place] += 1
        for switch in self._fabric.switches.values():
            switch.set_rules(mac, self._rules_for(switch, mac, device))

    def _rules_for(self, switch: Switch, mac: str, device: Device | None) -> Iterator[Rule]:
        place = self.place_of(mac)
        if place and (port := self._fabric.toward(switch, place)):
            yield pipeline.route(mac, port)
        if device and place and mac in self._members and place.switch == switch.id:
            judged = not self._allowed.covers(device)
            waits = judged and not self._settings.monitor
            lane = Lane(switch.lanes.of(mac), DEVICE if judged else RELAYED, waits)
            yield from pipeline.device(lane, place.port, mac, device.addresses)
        else:
            switch.lanes.give_back(mac)
        if device and device.admitted and (device.present or device.fixed) and not self._settings.monitor:
            for uplink in self.uplinks:
                if uplink.switch == switch.id:
                    yield from pipeline.not_from(uplink.port, mac, device.addresses)

    def _edge_rules(self, switch: Switch) -> Iterator[Rule]:
        for uplink in self.uplinks:
            if uplink.switch == switch.id:
                lane = Lane(switch.lanes.of(uplink.name), OUTSIDE, not self._settings.monitor, wide=True)
                yield from pipeline.edge(lane, uplink.port, learns_neighbours=True)
        if self.backbone and self.backbone.switch == switch.id:
            # Its packets were judged at their own port, so they never wait, and no meter can drop them.
            lane = Lane(switch.lanes.of(self.backbone.name), RELAYED, waits=False, wide=True)
            yield from pipeline.edge(lane, self.backbone.port, learns_neighbours=False)

    def _update_flooding(self) -> None:
        onward = [*self._fabric.tree, *self.uplinks]
        everyone = [*onward, *self.access_ports()]
        members = [*onward, *(place for place, count in self._members_at.items() if count)]
        self._members_at = +self._members_at
        for switch in self._fabric.switches.values():
            all_ports, member_ports = (
                {p.port for p in group if p.switch == switch.id} for group in (everyone, members)
            )
            outward = {port for uplink in self.uplinks if (port := self._fabric.toward(switch, uplink))}
            if self._settings.monitor:
                member_ports = outward = all_ports
            switch.set_rules(
                "flooding", pipeline.flooding(all_ports, member_ports, outward, bool(self.backbone))
            )
