"""A subdomain's reports: stored, bounded, and passed on to the centre if there is one."""

import logging
import time
from collections.abc import Callable, Iterator, Mapping
from typing import Any

import msgspec
from msgspec.structs import replace

from floodward import state
from floodward.state import Allowed, Ban, Case, Device, Report, Status, Store, Stranger, XssAlert
from floodward.state.schema import as_json, from_json

MAX_CASES = 512
MAX_ALERTS = 256

log = logging.getLogger(__name__)


def case_of(
    ban: Ban, subdomain: str, devices: Mapping[str, Device], monitored: bool = False, model: str = ""
) -> Case:
    device = devices.get(ban.mac or "")
    port = device.place.name if device and device.place else None
    return Case(subdomain, ban, device.name if device else None, port, monitored, model)


class Casebook:
    def __init__(self, store: Store, subdomain: str) -> None:
        self.changed: Callable[[Report, bool], None] = lambda report, exists: None
        self.cases: dict[str, Case] = {}  # this and the next: the oldest first
        self.alerts: dict[str, XssAlert] = {}
        self.allowed: dict[str, Allowed] = {}
        self.strangers: dict[str, Stranger] = {}
        self._store = store
        self._kinds: dict[type, dict[str, Any]] = {
            Case: self.cases,
            XssAlert: self.alerts,
            Allowed: self.allowed,
            Stranger: self.strangers,
            Status: {},
        }
        remembered: list[Report] = [
            *sorted(state.read(store.folder, Case), key=lambda case: case.ban.since),
            *state.read(store.folder, XssAlert),
            *state.read(store.folder, Allowed),
        ]
        for report in remembered:
            self._kinds[type(report)][report.key] = report
            self.put(replace(report, subdomain=subdomain))

    def __iter__(self) -> Iterator[Report]:
        return iter([report for reports in self._kinds.values() for report in reports.values()])

    def put(self, report: Report) -> None:
        reports = self._kinds[type(report)]
        if reports.get(report.key) == report:
            return
        try:
            from_json(as_json(report), type(report))
        except (ValueError, msgspec.MsgspecError) as error:  # once stored, it would stop the next start
            log.error("left out a report that could not be read back: %s", error)
            return
        reports[report.key] = report
        self._save(report, exists=True)
        if len(self.alerts) > MAX_ALERTS:
            self.remove(next(iter(self.alerts.values())))
        if len(self.cases) > MAX_CASES:
            now, cases = time.time(), self.cases.values()
            ended = (case for case in cases if case.lifted or case.ban.until <= now)
            self.remove(next(ended, None) or next(iter(cases)))

    def amend(self, block_id: str, **changes: Any) -> None:
        if case := self.cases.get(block_id):
            self.put(replace(case, **changes))

    def remove(self, report: Report) -> None:
        if self._kinds[type(report)].pop(report.key, None):
            self._save(report, exists=False)

    def forget_history(self) -> None:
        for report in self:
            if isinstance(report, Case | XssAlert):
                self.remove(report)

    def _save(self, report: Report, exists: bool) -> None:
        if not isinstance(report, Stranger):  # here it is stored as a device
            self._store.put(type(report), report.key, report if exists else None)
        self.changed(report, exists)
