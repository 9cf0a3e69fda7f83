"""Two subdomains and a centre, each its own process, on real switches and real Redis."""

import re
import signal
from pathlib import Path

import pytest

from floodward import state
from floodward.access.roster import known_blocks, roster

pytestmark = [pytest.mark.lab, pytest.mark.patient]

SCRIPTED_APP = Path(__file__).with_name("scripted_app.py")
IMPATIENT_CENTRE = Path(__file__).with_name("impatient_centre.py")
BLOCK_SENDER = "bash -c 'echo > /dev/udp/10.0.0.3/7010'"


class Federation:
    def __init__(self, sandbox, folder):
        self.sandbox, self.folder = sandbox, folder
        self.controllers = []

    def _start(self, app, name, port, *flags):
        flags = ["--ofp-tcp-listen-port", port, "--state-dir", self.folder / name, *flags]
        self.controllers.append(self.sandbox.ryu_manager(app, *flags))
        return self.controllers[-1]

    def centre(self, app="floodward.controller.central"):
        return self._start(app, "central", 7003)

    def subdomain(self, number, *flags):
        joining = ["--bus", f"unix://{self.folder}/central/bus.sock", "--backbone", f"s{number}-eth3"]
        return self._start(
            SCRIPTED_APP, "ab"[number - 1], 7000 + number, "--name", "ab"[number - 1], *joining, *flags
        )

    def network(self, *flags):
        topology = ["--custom", "tests/lab/backbone_topology.py", "--topo", "backbone", "--mac"]
        return self.sandbox.mininet(*topology, *flags, wait=False)

    def status(self, where, address):
        entries = roster(self.folder / where)
        return next(((one.subdomain, one.status) for one in entries if address in one.addresses), None)


@pytest.fixture
def federation(sandbox, tmp_path_factory):
    made = Federation(sandbox, tmp_path_factory.mktemp("bus"))
    yield made
    for controller in made.controllers:
        assert not re.search("Traceback|rejected a message|ignored a message", controller.output)


def certified(federation):
    return {entry.name for entry in roster(federation.folder / "central") if entry.present}


def wait_for_both(centre):
    for name, port in (("a", 1), ("b", 2)):
        centre.expect(f"subdomain {name} is behind s3-eth{port}")


@pytest.mark.parametrize("flags", [[], ["--arp"]])
def test_silent_hosts_are_located_and_lose_no_ping(federation, flags):
    federation.subdomain(1, "--enrol", 600)
    centre = federation.centre()
    federation.subdomain(2, "--enrol", 600)
    net = federation.network(*flags)
    wait_for_both(centre)
    for host, address in [("h1", "10.0.0.3"), ("h4", "10.0.0.2"), ("h1", "10.0.0.2"), ("h3", "10.0.0.2")]:
        net.run(host, f"ping -c1 -W3 {address}")
    for n in (1, 4):
        net.run(f"h{n}", f"ip addr add fd00::{n}/64 dev h{n}-eth0 nodad")
    net.run("h1", "ping -c1 -W3 fd00::4")
    assert not net.ping("h5", "10.0.0.1", wait=1)


def test_only_admitted_ends_cross_and_the_centre_may_die_with_its_redis(federation, eventually):
    devices = federation.folder / "devices.csv"
    devices.write_text("name,mac\nh3,00:00:00:00:00:03\n")
    centre = federation.centre()
    first = federation.subdomain(1, "--enrol", 600)
    second = federation.subdomain(2, "--devices", devices)
    net = federation.network()
    wait_for_both(centre)
    assert net.ping("h1", "10.0.0.3")
    assert net.ping("h2", "10.0.0.3")
    assert not net.ping("h1", "10.0.0.4", wait=1)
    assert not net.ping("h4", "10.0.0.1", wait=1)
    assert federation.status("a", "10.0.0.4") is None

    net.run("h1", BLOCK_SENDER)
    for name in ("a", "b", "central"):
        eventually(lambda name=name: federation.status(name, "10.0.0.1") == ("a", "blocked"))
    second.expect("subdomain a blocked device-000001")
    assert not net.ping("h1", "10.0.0.3", wait=1)

    centre.stop(signal.SIGKILL)
    eventually(
        lambda: "redis-server" not in federation.sandbox.run("ps -eo state=,comm= | grep -v ^Z").stdout
    )
    assert net.ping("h2", "10.0.0.3")

    assert second.stop() == 0
    second = federation.subdomain(2)
    second.expect("switch .* connected")
    assert net.ping("h3", "10.0.0.2", wait=4)
    assert [(ban.subdomain, ban.source) for ban in known_blocks(federation.folder / "b")] == [
        ("a", "10.0.0.1")
    ]

    # With no centre and no Redis, one block is lifted and another earned.
    state.submit(federation.folder / "a", state.Request("reset"))
    assert net.ping("h1", "10.0.0.2", wait=4)
    net.run("h2", BLOCK_SENDER.replace("10.0.0.3", "10.0.0.1"))
    eventually(lambda: federation.status("a", "10.0.0.2") == ("a", "blocked"))
    centre = federation.centre(IMPATIENT_CENTRE)
    truth = {"10.0.0.1": ("a", "admitted"), "10.0.0.2": ("a", "blocked")}

    def all_agree():
        return all(
            federation.status(name, one) == truth[one] for one in truth for name in ("a", "b", "central")
        )

    eventually(all_agree, timeout=2)
    wait_for_both(centre)
    assert net.ping("h1", "10.0.0.3", wait=4)
    assert all_agree()

    # A controller that was stopped loses its hosts. One that is only silent keeps them while its port is up.
    first.stop(signal.SIGKILL)
    centre.expect("subdomain a has fallen silent")
    assert second.stop() == 0
    centre.expect("subdomain b is gone")
    eventually(lambda: certified(federation) == {"device-000001", "device-000002"})
    net.cli("link s1 s3 down")
    eventually(lambda: not certified(federation))
