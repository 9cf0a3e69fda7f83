"""The state folders that one command or one HTTP server speaks for, and who is who in them."""

import difflib
import time
from collections.abc import Callable, Iterable
from functools import cached_property
from pathlib import Path

from floodward import state
from floodward.access.addresses import as_address, canonical_mac
from floodward.access.roster import Entry, is_called, mac_among
from floodward.console.shapes import Block, Explanation
from floodward.console.view import View
from floodward.errors import FloodwardError
from floodward.state.folder import ANSWER_WITHIN_S, UnansweredError


class UnknownError(FloodwardError):
    """There is no such block or device."""


def not_running(top: Path) -> FloodwardError:
    return FloodwardError(f"no controller is running with {top}: start one, or give its --state-dir")


class Site:
    """As it was when it was made."""

    def __init__(self, folders: Iterable[Path]) -> None:
        views = list(map(View, folders))
        self.views = sorted(views, key=lambda view: (not view.running, view.is_centre, view.status.standby))

    @classmethod
    def at(cls, top: Path) -> Site:
        folders = state.folders(top)
        if not folders:
            raise not_running(top)
        return cls(folders)

    def again(self) -> Site:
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
        found = [entry for view in self.current for entry in view.roster if is_called(entry, who)]
        if not found:
            return None
        found = [entry for entry in found if entry.present] or found
        found = [entry for entry in found if entry.status != "waiting"] or found
        mac = mac_among(found, who)
        return min((entry for entry in found if entry.mac == mac), key=lambda entry: entry.remote)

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
        self, is_done: Callable[[Site], object], otherwise: str, seconds: float = ANSWER_WITHIN_S
    ) -> Site:
        """Wait for a request to show its effect."""
        deadline = time.monotonic() + seconds
        while not is_done(site := self.again()):
            if time.monotonic() > deadline:
                raise UnansweredError(otherwise)
            time.sleep(0.03)
        return site
