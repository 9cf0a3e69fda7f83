"""The state folders that one command or one HTTP server speaks for, and who is who in them."""

import difflib
import time
from collections.abc import Callable, Iterable
from functools import cached_property
from ipaddress import ip_address
from pathlib import Path

from floodward import state
from floodward.access.addresses import canonical_mac
from floodward.access.roster import Entry
from floodward.console.shapes import Block, Explanation
from floodward.console.view import View
from floodward.errors import FloodwardError
from floodward.state.folder import ANSWER_WITHIN_S, UnansweredError


class UnknownError(FloodwardError):
    """There is no such block or device."""


def as_address(text: str) -> str | None:
    try:
        address = ip_address(text.partition("%")[0])
    except ValueError:
        return None
    return str(getattr(address, "ipv4_mapped", None) or address)


def not_running(top: Path) -> FloodwardError:
    return FloodwardError(f"no controller is running with {top}: start one, or give its --state-dir")


class Site:
    """As it was when it was made."""

    def __init__(self, folders: Iterable[Path]) -> None:
        views = list(map(View, folders))
        self.views = sorted(views, key=lambda view: (not view.running, view.is_centre, view.status.standby))

    @classmethod
    def at(cls, top: Path) -> "Site":
        folders = state.folders(top)
        if not folders:
            raise not_running(top)
        return cls(folders)

    def again(self) -> "Site":
        return Site(view.folder for view in self.views)

    @property
    def running(self) -> list[View]:
        return [view for view in self.views if view.running]

    @property
    def current(self) -> list[View]:
        """What a stopped controller has left is out of date beside one that runs."""
        return self.running or self.views

    @cached_property
    def blocks(self) -> list[Block]:
        """Each as the controller that knows most has it, the newest first."""
        known = [block for view in self.current for block in view.blocks]
        known.sort(key=lambda block: block.dropped is None)
        unique = {(block.subdomain, block.id): block for block in reversed(known)}
        return sorted(unique.values(), key=lambda block: -block.since)

    def block(self, block_id: str) -> Block:
        found = [block for block in self.blocks if block.id == block_id.lower()]
        if not found:
            raise UnknownError(f"there is no block {block_id!r}: see `floodward blocks --all`")
        return min(found, key=lambda block: block.state != "active")

    def explain(self, block: Block) -> Explanation:
        views = [view for view in self.current if block in view.blocks]
        return views[0].explain(block)

    def device(self, who: str) -> Entry | None:
        mac, address = canonical_mac(who), as_address(who)
        found = [
            entry
            for view in self.current
            for entry in view.roster
            if who == entry.name or mac == entry.mac or address in entry.addresses
        ]
        found = [entry for entry in found if entry.present] or found
        found = [entry for entry in found if entry.status != "waiting"] or found
        if len({entry.mac for entry in found}) > 1:
            choices = ", ".join(sorted({f"{entry.name} ({entry.mac})" for entry in found}))
            raise FloodwardError(f"{who!r} could be any of {choices}: give the MAC")
        return min(found, key=lambda entry: entry.remote, default=None)

    def blocks_on(self, who: str) -> list[Block]:
        """By ID, or all that a sender has had. Raises UnknownError if `who` means nothing here."""
        blocks = self.blocks
        if any(block.id == who.lower() for block in blocks):
            return [self.block(who)]
        mac, address = canonical_mac(who), as_address(who)
        # A blocked device goes before another that has its name or address.
        macs = {
            one.mac
            for one in blocks
            if one.is_current and one.mac and (who == one.name or (address and address == one.source))
        }
        if len(macs) == 1:
            (mac,) = macs
        elif device := self.device(who):
            mac = device.mac
        found = [one for one in blocks if (one.mac == mac if one.mac else address and one.source == address)]
        if not (found or mac or address):
            raise self.unknown(who)
        return found

    def latest_block(self, who: str) -> Block:
        found = self.blocks_on(who)
        if not found:
            raise UnknownError(f"{who} has no block on record")
        return max(found, key=lambda block: (block.is_current, block.since))

    def unknown(self, who: str) -> UnknownError:
        names = {entry.name for view in self.current for entry in view.roster}
        nearest = difflib.get_close_matches(who, names, 1)
        hint = (
            f"did you mean {nearest[0]}?"
            if nearest
            else "see `floodward blocks` and `floodward devices list`"
        )
        return UnknownError(f"no block or device is known as {who!r}: {hint}")

    def way_to(self, subdomain: str) -> View:
        """The folder through which a subdomain is asked: its own, or the centre's."""
        for view in self.current:
            if subdomain in view.reach or (not view.is_centre and view.status.subdomain == subdomain):
                return view
        if any(view.is_centre and not view.status.standby for view in self.running):
            raise UnansweredError(f"subdomain {subdomain} is not in touch with the centre")
        raise FloodwardError(
            f"that is for subdomain {subdomain}: ask it, or the centre in office, with --state-dir"
        )

    def once(
        self, is_done: Callable[["Site"], object], otherwise: str, seconds: float = ANSWER_WITHIN_S
    ) -> "Site":
        """Wait for a request to show its effect."""
        deadline = time.monotonic() + seconds
        while not is_done(site := self.again()):
            if time.monotonic() > deadline:
                raise UnansweredError(otherwise)
            time.sleep(0.03)
        return site
