"""How long each block lasts."""

import json
from collections.abc import Callable, Iterable

from floodward.detect.blocks import Block
from floodward.packets.batch import DEVICE
from floodward.state import Ban

FIRST_S = 300
LONGEST_S = 12 * 3600  # a rule's timeout has 16 bits
REMEMBERED_S = 24 * 3600
# Whole devices are bounded by the registry. Narrower blocks are bounded here, for each place and scope.
MAX_PER_DEVICE = 64
MAX_OUTSIDE = 1024
MAX_ENDED = 4096


class Bans:
    """Blocks in force, and ended ones that would make a repeat last longer."""

    def __init__(self, remembered: Iterable[Ban], now: float, subdomain: str = "") -> None:
        self._subdomain = subdomain
        bans = sorted(remembered, key=lambda ban: ban.until)
        self.in_force = {ban.key: ban for ban in bans if ban.until > now}
        self.ended = {ban.key: ban for ban in bans if ban.until <= now}
        self.changed: Callable[[Ban], None] = lambda ban: None

    def impose(self, block: Block, now: float) -> Ban | None:
        """Start a ban, unless the same one is in force."""
        mac = block.source_mac if block.origin == DEVICE and block.scope != "crowd" else None
        whole_device = mac if block.scope == "sender" else None
        key = whole_device or json.dumps([mac, block.action, block.match], sort_keys=True)
        if key in self.in_force:
            return None
        earlier = self.ended.pop(key, None)
        offences = earlier.offences + 1 if earlier else 1
        # Only a sender pays for repeats: a crowd's rule sits on its victim's own traffic.
        seconds = min(FIRST_S * 2 ** (offences - 1), LONGEST_S) if block.scope == "sender" else FIRST_S
        ban = self.in_force[key] = Ban(
            key=key,
            subdomain=self._subdomain,
            scope=block.scope,
            attack=block.attack,
            action=block.action,
            mac=mac,
            match=block.match,
            source=None if block.source is None else str(block.source),
            target=None if block.target is None else str(block.target),
            after_s=float(block.after_s),
            since=now,
            until=now + seconds,
            offences=offences,
        )
        self.changed(ban)
        alike = [other for other in self.in_force.values() if (other.mac, other.scope) == (mac, ban.scope)]
        if len(alike) > (MAX_PER_DEVICE if mac else MAX_OUTSIDE):
            self.lift(alike[0])
        return ban

    def against(self, mac: str) -> tuple[Ban, ...]:
        return tuple(ban for ban in self.in_force.values() if ban.mac == mac)

    def expire(self, now: float) -> list[Ban]:
        """End the bans whose time is up, and return them."""
        due = [ban for ban in self.in_force.values() if ban.until <= now]
        for ban in due:
            self.ended[ban.key] = self.in_force.pop(ban.key)
            self.changed(ban)
        while oldest := next(iter(self.ended.values()), None):
            if len(self.ended) <= MAX_ENDED and now - oldest.until < REMEMBERED_S:
                break
            self.changed(self.ended.pop(oldest.key))
        return due

    def lift(self, ban: Ban) -> None:
        self.changed(self.in_force.pop(ban.key))

    def clear(self) -> None:
        for bans in (self.in_force, self.ended):
            while bans:
                self.changed(bans.popitem()[1])
