"""A subdomain that has joined others: what it claims, and what it does with the centre's decisions."""

import logging
import time

from msgspec.structs import replace
from os_ken.lib import hub

from floodward.access.roster import as_host
from floodward.config import CENTRE, Settings
from floodward.federation import messages
from floodward.federation.address import Address
from floodward.federation.arrivals import Arrivals
from floodward.federation.bus import Bus
from floodward.federation.channels import TO_ALL, Channel, channel_from, channel_to
from floodward.federation.directory import Directory
from floodward.federation.ledger import follows, home_of
from floodward.federation.locator import Locator
from floodward.federation.messages import Message, Record
from floodward.federation.replica import PULSE_EVERY_S, Copy, Original, Records
from floodward.federation.reports import as_told
from floodward.federation.shared_blocks import SharedBlocks
from floodward.state import Ban, Host, OutsideBan, Pardon, Place, Report, Request
from floodward.subdomain.controller import Subdomain
from floodward.subdomain.questions import Question

log = logging.getLogger(__name__)


class Member(Subdomain):
    def __init__(self, settings: Settings, url: str) -> None:
        address = Address(url, "bus" in settings.allow_plaintext)
        super().__init__(settings)
        self._name = settings.name
        self.are_trusted = not address.has_user  # without users, any controller can speak for any other
        self._bus = Bus(address, [TO_ALL, channel_to(self._name)], self._connected, self._receive)
        self._channel = channel_from(self._name)
        self._directory = Directory(self.store, self._name)
        self._claims = Original(Records(), lambda news: self._bus.publish(self._channel, news), hub.spawn)
        self._decisions = Copy(Records(self._directory), self._say, lambda key, _: self._adopt(key))
        self._blocks = SharedBlocks(self, self._directory)
        self._arrivals = Arrivals(self, self._directory, super().judge_sender, self.share)
        self._locator = Locator(self, self._directory, self._say)
        self._backbone: Place | None = None
        self._next_pulse = 0.0
        self._is_in_touch = False

        self._directory.changed = self._directory_changed
        self.resolver.peers = self.port_access.visits.peers = self
        self.registry.is_elsewhere = self._directory.is_taken
        is_blocked_here = self.registry.is_blocked
        self.registry.is_blocked = lambda mac: is_blocked_here(mac) or self._is_blocked_by_others(mac)
        self.reporter.in_touch = lambda: (CENTRE,) if self._is_in_touch else ()
        self.reporter.book.changed = self._report
        for report in self.reporter.book:
            self._report(report, exists=True)
        for mac in list(self.registry.devices):
            self.share(mac)
        for ban in self.bans.in_force.values():
            self.share_ban(ban)
        for mac in list(self._directory.hosts):
            self._adopt(mac)
            self.port_access.host_changed(mac)

    def start(self) -> None:
        super().start()
        self._bus.start()

    def stop(self) -> None:
        self._bus.stop(last_words=(self._channel, messages.Stopping()))
        super().stop()

    def tick(self) -> None:
        super().tick()
        self._arrivals.expire()
        if time.monotonic() >= self._next_pulse:
            self._pulse()
        if self._is_in_touch == self._decisions.is_silent:
            self._is_in_touch = not self._is_in_touch
            log.info("the centre %s", "is in touch" if self._is_in_touch else "has fallen silent")

    def ports_changed(self) -> None:
        self._blocks.update_all()  # first, so that a switch that has just connected lets nobody in unblocked
        super().ports_changed()
        self._blocks.update_all()
        if self.network.backbone not in (None, self._backbone):
            self._say(messages.ProbeMe())
        self._backbone = self.network.backbone

    def obey(self, request: Request) -> None:
        super().obey(request)
        if request.action in messages.orders_of(self._name):
            self._say(messages.Order(self._name, request))

    def allowed_changed(self, macs: list[str]) -> None:
        super().allowed_changed(macs)
        self._blocks.update_all()

    def judge_sender(self, question: Question) -> None:
        self._arrivals.judge(question)

    def mac_of(self, address: str) -> str | None:
        host = self._directory.certified(address)
        return host.mac if host else None

    def locate(self, asker: str, address: str, mac: str | None) -> None:
        self._locator.locate(messages.Locate(asker, address, mac), alone=self._decisions.is_silent)

    def hear_probe(self, token: bytes) -> None:
        self._say(messages.Heard(token))

    def guardian(self, mac: str) -> Host | None:
        """The record of the other subdomain that holds this device's secret, or has revoked it."""
        host = self._directory.hosts.get(mac)
        if host and (host.secured or host.revoked) and home_of(host) != self._name:
            return replace(host, subdomain=home_of(host), home="", present=host.present and not host.home)
        return None

    def revoked_as(self, identity: str) -> str | None:
        hosts = self._directory.hosts.values()
        return next((host.mac for host in hosts if host.revoked and host.identity == identity), None)

    def tell(self, subdomain: str, note: bytes) -> None:
        """Send bytes to one other subdomain only. It never waits, and the note may be lost."""
        self._say(messages.Note(self._name, subdomain, note))

    def share(self, mac: str) -> None:
        self._claims.put(mac, self._claim_on(mac))
        self._adopt(mac)
        if self._directory.bans_on(mac):
            self._blocks.update(mac)
        self._locator.device_changed(mac)

    def share_ban(self, ban: Ban) -> None:
        if ban.mac:
            self.share(ban.mac)
        elif not (self.settings.monitor or ban.place):
            record = OutsideBan(replace(ban, subdomain=self._name))
            self._claims.put(record.key, record if ban.key in self.bans.in_force else None)

    def _report(self, report: Report, exists: bool) -> None:
        told = as_told(report)
        self._claims.put(told.key, told if exists else None)

    def _claim_on(self, mac: str) -> Host | None:
        own = () if self.settings.monitor else self.bans.against(mac)
        bans = tuple(replace(ban, subdomain=self._name) for ban in own)
        device, host = self.registry.devices.get(mac), self._directory.hosts.get(mac)
        if device and (device.admitted or device.revoked):
            claim = as_host(device, bans)
            return replace(claim, home="") if device.standing == "listed" and not device.secured else claim
        is_arriving = self._arrivals.is_expected(mac)
        if host and home_of(host) != self._name and (is_arriving or bans):
            return replace(host, subdomain=self._name, home=home_of(host), present=is_arriving, bans=bans)
        return None

    def _adopt(self, key: str) -> None:
        """Take the centre's word, except on what is this subdomain's own: that may have changed since."""
        record = self._decisions.records.get(key)
        if isinstance(record, Host):
            if record.bans:
                record = replace(record, bans=tuple(b for b in record.bans if b.subdomain != self._name))
            if home_of(record) == self._name:
                device = self.registry.devices.get(key)
                record = record if device and device.admitted and not device.revoked else None
        elif isinstance(record, Pardon) and record.subdomain == self._name:
            self.orders.obey(Request("unblock", ids=(record.ban.id,)), "the centre")
            record = None
        elif not isinstance(record, OutsideBan | Pardon) or record.ban.subdomain == self._name:
            record = None
        self._directory.put(key, record)

    def _directory_changed(self, old: Record | None, new: Record | None) -> None:
        record = new or old
        if isinstance(record, Host):
            self._host_changed(record.mac, record.bans or (old.bans if isinstance(old, Host) else ()))
        elif record:
            self._blocks.update(record.key)

    def _host_changed(self, mac: str, bans: tuple[Ban, ...]) -> None:
        if bans:
            self._blocks.update(mac)
        if self._directory.certified(mac) is None:
            self.network.set_remote(mac, False)
        self._arrivals.host_changed(mac)
        self.port_access.host_changed(mac)

    def _is_blocked_by_others(self, mac: str) -> bool:
        ban = self._directory.block_on(mac)
        return bool(ban and follows(ban) and not self.settings.monitor)

    def _say(self, message: Message) -> None:
        self._claims.flush()
        self._bus.publish(self._channel, message)

    def _pulse(self) -> None:
        self._next_pulse = time.monotonic() + PULSE_EVERY_S
        self._say(messages.Pulse(self._bus.connection, self._claims.records.digests))

    def _connected(self) -> None:
        self._decisions.reconnected()
        self._pulse()

    def _receive(self, channel: Channel, message: Message) -> None:
        match message:
            case messages.Changes() | messages.Bucket() | messages.Pulse():
                self._decisions.receive(message)
            case messages.Want():
                for bucket in self._claims.answer(message):
                    self._say(bucket)
                self._pulse()
            case messages.Locate():
                self._locator.seek(message)
            case messages.Found(mac=mac):
                self._locator.found(mac)
            case messages.Note(sender, _, body):
                self.port_access.visits.hear(sender, body)
            case messages.Order(_, Request(action="fetch", ids=(block_id,))):
                self.reporter.cases.read_evidence(
                    block_id, lambda read: self._say(messages.Evidence(block_id, read))
                )
            case messages.Order(sender, request) if sender != self._name:
                self.orders.obey(request, "the centre" if sender == CENTRE else f"subdomain {sender}")
