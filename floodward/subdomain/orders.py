"""Carries out the operator's requests in a running subdomain, and logs what they did."""

import logging
from collections.abc import Callable
from ipaddress import ip_address

from msgspec.structs import replace

from floodward.access.allowlist import AllowList, canonical_entry
from floodward.access.bans import Bans
from floodward.access.registry import Registry
from floodward.config import Settings
from floodward.console.orders import BlockOrders
from floodward.engine import Engine
from floodward.errors import FloodwardError
from floodward.openflow.pacing import Notices
from floodward.state import Allowed, Ban, Request
from floodward.subdomain.admission import describe
from floodward.subdomain.enforcer import Enforcer, reason_for
from floodward.subdomain.reporter import Reporter

log = logging.getLogger(__name__)


class Orders(BlockOrders):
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
        self._monitor = settings.monitor
        self._engine = engine
        self._registry = registry
        self._enforcer = enforcer
        self._reporter = reporter
        self._notices = Notices(log)
        book = reporter.book
        for earlier in [one for one in book.allowed.values() if one.by_flag]:
            book.remove(earlier)
        for entry in settings.allow:
            book.put(Allowed(settings.name, canonical_entry(entry), by_flag=True))
        super().__init__(settings.name, registry.devices, bans, book, allowed)

    def obey(self, request: Request, asker: str = "") -> None:
        """`asker` is the other controller that the request came from, if any."""
        cause = f"at the request of {asker}" if asker else "on request"
        match request.action:
            case "approve":
                self._approve(request.macs)
            case "load":
                self._reporter.models.load(request.text)
            case "block" if not self._monitor:
                for ban in self.carry_out(request):
                    log.warning("blocked %s %s", self._enforcer.subject(ban), reason_for(ban))
            case "unblock" | "mistake":
                for ban in self.carry_out(request):
                    self._forgive(ban, cause)
            case "allow" | "disallow":
                self._change_allowed(request, cause)

    def _approve(self, macs: tuple[str, ...]) -> None:
        for mac in macs:
            self._registry.approve(mac)
            if (device := self._registry.devices.get(mac)) and self._notices.due(mac):
                log.info("admitted %s on approval", describe(device))

    def _forgive(self, ban: Ban, cause: str) -> None:
        device = self._devices.get(ban.mac or "")
        # A crowd is known by its victim.
        victims = [ban.target] if ban.target and ban.scope == "crowd" else []
        for address in device.addresses if device else victims:
            self._engine.forgive(ip_address(address))
        if self._notices.due(ban.id):
            log.info("lifted block %s on %s %s", ban.id, self._enforcer.subject(ban), cause)

    def _change_allowed(self, request: Request, cause: str) -> None:
        try:
            entry = canonical_entry(request.text)
        except FloodwardError as error:
            log.warning("ignored a request: %s", error)
            return
        self.carry_out(replace(request, text=entry))
        named = AllowList([entry])
        self.allowed_changed([one.mac for one in self._devices.values() if named.covers(one)])
        effect = "is never blocked" if request.action == "allow" else "may be blocked again"
        log.info("%s %s, %s", entry, effect, cause)

    def _apply_allowed(self) -> None:
        super()._apply_allowed()
        self._engine.allow(self._allowed.networks)

    def _mark_mistake(self, block_id: str) -> None:
        self._reporter.cases.mark_mistake(block_id)
