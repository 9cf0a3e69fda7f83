"""Stock wpa_supplicant on the hosts of a Mininet, and what the tests of 802.1X share."""

import json

from floodward import state
from floodward.access.dot1x.supplicant import supplicant_config
from floodward.access.roster import roster

CONTROL = "/run/floodward/wpa"
SUCCESS, FAILURE = "CTRL-EVENT-EAP-SUCCESS", "CTRL-EVENT-EAP-FAILURE"


def mac(number):
    return f"00:00:00:00:00:{number:02x}"


def write_inventory(path, rows):
    """Each row is a host's number, its name and its secret."""
    lines = [f"{name},{mac(number)},10.0.0.{number},{secret}" for number, name, secret in rows]
    path.write_text("\n".join(["name,mac,ip,secret", *lines]))
    return path


def device(folder, number):
    return next((one for one in state.read(folder, state.Device) if one.mac == mac(number)), None)


def has_session(folder, number):
    return bool((found := device(folder, number)) and found.session)


def status(folder, number):
    return next(entry.status for entry in roster(folder) if entry.mac == mac(number))


class Supplicants:
    def __init__(self, sandbox, net, folder):
        self._sandbox, self._net, self._folder = sandbox, net, folder
        self.running = {}

    def start(self, host, name=None, secret=None, config=None):
        self.stop(host)
        path = self._folder / f"{host}.conf"
        path.write_text(f"ctrl_interface={CONTROL}\n{config or supplicant_config(name, secret)}")
        command = ["wpa_supplicant", "-D", "wired", "-i", f"{host}-eth0", "-c", path]
        self.running[host] = self._net.start(host, command)
        return self.running[host]

    def tell(self, host, command):
        self._net.run(host, ["wpa_cli", "-p", CONTROL, "-i", f"{host}-eth0", command])

    def stop(self, host):
        if host in self.running:
            self.running.pop(host).stop()


def comes_through(net, host, address):
    """One ping is not enough to wait with: it gives up as soon as its ARP does."""
    return any(net.ping(host, address, wait=1) for _ in range(20))


def impersonate(net, host, number):
    """Give a host another's MAC and address."""
    link = f"{host}-eth0"
    net.run(
        host,
        f"ip link set {link} address {mac(number)} && ip addr flush dev {link}"
        f" && ip addr add 10.0.0.{number}/8 dev {link}",
    )


def listed(sandbox, folder):
    output = sandbox.run(["floodward", "devices", "list", "--json", "--state-dir", folder]).stdout
    return {entry["name"]: entry for entry in json.loads(output)}
