"""How long each block lasts."""

import json
from collections.abc import Callable, Iterable

from msgspec.structs import replace

from floodward.access.addresses import is_ipv6
from floodward.detect.blocks import Block, Match
from floodward.packets.batch import DEVICE
from floodward.packets.links import ETHER_IPV4, ETHER_IPV6
from floodward.state import FOREVER, MANUAL, Ban, Place, Request

FIRST_S = 300
LONGEST_S = 12 * 3600  # a rule's timeout has 16 bits
REMEMBERED_S = 24 * 3600
# Whole devices are bounded by the registry. Narrower blocks are bounded here, for each place and scope.
MAX_PER_DEVICE = 64
MAX_OUTSIDE = 1024
MAX_ENDED = 4096


def _key(mac: str | None, action: str, match: Match) -> str:
    return json.dumps([mac, action, match], sort_keys=True)


def as_ban(block: Block, subdomain: str, now: float) -> Ban:
    """As yet without a lifetime."""
    mac = block.source_mac if block.origin == DEVICE and block.scope != "crowd" else None
    return Ban(
        key=mac if mac and block.scope == "sender" else _key(mac, block.action, block.match),
        subdomain=subdomain,
        scope=block.scope,
        attack=block.attack,
        action=block.action,
        mac=mac,
        match=block.match,
        source=None if block.source is None else str(block.source),
        target=None if block.target is None else str(block.target),
        after_s=float(block.after_s),
        since=now,
        until=now,
        offences=1,
    )


def from_address(address: str) -> Match:
    kind, field = (ETHER_IPV6, "ipv6_src") if is_ipv6(address) else (ETHER_IPV4, "ipv4_src")
    return {"eth_type": kind, field: address}


def named_by(request: Request, bans: Iterable[Ban]) -> list[Ban]:
    """By their ID, by the MAC of their device, or by the address of their outside sender."""
    ids, macs, addresses = set(request.ids), set(request.macs), set(request.addresses)

    def is_named(ban: Ban) -> bool:
        mac = ban.mac or ban.match.get("eth_src")
        return ban.id in ids or (mac in macs if mac else ban.source in addresses)

    return list(filter(is_named, bans))


class Bans:
    """Blocks in force, and ended ones that would make a repeat last longer."""

    def __init__(self, remembered: Iterable[Ban], now: float, subdomain: str = "") -> None:
        self._subdomain = subdomain
        bans = sorted(remembered, key=lambda ban: ban.until)
        self.in_force: dict[str, Ban] = {}
        self._by_mac: dict[str | None, dict[str, Ban]] = {}
        self._by_port: dict[tuple[int, int], dict[str, Ban]] = {}
        for ban in bans:
            if ban.until > now:
                self._add(ban)
        self.ended = {ban.key: ban for ban in bans if ban.until <= now}
        self.changed: Callable[[Ban], None] = lambda ban: None

    def impose(self, block: Block, now: float, place: Place | None = None) -> Ban | None:
        """Start a ban, unless the same one is in force. Given a place, it will not follow the device."""
        ban = as_ban(block, self._subdomain, now)
        if ban.key in self.in_force:
            return None
        earlier = self.ended.pop(ban.key, None)
        offences = earlier.offences + 1 if earlier else 1
        # Only a sender pays for repeats: a crowd's rule sits on its victim's own traffic.
        seconds = min(FIRST_S * 2 ** (offences - 1), LONGEST_S) if block.scope == "sender" else FIRST_S
        ban = replace(ban, until=now + seconds, offences=offences, place=place)
        self._add(ban)
        self.changed(ban)
        alike = [
            one for one in self._by_mac[ban.mac].values() if one.scope == ban.scope and one.attack != MANUAL
        ]
        if len(alike) > (MAX_PER_DEVICE if ban.mac else MAX_OUTSIDE):
            self.lift(alike[0])
        return ban

    def impose_by_hand(self, request: Request, now: float) -> Ban:
        """Stop a device or, without a MAC, an outside address. This takes the place of an earlier block."""
        mac, address = next(iter(request.macs), None), next(iter(request.addresses), None)
        match = from_address(address) if address and not mac else {}
        key = mac or _key(None, "drop", match)
        until = min(now + request.seconds, FOREVER) if request.seconds else FOREVER
        ban = Ban(
            key, self._subdomain, "sender", MANUAL, "drop", mac, match, address, None, 0.0, now, until, 0
        )
        if earlier := self.in_force.get(key):
            self._remove(earlier)  # without a word, or its rule would be missing for a moment
        self.ended.pop(key, None)
        self._add(ban)
        self.changed(ban)
        return ban

    def pardon(self, request: Request) -> list[Ban]:
        """Lift and return the bans that it names. Ended ones are forgotten: a repeat starts afresh."""
        for ban in named_by(request, self.ended.values()):
            self.changed(self.ended.pop(ban.key))
        lifted = named_by(request, self.in_force.values())
        for ban in lifted:
            self.lift(ban)
        return lifted

    def against(self, mac: str) -> tuple[Ban, ...]:
        return tuple(self._by_mac.get(mac, {}).values())

    def blocked_at(self, place: Place) -> set[str]:
        """The MACs whose whole traffic is stopped by a ban that stays with this port."""
        bans = self._by_port.get((place.switch, place.port), {}).values()
        return {ban.mac or str(ban.match["eth_src"]) for ban in bans if ban.scope == "sender"}

    def moved(self, mac: str, place: Place | None) -> None:
        """Bans that stay with another port no longer count against the device: it may have been copied."""
        for ban in self.against(mac):
            if ban.place and ban.place != place:
                match = {**({} if ban.key == mac else ban.match), "eth_src": mac}
                key = json.dumps([ban.place.switch, ban.place.port, ban.action, match], sort_keys=True)
                left = replace(ban, key=key, mac=None, match=match)
                self._add(left)
                self.changed(left)
                self.lift(ban)
        if (ended := self.ended.get(mac)) and ended.place and ended.place != place:
            self.changed(self.ended.pop(mac))

    def expire(self, now: float) -> list[Ban]:
        """End the bans whose time is up, and return them."""
        due = [ban for ban in self.in_force.values() if ban.until <= now]
        for ban in due:
            self.ended[ban.key] = self._remove(ban)
            self.changed(ban)
        while oldest := next(iter(self.ended.values()), None):
            if len(self.ended) <= MAX_ENDED and now - oldest.until < REMEMBERED_S:
                break
            self.changed(self.ended.pop(oldest.key))
        return due

    def lift(self, ban: Ban) -> None:
        self.changed(self._remove(ban))

    def clear(self, keep_manual: bool = False) -> None:
        for ban in list(self.in_force.values()):
            if not (keep_manual and ban.attack == MANUAL):
                self.lift(ban)
        while self.ended:
            self.changed(self.ended.popitem()[1])

    def _add(self, ban: Ban) -> None:
        self.in_force[ban.key] = self._by_mac.setdefault(ban.mac, {})[ban.key] = ban
        if ban.place:
            self._by_port.setdefault((ban.place.switch, ban.place.port), {})[ban.key] = ban

    def _remove(self, ban: Ban) -> Ban:
        ban = self.in_force.pop(ban.key)
        del self._by_mac[ban.mac][ban.key]
        if not self._by_mac[ban.mac]:
            del self._by_mac[ban.mac]
        if ban.place:
            del self._by_port[ban.place.switch, ban.place.port][ban.key]
        return ban
