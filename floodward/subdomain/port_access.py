"""802.1X on a subdomain's ports: EAPOL to and from the switches, and its outcome for the registry."""

import logging
import time

from floodward.access.dot1x import eapol
from floodward.access.dot1x.authenticator import Authenticator, Phase, Station
from floodward.access.dot1x.eapol import Eap
from floodward.access.dot1x.queries import Answer, Query, Reply
from floodward.access.dot1x.sessions import Sessions
from floodward.access.dot1x.verifier import Verifier, as_text
from floodward.access.listings import Listings
from floodward.access.registry import Registry
from floodward.config import Settings
from floodward.errors import FloodwardError
from floodward.openflow.fabric import Fabric
from floodward.openflow.pacing import Every, Notices
from floodward.openflow.probes import CONTROLLER_MAC
from floodward.openflow.rules import Output
from floodward.state import Device, Place
from floodward.subdomain.admission import describe
from floodward.subdomain.network import Network

UPKEEP_EVERY_S = 0.2
AWAY_S = 1  # a longer gap means that the controller was suspended, or the clock was set
# wpa_supplicant does not notice its link coming up, and after a failure it keeps quiet for a minute.
CALL_AFTER_S = (0.5, 1, 2, 4, 30)

log = logging.getLogger(__name__)


class PortAccess:
    def __init__(
        self, settings: Settings, listings: Listings, fabric: Fabric, registry: Registry, network: Network
    ) -> None:
        self._listings = listings
        self._fabric = fabric
        self._registry = registry
        self._network = network
        self._name = settings.name
        self._vlans = settings.vlans
        self._verb = "would refuse" if settings.monitor else "refused"
        self._verifier = Verifier(settings, listings, registry)
        self.visits = self._verifier.visits
        self._sessions = Sessions(registry, settings.session_timeout)
        self._authenticator = Authenticator(self)
        self._notices = Notices(log)
        self._in_use = self._verifier.has_site
        self._calls: dict[Place, tuple[int, float]] = {}  # of each access port: how many, and the next
        self._guarded: set[str] = set()  # visitors whose home has been heard from
        self._upkeep = Every(UPKEEP_EVERY_S)
        self._last_renewal = 0.0
        registry.is_barred = self._is_barred

    def apply_inventory(self) -> None:
        self._listings.register(self._registry)
        self._verifier.listings_changed()
        for device in list(self._registry.devices.values()):
            by_site = device.secured and not device.home and device.standing != "listed"
            if by_site and not self._verifier.has_site and not device.revoked:
                self._registry.forget(device)
        self._in_use |= any(device.secured for device in self._registry.devices.values())

    def reload(self) -> None:
        """After `floodward devices` has changed the inventory."""
        had_access = [device for device in self._registry.devices.values() if not device.revoked]
        try:
            if self._listings.reread():
                self.apply_inventory()
            else:
                self._listings.apply_revocations(self._registry)
        except FloodwardError as error:
            log.error("%s", error)
        for device in had_access:
            if device.revoked:
                log.info("revoked %s", describe(device))
                self._withdraw_namesakes(device.identity)
        self._verifier.poll()
        self._call_again()

    def stop(self) -> None:
        self._verifier.close()

    def tick(self) -> None:
        if not self._in_use:
            return
        self._verifier.poll()
        self._authenticator.tick(time.monotonic())
        if self._upkeep.is_due():
            self._renew_sessions()
            self._call_ports()

    def ports_changed(self) -> None:
        before = self._calls
        self._calls = {place: before.get(place, (0, 0)) for place in self._network.access_ports()}
        for place in before.keys() - self._calls.keys():
            self._authenticator.close_port(place, time.monotonic())
        for device, session, place in self._sessions:
            if place not in self._calls and place.switch in self._fabric.switches:
                self._withdraw(device, "its port went down")
            elif place in self._calls and place not in before and time.time() >= session.renew:
                self._sessions.prolong(device, time.time())  # it could not be asked while we were away
        self._call_ports()

    def receive(self, place: Place, data: bytes) -> None:
        frame = eapol.read_frame(data)
        if frame and self._in_use and place in self._calls and not self._enters_by_mac(frame.mac):
            self._authenticator.receive(place, frame, time.monotonic())

    def challenge(self, place: Place, mac: str) -> None:
        """A barred MAC has sent something."""
        station = Station(place, mac)
        if self._verifier.is_revoked(mac):
            self._refuse(station, "it is revoked")
        elif self._authenticator.phase(station) in (None, Phase.IDENTITY):
            self._refuse(station, "it has not authenticated there by 802.1X")
            self._authenticator.invite(station, time.monotonic())

    def host_changed(self, mac: str) -> None:
        """Follow what a device's home subdomain says of it."""
        guardian, device = self.visits.guardian(mac), self._registry.devices.get(mac)
        if guardian and guardian.secured and not self._in_use:
            self._in_use = True
            self._call_again()
        if guardian and guardian.revoked:
            self._withdraw_namesakes(guardian.identity)
        if device is None or not self._verifier.home_of(mac):
            return
        if guardian is None:
            if mac in self._guarded:
                self._guarded.discard(mac)
                self._withdraw(device, "its home no longer lists it")
                if not device.revoked:
                    self._registry.forget(device)
                    if mac in self._listings.by_mac:
                        self.apply_inventory()
            return
        self._guarded.add(mac)
        if guardian.revoked:
            self._withdraw(device, f"subdomain {guardian.subdomain} has revoked it")
        elif not device.session or guardian.visiting != self._name:
            self._withdraw(device, f"subdomain {guardian.subdomain} does not vouch for it here")

    # What the authenticator needs of its owner.

    def send(self, station: Station, eap: Eap) -> None:
        if switch := self._fabric.switches.get(station.place.switch):
            switch.emit(eapol.write_frame(CONTROLLER_MAC, station.mac, eap), [Output(station.place.port)])

    def ask(self, query: Query, reply: Reply) -> None:
        self._verifier.ask(query, reply)

    def is_known(self, mac: str) -> bool:
        device = self._registry.devices.get(mac)
        return bool(device and device.secured) or bool(self._verifier.home_of(mac))

    def accepted(self, station: Station, answer: Answer) -> bool:
        place, mac = station
        if self._verifier.is_revoked(mac) or self._enters_by_mac(mac):
            return False  # that has come about since the server was asked
        if answer.vlan and answer.vlan != self._vlans.get(place.name):
            why = f"RADIUS accepts it only in VLAN {answer.vlan}, and --vlan does not put this port there"
            self._refuse(station, why)
            if device := self._sessions.holder(mac, place):
                self._withdraw(device, why)
            return False
        is_renewal, home = bool(self._sessions.holder(mac, place)), self._verifier.home_of(mac)
        user, guardian = as_text(answer.user), self.visits.guardian(mac) if home else None
        device = self._sessions.record_for(mac, place, user, guardian)
        if device is None:
            self._refuse(station, "the port or the subdomain is full")
            return False
        device.home = home
        self._sessions.grant(device, place, user, answer.lifetime_s, time.time())
        if guardian:
            self._guarded.add(mac)
        if not is_renewal and self._notices.due(("in", station)):
            vouched = f", through its home {home}" if home else ""
            log.info("admitted %s by 802.1X%s", describe(device), vouched)
        return True

    def rejected(self, station: Station, identity: bytes, why: str) -> None:
        self._refuse(station, why)
        device = self._sessions.holder(station.mac, station.place)
        if device and device.session and as_text(identity) == device.session.identity:
            self._withdraw(device, "it failed to authenticate again")

    def unconfirmed(self, station: Station) -> None:
        self._refuse(station, "it did not confirm the secret, so it probably has a wrong one")

    def unanswered(self, station: Station, at_first_step: bool) -> None:
        if home := self._verifier.home_of(station.mac):
            self._notices.warn(("home", home), "subdomain %s does not answer for its devices", home)
        if device := self._sessions.holder(station.mac, station.place):
            # Later steps carry the device's own bytes, and a server may drop bad ones in silence.
            self._sessions.prolong(device, time.time(), once=not at_first_step)

    def logged_off(self, station: Station) -> None:
        if device := self._sessions.holder(station.mac, station.place):
            self._withdraw(device, "it logged off")

    def _is_barred(self, mac: str, place: Place) -> bool:
        if self._verifier.is_revoked(mac):
            return True
        return self.is_known(mac) and self._sessions.holder(mac, place) is None

    def _enters_by_mac(self, mac: str) -> bool:
        """Its EAPOL is ignored, so that nobody's credentials can take its MAC from it."""
        device = self._registry.devices.get(mac)
        return bool(device and device.admitted and not self.is_known(mac))

    def _renew_sessions(self) -> None:
        now = time.time()
        was_away, self._last_renewal = now - self._last_renewal > AWAY_S, now
        for device, session, place in self._sessions:
            if now < session.renew or place not in self._calls:
                continue
            if was_away:
                self._sessions.prolong(device, now)
                continue
            station = Station(place, device.mac)
            phase = self._authenticator.phase(station)
            if now >= session.until and phase is Phase.SERVER:
                self._sessions.prolong(device, now, once=True)  # or a late challenge would find it expired
            elif now >= session.until:
                self._withdraw(device, "its session expired")
            elif phase is None:
                self._authenticator.invite(station, time.monotonic())

    def _call_again(self) -> None:
        self._calls = dict.fromkeys(self._calls, (0, 0))
        self._call_ports()

    def _call_ports(self) -> None:
        """Ask whoever is on a port without a session to authenticate."""
        now = time.monotonic()
        due = [place for place, (_, at) in self._calls.items() if self._in_use and now >= at]
        taken = {place for _, _, place in self._sessions} if due else set()
        for place in due:
            count = self._calls[place][0]
            self._calls[place] = count + 1, now + CALL_AFTER_S[min(count, len(CALL_AFTER_S) - 1)]
            if place not in taken and not self._authenticator.is_busy(place):
                self.send(Station(place, eapol.GROUP_MAC), eapol.identity_request())

    def _withdraw(self, device: Device, why: str) -> None:
        if device.place:
            if self._notices.due(("out", device.mac, why)):
                log.info("withdrew access from %s: %s", describe(device), why)
            self._sessions.end(device)

    def _withdraw_namesakes(self, identity: str) -> None:
        """Of a revoked device: whoever has its credentials may have brought them under another MAC."""
        for device, session, _ in self._sessions if identity else ():
            is_ours = session.identity == identity and not device.home
            if is_ours and (why := self._verifier.objection(device.mac, identity.encode())):
                self._withdraw(device, why)

    def _refuse(self, station: Station, why: str) -> None:
        device = self._registry.devices.get(station.mac) or self.visits.guardian(station.mac)
        who = f"{device.name} ({station.mac})" if device else station.mac
        subject = (station if device else station.place, why)
        self._notices.warn(subject, "%s %s on %s: %s", self._verb, who, station.place.name, why)
