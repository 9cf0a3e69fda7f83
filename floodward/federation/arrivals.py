"""Devices that move between subdomains without 802.1X. Their packets wait for the centre's hand-over."""

import logging
import time
from collections.abc import Callable

from os_ken.lib import hub

from floodward.access.registry import MAX_PER_PORT
from floodward.federation.directory import Directory
from floodward.federation.ledger import home_of
from floodward.openflow import pipeline
from floodward.openflow.pacing import Notices
from floodward.state import Device, Host
from floodward.subdomain.admission import describe
from floodward.subdomain.controller import Subdomain
from floodward.subdomain.questions import Parking, Question

MAX_VISITORS = 4096
REPEAT_AFTER_S = (0.1, 0.4)

log = logging.getLogger(__name__)


class Arrivals:
    def __init__(
        self,
        subdomain: Subdomain,
        directory: Directory,
        admit: Callable[[Question], None],
        share: Callable[[str], None],
    ) -> None:
        self._name = subdomain.settings.name
        self._registry = subdomain.registry
        self._fabric = subdomain.fabric
        self._directory = directory
        self._admit = admit
        self._share = share
        self._parking = Parking()
        self._expected: dict[str, float] = {}  # by MAC: until when we ask the centre for it
        self._arrived: dict[str, float] = {}  # by MAC, for a moment
        self._notices = Notices(log)
        subdomain.resolver.repeats_for = self._repeats_for

    def is_expected(self, mac: str) -> bool:
        return mac in self._expected

    def judge(self, question: Question) -> None:
        mac = question.source_mac
        host, device = self._directory.hosts.get(mac), self._registry.devices.get(mac)
        if host is None or host.secured or host.revoked or (device and (device.secured or device.revoked)):
            self._admit(question)
        elif self._directory.certified(mac):
            self._parking.park(mac, question)  # news of its old port may be just behind it
            self._admit(question)
        elif device and device.admitted:
            self._admit(question)
            if host.subdomain != self._name:
                self._repeat(question)
        elif host.present and mac in self._expected:
            self._seat(host, question)
            self._admit(question)
            self._repeat(question)
        elif self._has_room(question):
            self._parking.park(mac, question)
            self._expected.setdefault(mac, time.monotonic() + Parking.WAIT_S)
            self._share(mac)

    def host_changed(self, mac: str) -> None:
        host, device = self._directory.hosts.get(mac), self._registry.devices.get(mac)
        if device and device.admitted and not (device.secured or device.revoked):
            is_visitor = device.home and device.standing != "listed"
            is_barred = bool(host and (host.secured or host.revoked) and home_of(host) != self._name)
            if is_visitor and (is_barred or host is None or host.subdomain != self._name):
                self._registry.forget(device)
            elif device.place and (is_barred or self._directory.certified(mac)):
                device.moved_from = device.moved_from or device.place  # to tell its return from a new move
                self._registry.unseat(device)
        for question in self._parking.collect(mac):
            if self._fabric.is_up(question.place):
                self.judge(question)

    def expire(self) -> None:
        oldest = time.monotonic() - REPEAT_AFTER_S[-1]
        self._arrived = {mac: moment for mac, moment in self._arrived.items() if moment > oldest}
        for mac, deadline in list(self._expected.items()):
            if time.monotonic() > deadline:
                del self._expected[mac]
                self._share(mac)
                if host := self._directory.hosts.get(mac):
                    self._notices.warn(
                        mac,
                        "refused %s (%s): the centre has not handed it over from %s. "
                        "If that subdomain is gone for good: floodward federation retire %s",
                        *(host.name, mac, host.subdomain, host.subdomain),
                    )

    def _repeats_for(self, mac: str) -> tuple[float, ...]:
        """Its own switch admits a device before the backbone does, so its next requests may be lost too."""
        return REPEAT_AFTER_S if mac in self._arrived else ()

    def _repeat(self, question: Question) -> None:
        """Switches cache routes, so the first answer may go to the old place. ARP would wait a second."""
        self._arrived[question.source_mac] = time.monotonic()
        for delay in REPEAT_AFTER_S if question.is_discovery else ():
            hub.spawn_after(delay, question.resume, pipeline.ADMIT)

    def _has_room(self, question: Question) -> bool:
        visitors = sum(bool(device.home) for device in self._registry.devices.values()) + len(self._expected)
        if visitors < MAX_VISITORS and len(self._registry.at(question.place)) < MAX_PER_PORT:
            return True
        self._notices.warn(question.place, "no room for %s on %s", question.source_mac, question.place.name)
        return False

    def _seat(self, host: Host, question: Question) -> None:
        if stranger := self._registry.devices.get(host.mac):
            self._registry.forget(stranger)
        del self._expected[host.mac]
        learned = [address for address in host.addresses if address not in host.fixed]
        device = Device(
            host.mac, host.name, "approved", self._name, list(host.fixed), learned, question.place
        )
        device.home, device.leases, device.vlans = home_of(host), dict(host.leases), dict(host.vlans)
        device.may_readdress = True
        self._registry.seat(device, question.place, time.time())
        if self._notices.due((host.mac, question.place)):
            log.info("admitted %s, a device of %s", describe(device), device.home)
