"""Many devices authenticate at once, while a host floods the controller."""

import shlex
import sys
import time

import pytest

from floodward import state
from floodward.access.dot1x.supplicant import supplicant_config
from tests.lab.supplicants import write_inventory

pytestmark = pytest.mark.lab

DEVICES = range(3, 53)
# Starts and identities from made-up MACs and from the devices' own.
FLOOD = """
import os, socket, time
link = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
link.bind(("h2-eth0", 0))
group, end = bytes.fromhex("0180c2000003"), time.monotonic() + 30
while time.monotonic() < end:
    for number in range(3, 53):
        name = f"device{number}".encode()
        size = (5 + len(name)).to_bytes(2, "big")
        identity = b"\\x88\\x8e\\1\\0" + size + b"\\2\\0" + size + b"\\1" + name
        link.send(group + number.to_bytes(6, "big") + identity)
        link.send(group + b"\\6" + os.urandom(5) + b"\\x88\\x8e\\1\\1\\0\\0")
    print("flooding", flush=True)
    time.sleep(0.02)
"""


def test_fifty_devices_join_within_ten_seconds_while_another_floods(sandbox, tmp_path, eventually):
    rows = [(1, "hub", ""), (2, "flooder", ""), *((n, f"device{n}", f"secret-{n}") for n in DEVICES)]
    inventory = write_inventory(tmp_path / "devices.csv", rows)
    controller = sandbox.ryu_manager(
        "floodward.controller.subdomain", "--devices", inventory, "--state-dir", tmp_path / "state"
    )
    net = sandbox.mininet("--topo", f"single,{len(rows)}", "--mac")
    script = []
    for number, name, secret in rows[2:]:
        (tmp_path / name).write_text(supplicant_config(name, secret))
        enter = f"nsenter --net=/proc/{net.pids[f'h{number}']}/ns/net"
        supplicant = f"wpa_supplicant -B -q -D wired -i h{number}-eth0 -c {shlex.quote(str(tmp_path / name))}"
        ping = f"for try in $(seq 10); do {enter} ping -c1 -w1 10.0.0.1 >/dev/null && echo in && break; done"
        script.append(f"({enter} {supplicant} && {ping}) &")
    floods = [
        net.start("h2", [sys.executable, "-c", FLOOD]),
        net.start("h2", "hping3 -q -n -S -p 80 -i u200 -c 100000 10.0.0.1"),
    ]
    floods[0].expect("flooding")
    controller.expect("blocked flooder")

    began = time.monotonic()
    joined = sandbox.run("\n".join([*script, "wait"])).stdout.split()
    assert joined == ["in"] * 50
    assert time.monotonic() - began < 10
    assert all(flood.popen.poll() is None for flood in floods)

    def ports():
        return {one.place.port for one in state.read(tmp_path / "state", state.Device) if one.session}

    eventually(lambda: ports() == set(DEVICES))
    assert "Traceback" not in controller.output
