import signal
import subprocess
from pathlib import Path

import pytest

from floodward.linux import python_module

pytestmark = [pytest.mark.lab, pytest.mark.patient]
SANDBOX = python_module("floodward.lab.sandbox")


def test_there_is_no_route_out_and_no_other_process(sandbox):
    assert sandbox.run("ip route; ip -6 route show default").stdout == ""
    assert sandbox.run("ls /sys/class/net").stdout.split() == ["lo"]
    assert "pytest" not in sandbox.run("ps -eo comm").stdout


def test_stock_mininet_forwards_inside(sandbox):
    net = sandbox.mininet("--topo", "single,2", wait=False)
    assert not net.ping("h1", "10.0.0.2", wait=1)
    sandbox.run("ovs-ofctl add-flow s1 actions=normal")
    assert net.ping("h1", "10.0.0.2")
    assert not Path("/sys/class/net/s1-eth1").exists()


def test_there_is_room_for_the_neighbours_of_fifty_hosts(sandbox, tmp_path):
    addresses = [f"10.0.{one}.{other}" for one in range(50) for other in range(1, 50)]
    entries = (f"neigh add {address} lladdr 02:00:00:00:00:01 nud stale dev one\n" for address in addresses)
    (tmp_path / "entries").write_text("".join(entries))
    sandbox.run(f"ip link add one type veth peer two && ip -batch {tmp_path}/entries")
    assert len(sandbox.run("ip neigh").stdout.splitlines()) == len(addresses)


def test_the_exit_status_is_the_commands():
    assert subprocess.run([*SANDBOX, "sh", "-c", "exit 7"]).returncode == 7


def test_an_unknown_command_is_named():
    done = subprocess.run([*SANDBOX, "no-such-program"], capture_output=True, text=True)
    assert (done.returncode, done.stderr.count("\n")) == (1, 1)
    assert "no-such-program" in done.stderr


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP, signal.SIGKILL])
def test_a_signal_ends_everything_inside(start, eventually, processes_in, how):
    box = start([*SANDBOX, "sh", "-c", "setsid sleep 60 & readlink /proc/self/ns/pid; exec sleep 60"])
    namespace = box.expect(r"pid:\[\d+\]")[0]
    assert processes_in(namespace)
    assert box.stop(how) != 0
    eventually(lambda: not processes_in(namespace))
