"""Follows each block from its start to its end, and gathers its explanation and evidence off the loop."""

import time
from collections import deque
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from msgspec.structs import replace

from floodward.access.bans import Bans, as_ban
from floodward.access.registry import Registry
from floodward.apps.events import EventUnblock
from floodward.apps.outlets import Outlets
from floodward.config import Settings
from floodward.console import evidence
from floodward.console.background import Background
from floodward.console.casebook import MAX_CASES, Casebook, case_of
from floodward.console.evidence import Batch, RecentFrames
from floodward.console.files import MAX_CAPTURES, evidence_path, keep_mistake
from floodward.detect.blocks import Block
from floodward.detect.explain import Explainer
from floodward.state import MANUAL, Ban, Case
from floodward.state.reports import Feature, Vote
from floodward.subdomain.models import Models

OPENED_PER_TICK = 8
# Blocks that wait for their evidence keep old frames alive. Past either limit, a block gets none.
MAX_WAITING_FRAMES_BYTES = 32 << 20
MAX_WAITING_FOR_EVIDENCE = MAX_CAPTURES


class _Inquiry(NamedTuple):
    ban: Ban
    explainer: Explainer
    row: bytes
    batches: tuple[Batch, ...]
    kept_by_then: int


def _explain(inquiry: _Inquiry) -> dict[str, Any]:
    votes, features = inquiry.explainer.explain(inquiry.row)
    return {
        "votes": tuple(Vote(*vote) for vote in votes),
        "features": tuple(Feature(*feature) for feature in features),
    }


class Cases:
    def __init__(
        self,
        settings: Settings,
        registry: Registry,
        bans: Bans,
        book: Casebook,
        outlets: Outlets,
        models: Models,
    ) -> None:
        self.recent = RecentFrames()
        self.imposed = 0
        self._settings = settings
        self._registry = registry
        self._bans = bans
        self._book = book
        self._outlets = outlets
        self._models = models
        self._folder = settings.state_dir
        self._background = Background("a block's evidence")
        self._in_force = dict(bans.in_force)  # as last heard
        self._keys = {ban.id: ban.key for ban in bans.in_force.values()}
        self._unopened: dict[str, Case] = {}
        self._deciding: dict[str, Batch] = {}
        self._inquiries: deque[_Inquiry] = deque()
        for ban in list(bans.in_force.values())[-MAX_CASES:]:
            if ban.id not in book.cases:  # it was made just before a kill
                book.put(self._case_of(ban))
            elif ban.attack == MANUAL:  # it rests in monitor mode
                book.amend(ban.id, monitored=settings.monitor)
        for case in list(book.cases.values()):
            if not case.lifted and case.ban.until > time.time() and case.key not in self._keys:
                book.amend(case.key, lifted=time.time())

    def ban_changed(self, ban: Ban) -> None:
        """Runs before a block's rule is relayed, so it only takes note."""
        before = self._in_force.pop(ban.key, None)
        if before and self._keys.get(before.id) == ban.key:  # otherwise it lives on under another key
            self._close(before)
        if ban.key in self._bans.in_force:
            if ban.id not in self._keys:
                self.imposed += 1
                self._unopened[ban.id] = self._case_of(ban)
                if len(self._unopened) > MAX_CASES:
                    self._open(next(iter(self._unopened)))
            self._in_force[ban.key], self._keys[ban.id] = ban, ban.key

    def voted(self, ban: Ban, row: bytes) -> None:
        """The engine has made this block, on the latest batch and on these features."""
        recent, waiting = self.recent, self._inquiries
        if recent.batches and ban.id in self._unopened:
            self._deciding[ban.id] = recent.batches[-1]
        oldest = next((one.kept_by_then for one in waiting if one.batches), recent.total)
        has_room = (
            len(waiting) < MAX_WAITING_FOR_EVIDENCE and recent.total - oldest < MAX_WAITING_FRAMES_BYTES
        )
        if len(waiting) < MAX_CASES:
            batches = tuple(recent.batches) if has_room else ()
            waiting.append(_Inquiry(ban, self._models.explainer, row, batches, recent.total))

    def dropped_connection(self, block: Block) -> None:
        """Under the paper's policy nothing is stored, so there is only an alert."""
        case = self._case_of(as_ban(block, self._settings.name, time.time()))
        self._outlets.write(replace(case, packet=evidence.last_packet(self.recent.batches[-1], case.ban)))

    def counted(self, ban: Ban, dropped: int) -> None:
        case = self._book.cases.get(ban.id)
        if case and dropped > case.dropped:  # a switch that has restarted counts from nothing
            self._book.amend(ban.id, dropped=dropped)

    def mark_mistake(self, block_id: str) -> None:
        if block_id in self._book.cases:
            keep = partial(keep_mistake, self._folder, block_id)
            self._background.start(keep, lambda _: self._book.amend(block_id, mistake=True))

    def read_evidence(self, block_id: str, then: Callable[[bytes], None]) -> None:
        if block_id in self._book.cases:
            self._background.start(evidence_path(self._folder, block_id).read_bytes, then)

    def tick(self) -> None:
        for block_id in list(self._unopened)[:OPENED_PER_TICK]:
            self._open(block_id)
        self._background.collect()
        if self._inquiries and not len(self._background):
            self._look_into(self._inquiries.popleft())

    def stop(self) -> None:
        for block_id in list(self._unopened):
            self._open(block_id)
        for inquiry in list(self._inquiries)[:OPENED_PER_TICK]:
            self._look_into(inquiry)
        self._background.close()

    def _case_of(self, ban: Ban) -> Case:
        settings = self._settings
        return case_of(ban, settings.name, self._registry.devices, settings.monitor, self._models.name)

    def _open(self, block_id: str) -> None:
        case = self._unopened.pop(block_id)
        if batch := self._deciding.pop(block_id, None):
            case = replace(case, packet=evidence.last_packet(batch, case.ban))
        self._book.put(case)
        self._outlets.announce(case)

    def _close(self, ban: Ban) -> None:
        del self._keys[ban.id]
        if ban.id in self._unopened:
            self._open(ban.id)
        is_early = ban.key not in self._bans.ended
        self._book.amend(ban.id, lifted=time.time() if is_early else None)
        self._outlets.notify(EventUnblock(ban, is_early))

    def _look_into(self, inquiry: _Inquiry) -> None:
        ban, amend = inquiry.ban, partial(self._book.amend, inquiry.ban.id)
        if inquiry.batches:
            save = partial(evidence.save, evidence_path(self._folder, ban.id), inquiry.batches, ban)
            self._background.start(save, lambda count: amend(evidence_packets=count))
        if inquiry.row:
            self._background.start(partial(_explain, inquiry), lambda findings: amend(**findings))
