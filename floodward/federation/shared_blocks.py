"""Other subdomains' blocks, on this subdomain's switches."""

import time
from collections.abc import Iterator

from floodward.access.bans import from_address
from floodward.federation.directory import Directory
from floodward.federation.ledger import follows
from floodward.openflow import pipeline
from floodward.openflow.rules import Rule
from floodward.openflow.switch import Switch
from floodward.state import Ban, OutsideBan
from floodward.subdomain.controller import Subdomain
from floodward.subdomain.enforcer import rules_of


class SharedBlocks:
    def __init__(self, subdomain: Subdomain, directory: Directory) -> None:
        self._subdomain = subdomain
        self._directory = directory

    def update(self, key: str) -> None:
        if not self._subdomain.settings.monitor:
            for switch in self._subdomain.fabric.switches.values():
                wanted = self._on_device if key in self._directory.hosts else self._on_outsider
                switch.set_rules(("shared ban", key), wanted(switch, key))
            self._subdomain.replies.watch(("shared ban", key), self._outside_ban(key))

    def update_all(self) -> None:
        blocked = [host.mac for host in self._directory.hosts.values() if host.bans]
        for key in [*blocked, *self._directory.others]:
            self.update(key)

    def _on_device(self, switch: Switch, mac: str) -> Iterator[Rule]:
        device, backbone = self._subdomain.registry.devices.get(mac), self._subdomain.network.backbone
        if device and self._subdomain.allowed.covers(device):
            return
        for ban in self._directory.bans_on(mac):
            if ban.key == mac and follows(ban):  # on every port, so that it is there before the device is
                yield pipeline.block({"eth_src": mac}, ban.until)
            elif ban.key == mac and backbone and backbone.switch == switch.id:
                yield pipeline.block({"in_port": backbone.port, "eth_src": mac}, ban.until)
            elif device and follows(ban):
                rule = pipeline.limit if ban.action == "limit" else pipeline.block
                yield rule({**ban.match, "eth_src": mac}, ban.until)

    def _outside_ban(self, key: str) -> Ban | None:
        """Only whole senders: a narrower block concerns one victim, and is not safe at another's uplink."""
        record = self._directory.others.get(key)
        ban = record.ban if isinstance(record, OutsideBan) else None
        if not (ban and ban.source and (ban.scope, ban.action) == ("sender", "drop")):
            return None
        return None if ban.until <= time.time() or self._subdomain.allowed.covers_address(ban.source) else ban

    def _on_outsider(self, switch: Switch, key: str) -> Iterator[Rule]:
        if not ((ban := self._outside_ban(key)) and ban.source):
            return
        for uplink in self._subdomain.network.uplinks:
            if uplink.switch == switch.id:
                yield from rules_of(ban, {"in_port": uplink.port, **from_address(ban.source)})
