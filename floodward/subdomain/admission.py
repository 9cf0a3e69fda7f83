"""Packets from senders that the switch does not know: admit them or say why not."""

import logging
import shlex
import shutil
import sysconfig
import time
from collections.abc import Hashable
from ipaddress import ip_address
from itertools import islice
from pathlib import Path

from os_ken.lib import hub

from floodward import home
from floodward.access.addresses import is_device_address, is_device_mac, is_ipv6
from floodward.access.claims import Claim, Outcome
from floodward.access.registry import MAX_PER_PORT, Registry
from floodward.config import Settings
from floodward.openflow import pipeline, probes
from floodward.openflow.fabric import Fabric
from floodward.openflow.pacing import Notices
from floodward.state import Device, Place
from floodward.subdomain.network import Network
from floodward.subdomain.questions import Parking, Question

OUTSIDERS_ANSWER_WITHIN_S = 0.1
SUBNETS_FROM_DEVICES = 8

log = logging.getLogger(__name__)


def approve_command(state_dir: Path, who: str) -> str:
    program = "floodward" if shutil.which("floodward") else f"{sysconfig.get_path('scripts')}/floodward"
    folder = [] if state_dir == home.state_dir() else ["--state-dir", str(state_dir)]
    return shlex.join([program, "devices", "approve", who, *folder])


def describe(device: Device, address: str | None = None) -> str:
    address = address or next(iter(device.addresses), None)
    details = f"{address}, {device.mac}" if address else device.mac
    return f"{device.name} ({details})" + (f" on {device.place.name}" if device.place else "")


class Admission:
    def __init__(self, settings: Settings, fabric: Fabric, registry: Registry, network: Network) -> None:
        self._settings = settings
        self._fabric = fabric
        self._registry = registry
        self._network = network
        self._unproven = Parking()
        self._unchecked = Parking()
        self._notices: dict[tuple[int, int], Notices] = {}  # by port, so that a flood silences no other

    def judge(self, question: Question, checked: bool = False) -> Outcome | None:
        mac = question.source_mac
        if not is_device_mac(mac) or mac == probes.CONTROLLER_MAC or self._is_port_chatter(question):
            return None
        address = None if ip_address(question.source).is_unspecified else question.source
        known = self._registry.devices.get(mac)
        was_in = bool(known and known.admitted and known.present)
        claim = Claim(mac, question.place, address, question.is_discovery, question.vlan, checked)
        outcome = self._registry.sight(claim, time.time())
        if outcome is Outcome.PASS and question.advertised:
            claim = claim._replace(address=question.advertised)
            outcome = self._registry.sight(claim, time.time())
        if outcome is Outcome.BARRED:
            return outcome
        device = self._registry.devices.get(mac)
        is_in = device and device.admitted and device.present
        if device and is_in and not was_in and self._is_due(question.place, ("in", question.place, mac)):
            log.info("admitted %s", describe(device))
        if outcome is Outcome.UNPROVEN:
            if self._unproven.park(f"{mac} {address}", question):
                self._network.solicit(question.source, [question.place], [question.vlan])
            if device and not device.admitted:
                self._explain(Outcome.STRANGER, claim, device)
        elif outcome is Outcome.UNCHECKED:
            self._ask_outside(question)
        elif outcome is not Outcome.PASS:
            self._explain(outcome, claim, device)
        elif not self._settings.monitor:  # where the switch has forwarded them already
            proven = [
                one for own in {address, claim.address} for one in self._unproven.collect(f"{mac} {own}")
            ]
            for waiting in [*proven, question]:
                waiting.resume(pipeline.ADMIT)
        return outcome

    def _ask_outside(self, question: Question) -> None:
        """The gateway may have been silent since we started, and is not to be replaced by a device."""
        mac = question.source_mac
        subject = f"{mac} {question.source} {question.advertised}"
        if self._unchecked.park(subject, question):
            vlans = {question.vlan, *self._network.known_vlans()}
            earliest = islice(self._registry.devices.values(), SUBNETS_FROM_DEVICES)
            nearby = [question.source, *(address for one in earliest for address in one.addresses[:1])]
            guesses = self._registry.outsiders.guesses(mac, nearby, time.time())
            for address in {question.source, question.advertised, *guesses}:
                if address and is_device_address(address):
                    self._network.solicit(address, self._network.uplinks, vlans)
            hub.spawn(self._judge_checked, subject)

    def _judge_checked(self, subject: str) -> None:
        for _ in range(2):  # timers run before sockets are read, and the answer may be waiting in one
            hub.sleep(OUTSIDERS_ANSWER_WITHIN_S / 2)
        for question in self._unchecked.collect(subject):
            if self._fabric.is_up(question.place) and self._network.is_access(question.place):
                self.judge(question, checked=True)

    def forget_ports(self) -> None:
        """Drop what was taken for a device before the switch or trunk that it belongs to was known."""
        for device in list(self._registry.devices.values()):
            if device.place and device.standing != "listed":
                is_port = device.mac in self._fabric.own_macs and device.mac != device.place.hardware
                if is_port or (not self._network.is_access(device.place) and not device.admitted):
                    self._registry.forget(device)

    def _is_port_chatter(self, question: Question) -> bool:
        """The switch's end of a link has an IPv6 stack too. An internal port that uses IPv4 is a host."""
        mac = question.source_mac
        if mac not in self._fabric.own_macs or mac in self._registry.devices:
            return False
        return mac != question.place.hardware or is_ipv6(question.source) or question.source == "0.0.0.0"

    def _is_due(self, place: Place, subject: Hashable) -> bool:
        return self._notices.setdefault((place.switch, place.port), Notices(log)).due(subject)

    def _explain(self, outcome: Outcome, claim: Claim, device: Device | None) -> None:
        place = claim.place
        if not self._is_due(place, (outcome, place if device is None else (place, device.mac))):
            return
        verb = "would refuse" if self._settings.monitor else "refused"
        if device is None or outcome is Outcome.COPIED_MAC:
            self._fabric.probe([place])  # a loop looks the same
            full = f"the port has {MAX_PER_PORT} devices"
            why = full if outcome is Outcome.NO_ROOM else "that MAC belongs to a device on another port"
            if device and device.place and self._registry.is_shared(device.place):
                why += f". If it roams, start with --access-point {device.place.name},{place.name}"
            log.warning("%s %s on %s: %s", verb, claim.mac, place.name, why)
        elif outcome is Outcome.FORGED:
            why = "not its address"
            if claim.address and ip_address(claim.address).is_global:
                why += f". If it is a router, start with --uplink {place.name}"
            log.warning("%s source %s from %s: %s", verb, claim.address, describe(device), why)
        else:
            why = "not admitted" if outcome is Outcome.STRANGER else f"{claim.address} is in the inventory"
            command = approve_command(self._settings.state_dir, device.name)
            log.warning("%s %s: %s. To admit it: %s", verb, describe(device), why, command)
