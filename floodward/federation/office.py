"""The work of the centre that is in office: it hears the subdomains, decides, and tells them all."""

import logging
import re
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from msgspec.structs import replace
from os_ken.lib import hub

from floodward.config import CENTRE, NAME_PATTERN
from floodward.federation import messages
from floodward.federation.backbone import Backbone
from floodward.federation.bus import Bus
from floodward.federation.channels import TO_ALL, Channel, channel_to
from floodward.federation.claims import check_claims
from floodward.federation.directory import Directory
from floodward.federation.ledger import Ledger, claims_behind, home_of
from floodward.federation.messages import MAX_SUBDOMAINS, Message, Record, Told
from floodward.federation.pardons import Pardons, bans_in, claim_key
from floodward.federation.replica import PULSE_EVERY_S, SILENT_AFTER_S, Copy, Original, Records, Resync
from floodward.federation.reports import Reports
from floodward.openflow.pacing import Allowance, Every, Notices
from floodward.state import Attachment, Host, OutsideBan, Place, Request

LAPSE_AFTER_S = 600
# Until the subdomains have had this long to speak, what the centre remembers may be out of date.
SETTLE_S = 0.75
BACK_AFTER_S = 3 * SILENT_AFTER_S  # a last pulse may follow the word that a controller is stopping
NOTES_PER_S = 2000
ORDERS_PER_S, ORDERS_AT_ONCE = 10, 100
PROBE_ROUNDS_PER_S = 4
# Every controller pays for each broadcast. Past this pace, decisions are gathered, unless they block someone.
BROADCASTS_PER_S, BROADCASTS_AT_ONCE = 10, 100
GATHER_S = 0.1

log = logging.getLogger(__name__)


@dataclass
class _Peer:
    claims: Copy
    is_heard: bool = False
    has_lapsed: bool = False
    has_lost_port: bool = False  # to another subdomain, or to a network that was built anew
    heard_behind: Place | None = None
    reachable_at: float = field(default_factory=time.monotonic)  # by the bus or by its backbone port
    notes: Allowance = field(default_factory=lambda: Allowance(NOTES_PER_S, NOTES_PER_S))
    orders: Allowance = field(default_factory=lambda: Allowance(ORDERS_PER_S, ORDERS_AT_ONCE))


class Office:
    def __init__(
        self, bus: Bus, decisions: Records, directory: Directory, backbone: Backbone, reports: Reports
    ) -> None:
        self._reports = reports
        self._bus = bus
        self._directory = directory
        self._backbone = backbone
        self._fabric = backbone.fabric
        self._decisions = Original(decisions, lambda changes: bus.publish(TO_ALL, changes), self._flush_soon)
        self._broadcasts = Allowance(BROADCASTS_PER_S, BROADCASTS_AT_ONCE)
        self._ledger = Ledger(directory.hosts.values(), self._decide, bus.address.has_user)
        self._pardons = Pardons(directory, self._decide)
        self._peers: dict[str, _Peer] = {}
        self._resyncs: dict[str, Resync] = {}
        self._notices = Notices(log)
        self._pulse = Every(PULSE_EVERY_S)
        self._is_probe_due = False
        self._probes = Allowance(PROBE_ROUNDS_PER_S, PROBE_ROUNDS_PER_S)
        for record in directory:
            if isinstance(record, Host):
                for claim in claims_behind(record):
                    self._peer(claim.subdomain).claims.records.put(claim.key, claim)
            elif isinstance(record, OutsideBan):
                self._peer(record.ban.subdomain).claims.records.put(record.key, record)
            else:
                self._peer(record.subdomain)
        for told in reports:
            self._peer(told.subdomain).claims.records.put(told.key, told)
        self.reconnected()

    @property
    def in_touch(self) -> tuple[str, ...]:
        return tuple(sorted(name for name, peer in self._peers.items() if peer.is_heard))

    def reconnected(self) -> None:
        self._connected_at = time.monotonic()
        for peer in self._peers.values():
            peer.claims.reconnected()
            peer.reachable_at = self._connected_at

    def tick(self) -> None:
        if self._is_probe_due and self._probes.take():
            self._is_probe_due = False
            self._fabric.probe()
        if not self._pulse.is_due():
            return
        now = time.monotonic()
        for name in self._resyncs:
            self._resync(name)
        digests = self._decisions.records.digests if now > self._connected_at + SETTLE_S else []
        self._say(TO_ALL, messages.Pulse(self._bus.connection, digests))
        if now > self._connected_at + SILENT_AFTER_S:
            for name, peer in self._peers.items():
                self._review(name, peer)

    def receive(self, sender: str, message: Message) -> None:
        match message:
            case messages.Want():
                if sender != CENTRE:  # a standby asks too
                    self._peer(sender)
                self._resyncs.setdefault(sender, Resync()).wanted.update(message.buckets)
                self._resync(sender)
            case messages.Changes() | messages.Bucket():
                claims = self._peer(sender).claims
                check_claims(sender, message.records, claims.records)
                claims.receive(message)
            case messages.Pulse():
                peer = self._peer(sender)
                peer.claims.receive(message)
                self._review(sender, peer)
            case messages.Stopping() if attachment := self._attachment(sender):
                self._decide(attachment.key, replace(attachment, stopped=time.time()))
            case messages.ProbeMe():
                self._is_probe_due = True
            case messages.Heard(token) if place := self._fabric.source_of(token):
                self._attach(sender, place)
            case messages.Locate(asker) if self._holder_of(asker) == sender:
                self._locate(message)
            case messages.Found(mac=mac) if self._holder_of(mac) == sender:
                self._confirm(message)
            case messages.Note(name, to) if name == sender and self._peer(sender).notes.take():
                self._say(channel_to(to), message)
            case messages.Order(name) if name == sender and (
                name == CENTRE or self._peer(name).orders.take()
            ):
                to = message.request.subdomain
                self._say(channel_to(to) if to else TO_ALL, message)
                if message.request.action == "unblock":
                    self._lift_for_the_absent(message.request)
            case messages.Evidence(block_id, capture):
                self._reports.keep_evidence(sender, block_id, capture)

    def _lift_for_the_absent(self, request: Request) -> None:
        if absent := self._peers.keys() - self.in_touch:
            for ban in self._pardons.grant(request, absent):
                key = claim_key(ban)
                self._claimed(ban.subdomain, key, self._peers[ban.subdomain].claims.records.get(key))

    def _resync(self, name: str) -> None:
        for bucket in self._decisions.answer(self._resyncs[name].due()):
            self._say(channel_to(name), bucket)

    def retire(self, name: str) -> None:
        if name in self._peers and not self._peers[name].is_heard:
            self._forget(name)

    def forget_all(self) -> None:
        """Those that still run are back with their next pulse."""
        for name in list(self._peers):
            self._forget(name)

    def _forget(self, name: str) -> None:
        self._resyncs.pop(name, None)
        if peer := self._peers.pop(name, None):
            self._ledger.set_standing(name, is_heard=False, has_lapsed=False)
            for record in peer.claims.records:
                self._claimed(name, record.key, None)
            self._pardons.settle(name, Records())
            if attachment := self._attachment(name):
                self._decide(attachment.key, None)
            log.info("forgot subdomain %s", name)

    def _flush_soon(self, flush: Callable[[], None]) -> None:
        hub.spawn_after(0 if self._broadcasts.take() else GATHER_S, flush)

    def _say(self, channel: Channel, message: Message) -> None:
        self._decisions.flush()
        self._bus.publish(channel, message)

    def _peer(self, name: str) -> _Peer:
        if name not in self._peers:
            if name == CENTRE or not re.match(NAME_PATTERN, name):
                raise ValueError("that is not a subdomain's name")
            if len(self._peers) >= MAX_SUBDOMAINS:
                raise ValueError(f"there are {MAX_SUBDOMAINS} subdomains already; retire one")
            claims = Copy(
                Records(),
                lambda want: self._say(channel_to(name), want),
                lambda key, record: self._claimed(name, key, record),
            )
            self._peers[name] = _Peer(claims)
        return self._peers[name]

    def _claimed(self, name: str, key: str, record: Record | None) -> None:
        if key.startswith(f"{name}/"):
            self._reports.put(key, record if isinstance(record, Told) else None)
            return
        record = self._pardons.applied_to(name, record)
        if key.startswith(f"{name} "):  # of an OutsideBan
            self._decide(key, record)
            return
        claim = record if isinstance(record, Host) else None
        self._ledger.claim(name, key, claim)
        host = self._directory.hosts.get(key)
        if not (claim and host):
            return
        if claim.secured and not claim.home and not host.secured:
            home = home_of(host)
            why = f"{name} has its secret, but its home is {home}, which knows it by its MAC alone"
            self._notices.warn((key, name), "conflict over %s (%s): %s", claim.name, key, why)
        if not claim.present:
            return
        if host.secured and not host.present and not claim.home and home_of(host) != name:
            why = f"{name} has admitted it, but its home is {home_of(host)}. List it in one inventory only"
            self._notices.warn((key, name), "not certified: %s (%s): %s", host.name, key, why)
        elif host.subdomain == name and host.present:
            for address in set(claim.addresses) - set(host.addresses):
                self._notices.warn(address, "not certified: %s of %s in %s is another's", address, key, name)

    def _decide(self, key: str, record: Record | None) -> None:
        before = self._directory.hosts.get(key)
        self._decisions.put(key, record)
        if bans_in(record):
            hub.spawn(self._decisions.flush)
        self._directory.put(key, self._decisions.records.get(key))
        host = self._directory.certified(key)
        if (
            before
            and host
            and host.subdomain != before.subdomain
            and self._notices.due((key, host.subdomain))
        ):
            log.info("handed %s (%s) from %s to %s", host.name, key, before.subdomain, host.subdomain)

    def _review(self, name: str, peer: _Peer) -> None:
        now, attachment = time.monotonic(), self._attachment(name)
        is_silent = peer.claims.is_silent
        if attachment:
            place = attachment.place
            if (
                self._fabric.places.get((place.switch, place.port), place) != place
            ):  # another port has its number
                self._detach(name)
                attachment = None
            elif attachment.stopped and not is_silent and time.time() > attachment.stopped + BACK_AFTER_S:
                self._decide(attachment.key, attachment := replace(attachment, stopped=0))
        if not is_silent or (attachment and self._fabric.is_up(attachment.place)):
            peer.reachable_at = now
        has_lapsed = is_silent and (
            peer.has_lost_port
            or now - peer.reachable_at > LAPSE_AFTER_S
            or bool(attachment and 0 < attachment.stopped < time.time() - LAPSE_AFTER_S)
        )
        is_heard = not is_silent and (peer.is_heard or peer.claims.agrees)
        if is_heard != peer.is_heard:
            self._is_probe_due |= is_heard and peer.heard_behind is None
            log.info("subdomain %s %s", name, "is in touch" if is_heard else "has fallen silent")
        if has_lapsed and not peer.has_lapsed:
            log.warning("subdomain %s is gone: its devices are no longer certified", name)
        # A subdomain that is back must first have said what has changed.
        peer.is_heard, peer.has_lapsed = is_heard, has_lapsed or (peer.has_lapsed and not is_heard)
        self._ledger.set_standing(name, peer.is_heard, peer.has_lapsed)
        if is_heard:
            self._pardons.settle(name, peer.claims.records)

    def _attachment(self, name: str) -> Attachment | None:
        record = self._directory.others.get(Attachment.key_of(name))
        return record if isinstance(record, Attachment) else None

    def _attach(self, name: str, place: Place) -> None:
        peer, known = self._peer(name), self._attachment(name)
        if peer.heard_behind != place:
            peer.heard_behind = place
            log.info("subdomain %s is behind %s", name, place.name)
        if known and known.place == place:
            return
        for other in filter(None, map(self._attachment, self._peers)):
            if other.place == place:
                self._detach(other.subdomain)
        peer.has_lost_port = False
        self._decide(Attachment.key_of(name), Attachment(name, place))

    def _detach(self, name: str) -> None:
        self._peers[name].has_lost_port = True
        self._decide(Attachment.key_of(name), None)

    def _holder_of(self, mac_or_address: str) -> str | None:
        host = self._directory.certified(mac_or_address)
        return host.subdomain if host else None

    def _locate(self, locate: messages.Locate) -> None:
        host = self._directory.certified(locate.mac or locate.address)
        if host is None:
            self._say(TO_ALL, locate)
        elif self._peer(host.subdomain).claims.is_silent:
            self._confirm(messages.Found(locate.asker, host.mac))
        else:
            self._say(channel_to(host.subdomain), locate)

    def _confirm(self, found: messages.Found) -> None:
        """Only once the backbone holds both hosts' rules, or it would drop the waiting packet."""
        if name := self._holder_of(found.asker):
            self._backbone.once_routed([found.asker, found.mac], lambda: self._say(channel_to(name), found))
