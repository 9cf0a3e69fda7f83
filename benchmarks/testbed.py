"""One real Open vSwitch with a server and other hosts. Floodward, a peer or nobody is put in charge of it."""

from ipaddress import IPv4Address, IPv4Network

from mininet.topo import Topo

from benchmarks.processes import wait_for
from floodward import state
from floodward.errors import FloodwardError
from floodward.lab import ordinary, system
from floodward.lab.network import Lab
from floodward.lab.ordinary import Device
from floodward.openflow import pipeline
from floodward.traffic.tape import Host

SWITCH = "s1"
OTHERS = IPv4Network("10.0.1.0/24")
UNGUARDED = "the same switch, no controller"


class Testbed:
    """It starts only inside a sandbox, and ends with it."""

    def __init__(self, hosts: int) -> None:
        topology = Topo()
        topology.addSwitch(SWITCH)
        for number in range(hosts):
            address = OTHERS[number] if number else "10.0.0.1"
            topology.addLink(topology.addHost(f"h{number + 1}", ip=f"{address}/8"), SWITCH)
        self._lab = Lab(topology)
        self.datapath = self._lab.datapath
        self.server, *self.clients = self._lab.members[0]

    def fresh_attacker(self) -> Device:
        return self.clients.pop()

    def host(self, device: Device) -> Host:
        mac = self._lab.net[device.name].MAC()
        return Host(IPv4Address(device.ip).packed, bytes.fromhex(mac.replace(":", "")))

    def rules(self, which: str = "") -> str:
        return system.run("ovs-ofctl", "-O", "OpenFlow13", "dump-flows", SWITCH, which)

    def unguard(self) -> None:
        self._detach()
        system.run("ovs-ofctl", "add-flow", SWITCH, "priority=0,actions=normal")
        wait_for("the switch to forward", self.is_serving)

    def attach(self, port: int) -> None:
        self._detach()
        system.run("ovs-vsctl", "set-controller", SWITCH, f"tcp:127.0.0.1:{port}")
        wait_for("the controller's rules", lambda: "actions=" in self.rules())
        wait_for("the switch to forward", self.is_serving)

    def guard(self) -> None:
        """Put Floodward in charge."""
        if harm := self.harm():
            raise FloodwardError("; ".join(harm))
        self.attach(self._lab.controllers[0].port)
        wait_for(
            "inspection", lambda: f"goto_table:{pipeline.INSPECT}" in self.rules(f"table={pipeline.GATE}")
        )

    def _detach(self) -> None:
        system.run("ovs-vsctl", "del-controller", SWITCH)
        system.run("ovs-ofctl", "del-flows", SWITCH)

    def is_serving(self) -> bool:
        return ordinary.exchange(self.clients[0], self.server, "ping")

    def harm(self) -> list[str]:
        """Floodward's blocks on hosts that never attacked."""
        self._lab.check_controllers()
        healthy = {device.ip for device in (self.server, *self.clients)}
        bans = state.read(self._lab.controllers[0].folder, state.Ban)
        return [f"healthy {ban.source} was blocked for {ban.attack}" for ban in bans if ban.source in healthy]
