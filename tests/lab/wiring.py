"""A network that a test cables by hand, so that it can also pull the cables. Host N is 10.0.0.N."""

import re
import signal
import sys
from pathlib import Path

from floodward import state
from floodward.access.roster import roster

SCRIPTED_APP = Path(__file__).with_name("scripted_app.py")
CONTROLLER = "tcp:127.0.0.1:6653"
# Sends the frames given in hex, and ends.
SEND = """
import socket, sys
link = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
link.bind(("eth0", 0))
for frame in sys.argv[1:]:
    link.send(bytes.fromhex(frame))
"""


def mac(number):
    return f"02:00:00:00:00:{number:02x}"


def python(script, *arguments):
    return [sys.executable, "-S", "-u", "-c", script, *arguments]


class Host:
    def __init__(self, sandbox, number):
        self._sandbox = sandbox
        self.mac, self.ip, self.port = mac(number), f"10.0.0.{number}", f"p{number}"
        self.pid = (
            sandbox.start(["unshare", "--net", "sh", "-c", "echo $$; exec cat"]).expect(r"\d+\n")[0].strip()
        )

    def _inside(self, command):
        words = ["sh", "-ec", command] if isinstance(command, str) else command
        return ["nsenter", f"--net=/proc/{self.pid}/ns/net", *words]

    def run(self, command, **options):
        return self._sandbox.run(self._inside(command), **options)

    def start(self, command):
        return self._sandbox.start(self._inside(command))

    def reaches(self, address, wait=10, source=None):
        """Whether an echo comes back within `wait` seconds."""
        using = f"-I {source}" if source else ""
        ping = f"until ping -c1 -i0.1 -w9 {using} {address}; do sleep 0.1; done"  # it gives up when ARP does
        return self.run(["timeout", wait, "sh", "-c", ping], check=False).returncode == 0

    def is_cut_off(self, address, source=None):
        return not self.reaches(address, 0.4, source)

    def send(self, *frames):
        self.run(python(SEND, *(frame.hex() for frame in frames)))

    def pose_as(self, other):
        self.run(
            f"ip link set eth0 address {other.mac}; ip -4 addr flush eth0; ip addr add {other.ip}/24 dev eth0"
        )

    def listen(self, expression):
        tcpdump = self.start(["tcpdump", "-lnetQin", "--immediate-mode", "-s200", "-i", "eth0", expression])
        tcpdump.expect("listening on")
        return tcpdump


def heard(tcpdump):
    tcpdump.stop(signal.SIGINT)
    return re.findall(r"(?m)^\w\w:\w\w:.*", tcpdump.output)


class Wiring:
    def __init__(self, sandbox, folder):
        self.sandbox, self.folder = sandbox, folder
        self.run = sandbox.run
        self.controllers = []
        self._switches = []
        self._changes = []  # to Open vSwitch, for the next `apply`

    def switch(self, name, *settings):
        settings = " ".join([f"datapath_type={self.sandbox.datapath}", *settings])
        self._changes += [f"add-br {name}", f"set bridge {name} {settings}"]

    def controlled(self, *names):
        for name in names:
            self._switches.append(name)
            self.switch(name, "fail_mode=secure", f"other-config:datapath-id={len(self._switches):016x}")
            self._changes += [
                f"set-controller {name} {CONTROLLER}",
                f"set controller {name} max_backoff=1000",
            ]

    def host(self, number, switch, address=True, ipv6=False, tag=None):
        host = Host(self.sandbox, number)
        self.run(f"ip link add {host.port} up type veth peer name eth0 address {host.mac} netns {host.pid}")
        host.run(
            f"echo {int(not ipv6)} >/proc/sys/net/ipv6/conf/eth0/disable_ipv6;"
            f"ethtool -K eth0 tx {self.sandbox.offloading};"
            "ip link set lo up; ip link set eth0 up;" + f"ip addr add {host.ip}/24 dev eth0" * address
        )
        self._changes.append(f"add-port {switch} {host.port}" + f" tag={tag}" * bool(tag))
        return host

    def link(self, one, other, suffix=""):
        """The port of switch a that leads to b is called a-b."""
        near, far = f"{one}-{other}{suffix}", f"{other}-{one}{suffix}"
        self.run(f"ip link add {near} up type veth peer name {far} && ip link set {far} up")
        self._changes += [f"add-port {one} {near}", f"add-port {other} {far}"]

    def apply(self):
        self.run("ovs-vsctl " + " -- ".join(self._changes))
        self._changes = []

    def control(self, *flags, app="floodward.controller.subdomain"):
        self.controllers.append(self.sandbox.ryu_manager(app, "--state-dir", self.folder, *flags))
        self.controller = self.controllers[-1]

    def inventory(self, *hosts):
        path = self.folder / "devices.csv"
        path.write_text("name,mac\n" + "".join(f"h{host.port[1:]},{host.mac}\n" for host in hosts))
        return path

    def flows(self, switch, match=""):
        return self.run(f"ovs-ofctl -O OpenFlow13 dump-flows {switch} {match}").stdout

    def device(self, host):
        return next((one for one in state.read(self.folder, state.Device) if one.mac == host.mac), None)

    def addresses(self, host):
        return device.addresses if (device := self.device(host)) else []

    def status(self, host):
        return next((entry.status for entry in roster(self.folder) if entry.mac == host.mac), None)

    def earn_block(self, host, target):
        """Under the scripted app."""
        start = len(self.controller.output)
        host.run(["bash", "-c", f"echo >/dev/udp/{target.ip}/7010"])
        self.controller.expect(rf"blocked .*{host.mac}|blocked .* on {host.port}\b", start=start)

    def assert_quiet(self):
        for controller in self.controllers:
            assert not re.search("Traceback|rejected a message", controller.output), controller.output
