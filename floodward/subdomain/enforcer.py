"""Turns the engine's blocks into rules, and says so."""

import logging
import time
from collections.abc import Callable, Iterator
from dataclasses import replace

from floodward.access.bans import Bans
from floodward.access.registry import Registry
from floodward.detect.blocks import Block, match_words
from floodward.openflow import pipeline
from floodward.openflow.fabric import Fabric
from floodward.openflow.pacing import Notices
from floodward.openflow.rules import Fields, Rule
from floodward.openflow.switch import Switch
from floodward.packets.batch import DEVICE, OUTSIDE
from floodward.state import FOREVER, MANUAL, Ban, Place
from floodward.subdomain.admission import describe
from floodward.subdomain.network import Network
from floodward.subdomain.replies import Replies

# Bits of a block rule's cookie. They come from its ID, so that asking for its counters lists few other rules.
TAG_BAN = 0xFF00

log = logging.getLogger(__name__)


class Enforcer:
    def __init__(
        self,
        fabric: Fabric,
        registry: Registry,
        network: Network,
        bans: Bans,
        replies: Replies,
        monitor: bool,
    ) -> None:
        self.voted: Callable[[Ban, bytes], None] = lambda ban, row: None
        self.dropped_connection: Callable[[Block], None] = lambda block: None
        self._fabric = fabric
        self._registry = registry
        self._network = network
        self._bans = bans
        self._replies = replies
        self._monitor = monitor
        self._device_notices, self._other_notices = Notices(log), Notices(log)

    def places_for(self, mac: str | None) -> list[Place]:
        """Where a block applies: at a device's port, or at the uplinks."""
        if mac is None:
            return self._network.uplinks
        device = self._registry.devices.get(mac)
        is_here = device and device.place and device.present and self._fabric.is_up(device.place)
        return [device.place] if device and device.place and is_here else []

    def impose(self, block: Block) -> None:
        device = self._registry.devices.get(block.source_mac) if block.origin == DEVICE else None
        is_unproven = device and (device.moved_from or device.home) and not device.session
        place = device.place if device and is_unproven and block.scope != "crowd" else None
        if (device or block.origin == OUTSIDE or block.scope == "crowd") and (
            ban := self._bans.impose(block, time.time(), place)
        ):
            self.voted(ban, block.row)
            notices = self._device_notices if ban.key == ban.mac else self._other_notices
            if notices.due((ban.key, ban.since)):
                log.warning("%s", self._announcement(ban))

    def expire(self) -> None:
        for ban in self._bans.expire(time.time()):
            if not self._monitor and self._other_notices.due((ban.key, ban.until)):
                log.info("the block on %s has ended", self.subject(ban))

    def update(self, ban: Ban) -> None:
        for switch in self._fabric.switches.values():
            switch.set_rules(("ban", ban.key), self.rules(switch, ban))
        is_at_uplinks = not (self._monitor or ban.mac or ban.place)
        self._replies.watch(ban.key, self._bans.in_force.get(ban.key) if is_at_uplinks else None)

    def update_all(self) -> None:
        for ban in self._bans.in_force.values():
            self.update(ban)

    def rules(self, switch: Switch, ban: Ban) -> Iterator[Rule]:
        if self._monitor or ban.key not in self._bans.in_force:
            return
        sender = {"eth_src": ban.mac} if ban.mac else {}
        traffic = {} if ban.key == ban.mac else ban.match
        for place in [ban.place] if ban.place else self.places_for(ban.mac):
            if place.switch == switch.id:
                match = {**traffic, **sender, "in_port": place.port}
                rule, *spared = rules_of(ban, match)
                yield replace(rule, tag=(int(ban.id, 16) | 0x8000) & TAG_BAN)
                yield from spared

    def subject(self, ban: Ban) -> str:
        if ban.place and not ban.mac:
            return f"{ban.match['eth_src']} on {ban.place.name}"
        device = self._registry.devices.get(ban.mac or "")
        sender = describe(device, ban.source) if device else f"{ban.source or 'many sources'} outside"
        if ban.scope == "sender":
            return sender
        return f"traffic from {sender} with {', '.join(match_words(ban.match))}"

    def _announcement(self, ban: Ban) -> str:
        verb = "would block" if self._monitor else "blocked"
        rate = " above a small rate" if ban.action == "limit" else ""
        return f"{verb} {self.subject(ban)}{rate} {reason_for(ban)}"


def rules_of(ban: Ban, match: Fields) -> list[Rule]:
    """The block's own rule, and then any for what it spares."""
    if ban.scope == "crowd":
        return [pipeline.crowd(match, ban.action == "limit", ban.until)]
    if ban.action == "limit":
        return [pipeline.limit(match, ban.until)]
    if "eth_src" in match or ban.attack == MANUAL:
        return [pipeline.block(match, ban.until)]
    return list(pipeline.outsider(match, ban.until))


def reason_for(ban: Ban) -> str:
    target = f" against {ban.target}" if ban.target else ""
    span = f"for {(ban.until - ban.since) / 60:.0f} min" if ban.until < FOREVER else "until it is lifted"
    cause = "on request" if ban.attack == MANUAL else f"{ban.attack}{target}, after {ban.after_s:.3f} s"
    return f"{span}: {cause} (block {ban.id})"
