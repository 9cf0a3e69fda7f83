"""One controller's switches: their live ports, the trunks between them, and a spanning tree."""

import logging
import secrets
import time
from collections import deque
from collections.abc import Callable, Iterable
from typing import Any

from os_ken.lib import hub

from floodward.openflow import pipeline, probes
from floodward.openflow.rules import Output, Rule
from floodward.openflow.switch import Switch
from floodward.state import Place, Store, Trunk, read

PROBE_EVERY_S = 2
# Forwarding rules of an earlier connection stay this long, while trunks and routes are found again.
LINGER_S = 10

log = logging.getLogger(__name__)


class Fabric:
    def __init__(self, store: Store, base_rules: Iterable[Rule]) -> None:
        self.switches: dict[int, Switch] = {}
        self.places: dict[tuple[int, int], Place] = {}
        self.own_macs: set[str] = set()
        self.tree: set[Place] = set()
        self.changed: Callable[[], None] = lambda: None
        self.may_be_trunk: Callable[[Place], bool] = lambda place: True
        self._store = store
        self._base_rules = list(base_rules)
        # Trunks are remembered so that devices behind a switch that has yet to reconnect are not taken for
        # newcomers on its trunk. Only those that a probe has confirmed carry traffic.
        self._remembered = {trunk.near: trunk.far for trunk in read(store.folder, Trunk)}
        self._confirmed: set[Place] = set()
        self._doubted: set[Place] = set()
        self._next_hop: dict[int, dict[int, int]] = {}
        self._tokens: dict[bytes, Place] = {}
        self._older_tokens: dict[bytes, Place] = {}
        self._next_round = 0.0
        self._refresh_due = False

    def connect(self, channel: Any) -> Switch:
        switch = self.switches[channel.id] = Switch(channel)
        log.info("switch %016x connected", switch.id)
        switch.set_rules("base", self._base_rules)
        self.refresh()
        switch.sweep(lingering=False)
        hub.spawn_after(LINGER_S, switch.sweep, lingering=True)
        self.probe()
        return switch

    def disconnect(self, channel: Any) -> None:
        if self.switch_of(channel):
            del self.switches[channel.id]
            log.info("switch %016x disconnected", channel.id)
            self.refresh()

    def switch_of(self, channel: Any) -> Switch | None:
        switch = self.switches.get(channel.id)
        return switch if switch and switch.channel is channel else None

    def refresh_soon(self) -> None:
        """Ports and trunks appear in bursts; one refresh serves a whole burst."""
        if not self._refresh_due:
            self._refresh_due = True
            hub.spawn(self._refresh_and_probe)

    def _refresh_and_probe(self) -> None:
        self._refresh_due = False
        before = set(self.places.values())
        self.refresh()
        if not before.issuperset(self.places.values()):
            self.probe()

    def refresh(self) -> None:
        live = {switch: switch.live_ports() for switch in self.switches.values()}
        self.places = {(place.switch, place.port): place for places in live.values() for place in places}
        self.own_macs = {mac for switch in live for mac in switch.own_macs()}
        for near in list(self._remembered):
            if near.switch in self.switches and not self.is_up(near):
                self._unlink(near)
        self._confirmed = {end for end in self._confirmed if self._both_ends_up(end)}
        self._span()
        for switch, places in live.items():
            questions = [rule for place in places for rule in pipeline.questions_from(place.port)]
            trunks = [pipeline.trunk(end.port, end in self.tree) for end in places if end in self._confirmed]
            switch.set_rules("ports", questions + trunks)
        self.changed()

    def is_up(self, place: Place) -> bool:
        return self.places.get((place.switch, place.port)) == place

    def is_trunk(self, place: Place) -> bool:
        return place in self._remembered

    def toward(self, switch: Switch, place: Place) -> int | None:
        """The port by which a switch reaches a place."""
        return place.port if place.switch == switch.id else self._next_hop[switch.id].get(place.switch)

    def tick(self) -> None:
        if time.monotonic() < self._next_round:
            return
        self._next_round = time.monotonic() + PROBE_EVERY_S
        silent = {end for end in self._remembered if end not in self._confirmed and self._both_ends_up(end)}
        for end in silent & self._doubted:
            self._unlink(end)
            self.refresh_soon()
        self._doubted = silent
        self._older_tokens, self._tokens = self._tokens, {}
        self.probe()

    def probe(self) -> None:
        probed = {place: token for token, place in self._tokens.items()}
        for place in self.places.values():
            if place not in self._confirmed and self.may_be_trunk(place):
                token = probed.get(place) or secrets.token_bytes(probes.TOKEN_SIZE)
                self._tokens[token] = place
                self.switches[place.switch].emit(probes.link_probe(token), [Output(place.port)])

    def source_of(self, token: bytes) -> Place | None:
        place = self._tokens.get(token) or self._older_tokens.get(token)
        return place if place and self.is_up(place) else None

    def hear(self, token: bytes, near: Place) -> None:
        far = self.source_of(token)
        if far is None or far == near or not (self.may_be_trunk(near) and self.may_be_trunk(far)):
            return
        if near in self._confirmed or far in self._confirmed:
            return
        self._unlink(near)
        self._unlink(far)
        for one, other in ((near, far), (far, near)):
            self._remembered[one] = other
            self._confirmed.add(one)
            self._store.put(Trunk, _key(one), Trunk(one, other))
        log.info("found a trunk between %s and %s", *sorted([near.name, far.name]))
        self.refresh_soon()

    def _both_ends_up(self, end: Place) -> bool:
        return end in self._remembered and self.is_up(end) and self.is_up(self._remembered[end])

    def _unlink(self, end: Place) -> None:
        while end in self._remembered:
            self._store.put(Trunk, _key(end), None)
            self._confirmed.discard(end)
            end = self._remembered.pop(end)

    def _span(self) -> None:
        ends: dict[int, list[Place]] = {switch: [] for switch in self.switches}
        for end in sorted(self._confirmed):
            ends[end.switch].append(end)
        self.tree = set()
        self._next_hop = {}
        for root in sorted(ends):
            if root in self._next_hop:
                continue
            self._next_hop[root] = {}
            reached, frontier = [root], deque([root])
            while frontier:
                for near in ends[frontier.popleft()]:
                    far = self._remembered[near]
                    if far.switch not in self._next_hop:
                        self._graft(near, far, reached)
                        reached.append(far.switch)
                        frontier.append(far.switch)

    def _graft(self, near: Place, far: Place, reached: list[int]) -> None:
        self.tree |= {near, far}
        self._next_hop[far.switch] = dict.fromkeys(reached, far.port)
        for switch in reached:
            hops = self._next_hop[switch]
            hops[far.switch] = near.port if switch == near.switch else hops[near.switch]


def _key(end: Place) -> str:
    return f"{end.switch:016x}:{end.port}"
