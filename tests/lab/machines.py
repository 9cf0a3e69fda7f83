"""A federation on separate machines: every controller and every Redis has a network namespace of its own.

The sandbox's namespace routes between them and holds the switches. All runs from the files that
`floodward federation init` wrote.
"""

import re
import signal
from pathlib import Path

from floodward.access.roster import known_blocks, roster

SCRIPTED_APP = Path(__file__).with_name("scripted_app.py")
CENTRES = ("central", "standby")
REDISES = ("redis-1", "redis-2", "redis-3")
MACHINES = ("a", "b", "c", *CENTRES, *REDISES)
SETTLED = r"subdomain (?:a|b) is behind[\s\S]*subdomain (?:a|b) is behind"


def address(machine, network=200):
    """Network 200 leads to the other machines, and network 201 to the switches."""
    return f"10.{network}.{MACHINES.index(machine)}.2"


def mac(number):
    return f"02:00:00:00:00:{number:02x}"


class Machines:
    def __init__(self, sandbox, folder, hosts, inventories):
        """`hosts` are a bridge and a number by name; `inventories` are numbers by subdomain."""
        self.sandbox, self.folder, self.hosts = sandbox, folder, hosts
        self.controllers, self.redises, self.sentinels, self.all_started = {}, {}, {}, []
        self._credentials = folder / "credentials"
        names = [word for name in "abc" for word in ("--subdomain", name)]
        redises = [word for name in REDISES for word in ("--redis", address(name))]
        self.instructions = sandbox.run(
            ["floodward", "federation", "init", self._credentials, *names, *redises]
        ).stdout
        for name, numbers in inventories.items():
            rows = "".join(f"host{number},{mac(number)},10.0.0.{number}\n" for number in numbers)
            (folder / f"{name}.csv").write_text(rows)
        holders = {
            name: sandbox.start("exec unshare --net sh -c 'echo pid $$; exec cat'")
            for name in (*MACHINES, *hosts)
        }
        self._pids = {name: holder.expect(r"pid (\d+)\n")[1] for name, holder in holders.items()}
        self._wire_machines()
        self._share_one_switch_certificate()
        for name in REDISES:
            self.start_redis(name)
        for name in ("central", "a", "b", "standby"):
            self.start_controller(name)
        self._start_sentinels()
        for controller in self.controllers.values():
            controller.expect(r"\bready\b", timeout=180)
        self._wire_switches()
        self.in_office().expect(SETTLED)

    def on(self, name, command):
        return f"nsenter --net=/proc/{self._pids[name]}/ns/net {command}"

    def _cable(self, name, port, setup):
        inside = self.on(name, f"sh -ec 'ip link set lo up; {setup}'")
        return f"ip link add {port} up type veth peer eth0 netns {self._pids[name]}; {inside}"

    def _wire_machines(self):
        steps = ["set -e; echo 1 > /proc/sys/net/ipv4/ip_forward"]
        for name in MACHINES:
            own = [address(name, network) for network in (200, 201)]
            setup = "".join(f"ip addr add {one}/24 dev eth0; " for one in own)
            steps += [
                self._cable(
                    name, f"to-{name}", f"{setup}ip link set eth0 up; ip route add default via {own[0][:-1]}1"
                )
            ]
            steps += [f"ip addr add {one[:-1]}1/24 dev to-{name}" for one in own]
        self.sandbox.run("; ".join(steps))

    def _share_one_switch_certificate(self):
        """One Open vSwitch runs all three bridges here, and it has one certificate and one list to trust."""
        central = self._credentials / "central"
        trusted = [
            (self._credentials / name / "controller.crt").read_text() for name in ("central", "a", "b")
        ]
        (self.folder / "controllers.crt").write_text("".join(trusted))
        for name in "ab":
            (self._credentials / name / "switch.crt").write_text((central / "switch.crt").read_text())
        self.sandbox.run(
            [
                "ovs-vsctl",
                "set-ssl",
                central / "switch.key",
                central / "switch.crt",
                self.folder / "controllers.crt",
            ]
        )

    def _wire_switches(self):
        steps, changes = ["set -e"], []
        for bridge in ("core", "a", "b"):
            settings = f"datapath_type={self.sandbox.datapath} fail_mode=secure"
            changes += [f"add-br {bridge}", f"set bridge {bridge} {settings}"]
        for name in "ab":
            steps += [f"ip link add {name}-core up type veth peer core-{name}; ip link set core-{name} up"]
            changes += [f"add-port {name} {name}-core", f"add-port core core-{name}"]
        for name, (bridge, number) in self.hosts.items():
            setup = f"sysctl -q net.ipv6.conf.eth0.disable_ipv6=1; ip link set eth0 address {mac(number)} up"
            steps += [self._cable(name, name, f"{setup}; ip addr add 10.0.0.{number}/24 dev eth0")]
            changes += [f"add-port {bridge} {name}"]
        changes += [f"set-controller {name} ssl:{address(name, 201)}:6653" for name in "ab"]
        changes += ["set-controller core " + " ".join(f"ssl:{address(name, 201)}:6650" for name in CENTRES)]
        steps += [f"ovs-vsctl {' -- '.join(changes)}"]
        steps += [
            "for one in $(ovs-vsctl --bare -- --columns=_uuid list controller); do "
            "ovs-vsctl set controller $one max_backoff=1000 connection_mode=out-of-band; done"
        ]
        self.sandbox.run("; ".join(steps))

    def _start(self, machine, command):
        self.all_started.append(self.sandbox.start(f"umask 077; exec {self.on(machine, command)}"))
        return self.all_started[-1]

    def start_redis(self, name):
        self.redises[name] = self._start(name, f"redis-server {self._credentials / name}/redis.conf")
        self.redises[name].expect("Ready to accept connections")

    def _start_sentinels(self):
        for name in REDISES[1:]:  # first, since a Sentinel asks for the replicas only every ten seconds
            self.redises[name].expect("Finished with success")
        for name in REDISES:
            self.sentinels[name] = self._start(
                name, f"redis-server {self._credentials / name}/sentinel.conf --sentinel"
            )

    def config(self, name):
        return self._credentials / ("central" if name in CENTRES else name) / "controller.conf"

    def start_controller(self, name):
        app = "floodward.controller.central" if name in CENTRES else SCRIPTED_APP
        flags = f"--config-file {self.config(name)} --state-dir {self.folder / name}"
        if name not in CENTRES:
            flags += f" --backbone {name}-core --uplink {name}-uplink --devices {self.folder}/{name}.csv"
        self.controllers[name] = self._start(name, f"ryu-manager {app} {flags}")
        return self.controllers[name]

    def kill(self, name):
        (self.controllers if name in self.controllers else self.redises).pop(name).stop(signal.SIGKILL)

    def centres(self):
        """The names of the centre in office and of its standby."""
        for name in CENTRES:
            self.controllers[name].expect("in office as|standing by")
        last = {
            name: re.findall("in office as|standing by", self.controllers[name].output)[-1]
            for name in CENTRES
        }
        return sorted(CENTRES, key=last.get)

    def in_office(self):
        return self.controllers[self.centres()[0]]

    def set_cut_off(self, machine, is_cut_off):
        """Drop all between it and the other machines, in silence. It keeps its switch."""
        forwarding = f"echo {int(not is_cut_off)} > /proc/sys/net/ipv4/conf/to-{machine}/forwarding"
        self.sandbox.run(
            f"{forwarding}; ip route {'add' if is_cut_off else 'del'} blackhole {address(machine)}"
        )

    def pings(self, host, number, within=3, first="true"):
        """Whether an echo comes back in time. `first` is a command that runs just before."""
        ping = self.on(
            host,
            f"sh -c 'ip neigh flush nud incomplete nud failed; ping -c1 -i0.1 -w{within} 10.0.0.{number}'",
        )
        return self.sandbox.run(f"{first} && {ping}", check=False).returncode == 0

    def misbehave(self, host, victim):
        """Make the scripted engine block this sender."""
        self.sandbox.run(self.on(host, f"bash -c 'echo > /dev/udp/10.0.0.{victim}/7010'"))

    def views(self, number):
        """What the running controllers say of a device: one item if they agree."""
        views = set()
        for name in self.controllers:
            entry = next((one for one in roster(self.folder / name) if one.mac == mac(number)), None)
            views.add(entry and (entry.subdomain, entry.status))
        return views

    def know_of_block(self, number):
        blocks = {name: known_blocks(self.folder / name) for name in self.controllers}
        return {name for name in blocks if any(ban.source == f"10.0.0.{number}" for ban in blocks[name])}
