"""One subdomain's controller: its parts, and what passes between them."""

import logging
import time
from collections.abc import Hashable
from ipaddress import ip_address
from typing import Any, NamedTuple

from floodward import state
from floodward.access.allowlist import AllowList
from floodward.access.bans import Bans
from floodward.access.claims import Outcome
from floodward.access.listings import Listings
from floodward.access.registry import Registry
from floodward.access.takeover import take_over
from floodward.config import Settings
from floodward.detect.model import load_model
from floodward.engine import Engine
from floodward.kernel import Array
from floodward.openflow import entry, pipeline, probes
from floodward.openflow.fabric import Fabric
from floodward.openflow.gates import Gates
from floodward.openflow.pacing import Every
from floodward.openflow.pipeline import Reason
from floodward.openflow.switch import Switch
from floodward.packets.batch import Frames, ethernet_frames
from floodward.state import MANUAL, Ban, Device, Place, Store
from floodward.subdomain.addressing import Addressing
from floodward.subdomain.admission import Admission, approve_command
from floodward.subdomain.enforcer import Enforcer
from floodward.subdomain.inspector import Inspector
from floodward.subdomain.network import Network
from floodward.subdomain.orders import Orders
from floodward.subdomain.port_access import PortAccess
from floodward.subdomain.questions import Question, Turns, read_question
from floodward.subdomain.replies import Replies
from floodward.subdomain.reporter import Reporter, mark_as_starting
from floodward.subdomain.resolver import Resolver
from floodward.subdomain.web_inspector import WebInspector
from floodward.subdomain.web_process import WebProcess

UPKEEP_EVERY_S = 0.25
PORTS_EXPECTED_WITHIN_S = 10

log = logging.getLogger(__name__)


class Subdomain:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.allowed = AllowList(settings.allow)
        if settings.top_dir:
            take_over(settings.top_dir, settings.state_dir)
        listings = Listings(settings.devices, settings.state_dir, settings.name)
        model = load_model(settings.model)
        self.store = store = Store(settings.state_dir)
        mark_as_starting(store)
        web_worker = WebProcess(settings.web_ports)  # it loads its model while the engine loads
        log.info("loading the detector; the first start compiles it, which can take a minute")
        self._engine = Engine(model, policy=settings.policy, allowed=self.allowed.networks, captured=False)
        self.registry = Registry(state.read(store.folder, Device), settings.name, settings.monitor)
        self.bans = Bans(state.read(store.folder, Ban), time.time(), settings.name)
        base_rules = [*pipeline.subdomain(settings.monitor), *entry.base(settings.monitor)]
        base_rules += pipeline.web(settings.web_ports)
        self.fabric = Fabric(store, base_rules, settings.trunks)
        self.network = Network(settings, self.fabric, self.registry, self.allowed)
        self.resolver = Resolver(self.fabric, self.registry, self.network, settings.monitor)
        self._admission = Admission(settings, self.fabric, self.registry, self.network)
        self._turns = Turns(self._take_turn)
        self._addressing = Addressing(self.registry, self.network, settings.monitor)
        self.replies = Replies(self._engine, self.fabric, self.network)
        self._enforcer = Enforcer(
            self.fabric, self.registry, self.network, self.bans, self.replies, settings.monitor
        )
        defence = self._engine, self.registry, self.bans, self._enforcer
        self.reporter = Reporter(settings, store, self.fabric, *defence)
        self.outlets = self.reporter.outlets
        self.orders = Orders(settings, self.allowed, self.reporter, *defence)
        self._gates = Gates(self.fabric)
        self.web = WebInspector(web_worker, self._gates, self.fabric, self.reporter)
        self._inspector = Inspector(
            settings, self._engine, self.fabric, self._enforcer, self.replies, self.web
        )
        self.port_access = PortAccess(settings, listings, self.fabric, self.registry, self.network)
        self._upkeep = Every(UPKEEP_EVERY_S)
        self._last_connection = 0.0

        self.registry.changed = self._device_changed
        self.registry.changed_hands = lambda address: self._engine.forgive(ip_address(address))
        self.registry.is_blocked = lambda mac: mac in self.bans.in_force and not settings.monitor
        self.registry.blocked_at = lambda place: () if settings.monitor else self.bans.blocked_at(place)
        self.registry.is_wireless = lambda place: place.name in settings.access_points
        self.bans.changed = self._ban_changed
        self.orders.allowed_changed = self.allowed_changed
        self.fabric.changed = self.ports_changed
        self.fabric.may_be_trunk = self._may_be_trunk
        self.fabric.is_uplink = lambda place: place.name in settings.uplinks
        self.fabric.is_enrolling = lambda: settings.monitor or time.time() < self.registry.enrol_until
        self.fabric.took_over = self.network.announce_members
        self.fabric.lack_changed = self._lack_changed
        self._restore()

    def _restore(self) -> None:
        devices = self.registry.devices.values()
        up = {device.place for device in devices if device.place and device.present}
        self.fabric.remember((device.place for device in devices if device.place), up)
        self.port_access.apply_inventory()
        if self.settings.monitor:
            self.bans.clear(keep_manual=True)
        self.orders.lift_allowed()

    def start(self) -> None:
        """Call when switches can connect."""
        settings, devices = self.settings, self.registry.devices.values()
        self._gates.open(pipeline.gate)
        self.web.start()
        self.registry.enrol_until = time.time() + settings.enrol
        self.reporter.start()
        admitted = sum(device.admitted for device in devices)
        if settings.monitor:
            log.info("monitor mode: nothing is dropped")
        if settings.enrol:
            log.info("enrolling every device that appears in the next %g s", settings.enrol)
        elif not admitted:
            command = approve_command(settings.state_dir, "--all")
            log.info("no device is admitted yet. Once they have sent something, admit them with: %s", command)
        if admitted:
            log.info("admitted devices: %d", admitted)
        for flag, named in (("--allow", self.allowed), ("--dhcp-server", self.network.servers)):
            for name in sorted(named.names - {device.name for device in devices}):
                log.warning("%s %s: no device has that name so far", flag, name)

    def stop(self) -> None:
        self._gates.stop()
        self.web.stop()
        self.port_access.stop()
        self.reporter.stop()
        self.store.close()

    def connect(self, channel: Any) -> None:
        self.registry.overlooked(channel.id)
        switch = self.fabric.connect(channel)
        channel.receiver = _Receiver(self, self._inspector, switch)
        if self.settings.monitor and len(self.fabric.switches) > 1 and self.fabric.is_new(switch):
            switch.add(entry.loop_guard())
        self._gates.renew(switch)
        self.reporter.tally.read(switch)
        self._last_connection = time.monotonic()

    def tick(self) -> None:
        for request in self.store.requests():
            self.obey(request)
        self._gates.tick()
        if self._upkeep.is_due():
            self.fabric.tick()
            self._addressing.tick()
            self._enforcer.expire()
        if self._last_connection and time.monotonic() > self._last_connection + PORTS_EXPECTED_WITHIN_S:
            self._last_connection = 0
            self._report_missing_ports()
        self.replies.tick()
        self.web.tick()
        self.port_access.tick()
        self.reporter.tick()

    def answer(self, switch: Switch, packet_in: Any) -> None:
        place = self.fabric.places.get((switch.id, packet_in.match["in_port"]))
        if place is None:
            return
        reason, frame = pipeline.reason_in(packet_in.match["metadata"]), bytes(packet_in.data)
        if reason is Reason.PROBE:
            if place == self.network.backbone and self.resolver.peers:
                self.resolver.peers.hear_probe(probes.token_in(frame))
            self.fabric.hear(probes.token_in(frame), place)
        elif reason is Reason.EAPOL:
            self.port_access.receive(place, frame)
        elif question := read_question(switch, place, frame):
            if reason is Reason.UNKNOWN_TARGET:
                self.resolver.unknown_target(question)
            elif reason is Reason.SOLICITATION:
                self.resolver.solicitation(question)
            elif reason is Reason.POSSIBLE_LOOP:
                self._forward_once(question)
            elif reason is not Reason.UNKNOWN_SENDER:
                self._addressing.answer(reason, question)
            else:
                self._turns.take(question)

    def _forward_once(self, question: Question) -> None:
        """A frame that comes round again does so at another port than its sender's."""
        self._take_turn(question)
        sender = self.registry.devices.get(question.source_mac)
        if sender and sender.place == question.place:
            question.resume(pipeline.FORWARD)

    def _take_turn(self, question: Question) -> None:
        if self.fabric.is_up(question.place) and self.network.is_access(question.place):
            self.judge_sender(question)

    def judge_sender(self, question: Question) -> None:
        outcome = self._admission.judge(question)
        sender = self.registry.devices.get(question.source_mac)
        if outcome is Outcome.BARRED:
            self.port_access.challenge(question.place, question.source_mac)
        elif outcome is Outcome.FORGED and sender and not self.allowed.covers(sender):
            self.reporter.cases.recent.keep(ethernet_frames([(time.monotonic(), question.frame)]))
            self._inspector.inspect_forgery(question.frame, sender)

    def obey(self, request: state.Request) -> None:
        if request.action == "reload":
            self.port_access.reload()
        elif request.action == "reset":
            self._reset()
        else:
            self.orders.obey(request)

    def allowed_changed(self, macs: list[str]) -> None:
        for mac in macs:
            self.network.update(mac)

    def _reset(self) -> None:
        self.bans.clear()
        self._inspector.forget_flows()
        for device in list(self.registry.devices.values()):
            for address in device.addresses:
                self._engine.forgive(ip_address(address))
            self.registry.forget(device)
        self.registry.outsiders.keep(())
        self.port_access.apply_inventory()
        self.reporter.book.forget_history()
        log.info("forgot all devices and blocks")

    def _may_be_trunk(self, place: Place) -> bool:
        return not self.network.is_edge(place) and not any(one.admitted for one in self.registry.at(place))

    def ports_changed(self) -> None:
        self._inspector.update_switches()
        self.replies.ports_changed()
        self.network.begin_change()
        self._enforcer.update_all()  # first, so that a switch with empty tables lets nobody in unblocked
        self._admission.forget_ports()
        up = {*self.network.access_ports(), *filter(self.network.is_access, self.fabric.presumed)}
        self.registry.ports_changed(up, self.fabric.switches)
        self.network.finish_change()
        self.registry.outsiders.keep(self.network.neighbours)
        self.registry.outsiders.may_exist = bool(self.network.uplinks)
        self.port_access.ports_changed()

    def _lack_changed(self, group: Hashable) -> None:
        match group:
            case ("ban", str(mac)) if mac in self.registry.devices:
                self.network.update(mac)

    def _device_changed(self, mac: str) -> None:
        device = self.registry.devices.get(mac)
        self.store.put(Device, mac, device)
        self.bans.moved(mac, device.place if device else None)
        for ban in self.bans.against(mac):  # first, so that a device that moves is never let in unblocked
            self._enforcer.update(ban)
        self.network.update(mac)
        self.resolver.found(mac)
        if self.resolver.peers:
            self.resolver.peers.share(mac)
        self.reporter.device_changed(mac, device)

    def _ban_changed(self, ban: Ban) -> None:
        stands = ban.key in self.bans.in_force or ban.key in self.bans.ended
        is_real = ban.attack == MANUAL or not self.settings.monitor
        self.store.put(Ban, ban.key, ban if stands and is_real else None)
        self._enforcer.update(ban)
        if not stands and ban.source:
            self._engine.forgive(ip_address(ban.source))
        if self.resolver.peers:
            self.resolver.peers.share_ban(ban)
        self.reporter.ban_changed(ban)

    def _report_missing_ports(self) -> None:
        names = sorted(place.name for place in self.fabric.places.values())
        settings = self.settings
        for name in (
            *settings.uplinks,
            settings.backbone,
            *settings.trunks,
            *settings.access_points,
            *settings.vlans,
        ):
            if name and names and name not in names:
                log.warning("no live port is called %s; there are %s", name, ", ".join(names[:20]))


class _Receiver(NamedTuple):
    subdomain: Subdomain
    inspector: Inspector
    switch: Switch

    def traffic(self, frames: Frames, tickets: Array) -> None:
        self.subdomain.reporter.cases.recent.keep(frames)
        self.inspector.inspect(self.switch, frames, tickets)

    def web(self, frames: Frames, tickets: Array) -> None:
        self.subdomain.web.inspect(self.switch, frames, tickets)

    def question(self, packet_in: Any) -> None:
        self.subdomain.answer(self.switch, packet_in)
