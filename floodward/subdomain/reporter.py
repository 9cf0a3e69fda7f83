"""What a subdomain tells people and programs about itself."""

import copy
import logging
import time
from collections.abc import Callable

from msgspec.structs import replace

from floodward import state
from floodward.access.bans import Bans
from floodward.access.registry import Registry
from floodward.apps.events import EventAdmission, EventStranger
from floodward.apps.outlets import Outlets
from floodward.config import Settings
from floodward.console.casebook import Casebook
from floodward.engine import Engine
from floodward.openflow.fabric import Fabric
from floodward.openflow.pacing import Allowance, Every, Notices
from floodward.state import Ban, Device, Status, Store, Stranger, Totals, XssAlert
from floodward.subdomain.cases import Cases
from floodward.subdomain.enforcer import Enforcer
from floodward.subdomain.models import Models
from floodward.subdomain.tally import Tally

STATUS_EVERY_S = 0.25
ALERTS_PER_S, ALERTS_AT_ONCE = 10, 100
LONGEST_NAME, LONGEST_VALUE = 128, 512

log = logging.getLogger(__name__)


def _is_in(device: Device) -> bool:
    return device.admitted and device.present and not device.revoked


def mark_as_starting(store: Store) -> None:
    """Or, while the detector loads, commands would take the last controller's port and counts for ours."""
    for last in state.read(store.folder, Status):
        lasting = {field: getattr(last, field) for field in ("config", "monitor", "model", "model_flag")}
        store.put(Status, last.key, Status(last.subdomain, 0, **lasting))


class Reporter:
    def __init__(
        self,
        settings: Settings,
        store: Store,
        fabric: Fabric,
        engine: Engine,
        registry: Registry,
        bans: Bans,
        enforcer: Enforcer,
    ) -> None:
        self.totals = Totals()
        self.in_touch: Callable[[], tuple[str, ...] | None] = lambda: None
        self.outlets = Outlets(settings, store)
        self.book = Casebook(store, settings.name)
        self.models = Models(settings.model, engine, self._save_status)
        self.cases = Cases(settings, registry, bans, self.book, self.outlets, self.models)
        self.tally = Tally(fabric, bans, enforcer, self.cases.counted)
        self._settings = settings
        self._store = store
        self._engine = engine
        self._fabric = fabric
        self._registry = registry
        self._inside = {device.mac for device in registry.devices.values() if _is_in(device)}
        self._alerts = Allowance(ALERTS_PER_S, ALERTS_AT_ONCE)
        self._notices = Notices(log)
        self._saved = Totals()
        self._status = Every(STATUS_EVERY_S)
        enforcer.voted, enforcer.dropped_connection = self.cases.voted, self.cases.dropped_connection
        for last in state.read(store.folder, Status):
            if last.model_flag == settings.model != last.model:
                self.models.resume(last.model)

    def start(self) -> None:
        self.outlets.start()
        self._save_status()

    def stop(self) -> None:
        self.cases.stop()
        self.outlets.stop()
        self._save_status()

    def tick(self) -> None:
        self.cases.tick()
        self.models.tick()
        self.tally.tick()
        self.outlets.tick(lambda: {self._settings.name: self.tally.rates})
        if self._status.is_due():
            self._save_status()

    def ban_changed(self, ban: Ban) -> None:
        self.cases.ban_changed(ban)
        self.tally.forget(ban)

    def device_changed(self, mac: str, device: Device | None) -> None:
        known = self.book.strangers.get(mac)
        if device and not device.admitted and not device.revoked:
            port = device.place.name if device.place else None
            addresses = tuple(device.addresses)
            self.book.put(Stranger(self._settings.name, mac, device.name, addresses, port, device.present))
            # One that is being enrolled passes through this state in the same breath.
            if not known and time.time() >= self._registry.enrol_until:
                self.outlets.notify(EventStranger(copy.deepcopy(device)))
        elif known:
            self.book.remove(known)
        if not (device and _is_in(device)):
            self._inside.discard(mac)
        elif mac not in self._inside:
            self._inside.add(mac)
            self.outlets.notify(EventAdmission(copy.deepcopy(device)))

    def found_xss(self, alert: XssAlert) -> None:
        self.totals.xss += 1
        if not self._alerts.take():
            self.outlets.lost += 1
            return
        device = self._registry.owner(alert.source)
        alert = replace(
            alert,
            subdomain=self._settings.name,
            mac=device.mac if device else None,
            name=device.name if device else None,
            **{field: getattr(alert, field)[:LONGEST_NAME] for field in ("method", "host", "field")},
            **{field: getattr(alert, field)[:LONGEST_VALUE] for field in ("path", "value")},
        )
        self.book.put(alert)
        self.outlets.announce(alert)

    def _save_status(self) -> None:
        seen, models = self._engine.counts, self.models
        totals = replace(
            self.totals,
            forwarded=self.tally.forwarded,
            dropped=self.tally.dropped,
            inspected=seen.packets,
            connections=seen.connections,
            flagged=seen.flagged,
            connections_lost=seen.lost,
            shed_bytes=sum(switch.shed_bytes for switch in self._fabric.switches.values()),
            blocks=self.cases.imposed,
            events_lost=self.outlets.lost,
        )
        forwarded_per_s, dropped_per_s = self.tally.rates
        status = Status(
            subdomain=self._settings.name,
            started=self.outlets.started,
            url=self.outlets.url,
            config=self._settings.config,
            switches=len(self._fabric.switches),
            monitor=self._settings.monitor,
            model=models.name,
            model_flag=self._settings.model,
            model_loads=models.loads,
            model_fault=models.fault,
            forwarded_per_s=forwarded_per_s,
            dropped_per_s=dropped_per_s,
            totals=totals,
            in_touch=self.in_touch(),
        )
        self.book.put(status)
        if totals.shed_bytes > self._saved.shed_bytes:
            self._notices.warn("shed", "a switch reads too slowly, so held packets are being dropped")
        if totals.connections_lost > self._saved.connections_lost:
            self._notices.warn("lost", "the connection table is full: %d open ones forgotten", seen.lost)
        self._saved = totals
