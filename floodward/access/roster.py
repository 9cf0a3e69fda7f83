"""Every device that the controllers of a state folder know, as the command line shows it."""

import time
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Literal

import msgspec
from msgspec.structs import replace

from floodward import state
from floodward.access.addresses import as_address, canonical_mac
from floodward.errors import FloodwardError
from floodward.state import Ban, Device, Host, OutsideBan, Stranger

Status = Literal["admitted", "waiting", "blocked", "revoked", "unauthenticated"]


class Entry(msgspec.Struct, frozen=True):
    name: str
    mac: str
    addresses: list[str]
    status: Status
    authentication: Literal["802.1X", "MAC"]
    subdomain: str
    remote: bool  # another subdomain's device, known from the bus
    present: bool
    port: str | None
    attack: str | None
    blocked_since: float | None
    blocked_until: float | None


def as_host(device: Device, bans: tuple[Ban, ...]) -> Host:
    return Host(
        device.subdomain,
        device.mac,
        device.name,
        tuple(device.addresses),
        device.present,
        bans,
        secured=device.secured,
        revoked=device.revoked,
        home=device.home,
        visiting=device.visiting,
        fixed=tuple(device.fixed),
        leases=dict(device.leases),
        vlans=dict(device.vlans),
        identity=device.identity if device.revoked else "",
    )


def is_called(one: Device | Host | Entry, who: str) -> bool:
    return who == one.name or not {one.mac, *one.addresses}.isdisjoint(_spellings(who))


@lru_cache
def _spellings(who: str) -> tuple[str | None, str | None]:
    return canonical_mac(who), as_address(who)


def mac_among(found: Sequence[Device | Entry], who: str) -> str:
    """Of the devices that `who` fits, one that is present goes first."""
    found = [device for device in found if device.present] or found
    if len({device.mac for device in found}) > 1:
        choices = ", ".join(sorted({f"{device.name} ({device.mac})" for device in found}))
        raise FloodwardError(f"{who!r} could be any of {choices}: give the MAC")
    return found[0].mac


def roster(top: Path) -> list[Entry]:
    return roster_of(state.folders(top))


def roster_of(folders: list[Path]) -> list[Entry]:
    entries: dict[tuple[str, str], Entry] = {}
    for folder in folders:
        running = state.in_use(folder)
        statuses = state.read(folder, state.Status)
        monitoring = {status.subdomain for status in statuses if status.monitor}
        heard = {name for status in statuses for name in status.in_touch or ()}
        bans: dict[str | None, tuple[Ban, ...]] = {}
        for ban in known_blocks(folder):
            if ban.subdomain not in monitoring:
                bans[ban.mac] = (*bans.get(ban.mac, ()), ban)
        is_told = running and not any(status.standby for status in statuses)  # or its strangers are stale
        for stranger in state.read(folder, Stranger) if is_told else ():
            entries.setdefault(
                (stranger.subdomain, stranger.mac), _waiting(stranger, stranger.subdomain in heard)
            )
        for host in state.read(folder, Host):
            entry = _entry(replace(host, bans=bans.get(host.mac, ())), None, running)
            entries.setdefault((host.subdomain, host.mac), entry)
        for device in state.read(folder, Device):
            host = as_host(device, bans.get(device.mac, ()))
            entries[host.subdomain, host.mac] = _entry(host, device, running)
    present = {entry.mac for entry in entries.values() if entry.present and entry.status != "waiting"}
    current = [entry for entry in entries.values() if entry.present or entry.mac not in present]
    return sorted(current, key=lambda entry: (entry.remote, entry.subdomain, entry.name))


def known_blocks(folder: Path) -> list[Ban]:
    """A controller's own blocks, ended ones too, and those in force that others have told it of."""
    relayed = [ban for host in state.read(folder, Host) for ban in host.bans]
    relayed += [record.ban for record in state.read(folder, OutsideBan)]
    return sorted(state.read(folder, Ban) + relayed, key=lambda ban: ban.since)


def _status(host: Host, device: Device | None, ban: Ban | None) -> Status:
    if host.revoked:
        return "revoked"
    if ban:
        return "blocked"
    if device and not device.admitted:
        return "waiting"
    return "unauthenticated" if host.secured and not host.present else "admitted"


def _waiting(stranger: Stranger, is_heard: bool) -> Entry:
    return Entry(
        name=stranger.name,
        mac=stranger.mac,
        addresses=list(stranger.addresses),
        status="waiting",
        authentication="MAC",
        subdomain=stranger.subdomain,
        remote=True,
        present=stranger.present and is_heard,
        port=stranger.port,
        attack=None,
        blocked_since=None,
        blocked_until=None,
    )


def _entry(host: Host, device: Device | None, running: bool) -> Entry:
    ban = next((ban for ban in host.bans if ban.key == host.mac and ban.until > time.time()), None)
    return Entry(
        name=host.name,
        mac=host.mac,
        addresses=list(host.addresses),
        status=_status(host, device, ban),
        authentication="802.1X" if host.secured else "MAC",
        subdomain=host.subdomain,
        remote=device is None,
        present=host.present and running,
        port=device.place.name if device and device.place else None,
        attack=ban.attack if ban else None,
        blocked_since=ban.since if ban else None,
        blocked_until=ban.until if ban else None,
    )
