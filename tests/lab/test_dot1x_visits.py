"""A device with a secret moves to another subdomain."""

import pytest

from floodward import state
from tests.lab.supplicants import (
    FAILURE,
    Supplicants,
    comes_through,
    has_session,
    impersonate,
    mac,
    write_inventory,
)

pytestmark = pytest.mark.lab

HUB = "10.0.0.1"
SECRET = "known-only-at-home"


def test_a_visitor_authenticates_through_its_home(sandbox, tmp_path_factory, eventually):
    folder = tmp_path_factory.mktemp("visits")
    home, away, bus = folder / "a", folder / "b", folder / "central/bus.sock"

    def start(app, name, number, *flags):
        flags = ["--ofp-tcp-listen-port", 7000 + number, "--state-dir", folder / name, *flags]
        return sandbox.start(["ryu-manager", f"floodward.controller.{app}", *flags])

    def subdomain(name, number, *flags):
        joining = ["--name", name, "--bus", f"unix://{bus}", "--backbone", f"s{number}-eth3"]
        return start("subdomain", name, number, *joining, *flags)

    def is_withdrawn():
        return all(f"dl_src={mac(2)}" not in net.flows(switch) for switch in ("s1", "s2", "s3"))

    inventory = write_inventory(folder / "devices.csv", [(1, "hub", ""), (2, "camera", SECRET)])
    controllers = [start("central", "central", 3)]
    controllers[0].expect("ready")
    overheard = sandbox.start(["redis-cli", "-s", bus, "monitor"])
    controllers += [subdomain("a", 1, "--devices", inventory), subdomain("b", 2, "--enrol", 600)]
    for controller in controllers:
        controller.expect(r"\bready\b", timeout=180)
    net = sandbox.mininet("--custom", "tests/lab/backbone_topology.py", "--topo", "backbone", "--mac")
    wpa = Supplicants(sandbox, net, folder)
    assert comes_through(net, "h3", HUB)
    eventually(lambda: any(host.secured for host in state.read(away, state.Host)))

    impersonate(net, "h4", 2)
    guesser = wpa.start("h4", "camera", "a-wrong-guess")
    assert not net.ping("h4", "10.0.0.3", wait=1)
    guesser.expect(FAILURE)
    wpa.stop("h4")
    wpa.start("h2", "camera", SECRET)
    assert comes_through(net, "h2", "10.0.0.3")

    wpa.stop("h2")  # its old port stays up, as behind an access point
    wpa.start("h4", "camera", SECRET)
    assert comes_through(net, "h4", HUB) and net.ping("h4", "10.0.0.3")
    eventually(lambda: has_session(away, 2) and not has_session(home, 2))

    wpa.tell("h4", "logoff")
    eventually(is_withdrawn, timeout=1)
    wpa.tell("h4", "logon")
    assert comes_through(net, "h4", HUB)

    sandbox.run(["floodward", "devices", "revoke", "camera", "--state-dir", home])
    eventually(is_withdrawn, timeout=1)
    assert not net.ping("h4", "10.0.0.3", wait=1)

    logs = "".join(controller.output for controller in controllers)
    stored = "".join(path.read_text(errors="replace") for path in away.rglob("*") if path.is_file())
    assert "camera" in overheard.output
    assert SECRET not in logs + stored + overheard.output
    assert "Traceback" not in logs
