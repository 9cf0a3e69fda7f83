"""The hosts of other subdomains, as their controllers have described them."""

import logging
from collections.abc import Callable

from floodward.openflow.enforcer import reason_for
from floodward.openflow.pacing import Notices
from floodward.state import Ban, Host, Store

log = logging.getLogger(__name__)


class Directory:
    def __init__(self, store: Store, changed: Callable[[str], None]) -> None:
        self._store = store
        self._changed = changed
        self._by_subdomain: dict[str, dict[str, Host]] = {}
        self._by_mac: dict[str, dict[str, Host]] = {}
        self._by_address: dict[str, dict[str, Host]] = {}
        self._notices = Notices(log)

    def lists(self) -> dict[str, list[Host]]:
        return {subdomain: list(hosts.values()) for subdomain, hosts in self._by_subdomain.items()}

    def macs(self) -> list[str]:
        return list(self._by_mac)

    def certified(self, mac_or_address: str) -> Host | None:
        """Where two subdomains claim the same, the earlier claim stands."""
        claims = self._by_mac.get(mac_or_address) or self._by_address.get(mac_or_address, {})
        return next((host for host in claims.values() if host.present), None)

    def block_on(self, mac: str) -> Ban | None:
        bans = (ban for host in self._by_mac.get(mac, {}).values() for ban in host.bans if ban.key == mac)
        return max(bans, key=lambda ban: ban.until, default=None)

    def replace(self, subdomain: str, hosts: list[Host]) -> None:
        listed = {host.mac: host for host in hosts}
        for mac in [*self._by_subdomain.setdefault(subdomain, {}), *listed]:
            self.update(subdomain, mac, listed.get(mac))

    def update(self, subdomain: str, mac: str, host: Host | None) -> None:
        if host and (host.subdomain, host.mac) != (subdomain, mac):
            raise ValueError(f"{subdomain} describes a host that is not its own")
        old = self._by_subdomain.get(subdomain, {}).get(mac)
        if host == old:
            return
        _set(self._by_subdomain, subdomain, mac, host)
        _set(self._by_mac, mac, subdomain, host)
        addresses = host.addresses if host else ()
        for address in {*addresses, *(old.addresses if old else ())}:
            _set(self._by_address, address, f"{subdomain} {mac}", host if address in addresses else None)
        self._changed(mac)
        if either := host or old:
            self._store.put(Host, either.key, host)
        if host:
            self._announce(host, old.bans if old else ())

    def _announce(self, host: Host, known: tuple[Ban, ...]) -> None:
        for ban in host.bans:
            if ban not in known and self._notices.due((ban.key, ban.since)):
                what = host.name if ban.scope == "sender" else f"some traffic from {host.name}"
                log.warning(
                    "subdomain %s blocked %s (%s, %s) %s",
                    host.subdomain,
                    what,
                    ban.source,
                    host.mac,
                    reason_for(ban),
                )


def _set(index: dict[str, dict[str, Host]], outer: str, inner: str, host: Host | None) -> None:
    hosts = index.setdefault(outer, {})
    if host:
        hosts[inner] = host
    else:
        hosts.pop(inner, None)
    if not hosts:
        del index[outer]
