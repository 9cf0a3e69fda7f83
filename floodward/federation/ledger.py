"""The centre's decisions: from what each subdomain claims about a MAC, the one record that all go by.

A device's *home* is the first subdomain to have admitted it. Only the home names it, revokes it or vouches
for its authentication. On a bus without users, one that has its secret goes before one that has not.
Its *holder* is the subdomain where it is, or last was.
"""

from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from floodward.state import Ban, Host

Claims = dict[str, Host]  # by subdomain; of those that are present, the earliest first


def home_of(host: Host) -> str:
    return host.home or host.subdomain


def occupied_by(host: Host | None) -> tuple[str, ...]:
    """The addresses that no other subdomain may give away."""
    return () if host is None else host.addresses if host.present else host.fixed


def follows(ban: Ban) -> bool:
    """Whether a block goes with its device to another port."""
    return ban.place is None


def claims_behind(host: Host) -> Iterator[Host]:
    """Claims that lead to this decision. They stand in for subdomains that a new centre has yet to hear."""
    for name in dict.fromkeys([host.subdomain, home_of(host), *(ban.subdomain for ban in host.bans)]):
        yield replace(
            host,
            subdomain=name,
            home="" if name == home_of(host) else home_of(host),
            present=host.present and name == host.subdomain,
            bans=tuple(ban for ban in host.bans if ban.subdomain == name),
        )


class Ledger:
    """It does no I/O and reads no clock."""

    def __init__(
        self, earlier: Iterable[Host], decided: Callable[[str, Host | None], None], has_users: bool
    ) -> None:
        """On a bus without users any subdomain can speak for a home, so its own word is enough."""
        self._has_users = has_users
        self._decided = decided
        self._decisions: dict[str, Host] = {}
        self._claims: dict[str, Claims] = {}
        self._macs_of: dict[str, set[str]] = {}
        self._occupants: dict[str, set[str]] = {}  # MACs, by address
        self._refused: dict[str, set[str]] = {}  # likewise
        self._heard: set[str] = set()
        self._lapsed: set[str] = set()
        for host in earlier:
            self._index(host.mac, host)
            for claim in claims_behind(host):
                self._note(claim.subdomain, host.mac, claim)

    def claim(self, subdomain: str, mac: str, host: Host | None) -> None:
        self._note(subdomain, mac, host)
        self._settle([mac])

    def set_standing(self, subdomain: str, is_heard: bool, has_lapsed: bool) -> None:
        """The claims of a subdomain that is not heard may be out of date. Those of a lapsed one are void."""
        was_heard, had_lapsed = subdomain in self._heard, subdomain in self._lapsed
        for group, belongs in ((self._heard, is_heard), (self._lapsed, has_lapsed)):
            (group.add if belongs else group.discard)(subdomain)
        if has_lapsed != had_lapsed:
            self._settle(self._macs_of.get(subdomain, ()))
        elif is_heard and not was_heard:
            self._settle(mac for mac in self._macs_of.get(subdomain, ()) if len(self._claims[mac]) > 1)

    def _note(self, subdomain: str, mac: str, host: Host | None) -> None:
        claims, macs = self._claims.setdefault(mac, {}), self._macs_of.setdefault(subdomain, set())
        old = claims.get(subdomain)
        for address in (*old.addresses, *old.fixed) if old else ():
            self._refused.get(address, set()).discard(mac)  # deciding again puts it back, if need be
        if old and not (host and host.present == old.present):
            del claims[subdomain]
        if host:
            claims[subdomain] = host
            macs.add(mac)
        else:
            macs.discard(mac)
            if not claims:
                del self._claims[mac]

    def _settle(self, macs: Iterable[str]) -> None:
        due = list(macs)
        for mac in due:
            old, new = self._decisions.get(mac), self._decide(mac)
            if new != old:
                self._index(mac, new)
                self._decided(mac, new)
                for address in occupied_by(old):
                    due += self._refused.pop(address, ())

    def _index(self, mac: str, host: Host | None) -> None:
        for address in occupied_by(self._decisions.pop(mac, None)):
            self._occupants[address].remove(mac)
            if not self._occupants[address]:
                del self._occupants[address]
        if host:
            self._decisions[mac] = host
            for address in occupied_by(host):
                self._occupants.setdefault(address, set()).add(mac)

    def _decide(self, mac: str) -> Host | None:
        claims, old = self._claims.get(mac, {}), self._decisions.get(mac)
        homes = {name: claim for name, claim in claims.items() if not claim.home}
        if not homes:
            return None
        home = homes.get(home_of(old) if old else "") or next(iter(homes.values()))
        secured = next((claim for claim in homes.values() if claim.secured), None)
        if secured and not (home.secured or home.revoked or self._has_users):
            home, old = secured, None  # the addresses and blocks so far may be those of a copy
        last = claims.get(old.subdomain if old else "", home)
        present = next((claim for claim in claims.values() if self._may_hold(claim, home, last)), None)
        holder = present or last
        return replace(
            home,
            subdomain=holder.subdomain,
            home="" if holder is home else home.subdomain,
            present=present is not None,
            addresses=self._free(holder.addresses, home) if present else holder.addresses,
            fixed=() if home.subdomain in self._lapsed else self._free(home.fixed, home),
            leases=holder.leases,
            vlans=holder.vlans,
            bans=tuple(self._bans(claims, home, holder, old.bans if old else ())),
        )

    def _may_hold(self, claim: Host, home: Host, last: Host) -> bool:
        if not claim.present or claim.subdomain in self._lapsed or home.revoked:
            return False
        if home.secured:
            lists_it_too = claim.secured and not claim.home and not self._has_users
            return claim is home or claim.subdomain == home.visiting or lists_it_too
        # A silent subdomain may have got its device back since we last heard from it.
        is_let_go = last.subdomain in self._heard or last.subdomain in self._lapsed
        return claim is last or not claim.home or is_let_go

    def _free(self, addresses: tuple[str, ...], home: Host) -> tuple[str, ...]:
        free = []
        for address in dict.fromkeys(addresses):
            others = (self._decisions[mac] for mac in self._occupants.get(address, ()) if mac != home.mac)
            if any(other.present or home_of(other) != home.subdomain for other in others):
                self._refused.setdefault(address, set()).add(home.mac)
            else:
                free.append(address)
        return tuple(free)

    @staticmethod
    def _bans(claims: Claims, home: Host, holder: Host, standing: tuple[Ban, ...]) -> Iterator[Ban]:
        """A block is its issuer's to lift. A subdomain that never held the device cannot add one."""
        for name in sorted(claims):
            claim = claims[name]
            for ban in claim.bans:
                if claim is holder or (follows(ban) and (claim is home or ban in standing)):
                    yield ban
