"""What `floodward devices` does to the state folders, whether or not their controllers run."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from ipaddress import ip_interface
from pathlib import Path
from typing import NamedTuple

from floodward import home, state
from floodward.access.addresses import canonical_mac
from floodward.access.amendments import FILE, amending, read_amendments
from floodward.access.dot1x.supplicant import new_secret
from floodward.access.inventory import Listing, listing
from floodward.access.listings import Listings
from floodward.access.registry import MAX_DEVICES, Registry
from floodward.access.roster import is_called, mac_among
from floodward.config import CENTRE
from floodward.errors import FloodwardError
from floodward.state import Device, Host, Store


class Known(NamedTuple):
    folder: Path
    device: Device


def known_devices(top: Path) -> list[Known]:
    return [Known(folder, one) for folder in state.folders(top) for one in state.read(folder, Device)]


def find(top: Path, known: list[Known], who: str, shut_out: bool) -> list[Known]:
    """Every record of one device. Of several that fit, take the one that is, or is not, `shut_out`."""
    found = [device for _, device in known if is_called(device, who)]
    if not found:
        hosts = (one for folder in state.folders(top) for one in state.read(folder, Host))
        for host in (one for one in hosts if is_called(one, who)):
            raise FloodwardError(
                f"{who!r} belongs to subdomain {host.home or host.subdomain}: give that one's --state-dir"
            )
        raise FloodwardError(f"no device {who!r} is known in {top}: see `floodward devices list`")
    found = [device for device in found if (device.revoked or not device.admitted) == shut_out] or found
    mac = mac_among(found, who)
    return [one for one in known if one.device.mac == mac]


def approve(known: list[Known], chosen: list[Known]) -> None:
    revived = [one for one in chosen if one.device.revoked]
    if revived:
        _check_not_replaced(known, revived)
    _set_revoked(revived, False)
    for folder, devices in _by_folder(chosen).items():
        if macs := tuple(device.mac for device in devices if not device.secured):
            state.submit(folder, state.Request("approve", macs))


def revoke(chosen: list[Known]) -> None:
    _set_revoked(chosen, True)


def add(top: Path, name: str, words: Sequence[str]) -> tuple[Path, Listing]:
    """Store a device, given its MAC and addresses, with a new secret. It takes effect with `announce`."""
    known = known_devices(top)
    macs = [word for word in words if canonical_mac(word) and not _as_address(word)]
    macs = macs or [word for word in words[:1] if not _as_address(word)]  # a mistyped one
    if len(set(map(canonical_mac, macs))) > 1:
        raise FloodwardError("give one MAC: add each device by itself")
    addresses = [word for word in words if word not in macs]
    mac = macs[0] if macs else _known_mac(known, name, addresses)
    same = [one for one in known if one.device.mac == canonical_mac(mac)]
    addresses = addresses or [address for _, device in same for address in device.fixed]
    try:
        new = listing(name, mac, " ".join(addresses), new_secret())
    except ValueError as fault:
        raise FloodwardError(str(fault)) from None
    folder = _folder_for(top, same)
    try:
        home.make_dir(folder)
    except OSError as error:
        raise FloodwardError(f"cannot make {folder}: {error.strerror}") from error
    with amending(folder) as amendments:
        listed = [
            Listing(device.mac, device.name, tuple(device.fixed), "yes" * device.secured)
            for _, device in known
            if device.standing == "listed" and not device.revoked
        ]
        _check_free(new, [one for one in listed + amendments.added if one.mac not in amendments.revoked])
        amendments.added = [one for one in amendments.added if one.mac != new.mac] + [new]
        amendments.revoked.pop(new.mac, None)
        amendments.identities.pop(new.mac, None)
        own = {device.mac for where, device in known if where == folder and device.standing == "listed"}
        if len(own | {one.mac for one in amendments.added}) > MAX_DEVICES:
            raise FloodwardError(f"a subdomain holds up to {MAX_DEVICES} devices")
    _set_revoked([one for one in same if one.folder != folder and one.device.revoked], False)
    return folder, new


def announce(folder: Path, macs: Iterable[str]) -> None:
    """Bring the amendments about these devices into effect."""
    if state.in_use(folder):
        state.submit(folder, state.Request("reload"))
        return
    with closing(Store(folder)) as store:
        devices = state.read(folder, Device)
        subdomain = devices[0].subdomain if devices else ""
        registry = Registry(devices, subdomain)
        Listings(None, folder, subdomain).register(registry)
        for mac in macs:
            store.put(Device, mac, registry.devices.get(mac))


def restore_amendments(folder: Path) -> None:
    """After a reset, so that the added and the revoked can be listed and named before the next start."""
    amendments = read_amendments(folder)
    if macs := [*amendments.revoked, *(one.mac for one in amendments.added)]:
        announce(folder, macs)


def _as_address(word: str) -> str | None:
    try:
        return str(ip_interface(word).ip)
    except ValueError:
        return None


def _known_mac(known: list[Known], name: str, addresses: list[str]) -> str:
    """Of the device that has this name, or else one of these addresses."""
    wanted = set(map(_as_address, addresses))
    found = [device for _, device in known if device.name == name]
    found = found or [device for _, device in known if wanted.intersection(device.addresses)]
    if len({device.mac for device in found}) != 1:
        raise FloodwardError(f"give the MAC of {name!r} too: floodward devices add NAME MAC")
    return found[0].mac


def _check_not_replaced(known: list[Known], revived: list[Known]) -> None:
    """`add` gives a revoked device's name and addresses to another, so both cannot be in force."""
    added = {one.mac for folder in _by_folder(known) for one in read_amendments(folder).added}
    back = {device.mac for _, device in revived}
    rivals = [one for one in known if one.device.standing == "listed"]
    rivals = [one for one in rivals if one.device.mac in back or not one.device.revoked]
    for folder, old in revived:
        for where, new in rivals:
            clashes = new.name == old.name or any(address in new.fixed for address in old.fixed)
            if clashes and new.mac != old.mac and (where == folder or new.mac in added):
                raise FloodwardError(
                    f"{old.name} ({old.mac}) was replaced by {new.name} ({new.mac}), which has its name "
                    "or address. To bring it back, revoke that one and approve this one by its MAC"
                )


def _check_free(new: Listing, others: list[Listing]) -> None:
    for other in others:
        holder = f"{other.name} ({other.mac})"
        if other.mac == new.mac:
            if other.secret:
                raise FloodwardError(
                    f"{holder} has a secret. To replace it, revoke the device and add it again"
                )
        elif other.name == new.name:
            raise FloodwardError(f"that name is taken by {holder}: choose another, or revoke that device")
        elif shared := set(other.addresses) & set(new.addresses):
            raise FloodwardError(f"{min(shared)} belongs to {holder}")


def _folder_for(top: Path, same: list[Known]) -> Path:
    own = [one for one in same if not one.device.home]
    homes = [folder for folder, device in own if device.standing == "listed"] or [one.folder for one in own]
    if same and not own:
        raise FloodwardError(f"that device belongs to subdomain {same[0].device.home}: add it there")
    folders = homes or [folder for folder in state.folders(top) if folder == top or folder.name != CENTRE]
    folders = [folder for folder in folders if state.in_use(folder)] or folders
    if len(folders) > 1 and (top / FILE).exists() and not state.read(top, Device):
        folders = [folder for folder in folders if folder != top]  # a subdomain has taken over what it held
    if len(folders) > 1:
        choices = " or ".join(map(str, folders))
        raise FloodwardError(f"say which subdomain is its home, with --state-dir {choices}")
    return folders[0] if folders else top


def _set_revoked(chosen: list[Known], revoked: bool) -> None:
    by_folder = _by_folder(chosen)
    for folder, devices in by_folder.items():
        with amending(folder) as amendments:
            for device in devices:
                amendments.revoked.pop(device.mac, None)
                amendments.identities.pop(device.mac, None)
                if revoked:
                    amendments.revoked[device.mac] = device.name
                    if device.secured:
                        amendments.identities[device.mac] = device.identity or device.name
    for folder, devices in by_folder.items():
        announce(folder, [device.mac for device in devices])


def _by_folder(chosen: list[Known]) -> dict[Path, list[Device]]:
    by_folder: dict[Path, list[Device]] = {}
    for folder, device in chosen:
        by_folder.setdefault(folder, []).append(device)
    return by_folder
