"""Subdomains' reports on their way to the centre, which stores them for its console and tells nobody else."""

import logging
import time
from collections.abc import Iterable, Iterator
from functools import partial
from typing import get_args

import msgspec
from msgspec.structs import replace

from floodward import state
from floodward.apps.outlets import Outlets
from floodward.config import CENTRE
from floodward.console.files import keep_evidence
from floodward.federation.messages import Told
from floodward.openflow.pacing import Allowance, Notices
from floodward.state import FOREVER, Case, Report, Status, Store, XssAlert
from floodward.state.schema import TABLES, as_json, from_json

MAX_REPORT = 1 << 17
NEWS_FOR_S = 60  # anything older is history that a new centre is catching up on
NEWS_PER_S, NEWS_AT_ONCE = 50, 1000  # of each subdomain
_KINDS: dict[str, type[Report]] = {TABLES[kind]: kind for kind in get_args(Report.__value__)}

log = logging.getLogger(__name__)


def as_told(report: Report) -> Told:
    return Told(report.subdomain, TABLES[type(report)], report.key, as_json(report))


def _read(told: Told) -> Report:
    """Raises ValueError unless it is well-formed and its sender's own."""
    if told.table not in _KINDS or len(told.body) > MAX_REPORT:
        raise ValueError("it is too long, or of an unknown kind")
    try:
        report: Report = from_json(told.body, _KINDS[told.table])
    except (msgspec.DecodeError, RecursionError) as error:
        raise ValueError(str(error)) from error
    if (report.subdomain, report.key) != (told.subdomain, told.name):
        raise ValueError("it speaks for another")
    times = [report.ban.since, report.ban.until, report.lifted or 0] if isinstance(report, Case) else []
    if not all(0 <= moment <= FOREVER for moment in times):
        raise ValueError("it has an impossible time")
    return replace(report, url=None, config=(), in_touch=None) if isinstance(report, Status) else report


class Reports:
    def __init__(self, store: Store, outlets: Outlets) -> None:
        self.awaited: set[tuple[str, str]] = set()  # captures, by subdomain and block
        self._rates: dict[str, tuple[float, float]] = {}
        self._store = store
        self._outlets = outlets
        self._notices = Notices(log)
        self._news: dict[str, Allowance] = {}
        self._told: dict[str, Told] = {}
        for kind in _KINDS.values():
            for told in map(as_told, state.read(store.folder, kind)):
                if told.subdomain != CENTRE:
                    self._told[told.key] = told

    def __iter__(self) -> Iterator[Told]:
        return iter(self._told.values())

    def rates_of(self, subdomains: Iterable[str]) -> dict[str, tuple[float, float]]:
        return {name: self._rates[name] for name in subdomains if name in self._rates}

    def keep_evidence(self, subdomain: str, block_id: str, capture: bytes) -> None:
        if (subdomain, block_id) in self.awaited:
            self.awaited.remove((subdomain, block_id))
            self._outlets.writer.start(partial(keep_evidence, self._store.folder, block_id, capture))

    def put(self, key: str, told: Told | None) -> None:
        old = self._told.pop(key, None)
        try:
            report = _read(told) if told else None
        except ValueError as error:
            self._notices.warn(key.partition("/")[0], "ignored the report %r: %r", key, str(error))
            report = None
        if told and report:
            self._told[key] = told
            self._store.put(type(report), key, report)
            self._take_note(report, is_new=old is None)
        elif old:
            self._store.put(_KINDS[old.table], key, None)

    def _take_note(self, report: Report, is_new: bool) -> None:
        if isinstance(report, Status):
            self._rates[report.subdomain] = report.forwarded_per_s, report.dropped_per_s
        elif is_new and isinstance(report, Case | XssAlert):
            age = time.time() - (report.ban.since if isinstance(report, Case) else report.time)
            allowance = self._news.setdefault(report.subdomain, Allowance(NEWS_PER_S, NEWS_AT_ONCE))
            if abs(age) < NEWS_FOR_S and allowance.take():
                self._outlets.announce(report)
