"""Who judges a query: the private server, the site's or the device's home. And what no server may allow."""

import re

from msgspec.structs import replace

from floodward.access.dot1x.hostapd import PrivateServer, find_program
from floodward.access.dot1x.queries import Answer, Query, Reply, refusal
from floodward.access.dot1x.radius import site_server
from floodward.access.dot1x.visits import Visits
from floodward.access.listings import Listings
from floodward.access.registry import Registry
from floodward.config import Settings
from floodward.state import Device

_REVOKED = "it is revoked"
# The outer identity of a whole fleet, which says nothing of any one device.
_ANONYMOUS = re.compile(r"(anonymous)?(@.*)?", re.IGNORECASE)


class Verifier:
    def __init__(self, settings: Settings, listings: Listings, registry: Registry) -> None:
        self.visits = Visits(self._serve_visited)
        self._listings = listings
        self._registry = registry
        self._secrets: dict[str, str] = {}
        self._names: set[bytes] = set()
        self.has_site = bool(settings.radius)
        self._server = (
            site_server(settings.radius, settings.radius_secret_file, settings.name)
            if settings.radius and settings.radius_secret_file
            else PrivateServer(settings.state_dir, settings.name)
        )
        if listings.secrets() and not self.has_site:
            find_program()

    def listings_changed(self) -> None:
        self._secrets = self._listings.secrets()
        self._names = {one.name.encode() for one in self._listings.by_mac.values() if one.secret}
        if isinstance(self._server, PrivateServer):
            self._server.set_secrets(self._secrets)

    def poll(self) -> None:
        self._server.poll()
        self.visits.poll()

    def close(self) -> None:
        self._server.close()

    def home_of(self, mac: str) -> str:
        """The other subdomain that must vouch for a device, if there is one."""
        device = self._registry.devices.get(mac)
        guardian = self.visits.guardian(mac)
        # A bare MAC in the inventory gives way to a secret elsewhere, but not to a revocation there.
        is_ours = device and device.standing == "listed" and not (guardian and guardian.secured)
        if device and not device.home and (device.secured or is_ours):
            return ""
        if guardian:
            return guardian.subdomain
        return device.home if device and device.secured else ""

    def is_revoked(self, mac: str) -> bool:
        device = self._registry.devices.get(mac)
        guardian = self.visits.guardian(mac) if self.home_of(mac) else None
        return bool((device and device.revoked) or (guardian and guardian.revoked))

    def ask(self, query: Query, reply: Reply) -> None:
        if self.is_revoked(query.mac):
            reply(refusal(_REVOKED))
        elif home := self.home_of(query.mac):
            self.visits.ask(home, query, reply)
        else:
            self._judge(query, reply)

    def _serve_visited(self, subdomain: str, query: Query, reply: Reply) -> None:
        device = self._registry.devices.get(query.mac)

        def vouch(answer: Answer) -> None:
            if device and answer.verdict == "accept" and device.visiting != subdomain:
                device.visiting = subdomain
                self._registry.unseat(device)
            reply(answer)

        if device and device.secured and not device.home:
            self._judge(query, vouch)
        else:
            reply(refusal("its home subdomain no longer lists it"))

    def _judge(self, query: Query, reply: Reply) -> None:
        def check(answer: Answer) -> None:
            if answer.verdict == "accept":
                # A site's server may name the user inside a tunnel whose outer identity was anonymous.
                user = answer.user or query.identity
                why = self.objection(query.mac, user)
                answer = refusal(why) if why else replace(answer, user=user)
            reply(answer)

        if why := self.objection(query.mac, None if self.has_site else query.identity):
            reply(refusal(why))
        else:
            self._server.ask(query, check)

    def objection(self, mac: str, user: bytes | None) -> str | None:
        """The identity is never quoted: people type secrets there by mistake."""
        device = self._registry.devices.get(mac)
        if device and device.revoked:
            return _REVOKED
        if device and device.standing == "listed" and device.secured:
            if user not in (None, device.name.encode()):
                return "its identity is not the name that the inventory gives this MAC"
            if not self.has_site and mac not in self._secrets:
                return "its secret is not known here: start the controller with its --devices or --radius"
        elif user in self._names:
            return "the inventory gives that identity another MAC"
        elif not self.has_site:
            return "the inventory has no secret for this MAC"
        elif user is not None and (revoked := self._revoked_as(as_text(user), device)):
            return f"its identity is that of {revoked}, which is revoked"
        elif device and device.session:
            if user is not None and as_text(user) != device.session.identity:
                return "that MAC is in use under another identity"
        elif self._registry.is_elsewhere(mac) and not (device and device.secured):
            return "that MAC belongs to a device in another subdomain"
        return None

    def _revoked_as(self, identity: str, device: Device | None) -> str | None:
        """The MAC of a revoked device that has this identity.

        An untrusted subdomain's word bars only newcomers, or it could shut out the devices of all.
        """
        if _ANONYMOUS.fullmatch(identity):
            return None
        peers, is_newcomer = (
            self.visits.peers,
            not (device and device.secured and device.identity == identity),
        )
        if peers and (is_newcomer or peers.are_trusted) and (mac := peers.revoked_as(identity)):
            return mac
        revoked = (one for one in self._registry.devices.values() if one.revoked and one.secured)
        return next((one.mac for one in revoked if (one.identity or one.name) == identity), None)


def as_text(identity: bytes) -> str:
    return "".join(letter if letter.isprintable() else "?" for letter in identity.decode(errors="replace"))
