"""A subdomain's whole inventory, the --devices file with its amendments, and its effect on the registry."""

import hmac
import secrets
from functools import cached_property
from pathlib import Path

from floodward.access.amendments import read_amendments
from floodward.access.inventory import AT_SITE, Listing, read_inventory
from floodward.access.private_files import keep_private, write_private
from floodward.access.registry import Registry
from floodward.errors import FloodwardError
from floodward.state import Device

KEY_FILE = "credential.key"


class Listings:
    def __init__(self, file: Path | None, folder: Path, subdomain: str) -> None:
        self._folder = folder
        self._subdomain = subdomain
        self._from_file = read_inventory(file) if file else None
        if file and any(one.secret not in ("", AT_SITE) for one in self._from_file or ()):
            keep_private(file)
        self.by_mac: dict[str, Listing] = {}
        self.reread()

    def reread(self) -> bool:
        """Take in the amendments. Returns whether any listing has changed."""
        amendments, before = read_amendments(self._folder), self.by_mac
        self._revoked, self._identities = amendments.revoked, amendments.identities
        self.by_mac = {one.mac: one for one in [*(self._from_file or ()), *amendments.added]}
        return self.by_mac != before

    def secrets(self) -> dict[str, str]:
        return {mac: one.secret for mac, one in self.by_mac.items() if one.secret not in ("", AT_SITE)}

    def register(self, registry: Registry) -> None:
        """Make these the listed devices. Without a file, those of the last one stay."""
        devices = [
            Device(mac, one.name, "listed", fixed=[*one.addresses]) for mac, one in self.by_mac.items()
        ]
        if self._from_file is None:
            earlier = (one for one in registry.devices.values() if one.standing == "listed")
            devices += [device for device in earlier if device.mac not in self.by_mac]
        registry.start(devices)
        for mac, one in self.by_mac.items():
            device, credential = registry.devices[mac], self._credential(one)
            if (device.credential, device.secured, device.home) != (credential, bool(one.secret), ""):
                device.credential, device.secured = credential, bool(one.secret)
                device.home = device.visiting = ""
                registry.unseat(device)
        self.apply_revocations(registry)

    def apply_revocations(self, registry: Registry) -> None:
        if forgotten := self._revoked.keys() - registry.devices.keys():
            for mac in forgotten:
                device = registry.devices[mac] = Device(mac, self._revoked[mac], "approved", self._subdomain)
                device.secured, device.identity = mac in self._identities, self._identities.get(mac, "")
            registry.start(None)
        for mac in self._revoked:
            if not (device := registry.devices[mac]).revoked:
                device.revoked, device.visiting = True, ""
                registry.unseat(device)
                registry.approve(mac)  # or it would be forgotten when room is short
        for device in list(registry.devices.values()):
            if device.revoked and device.mac not in self._revoked:
                device.revoked = False
                registry.changed(device.mac)

    def _credential(self, listing: Listing) -> str:
        """It is stored, to tell after a restart that a secret has changed. The key rules out guessing."""
        if not listing.secret:
            return ""
        return hmac.digest(self._key, f"{listing.name}\n{listing.secret}".encode(), "sha256")[:12].hex()

    @cached_property
    def _key(self) -> bytes:
        path = self._folder / KEY_FILE
        if not path.exists():
            write_private(path, secrets.token_bytes(32))
        try:
            return path.read_bytes()
        except OSError as error:
            raise FloodwardError(f"cannot read {path}: {error.strerror}") from error
