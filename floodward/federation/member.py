"""A subdomain that has joined others."""

import time

from floodward.access.roster import as_host
from floodward.config import Settings
from floodward.federation import messages
from floodward.federation.bus import TO_ALL, Bus, channel_from, channel_to
from floodward.federation.directory import Directory
from floodward.federation.messages import Locate, Message
from floodward.openflow import pipeline
from floodward.openflow.pacing import Allowance
from floodward.openflow.subdomain import Subdomain
from floodward.state import Ban, Device, Host, Place

LOCATES_PER_S, LOCATE_BURST = 50, 250  # for each device
PROBES_PER_S, PROBE_BURST = 200, 500  # for each asking subdomain
SOUGHT_FOR_S = 1
MAX_SOUGHT = 1024


class Member(Subdomain):
    def __init__(self, settings: Settings, url: str) -> None:
        self._bus = Bus(url, [TO_ALL, channel_to(settings.name)], self._join, self._receive)
        super().__init__(settings)
        self._directory = Directory(self.store, self._host_changed)
        self._shared: dict[str, Host] = {}
        self._sought: dict[Locate, float] = {}
        self._locates: dict[str, Allowance] = {}
        self._probes: dict[str, Allowance] = {}
        self._backbone: Place | None = None
        self.resolver.peers = self
        self.registry.is_elsewhere = lambda subject: self._directory.certified(subject) is not None
        for mac in self.registry.devices:
            self.share(mac)

    def start(self) -> None:
        super().start()
        self._bus.start()

    def stop(self) -> None:
        self._bus.stop()
        super().stop()

    def ports_changed(self) -> None:
        super().ports_changed()
        for mac in self._directory.macs():
            self._host_changed(mac)
        if self.network.backbone not in (None, self._backbone):
            self._say(messages.ProbeMe())
        self._backbone = self.network.backbone

    def mac_of(self, address: str) -> str | None:
        host = self._directory.certified(address)
        return host.mac if host else None

    def locate(self, asker: str, address: str, mac: str | None) -> None:
        if asker not in self._shared:
            return
        if not self._bus.is_up:
            self._located(self._directory.certified(mac or address))  # nobody to ask: go by what we were told
        elif self._locates.setdefault(asker, Allowance(LOCATES_PER_S, LOCATE_BURST)).take():
            self._say(Locate(asker, address, mac))

    def hear_probe(self, token: bytes) -> None:
        self._say(messages.Heard(token))

    def share(self, mac: str) -> None:
        device = self.registry.devices.get(mac)
        bans = () if self.settings.monitor else self.bans.against(mac)
        host = as_host(device, bans) if device and device.admitted and (device.present or bans) else None
        if host == self._shared.get(mac):
            return
        if host:
            self._shared[mac] = host
        else:
            del self._shared[mac]
            self._locates.pop(mac, None)
        self._say(messages.Update(self.settings.name, mac, host))
        for locate, deadline in list(self._sought.items()):
            if time.monotonic() > deadline or self._confirm(locate):
                del self._sought[locate]

    def share_ban(self, ban: Ban) -> None:
        if ban.mac:
            self.share(ban.mac)

    def _say(self, message: Message) -> None:
        self._bus.publish(channel_from(self.settings.name), message)

    def _join(self) -> None:
        self._say(messages.Join(list(self._shared.values())))

    def _receive(self, channel: str, message: Message) -> None:
        match message:
            case messages.RollCall():
                self._join()
            case messages.Hosts(subdomain, hosts) if subdomain != self.settings.name:
                self._directory.replace(subdomain, hosts)
            case messages.Update(subdomain, mac, host) if subdomain != self.settings.name:
                self._directory.update(subdomain, mac, host)
            case Locate():
                self._seek(message)
            case messages.Found(mac=mac):
                self._located(self._directory.certified(mac))

    def _located(self, host: Host | None) -> None:
        if host:
            self.network.set_remote(host.mac, True)
            self.resolver.found(host.mac, host.addresses)

    def _seek(self, locate: Locate) -> None:
        asker = self._directory.certified(locate.asker)
        if asker is None or self._confirm(locate) or self._directory.certified(locate.mac or locate.address):
            return
        if self._probes.setdefault(asker.subdomain, Allowance(PROBES_PER_S, PROBE_BURST)).take():
            self._sought.pop(locate, None)
            self._sought[locate] = time.monotonic() + SOUGHT_FOR_S
            if len(self._sought) > MAX_SOUGHT:
                del self._sought[next(iter(self._sought))]
            self.resolver.probe_for(locate.address)

    def _confirm(self, locate: Locate) -> bool:
        device: Device | None = (
            self.registry.devices.get(locate.mac) if locate.mac else self.registry.owner(locate.address)
        )
        if not (device and device.admitted and device.present and self._directory.certified(locate.asker)):
            return False
        self.network.set_remote(locate.asker, True)
        self._say(messages.Found(locate.asker, device.mac))
        return True

    def _host_changed(self, mac: str) -> None:
        if self._directory.certified(mac) is None:
            self.network.set_remote(mac, False)
        ban = None if self.settings.monitor else self._directory.block_on(mac)
        if backbone := self.network.backbone:
            # A copy of the owner's rule, in case its switch or the centre's should lose theirs.
            rules = [pipeline.block({"in_port": backbone.port, "eth_src": mac}, ban.until)] if ban else []
            self.fabric.switches[backbone.switch].set_rules(("remote ban", mac), rules)
