"""The centre's decisions, as one controller looks them up. They are stored, for when the bus is down."""

import logging
import time
from collections.abc import Callable, Iterator

from floodward import state
from floodward.federation.ledger import occupied_by
from floodward.federation.messages import Record
from floodward.openflow.pacing import Notices
from floodward.state import Attachment, Ban, Host, OutsideBan, Pardon, Store
from floodward.subdomain.enforcer import reason_for

log = logging.getLogger(__name__)


class Directory:
    def __init__(self, store: Store, here: str = "") -> None:
        """A subdomain gives its name, and then finds only other subdomains' hosts as certified."""
        self._here = here
        self.changed: Callable[[Record | None, Record | None], None] = lambda old, new: None
        self.hosts: dict[str, Host] = {}
        self.others: dict[str, OutsideBan | Pardon | Attachment] = {}
        self._store = store
        self._by_address: dict[str, tuple[Host, ...]] = {}
        self._notices = Notices(log)
        for host in state.read(store.folder, Host):
            self._index(host.key, host)
        self.others |= {one.key: one for one in state.read(store.folder, OutsideBan)}
        self.others |= {one.key: one for one in state.read(store.folder, Pardon)}
        self.others |= {one.key: one for one in state.read(store.folder, Attachment)}

    def __iter__(self) -> Iterator[Record]:
        return iter([*self.hosts.values(), *self.others.values()])

    def certified(self, mac_or_address: str) -> Host | None:
        hosts = (
            [self.hosts[mac_or_address]] if mac_or_address in self.hosts else self.occupants(mac_or_address)
        )
        return next((host for host in hosts if host.present and host.subdomain != self._here), None)

    def is_taken(self, mac_or_address: str) -> bool:
        """Whether it is in use in another subdomain, or kept there for a device in the inventory."""
        hosts = self.occupants(mac_or_address)
        is_kept = any(self._here not in (host.subdomain, host.home) for host in hosts)
        return is_kept or self.certified(mac_or_address) is not None

    def occupants(self, address: str) -> tuple[Host, ...]:
        return self._by_address.get(address, ())

    def bans_on(self, mac: str) -> list[Ban]:
        host = self.hosts.get(mac)
        return [ban for ban in host.bans if ban.until > time.time()] if host else []

    def block_on(self, mac: str) -> Ban | None:
        """The longest of those that stop the whole device."""
        return max(
            (ban for ban in self.bans_on(mac) if ban.key == mac), key=lambda ban: ban.until, default=None
        )

    def put(self, key: str, record: Record | None) -> None:
        old = self.hosts.get(key) or self.others.get(key)
        either = record or old
        if either is None or record == old:
            return
        self._index(key, record)
        self._store.put(type(either), key, record)
        self.changed(old, record)
        if isinstance(record, Host):
            for ban in record.bans:
                if not (isinstance(old, Host) and ban in old.bans):
                    self._announce(ban, f"{record.name} ({ban.source}, {record.mac})")
        elif isinstance(record, OutsideBan):
            self._announce(record.ban, f"{record.ban.source or 'many sources'} outside")

    def _index(self, key: str, record: Record | None) -> None:
        self.others.pop(key, None)
        for address in occupied_by(self.hosts.pop(key, None)):
            if others := tuple(host for host in self._by_address.pop(address, ()) if host.mac != key):
                self._by_address[address] = others
        if isinstance(record, Host):
            self.hosts[key] = record
            for address in occupied_by(record):
                self._by_address[address] = (*self.occupants(address), record)
        elif isinstance(record, OutsideBan | Pardon | Attachment):
            self.others[key] = record

    def _announce(self, ban: Ban, sender: str) -> None:
        if self._notices.due((ban.subdomain, ban.key, ban.since)):
            what = sender if ban.scope == "sender" else f"some traffic from {sender}"
            log.warning("subdomain %s blocked %s %s", ban.subdomain, what, reason_for(ban))
