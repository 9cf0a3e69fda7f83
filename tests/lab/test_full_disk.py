"""A controller whose state folder is on a real file system with no room left."""

import json
import signal

import pytest

pytestmark = pytest.mark.lab


def test_a_full_disk_and_a_kill_lose_no_device_and_no_block(sandbox, tmp_path):
    sandbox.run(["mount", "-t", "tmpfs", "-o", "size=2m", "tmpfs", tmp_path])
    flags = ["floodward.controller.subdomain", "--state-dir", tmp_path]

    def fill():
        assert "No space" in sandbox.run(f"cat /dev/zero >>{tmp_path}/filler", check=False).stderr

    def statuses():
        listing = sandbox.run(["floodward", "devices", "list", "--json", "--state-dir", tmp_path]).stdout
        return [entry["status"] for entry in sorted(json.loads(listing), key=lambda entry: entry["mac"])]

    controller = sandbox.ryu_manager(*flags, "--enrol", 600)
    fill()
    net = sandbox.mininet("--topo", "single,3", "--mac")
    assert net.ping("h1", "10.0.0.2", wait=10)
    assert net.ping("h3", "10.0.0.2", wait=10)
    controller.expect("the disk is full; changes are kept in memory")
    net.run("h3", "timeout 10 hping3 -q -S -p 80 -i u500 -c 500 10.0.0.2", check=False)
    controller.expect(r"blocked \S+ \(10.0.0.3")
    controller.stop(signal.SIGKILL)

    fill()
    sandbox.run("ovs-ofctl -O OpenFlow13 del-flows s1")
    controller = sandbox.ryu_manager(*flags)
    assert net.ping("h1", "10.0.0.2", wait=15)
    assert not net.ping("h3", "10.0.0.2", wait=1)
    assert statuses() == ["admitted", "admitted", "blocked"]

    controller.expect("the disk is full")
    sandbox.run(["rm", tmp_path / "filler"])
    controller.expect("changes are being saved again")
    assert controller.stop() == 0
    assert "journal" not in sandbox.run(["ls", tmp_path]).stdout
    fill()
    assert statuses() == ["admitted", "admitted", "blocked"]
    refused = sandbox.run(
        ["floodward", "devices", "approve", "10.0.0.1", "--state-dir", tmp_path], check=False
    )
    assert refused.stderr.endswith("floodward.db: the disk is full\n")
    assert "Traceback" not in controller.output
