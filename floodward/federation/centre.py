"""A central controller: in office while it holds the lease, and otherwise a standby."""

import logging
from typing import Any

from os_ken.controller.handler import DEAD_DISPATCHER
from os_ken.lib import hub

from floodward.apps.outlets import Outlets
from floodward.config import CENTRE, Settings
from floodward.federation import messages
from floodward.federation.address import Address
from floodward.federation.backbone import Backbone
from floodward.federation.bus import Bus
from floodward.federation.channels import TO_ALL, Channel, channel_from, channel_to, sender_on
from floodward.federation.directory import Directory
from floodward.federation.lease import Lease
from floodward.federation.messages import Message
from floodward.federation.office import Office
from floodward.federation.private_redis import PrivateRedis
from floodward.federation.replica import Copy, Records
from floodward.federation.reports import Reports
from floodward.state import Status, Store

log = logging.getLogger(__name__)


class Centre:
    def __init__(self, settings: Settings) -> None:
        given = Address(settings.bus, "bus" in settings.allow_plaintext) if settings.bus else None
        self._store = Store(settings.state_dir)
        self._redis = None if given else PrivateRedis(self._store.folder)
        self._address = Address(self._redis.url) if self._redis else given
        assert self._address
        patterns = [channel_from("*"), channel_to(CENTRE), TO_ALL]
        self._bus = Bus(self._address, patterns, self._connected, self._receive)
        self._lease = Lease(self._bus, self._take_office, self._stand_by)
        self._directory = Directory(self._store)
        self._decisions = Copy(Records(self._directory), self._ask, self._directory.put)
        self._backbone = Backbone(self._store, self._directory, settings.trunks)
        self.outlets = Outlets(settings, self._store)
        self._reports = Reports(self._store, self.outlets)
        self._status: Status | None = None
        self._config = settings.config
        self._office: Office | None = None
        self._waiting: list[Any] = []  # channels of switches that are not ours to drive
        self._keeper: Any = None
        self.fabric = self._backbone.fabric

    def start(self) -> None:
        log.info("subdomains join with: --name NAME --backbone PORTNAME --bus %s", self._address)
        self.outlets.start()
        self._save_status()
        self._bus.start()
        self._keeper = hub.spawn(self._lease.keep)

    def stop(self) -> None:
        if self._keeper:
            hub.kill(self._keeper)
        self._bus.stop()
        if self._redis:
            self._redis.stop()
        self.outlets.stop()
        self._store.close()

    def connect(self, channel: Any) -> None:
        self._waiting.append(channel)
        self._take_switches()

    def tick(self) -> None:
        if self._redis:
            self._redis.keep_alive()
        self._take_switches()
        if self._office and self._lease.is_sure:
            self.fabric.tick()
            self._office.tick()
        for request in self._store.requests():
            if self._office and request.action == "reset":
                self._office.forget_all()
            elif self._office and request.action == "retire":
                self._office.retire(request.subdomain)
            elif request.action in messages.orders_of(CENTRE):
                if request.action == "fetch":
                    self._reports.awaited.update((request.subdomain, block_id) for block_id in request.ids)
                self._ask(messages.Order(CENTRE, request))  # whichever centre is in office hears it
        status = self._save_status()
        self.outlets.tick(lambda: self._reports.rates_of(status.in_touch or ()))

    def _save_status(self) -> Status:
        status = Status(
            CENTRE,
            self.outlets.started,
            self.outlets.url,
            self._config,
            switches=len(self.fabric.switches),
            in_touch=self._office.in_touch if self._office else (),
            standby=not self._office,
        )
        if status != self._status:
            self._status = status
            self._store.put(Status, status.key, status)
        return status

    def _take_switches(self) -> None:
        self._waiting = [channel for channel in self._waiting if channel.state != DEAD_DISPATCHER]
        while self._waiting and self._lease.is_sure:
            self._backbone.take(self._waiting.pop(0))

    def _take_office(self) -> None:
        log.info("in office as the central controller")
        self._office = Office(
            self._bus, self._decisions.records, self._directory, self._backbone, self._reports
        )
        self._waiting += self._backbone.release()  # another centre may have driven them since
        self._take_switches()

    def _stand_by(self) -> None:
        log.info("standing by: another central controller is in office")
        self._office = None
        self._waiting += self._backbone.release()

    def _connected(self) -> None:
        self._decisions.reconnected()
        self._lease.renew_now()
        if self._office:
            self._office.reconnected()

    def _ask(self, message: Message) -> None:
        self._bus.publish(channel_from(CENTRE), message)

    def _receive(self, channel: Channel, message: Message) -> None:
        sender = sender_on(channel)
        if self._office and sender:
            self._office.receive(sender, message)
        elif not (self._office or sender) and isinstance(message, messages.Replication):
            self._decisions.receive(message)
