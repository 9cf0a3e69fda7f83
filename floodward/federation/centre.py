"""The central controller: the backbone's switches, the locate exchange, and the relay of hosts and blocks."""

import logging
from collections.abc import Iterator
from typing import Any, NamedTuple

from floodward.config import Settings
from floodward.federation import messages
from floodward.federation.bus import TO_ALL, Bus, channel_from, channel_to, without_password
from floodward.federation.directory import Directory
from floodward.federation.messages import Message
from floodward.federation.private_redis import PrivateRedis
from floodward.kernel import Array
from floodward.openflow import pipeline, probes
from floodward.openflow.fabric import Fabric
from floodward.openflow.rules import Rule
from floodward.openflow.switch import Switch
from floodward.packets.batch import Frames
from floodward.state import Host, Place, Store

log = logging.getLogger(__name__)


class Centre:
    def __init__(self, settings: Settings) -> None:
        self._store = Store(settings.state_dir)
        self._redis = None if settings.bus else PrivateRedis(self._store.folder)
        self._url = self._redis.url if self._redis else str(settings.bus)
        self._bus = Bus(self._url, [channel_from("*")], self._call_roll, self._receive)
        self._directory = Directory(self._store, self._update)
        self._ports: dict[str, Place] = {}
        self.fabric = Fabric(self._store, pipeline.backbone_switch())
        self.fabric.changed = self._update_all

    def start(self) -> None:
        log.info(
            "subdomains join with: --name NAME --backbone PORTNAME --bus %s", without_password(self._url)
        )
        self._bus.start()

    def stop(self) -> None:
        self._bus.stop()
        if self._redis:
            self._redis.stop()
        self._store.close()

    def connect(self, channel: Any) -> None:
        channel.receiver = _Receiver(self.fabric, self.fabric.connect(channel))

    def tick(self) -> None:
        self.fabric.tick()
        if self._redis:
            self._redis.keep_alive()
        for request in self._store.requests():
            if request.action == "reset":
                for subdomain in self._directory.lists():
                    self._relay_list(subdomain, [])
                self._call_roll()

    def _call_roll(self) -> None:
        self._bus.publish(TO_ALL, messages.RollCall())

    def _receive(self, sender: str, message: Message) -> None:
        match message:
            case messages.Join(hosts):
                self._relay_list(sender, hosts)
                for subdomain, known in self._directory.lists().items():
                    self._bus.publish(channel_to(sender), messages.Hosts(subdomain, known))
                self.fabric.probe()
            case messages.Update(subdomain, mac, host) if subdomain == sender:
                self._directory.update(sender, mac, host)
                self._bus.publish(TO_ALL, message)
            case messages.ProbeMe():
                self.fabric.probe()
            case messages.Heard(token) if place := self.fabric.source_of(token):
                self._attach(sender, place)
            case messages.Locate(asker) if self._home_of(asker) == sender:
                self._bus.publish(TO_ALL, message)
            case messages.Found(asker, mac) if self._home_of(mac) == sender and (
                home := self._home_of(asker)
            ):
                self._confirm(home, message, list(self.fabric.switches.values()))

    def _relay_list(self, subdomain: str, hosts: list[Host]) -> None:
        self._directory.replace(subdomain, hosts)
        self._bus.publish(TO_ALL, messages.Hosts(subdomain, hosts))

    def _home_of(self, mac: str) -> str | None:
        host = self._directory.certified(mac)
        return host.subdomain if host else None

    def _confirm(self, subdomain: str, found: messages.Found, unsure: list[Switch]) -> None:
        """Only once the backbone holds both hosts' rules, or it would drop the waiting packet."""
        if unsure:
            unsure[0].once_applied(lambda: self._confirm(subdomain, found, unsure[1:]))
        else:
            self._bus.publish(channel_to(subdomain), found)

    def _attach(self, subdomain: str, place: Place) -> None:
        if self._ports.get(subdomain) != place:
            self._ports = {name: port for name, port in self._ports.items() if port != place}
            self._ports[subdomain] = place
            log.info("subdomain %s is behind %s", subdomain, place.name)
            self._update_all()

    def _update_all(self) -> None:
        self._ports = {name: place for name, place in self._ports.items() if self.fabric.is_up(place)}
        for mac in self._directory.macs():
            self._update(mac)

    def _update(self, mac: str) -> None:
        for switch in self.fabric.switches.values():
            switch.set_rules(mac, self._rules(switch, mac))

    def _rules(self, switch: Switch, mac: str) -> Iterator[Rule]:
        place = self._ports.get(self._home_of(mac) or "")
        if place is None:
            return
        if port := self.fabric.toward(switch, place):
            yield pipeline.route(mac, port, then=None)
        if place.switch == switch.id:
            if ban := self._directory.block_on(mac):
                yield pipeline.block({"in_port": place.port, "eth_src": mac}, ban.until)
            yield pipeline.certified(place.port, mac)


class _Receiver(NamedTuple):
    fabric: Fabric
    switch: Switch

    def traffic(self, frames: Frames, tickets: Array) -> None:
        """The backbone inspects nothing."""

    def question(self, packet_in: Any) -> None:
        if place := self.fabric.places.get((self.switch.id, packet_in.match["in_port"])):
            self.fabric.hear(probes.token_in(bytes(packet_in.data)), place)
