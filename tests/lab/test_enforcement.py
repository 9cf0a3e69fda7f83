"""What each verdict and each kind of block does to packets on a real switch."""

import json
import re
import signal
import sys
import time
from pathlib import Path

import pytest

from floodward import state
from floodward.access.roster import known_blocks, roster

pytestmark = pytest.mark.lab

APP = Path(__file__).with_name("scripted_app.py")
DEFER, SETTLE, DROP = 7001, 7002, 7003
BLOCK_SENDER, BLOCK_FLOW, LIMIT_FLOW, BLOCK_CROWD = 7010, 7011, 7012, 7013
FLOW = 9000
PLAIN = 9001

SEND = """
import socket, sys, time
target, *ports = sys.argv[1:]
sender = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
sender.bind(("", 9001))
for port in ports:
    sender.sendto(b"x", (target, int(port)))
    time.sleep(0.001)
"""


class Lab:
    def __init__(self, sandbox, folder, flags):
        self.sandbox, self.folder = sandbox, folder
        rows = "".join(f"h{n},00:00:00:00:00:0{n},10.0.0.{n}\n" for n in (1, 2, 3))
        (folder / "devices.csv").write_text(rows)
        self.flags = [
            APP,
            "--state-dir",
            folder,
            "--devices",
            folder / "devices.csv",
            "--uplink",
            "s1-eth4",
            *flags,
        ]
        self.controller = sandbox.ryu_manager(*self.flags)
        self.net = sandbox.mininet("--topo", "single,4", "--mac")
        assert "Results: 0% dropped" in self.net.cli("pingall")

    def send(self, host, target, *ports):
        self.net.run(host, [sys.executable, "-S", "-c", SEND, f"10.0.0.{target[1]}", *ports])

    def delivered(self, host, target, *ports):
        """Send a datagram to each port, and return the ports that the target saw."""
        command = ["tcpdump", "-lqnQin", "--immediate-mode", "-s", "96", "-i", f"{target}-eth0", "ip and udp"]
        tcpdump = self.net.start(target, command)
        tcpdump.expect("listening on")
        self.send(host, target, *ports)
        time.sleep(0.2)
        tcpdump.stop(signal.SIGINT)
        return [int(port) for port in re.findall(r"\.(\d+): UDP", tcpdump.output)]

    def held(self):
        time.sleep(0.4)
        return state.read(self.folder, state.Status)[0].totals.connections

    def status(self, name):
        return next(entry.status for entry in roster(self.folder) if entry.name == name)


@pytest.fixture
def lab_with(sandbox, tmp_path):
    labs = []
    yield lambda *flags: labs.append(Lab(sandbox, tmp_path, flags)) or labs[0]
    assert not re.search("Traceback|rejected a message", labs[0].controller.output)


def test_verdicts(lab_with):
    lab = lab_with()
    assert sorted(lab.delivered("h1", "h2", DEFER, DROP, PLAIN, SETTLE)) == [DEFER, SETTLE, PLAIN]
    before = lab.held()
    assert lab.delivered("h1", "h2", *[SETTLE] * 20, PLAIN) == [SETTLE] * 20 + [PLAIN]
    assert lab.held() == before + 1


def test_a_sender_block_stops_one_device_and_outlives_a_restart(lab_with, eventually):
    lab = lab_with()
    lab.send("h1", "h2", BLOCK_SENDER, BLOCK_SENDER)
    lab.controller.expect(r"blocked h1 \(10.0.0.1, 00:00:00:00:00:01\) on s1-eth1 for 5 min: test flood")
    assert lab.delivered("h1", "h2", PLAIN) == []
    assert lab.net.ping("h3", "10.0.0.2")
    assert (lab.status("h1"), lab.status("h2")) == ("blocked", "admitted")

    lab.controller.stop(signal.SIGKILL)
    lab.sandbox.run("ovs-ofctl -O OpenFlow13 del-flows s1")
    lab.controller = lab.sandbox.ryu_manager(*lab.flags)
    assert lab.net.ping("h3", "10.0.0.2", wait=8)
    assert lab.delivered("h1", "h2", PLAIN) == []
    assert [ban.offences for ban in known_blocks(lab.folder)] == [1]

    lab.sandbox.run(["floodward", "reset", "--state-dir", lab.folder])
    assert lab.net.ping("h1", "10.0.0.2", wait=4)


def test_narrow_blocks_spare_other_traffic(lab_with):
    lab = lab_with()
    lab.send("h1", "h2", BLOCK_FLOW)
    assert lab.delivered("h1", "h2", FLOW, PLAIN) == [PLAIN]
    assert lab.status("h1") == "admitted"

    lab.send("h3", "h2", LIMIT_FLOW)
    assert 40 <= len(lab.delivered("h3", "h2", *[FLOW] * 300)) < 200

    lab.send("h4", "h2", BLOCK_CROWD)
    assert lab.delivered("h4", "h2", PLAIN) == []
    assert lab.delivered("h4", "h3", PLAIN) == [PLAIN]
    assert lab.delivered("h1", "h2", PLAIN) == [PLAIN]

    lab.send("h4", "h3", BLOCK_SENDER)
    assert not lab.net.ping("h4", "10.0.0.3", wait=1)


def test_an_allowed_device_is_never_blocked(lab_with):
    lab = lab_with("--allow", "h1", "--allow", "00-00-00-00-00-03")
    for host in ("h1", "h3"):
        assert sorted(lab.delivered(host, "h2", BLOCK_SENDER, DROP, PLAIN)) == [DROP, BLOCK_SENDER, PLAIN]


def test_monitor_mode_reports_and_drops_nothing(lab_with):
    lab = lab_with("--monitor")
    assert sorted(lab.delivered("h1", "h2", BLOCK_SENDER, DROP, DEFER)) == [DEFER, DROP, BLOCK_SENDER]
    lab.controller.expect("would block h1")
    assert lab.status("h1") == "admitted"


def test_the_paper_policy_drops_connections_and_stores_no_block(lab_with, eventually):
    lab = lab_with("--policy", "paper")
    lab.send("h1", "h2", BLOCK_FLOW, BLOCK_FLOW)
    assert lab.delivered("h1", "h2", FLOW, PLAIN) == [PLAIN]
    assert lab.controller.output.count("dropping flagged connections") == 1
    eve = lab.folder / "eve.json"
    assert json.loads(eventually(lambda: eve.exists() and eve.read_text()))["dest_port"] == BLOCK_FLOW
    assert known_blocks(lab.folder) == []
