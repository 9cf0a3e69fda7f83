"""Carries out what the operator asks about blocks: make one, lift one, or never make one."""

import logging
import time
from collections.abc import Callable
from ipaddress import ip_address

from floodward.access.allowlist import AllowList, canonical_entry
from floodward.access.bans import Bans
from floodward.access.registry import Registry
from floodward.config import Settings
from floodward.engine import Engine
from floodward.errors import FloodwardError
from floodward.openflow.admission import describe
from floodward.openflow.enforcer import Enforcer, reason_for
from floodward.openflow.pacing import Notices
from floodward.openflow.reporter import Reporter
from floodward.state import Allowed, Ban, Request

log = logging.getLogger(__name__)


class Orders:
    def __init__(
        self,
        settings: Settings,
        allowed: AllowList,
        reporter: Reporter,
        engine: Engine,
        registry: Registry,
        bans: Bans,
        enforcer: Enforcer,
    ) -> None:
        self.allowed_changed: Callable[[list[str]], None] = lambda macs: None
        self._settings = settings
        self._engine = engine
        self._registry = registry
        self._bans = bans
        self._allowed = allowed
        self._enforcer = enforcer
        self._reporter = reporter
        self._book = reporter.book
        self._notices = Notices(log)
        for earlier in [one for one in self._book.allowed.values() if one.by_flag]:
            self._book.remove(earlier)
        for entry in settings.allow:
            self._book.put(Allowed(settings.name, canonical_entry(entry), by_flag=True))
        self._apply_allowed()

    def obey(self, request: Request, asker: str = "") -> None:
        """`asker` is the other controller that the request came from, if any."""
        cause = f"at the request of {asker}" if asker else "on request"
        match request.action:
            case "approve":
                self._approve(request.macs)
            case "block" if not self._settings.monitor:
                self._block(request)
            case "unblock":
                self._unblock(request, cause)
            case "mistake":
                for block_id in request.ids:
                    self._reporter.cases.mark_mistake(block_id)
            case "allow" | "disallow":
                self._change_allowed(request, cause)
            case "load":
                self._reporter.models.load(request.text)

    def lift_allowed(self) -> None:
        for ban in list(self._bans.in_force.values()):
            if self._is_allowed(ban.mac, ban.source):
                self._bans.lift(ban)

    def _is_allowed(self, mac: str | None, address: str | None) -> bool:
        device = self._registry.devices.get(mac or "")
        return bool(
            (device and self._allowed.covers(device)) or (address and self._allowed.covers_address(address))
        )

    def _approve(self, macs: tuple[str, ...]) -> None:
        for mac in macs:
            self._registry.approve(mac)
            if (device := self._registry.devices.get(mac)) and self._notices.due(mac):
                log.info("admitted %s on approval", describe(device))

    def _block(self, request: Request) -> None:
        mac, address = next(iter(request.macs), None), next(iter(request.addresses), None)
        if (mac or address) and not self._is_allowed(mac, address):
            ban = self._bans.impose_by_hand(request, time.time())
            log.warning("blocked %s %s", self._enforcer.subject(ban), reason_for(ban))

    def _unblock(self, request: Request, cause: str) -> None:
        for ban in self._bans.pardon(request):
            self._forgive(ban)
            if self._notices.due(ban.id):
                log.info("lifted block %s on %s %s", ban.id, self._enforcer.subject(ban), cause)

    def _forgive(self, ban: Ban) -> None:
        device = self._registry.devices.get(ban.mac or "")
        # A crowd is known by its victim.
        victims = [ban.target] if ban.target and ban.scope == "crowd" else []
        for address in device.addresses if device else victims:
            self._engine.forgive(ip_address(address))

    def _change_allowed(self, request: Request, cause: str) -> None:
        try:
            record = Allowed(self._settings.name, canonical_entry(request.text), by_flag=False)
        except FloodwardError as error:
            log.warning("ignored a request: %s", error)
            return
        is_added = request.action == "allow"
        (self._book.put if is_added else self._book.remove)(record)
        self._apply_allowed()
        self.lift_allowed()
        named = AllowList([record.entry])
        self.allowed_changed([one.mac for one in self._registry.devices.values() if named.covers(one)])
        log.info("%s %s, %s", record.entry, "is never blocked" if is_added else "may be blocked again", cause)

    def _apply_allowed(self) -> None:
        self._allowed.replace(one.entry for one in self._book.allowed.values())
        self._engine.allow(self._allowed.networks)
