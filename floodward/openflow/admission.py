"""Packets from senders that the switch does not know: admit them or say why not."""

import logging
import shlex
import shutil
import sysconfig
import time
from ipaddress import ip_address
from pathlib import Path

from floodward import home
from floodward.access.addresses import is_device_mac, is_ipv6
from floodward.access.registry import MAX_PER_PORT, Claim, Outcome, Registry
from floodward.config import Settings
from floodward.openflow import pipeline, probes
from floodward.openflow.fabric import Fabric
from floodward.openflow.pacing import Notices
from floodward.openflow.questions import Parking, Question
from floodward.openflow.rules import Output
from floodward.state import Device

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
    def __init__(self, settings: Settings, fabric: Fabric, registry: Registry) -> None:
        self._settings = settings
        self._fabric = fabric
        self._registry = registry
        self._unproven = Parking()
        self._notices = Notices(log)

    def judge(self, question: Question) -> Outcome | None:
        mac = question.source_mac
        if not is_device_mac(mac) or mac == probes.CONTROLLER_MAC or self._is_port_chatter(question):
            return None
        address = None if ip_address(question.source).is_unspecified else question.source
        known = self._registry.devices.get(mac)
        was_in = bool(known and known.admitted and known.present)
        outcome = self._registry.sight(
            Claim(mac, question.place, address, question.is_discovery), time.time()
        )
        if outcome is Outcome.BARRED:
            return outcome
        device = self._registry.devices.get(mac)
        if (
            device
            and device.admitted
            and device.present
            and not was_in
            and self._notices.due(("in", device.place, mac))
        ):
            log.info("admitted %s", describe(device))
        if outcome is Outcome.UNPROVEN:
            if self._unproven.park(f"{mac} {address}", question):
                question.switch.emit(probes.solicitation(question.source), [Output(question.place.port)])
        elif outcome is not Outcome.PASS:
            self._explain(outcome, question, device)
        elif not self._settings.monitor:  # where the switch has forwarded them already
            for waiting in [*self._unproven.collect(f"{mac} {address}"), question]:
                waiting.resume(pipeline.ADMIT)
        if outcome is Outcome.UNPROVEN and device and not device.admitted:
            self._explain(Outcome.STRANGER, question, device)
        return outcome

    def forget_ports(self) -> None:
        """Drop what was taken for a device before the switch or trunk that it belongs to was known."""
        for device in list(self._registry.devices.values()):
            if device.place and device.standing != "listed":
                is_port = device.mac in self._fabric.own_macs and device.mac != device.place.hardware
                if is_port or (self._fabric.is_trunk(device.place) and not device.admitted):
                    self._registry.forget(device)

    def _is_port_chatter(self, question: Question) -> bool:
        """The switch's end of a link has an IPv6 stack too. An internal port that uses IPv4 is a host."""
        mac = question.source_mac
        if mac not in self._fabric.own_macs or mac in self._registry.devices:
            return False
        return mac != question.place.hardware or is_ipv6(question.source) or question.source == "0.0.0.0"

    def _explain(self, outcome: Outcome, question: Question, device: Device | None) -> None:
        subject = question.place if device is None else (question.place, device.mac)
        if not self._notices.due((outcome, subject)):
            return
        verb = "would refuse" if self._settings.monitor else "refused"
        if device is None or outcome is Outcome.COPIED_MAC:
            full = f"the port has {MAX_PER_PORT} devices"
            why = full if outcome is Outcome.NO_ROOM else "that MAC belongs to a device on another port"
            log.warning("%s %s on %s: %s", verb, question.source_mac, question.place.name, why)
        elif outcome is Outcome.FORGED:
            why = "not its address"
            if ip_address(question.source).is_global:
                why += f". If it is a router, start with --uplink {question.place.name}"
            log.warning("%s source %s from %s: %s", verb, question.source, describe(device), why)
        else:
            why = "not admitted" if outcome is Outcome.STRANGER else f"{question.source} is in the inventory"
            command = approve_command(self._settings.state_dir, device.name)
            log.warning("%s %s: %s. To admit it: %s", verb, describe(device), why, command)
