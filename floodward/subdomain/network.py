"""Keeps a subdomain's admission and forwarding rules true to its devices and ports."""

from collections import Counter
from collections.abc import Hashable, Iterable, Iterator

from os_ken.ofproto.ofproto_v1_3 import OFPP_LOCAL

from floodward.access.allowlist import AllowList
from floodward.access.registry import Registry
from floodward.config import Settings
from floodward.openflow import entry, pipeline, probes
from floodward.openflow.fabric import Fabric
from floodward.openflow.pacing import Allowance
from floodward.openflow.pipeline import Lane
from floodward.openflow.rules import Output, Rule
from floodward.openflow.switch import Switch
from floodward.packets.batch import DEVICE, OUTSIDE, RELAYED
from floodward.state import Device, Place

MAX_NEIGHBOURS = 1024
MAX_VLANS_HEARD = 32


class Network:
    def __init__(self, settings: Settings, fabric: Fabric, registry: Registry, allowed: AllowList) -> None:
        self.uplinks: list[Place] = []  # this and the next: on connected switches
        self.backbone: Place | None = None
        self.remote: set[str] = set()  # MACs that have been located in other subdomains
        self.neighbours: dict[str, Place] = {}  # MACs behind uplinks
        self._to_remote: Place | None = None
        self._members: dict[str, Place] = {}
        self._members_at: Counter[Place] = Counter()
        self._vlans_heard: set[int] = set()
        self._layout: Hashable = None  # what every device's rules depend on
        self._is_changing = False
        self._announcements = Allowance(per_s=0.5, burst=8)
        self._settings = settings
        self._fabric = fabric
        self._registry = registry
        self._allowed = allowed
        self.servers = AllowList(settings.dhcp_servers, "--dhcp-server")

    def is_edge(self, place: Place) -> bool:
        return self._leads_outside(place) or place.name == self._settings.backbone

    def is_access(self, place: Place) -> bool:
        return self._is_leaf(place) and place.name not in self._settings.trunks

    def access_ports(self) -> list[Place]:
        return list(filter(self.is_access, self._fabric.places.values()))

    def place_of(self, mac: str) -> Place | None:
        if mac in self._members:
            return self._members[mac]
        if mac in self.remote:
            return self._to_remote
        return self.neighbours.get(mac)

    def begin_change(self) -> None:
        """Find the edges among new ports. Nobody is let in yet, so that blocks can go first."""
        self._is_changing = True
        places = self._fabric.places.values()
        self.uplinks = [end for end in places if self._leads_outside(end) and not self._fabric.is_spare(end)]
        backbones = [end for end in (*places, *self._fabric.presumed) if end.name == self._settings.backbone]
        self._to_remote = next(iter(backbones), None)
        self.backbone = next(filter(self._fabric.is_up, backbones), None)
        for switch in self._fabric.switches.values():
            switch.set_rules("vlans", self._vlan_rules(switch))

    def finish_change(self) -> None:
        fabric, known = self._fabric, self.neighbours
        ways_out = {*self.uplinks, *fabric.presumed}
        self.neighbours = {mac: place for mac, place in known.items() if place in ways_out}
        stale = known.keys() - self.neighbours.keys()
        layout = (*fabric.switches.values(), frozenset(fabric.tree), *self.uplinks, self._to_remote)
        if layout != self._layout:
            self._layout = layout
            stale |= {*self._registry.devices, *self.remote, *known}
        for mac in stale:
            self._update_rules(mac)
        for switch in fabric.switches.values():  # after the rules that keep outsiders from posing
            switch.set_rules("edges", self._edge_rules(switch))
        self._is_changing = False
        self._update_flooding()

    def update(self, mac: str) -> None:
        before = self._members.get(mac)
        self._update_rules(mac)
        after = self._members.get(mac)
        emptied, opened = before and not self._members_at[before], after and self._members_at[after] == 1
        if after != before and (emptied or opened) and not self._is_changing:
            self._update_flooding()

    def set_remote(self, mac: str, located: bool) -> None:
        if located != (mac in self.remote):
            self.remote ^= {mac}
            self.update(mac)

    def learn_neighbour(self, mac: str, uplink: Place, vlan: int) -> None:
        if len(self._vlans_heard) < MAX_VLANS_HEARD:
            self._vlans_heard.add(vlan)
        known = self.neighbours.pop(mac, None)
        self.neighbours[mac] = uplink
        if known != uplink:
            self.update(mac)
            if known:
                self._fabric.probe([uplink])  # perhaps both lead to one segment
        if len(self.neighbours) > MAX_NEIGHBOURS:
            oldest = next(iter(self.neighbours))
            del self.neighbours[oldest]
            self.update(oldest)

    def known_vlans(self) -> set[int]:
        return {0, *self._settings.vlans.values(), *self._vlans_heard}

    def solicit(self, address: str, places: Iterable[Place], vlans: Iterable[int]) -> None:
        """Ask who has an address: in these VLANs, and at an untagged port in its own."""
        frame, vlans = probes.solicitation(address), set(vlans)
        outputs: dict[tuple[int, int], list[Output]] = {}
        for place in filter(self._fabric.is_up, places):
            for vlan in (0,) if place.name in self._settings.vlans else vlans:
                outputs.setdefault((place.switch, vlan), []).append(Output(place.port))
        for (switch, vlan), ports in outputs.items():
            self._fabric.switches[switch].emit(probes.tagged(frame, vlan), ports)

    def announce_members(self, way: Place) -> None:
        """The bridge behind a port may have learned them on its twin, and would go on sending there."""
        is_in_use = way in self.uplinks or self._members_at[way]
        if not (is_in_use and self._fabric.is_up(way) and self._announcements.take()):
            return
        switch, untagged = self._fabric.switches[way.switch], self._settings.vlans
        for mac, place in self._members.items():
            vlans = {untagged.get(place.name, 0), *self._registry.devices[mac].vlans.values()}
            if way.name in untagged:
                vlans = {0} if untagged[way.name] in vlans else set()
            for vlan in vlans if place != way else ():
                switch.emit(probes.tagged(probes.presence(mac), vlan), [Output(way.port)])

    def _is_leaf(self, place: Place) -> bool:
        return not (self.is_edge(place) or self._fabric.is_trunk(place) or self._fabric.is_spare(place))

    def _leads_outside(self, place: Place) -> bool:
        """The bridge's own port is its host, which may route, serve DHCP, and must never be locked out."""
        return place.name in self._settings.uplinks or place.port == OFPP_LOCAL

    def _untagged_ports(self, switch: Switch) -> dict[int, int]:
        vlans = self._settings.vlans
        places = self._fabric.places.values() if vlans else ()
        return {end.port: vlans[end.name] for end in places if end.switch == switch.id and end.name in vlans}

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
            exit_port = self._fabric.places.get((switch.id, port))
            if exit_port and (vlan := self._settings.vlans.get(exit_port.name)):
                yield from pipeline.vlan_route(mac, port, vlan)
            else:
                yield pipeline.route(mac, port)
        # Where its block has found no room, a device is stopped by not being let in.
        is_let_in = mac in self._members and not switch.lacks(("ban", mac))
        if device and place and is_let_in and place.switch == switch.id:
            judged = not self._allowed.covers(device)
            waits = judged and not self._settings.monitor
            origin = DEVICE if judged else RELAYED
            lane = Lane(switch.lanes.of(mac), origin, waits, is_client=not self.servers.covers(device))
            addresses = {address: device.vlans.get(address, 0) for address in device.addresses}
            yield from entry.device(lane, place.port, mac, addresses, self._registry.is_awaited(mac))
        else:
            switch.lanes.give_back(mac)
        if device and device.admitted and (device.present or device.fixed) and not self._settings.monitor:
            for uplink in self.uplinks:
                if uplink.switch == switch.id:
                    yield from entry.not_from(
                        uplink.port, mac, device.addresses, device.standing == "enrolled"
                    )

    def _vlan_rules(self, switch: Switch) -> Iterator[Rule]:
        for port, vlan in self._untagged_ports(switch).items():
            yield from pipeline.vlan_port(port, vlan)

    def _edge_rules(self, switch: Switch) -> Iterator[Rule]:
        for uplink in self.uplinks:
            if uplink.switch == switch.id:
                lane = Lane(switch.lanes.of(uplink.name), OUTSIDE, not self._settings.monitor, wide=True)
                yield from entry.edge(lane, uplink.port, is_uplink=True)
        if self.backbone and self.backbone.switch == switch.id:
            # Its packets were judged at their own port, so they never wait, and no meter can drop them.
            lane = Lane(switch.lanes.of(self.backbone.name), RELAYED, waits=False, wide=True)
            yield from entry.edge(lane, self.backbone.port, is_uplink=False)

    def _update_flooding(self) -> None:
        onward = [*self._fabric.tree, *self.uplinks]
        # Monitor mode must not cut off a bridge that has yet to be attached.
        is_served = self._is_leaf if self._settings.monitor else self.is_access
        everyone = [*onward, *filter(is_served, self._fabric.places.values())]
        members = [*onward, *(place for place, count in self._members_at.items() if count)]
        self._members_at = +self._members_at
        ways_out = [*self.uplinks, *self._fabric.presumed]  # a switch that is away may have an uplink
        for switch in self._fabric.switches.values():
            all_ports, member_ports = (
                {p.port for p in group if p.switch == switch.id} for group in (everyone, members)
            )
            outward = {port for place in ways_out if (port := self._fabric.toward(switch, place))}
            if self._settings.monitor:
                member_ports = outward = all_ports
            vlans = self._untagged_ports(switch)
            rules = pipeline.flooding(all_ports, member_ports, outward, vlans, bool(self._to_remote))
            switch.set_rules("flooding", rules)
