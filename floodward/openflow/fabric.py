"""One controller's switches: their live ports, and which of those lead to each other."""

import logging
import math
import secrets
import time
from collections.abc import Callable, Collection, Hashable, Iterable
from typing import Any, NamedTuple

from os_ken.lib import hub

from floodward.openflow import pipeline, probes
from floodward.openflow.pacing import Every, Notices
from floodward.openflow.rules import Output, Rule
from floodward.openflow.switch import Switch
from floodward.openflow.trunks import Spares, Tree, Trunks
from floodward.state import Place, Store

PROBE_EVERY_S = 2
SPARE_FOR_ROUNDS = 3
SETTLES_IN_S = 0.05  # a change of rules, on all switches
# A relayed probe looks like a cable, so a link is taken on trust only from a new switch's first probes.
FIRST_PAUSES_S = (0.1, 0.2, 0.4)
# Forwarding rules of an earlier connection stay this long, while routes are found again.
LINGER_S = 10
# Open vSwitch tries to reconnect at least every 8 s.
RECONNECTS_WITHIN_S = 10

log = logging.getLogger(__name__)


class _Probe(NamedTuple):
    place: Place
    is_direct: bool  # no bridge passes it on
    sent: float


class _Away(NamedTuple):
    """A switch that is not connected. It goes on forwarding by the rules that it has."""

    places: set[Place]
    expected: float


class Fabric:
    def __init__(self, store: Store, base_rules: Iterable[Rule], named_trunks: Collection[str] = ()) -> None:
        self.switches: dict[int, Switch] = {}
        self.places: dict[tuple[int, int], Place] = {}
        self.presumed: set[Place] = set()  # the ports of switches that are away, as they last were
        self.own_macs: set[str] = set()
        self.tree: set[Place] = set()
        self.changed: Callable[[], None] = lambda: None
        self.may_be_trunk: Callable[[Place], bool] = lambda place: True
        self.is_uplink: Callable[[Place], bool] = lambda place: False
        self.is_enrolling: Callable[[], bool] = lambda: False
        self.lack_changed: Callable[[Hashable], None] = lambda group: None  # see Switch.lacks
        self.took_over: Callable[[Place], None] = lambda place: None  # from its twin
        self._base_rules = list(base_rules)
        self._named = named_trunks
        self._trunks = Trunks(store)
        self._tree = Tree({})
        self._confirmed: set[Place] = set()
        self._doubted: set[Place] = set()
        self._spares = Spares(store)
        self._away: dict[int, _Away] = {}
        self._overdue: set[int] = set()
        self._met: dict[int, set[Place]] = {}  # by switch: the ports that it is recognised by
        self._new_until: dict[int, float] = {}
        self._tokens: dict[bytes, _Probe] = {}
        self._older_tokens: dict[bytes, _Probe] = {}
        self._round = Every(PROBE_EVERY_S)
        self._refresh_due = False
        self._notices = Notices(log)
        self.remember(self._trunks.trusted, up=self._trunks.live)
        pairs = [end for pair in self._spares.twins.items() for end in pair]
        self.remember(pairs, up=pairs)

    def remember(self, places: Iterable[Place], up: Collection[Place]) -> None:
        """Ports that an earlier run knew."""
        for place in places:
            self._met.setdefault(place.switch, set()).add(place)
            if place in up:
                away = _Away(set(), time.monotonic() + RECONNECTS_WITHIN_S)
                self._away.setdefault(place.switch, away).places.add(place)

    def connect(self, channel: Any) -> Switch:
        if earlier := self.switches.get(channel.id):
            earlier.channel.receiver = None
        switch = self.switches[channel.id] = Switch(channel)
        switch.lack_changed = self.lack_changed
        log.info("switch %016x connected", switch.id)
        if self._new_until.pop(switch.id, 0) == math.inf:  # its first connection ended too soon
            self._met.pop(switch.id, None)
        self._confirmed = {end for end in self._confirmed if not self._touches(end, switch.id)}
        switch.set_rules("base", self._base_rules)
        self.refresh()
        switch.sweep(lingering=False)
        hub.spawn_after(LINGER_S, self._sweep_lingering, switch)
        self.probe()
        return switch

    def _sweep_lingering(self, switch: Switch) -> None:
        if self.switches.get(switch.id) is switch:
            switch.sweep(lingering=True)

    def disconnect(self, channel: Any) -> None:
        if self.switch_of(channel):
            places = self.switches.pop(channel.id).live_ports()
            self._away[channel.id] = _Away(set(places), time.monotonic() + RECONNECTS_WITHIN_S)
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
        before, spares = set(self.places.values()), len(self._spares.twins)
        self.refresh()
        if not before.issuperset(self.places.values()) or len(self._spares.twins) < spares:
            self.probe()

    def refresh(self) -> None:
        live = {switch: switch.live_ports() for switch in self.switches.values()}
        self.places = {(place.switch, place.port): place for places in live.values() for place in places}
        self.own_macs = {mac for switch in live for mac in switch.own_macs()}
        self._review_absences()
        links = {near: far for near, far in self._trunks.live.items() if self._seem_up(near, far)}
        self._confirmed &= links.keys()
        for end, twin in list(self._spares.twins.items()):
            if not self._seem_up(end, twin):
                self._reopen(end)
        self._tree = Tree(links, self._overdue)
        self.tree = self._tree.ends
        for switch, places in live.items():
            questions = [rule for place in places for rule in pipeline.questions_from(place.port)]
            inner = [end for end in places if end in links or self.is_spare(end)]
            switch.set_rules(
                "ports", questions + [pipeline.trunk(end.port, end in self.tree) for end in inner]
            )
        self.changed()
        for switch, places in live.items():
            self._meet(switch, places)

    def is_up(self, place: Place) -> bool:
        return self.places.get((place.switch, place.port)) == place

    def is_trunk(self, place: Place) -> bool:
        return place in self._trunks.live

    def is_new(self, switch: Switch) -> bool:
        """Whether its first probes are still under way."""
        return self._new_until.get(switch.id) == math.inf

    def is_spare(self, place: Place) -> bool:
        """Whether the port is closed because another leads to the same segment."""
        return place in self._spares.twins

    def toward(self, switch: Switch, place: Place) -> int | None:
        """The port by which a switch reaches a place."""
        return place.port if place.switch == switch.id else self._tree.toward(switch.id, place.switch)

    def tick(self) -> None:
        now = time.monotonic()
        if any(now > away.expected and number not in self._overdue for number, away in self._away.items()):
            self.refresh_soon()
        if not self._round.is_due():
            return
        links = self._trunks.live.items()
        silent = {end for end, far in links if self.is_up(end) and self.is_up(far)} - self._confirmed
        for end in silent & self._doubted:
            self._trunks.unlink(end)
            self.refresh_soon()
        self._doubted = silent
        for end, twin in list(self._spares.twins.items()):
            self._spares.unheard[end] += self.is_up(end) and self.is_up(twin)
            if self._spares.unheard[end] > SPARE_FOR_ROUNDS:
                self._reopen(end)
                self.refresh_soon()
        self._older_tokens, self._tokens = self._tokens, {}
        self.probe()
        for switch in self.switches.values():
            switch.retry_refused()

    def probe(self, places: Iterable[Place] | None = None) -> None:
        """One probe finds cables, and the other finds loops through bridges."""
        has_twins = sum(map(self.is_uplink, self.places.values())) > 1
        for place in self.places.values() if places is None else filter(self.is_up, places):
            is_wanted = self.may_be_trunk(place) or (has_twins and self.is_uplink(place))
            for is_direct in (True, False) if is_wanted and place not in self._confirmed else ():
                token = secrets.token_bytes(probes.TOKEN_SIZE)
                self._tokens[token] = _Probe(place, is_direct, time.monotonic())
                self.switches[place.switch].emit(probes.link_probe(token, is_direct), [Output(place.port)])

    def source_of(self, token: bytes) -> Place | None:
        probe = self._probe_with(token)
        return probe.place if probe else None

    def hear(self, token: bytes, near: Place) -> None:
        probe = self._probe_with(token)
        if probe is None or probe.place == near or self._confirmed & {near, probe.place}:
            return
        far = probe.place
        could_be_trunk = probe.is_direct and self.may_be_trunk(near) and self.may_be_trunk(far)
        if could_be_trunk and self._is_trusted(near, probe):
            self._trunks.link(near, far)
            self._confirmed |= {near, far}
            for end in (near, far):
                self._spares.open(end)
            log.info("found a trunk between %s and %s", *sorted([near.name, far.name]))
            self.refresh_soon()
        elif not self.is_trunk(near) and not self.is_trunk(far):
            self._break_loop(min(near, far), max(near, far), could_be_trunk and near.switch != far.switch)

    def _probe_with(self, token: bytes) -> _Probe | None:
        probe = self._tokens.get(token) or self._older_tokens.get(token)
        return probe if probe and self.is_up(probe.place) else None

    def _is_trusted(self, near: Place, probe: _Probe) -> bool:
        far = probe.place
        if self._named:
            return near.name in self._named and far.name in self._named
        joins_islands = far.switch not in self._trunks.reach([near.switch])
        is_first = any(probe.sent < self._new_until.get(end.switch, 0) for end in (near, far))
        return is_first or self._trunks.trusted.get(near) == far or (joins_islands and self.is_enrolling())

    def _break_loop(self, low: Place, high: Place, could_be_trunk: bool) -> None:
        """Never by closing a port with devices: two of them could relay probes to cut off the rest."""
        closed = [end for end in (high, low) if self.is_spare(end)]
        empty = [end for end in (high, low) if self.may_be_trunk(end)]
        choice = closed or empty or ([high] if self.is_uplink(low) and self.is_uplink(high) else [])
        if not choice or len(closed) == 2:
            return
        spare, twin = (high, low) if choice[0] == high else (low, high)
        self._spares.close(spare, twin)
        if not closed:
            hub.spawn_after(SETTLES_IN_S, self.took_over, twin)
            self.refresh_soon()
            hint = (
                f". If that is a cable, start with --trunk {low.name},{high.name}" if could_be_trunk else ""
            )
            self._notices.warn(spare, "%s is closed, since it leads to %s%s", spare.name, twin.name, hint)

    def _reopen(self, spare: Place) -> None:
        self._spares.open(spare)
        hub.spawn_after(SETTLES_IN_S, self.took_over, spare)

    def _meet(self, switch: Switch, places: list[Place]) -> None:
        known = self._met.get(switch.id, set())
        if places and known.isdisjoint(places):
            self._new_until[switch.id] = math.inf
            self._probe_new(switch, FIRST_PAUSES_S)
        numbers = {place.port for place in places}
        self._met[switch.id] = {*places, *(place for place in known if place.port not in numbers)}

    def _probe_new(self, switch: Switch, pauses: tuple[float, ...]) -> None:
        """At the switch's own pace: a busy one must not miss its chance."""
        if self.switches.get(switch.id) is not switch:
            return
        self.probe(switch.live_ports())
        if pauses:
            switch.once_applied(lambda: hub.spawn_after(pauses[0], self._probe_new, switch, pauses[1:]))
        else:
            self._new_until[switch.id] = time.monotonic()

    def _review_absences(self) -> None:
        """A switch that is away counts as unchanged for a while, and for as long as a trunk to it is up."""
        ends = self._trunks.live.items()
        broken = {near: far for near, far in ends if near.switch in self.switches and not self.is_up(near)}
        for near in broken:
            self._trunks.unlink(near)
        now, reached = time.monotonic(), self._trunks.reach(self.switches)
        cut_off = self._trunks.reach(far.switch for far in broken.values())
        self._away = {
            number: away
            for number, away in self._away.items()
            if number not in self.switches
            and (number in reached or (now <= away.expected and number not in cut_off))
        }
        self._overdue = {number for number, away in self._away.items() if now > away.expected}
        self.presumed = {place for away in self._away.values() for place in away.places}

    def _seem_up(self, *places: Place) -> bool:
        return all(self.is_up(place) or place in self.presumed for place in places)

    def _touches(self, end: Place, switch: int) -> bool:
        return switch in (end.switch, self._trunks.live.get(end, end).switch)
