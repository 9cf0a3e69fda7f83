"""A running lab: Mininet, its controllers and its hosts' ordinary traffic. It ends with its sandbox."""

import shlex
import subprocess
import time
from collections.abc import Collection, Sequence

from mininet.net import Mininet
from mininet.node import OVSSwitch

from floodward import state
from floodward.access.dot1x.supplicant import new_secret
from floodward.console.address import dashboard_link
from floodward.errors import FloodwardError
from floodward.lab import controllers, doorway, layout, ordinary, sandbox, system
from floodward.lab.controllers import Controller
from floodward.lab.ordinary import Device

_CONNECT_S = 30


class Lab:
    def __init__(
        self,
        topology: layout.Topology,
        options: Sequence[str] | None = (),
        strangers: Collection[str] = (),
        with_secrets: bool = False,
    ) -> None:
        """Start a topology.

        `options` are flags for the subdomains' controllers; with None, every switch uses the sandbox's relay.
        `strangers` are hosts that no inventory lists. `with_secrets`, the others use 802.1X.
        """
        if not sandbox.is_inside():
            raise FloodwardError("a lab starts only inside a sandbox")
        self.subdomains = layout.subdomains_of(topology)
        self.datapath = "kernel" if _has_kernel_datapath() else "user"
        self.net = self._build(topology)
        self.devices = {host.name: Device(host.name, host.IP(), host.pid) for host in self.net.hosts}
        self.members = [
            [self.devices[name] for name in subdomain.hosts if name not in strangers]
            for subdomain in self.subdomains
        ]
        self.hubs = [members[0] for members in self.members if members]
        self.controllers: list[Controller] = []  # of the subdomains, in their order
        self.central: Controller | None = None
        self.chatter = ordinary.Chatter()
        self._secrets = {one.name: new_secret() for group in self.members for one in group if with_secrets}

        ports = dict.fromkeys(topology.switches(), sandbox.RELAY_PORT)
        if options is not None:
            ports = self._start_controllers(layout.backbone_of(topology), options)
        for name, secret in self._secrets.items():
            ordinary.authenticate(self.devices[name], name, secret)
        self._connect(ports)
        for hub in self.hubs:
            ordinary.serve(hub)
        if with_secrets:
            self._await_sessions()
        self._introduce_hosts()
        for controller in self.controllers:
            controller.wait_until("inspecting HTTP")
        doorway.publish({device.name: device.pid for device in self.devices.values()})

    def _build(self, topology: layout.Topology) -> Mininet:
        Mininet.inited = True  # or it would try to change many limits of the whole machine
        for name in topology.switches():
            topology.nodeInfo(name).update(datapath=self.datapath)
        try:
            net = Mininet(topology, switch=OVSSwitch, controller=None, autoSetMacs=True)
            net.start()
        except Exception as error:  # Mininet has no class of its own
            cause = " ".join(str(error).split())
            raise FloodwardError(f"Mininet cannot build this topology: {cause}") from error
        for host in net.hosts:
            if not host.intfs:
                raise FloodwardError(f"host {host.name} is linked to no switch")
            if self.datapath == "user":  # it forwards without filling in offloaded checksums
                host.cmd(f"ethtool -K {shlex.quote(host.defaultIntf().name)} tx off")
        return net

    def _start_controllers(self, backbone: str | None, options: Sequence[str]) -> dict[str, int]:
        """Returns each switch's OpenFlow port."""
        ports = {}
        if backbone:
            self.central = controllers.start_central()
            ports[backbone] = self.central.port
        for position, (subdomain, members) in enumerate(zip(self.subdomains, self.members, strict=True)):
            rows = [(name, self.net[name].MAC(), ip, self._secrets.get(name, "")) for name, ip, _ in members]
            self.controllers.append(controllers.start_subdomain(subdomain, position, rows, options))
            ports |= dict.fromkeys(subdomain.switches, self.controllers[-1].port)
            if position == 0:  # it fills the kernel cache for the others
                self.controllers[0].wait_until("ready")
        for controller in self._all_controllers():
            controller.wait_until("ready")
        return ports

    def _all_controllers(self) -> list[Controller]:
        return [*self.controllers, self.central] if self.central else self.controllers

    def dashboard_link(self) -> str:
        """For a browser outside, if the sandbox was started with a port to publish."""
        return dashboard_link(sandbox.dashboard_url(), (self.central or self.controllers[0]).folder)

    def check_controllers(self) -> None:
        for controller in self._all_controllers():
            controller.check()

    def _connect(self, ports: dict[str, int]) -> None:
        command = ["ovs-vsctl"]
        for switch, port in ports.items():
            command += ["--", "set-controller", switch, f"tcp:127.0.0.1:{port}"]
            command += ["--", "set", "controller", switch, "max_backoff=1000"]
        system.run(*command)
        deadline = time.monotonic() + _CONNECT_S
        for switch in ports:
            while "actions=" not in system.run("ovs-ofctl", "-O", "OpenFlow13", "dump-flows", switch):
                self.check_controllers()
                if time.monotonic() > deadline:
                    raise FloodwardError(
                        f"switch {switch} got no rules from its controller in {_CONNECT_S} s"
                    )
                time.sleep(0.02)

    def _introduce_hosts(self) -> None:
        """Return once the lab's own controllers carry every member's traffic."""
        waiting = [device for members in self.members for device in members]
        deadline = time.monotonic() + _CONNECT_S
        for device in self.devices.values():
            ordinary.announce(device, self.net[device.name].MAC())
        while self.controllers and (waiting := [one for one in waiting if not self._reaches_hub(one)]):
            self.check_controllers()
            if time.monotonic() > deadline:
                raise FloodwardError(f"host {waiting[0].name} could not reach {self.hubs[0].name}")

    def unauthenticated(self) -> list[str]:
        """The hosts that have a secret but no 802.1X session."""
        devices = (
            one for controller in self.controllers for one in state.read(controller.folder, state.Device)
        )
        return sorted(self._secrets.keys() - {device.name for device in devices if device.session})

    def _await_sessions(self) -> None:
        deadline = time.monotonic() + _CONNECT_S
        while waiting := self.unauthenticated():
            self.check_controllers()
            if time.monotonic() > deadline:
                raise FloodwardError(f"host {waiting[0]} did not authenticate by 802.1X in {_CONNECT_S} s")
            time.sleep(0.05)

    def _reaches_hub(self, device: Device) -> bool:
        return ordinary.exchange(device, self.hubs[0], "ping")

    def start_chatter(self) -> None:
        """From now on each member talks to its own hub, and less often to the next subdomain's."""
        for position, members in enumerate(members for members in self.members if members):
            hubs = [members[0], members[0], self.hubs[(position + 1) % len(self.hubs)]]
            for device in members[1:]:
                self.chatter.add(device, hubs)


def _has_kernel_datapath() -> bool:
    command = ["ovs-dpctl", "add-dp", "probe"]
    if subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).returncode:
        return False
    system.run("ovs-dpctl", "del-dp", "probe")
    return True
