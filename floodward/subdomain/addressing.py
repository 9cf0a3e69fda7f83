"""What the switch reports of DHCP, of servers, and of the neighbours behind uplinks."""

import logging
import shlex
import time

from os_ken.lib import hub

from floodward.access.addresses import is_device_address, is_device_mac, mac_bytes
from floodward.access.dhcp import read_dhcp
from floodward.access.leases import Leases
from floodward.access.registry import Registry
from floodward.openflow import pipeline, probes
from floodward.openflow.pacing import Allowance, Every, Notices
from floodward.openflow.pipeline import Reason
from floodward.state import Device
from floodward.subdomain.admission import describe
from floodward.subdomain.network import Network
from floodward.subdomain.questions import Question

DUPLICATE_CHECK_S = 1.2  # a host waits a second before it uses an IPv6 address (RFC 4862, 5.4)
LEASES_EVERY_S = 0.5
ROLL_CALL_EVERY_S = 5

log = logging.getLogger(__name__)


class Addressing:
    def __init__(self, registry: Registry, network: Network, monitor: bool) -> None:
        self._registry = registry
        self._network = network
        self._monitor = monitor
        self._verb = "would refuse" if monitor else "refused"
        self._leases = Leases(registry)
        self._leases.probe, self._leases.refused = self._probe, self._report_conflict
        self._lease_upkeep, self._roll_call = Every(LEASES_EVERY_S), Every(ROLL_CALL_EVERY_S)
        self._challenges = Allowance(per_s=10, burst=10)
        self._notices = Notices(log)

    def tick(self) -> None:
        if self._lease_upkeep.is_due():
            self._leases.tick(time.time())
        if self._roll_call.is_due():
            self._registry.call_roll(time.time())

    def answer(self, reason: Reason, question: Question) -> None:
        device = self._registry.devices.get(question.source_mac)
        if reason is Reason.OUTSIDE_NEIGHBOUR:
            self._meet_neighbour(question)
        elif reason is Reason.LEASE_ANSWER:
            if message := read_dhcp(question.payload):
                self._leases.answer(message, time.time())
        elif device is None or device.place != question.place:
            return
        elif reason is Reason.LEASE_REQUEST:
            self._vet(device, question)
        elif reason is Reason.SIGN_OF_LIFE:
            self._registry.hear(device, time.time())
        elif reason is Reason.DUPLICATE_CHECK:
            hub.spawn_after(DUPLICATE_CHECK_S, self._ask_for, device, question)
        elif reason is Reason.UNTRUSTED_SERVER and self._notices.due((reason, device.mac)):
            log.warning(
                "%s a DHCP answer or router advertisement from %s. To trust it, start with --dhcp-server %s, "
                "or with --uplink %s if it is the router",
                self._verb,
                describe(device),
                shlex.quote(device.name),
                shlex.quote(question.place.name),
            )

    def _meet_neighbour(self, question: Question) -> None:
        mac = question.source_mac
        if not (question.is_discovery and is_device_mac(mac)):
            return
        namesake = self._registry.devices.get(mac)
        if namesake and namesake.admitted and namesake.present:
            if not self._exposes(question, namesake):
                return
            log.warning(
                "forgot %s: its MAC answers for %s behind an uplink", describe(namesake), question.source
            )
        if namesake and (namesake.present or not namesake.admitted):
            self._registry.forget(namesake)  # it has the gateway's traffic, or would after `approve --all`
        self._network.learn_neighbour(mac, question.place, question.vlan)
        for address in (question.source, question.advertised):
            if address and is_device_address(address):
                self._registry.outsiders.note(address, mac, time.time())

    def _exposes(self, question: Question, device: Device) -> bool:
        """Whether a device has the MAC of a neighbour that was silent while it enrolled."""
        if not self._registry.may_be_copy(device, question.source, time.time()):
            return False
        is_answer = mac_bytes(probes.CONTROLLER_MAC) in question.frame
        if not is_answer and self._challenges.take():
            self._network.solicit(question.source, [question.place], [question.vlan])
        return is_answer

    def _vet(self, device: Device, question: Question) -> None:
        message = read_dhcp(question.payload)
        if message and (why := self._leases.vet(device, message, question.vlan, time.time())):
            if self._notices.due((Reason.LEASE_REQUEST, device.mac)):
                log.warning("%s a DHCP request from %s: %s", self._verb, describe(device), why)
            return
        if not self._monitor:
            question.switch.emit(question.frame, pipeline.vetted(), question.place.port)
        if message:
            self._leases.release(device, message)  # last, or the request would no longer be admitted

    def _ask_for(self, device: Device, question: Question) -> None:
        """Bind a new IPv6 address before its first use, which may be long in coming."""
        if question.target not in device.addresses and is_device_address(question.target):
            self._network.solicit(question.target, [question.place], [question.vlan])

    def _probe(self, holder: Device, address: str) -> None:
        if holder.place:
            self._network.solicit(address, [holder.place], [holder.vlans.get(address, 0)])

    def _report_conflict(self, device: Device, address: str) -> None:
        if self._notices.due((device.mac, address)):
            log.warning(
                "%s the lease of %s to %s: that address is taken", self._verb, address, describe(device)
            )
