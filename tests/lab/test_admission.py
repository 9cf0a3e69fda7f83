"""A lone subdomain under stock Mininet: who gets in, and what reaches whom."""

import json
import re
import signal
import time
from pathlib import Path

import pytest

from floodward import state

pytestmark = pytest.mark.lab

APP = Path(__file__).parents[2] / "controller/subdomain.py"


@pytest.fixture
def control(sandbox, tmp_path):
    return lambda *flags: sandbox.ryu_manager(APP, "--state-dir", tmp_path, *flags)


@pytest.fixture
def listed(sandbox, tmp_path):
    def by_first_address():
        output = sandbox.run(["floodward", "devices", "list", "--json", "--state-dir", tmp_path]).stdout
        return {(entry["addresses"] or [entry["mac"]])[0]: entry for entry in json.loads(output)}

    return by_first_address


def inventory(folder, count):
    rows = [f"h{n},00:00:00:00:00:{n:02x},10.0.0.{n}\n" for n in range(1, count + 1)]
    (folder / "devices.csv").write_text("name,mac,ip\n" + "".join(rows))
    return folder / "devices.csv"


def overheard(net, host, expression, action):
    """The frames that match a tcpdump expression at a host while something is done."""
    tcpdump = net.start(host, ["tcpdump", "-lnQin", "--immediate-mode", "-i", f"{host}-eth0", expression])
    tcpdump.expect("listening on")
    action()
    time.sleep(0.2)
    tcpdump.stop(signal.SIGINT)
    return re.findall(r"(?m)^\d\d:\d\d:\d\d.*", tcpdump.output)


def assert_quiet(controller):
    assert not re.search("Traceback|rejected a message", controller.output), controller.output


def test_enrolment_loses_no_first_ping_in_one_mininet_run_after_another(sandbox, control, listed):
    controller = control("--enrol", 600)
    for topology, hosts, flags in [
        ("single,3", 3, []),
        ("linear,3", 3, ["--arp"]),
        ("tree,2,2", 4, []),
        ("torus,3,3", 9, []),
    ]:
        net = sandbox.mininet("--topo", topology, *flags)
        assert "Results: 0% dropped" in net.cli("pingall"), topology
        present = [address for address, entry in listed().items() if entry["present"]]
        assert sorted(present) == [f"10.0.0.{n}" for n in range(1, hosts + 1)], topology
        net.stop()
    assert_quiet(controller)


def test_strangers_wait_until_the_printed_command_admits_them(sandbox, control, listed, tmp_path):
    controller = control()
    approve_all = controller.expect(r"admit them with: (.*)\n")[1]
    net = sandbox.mininet("--topo", "single,3", "--mac")
    for host in ("h1", "h2", "h3"):
        assert not net.ping(host, "10.0.0.2" if host == "h1" else "10.0.0.1", wait=1)
    assert [entry["status"] for entry in listed().values()] == ["waiting"] * 3

    for name in ("device-000001", "device-000002"):
        sandbox.run(controller.expect(rf"refused {name} .* To admit it: (.*)\n")[1])
    assert net.ping("h1", "10.0.0.2", wait=4)
    assert not net.ping("h1", "10.0.0.3", wait=1)
    sandbox.run(approve_all)
    assert net.ping("h3", "10.0.0.2", wait=4)

    sandbox.run(["floodward", "reset", "--state-dir", tmp_path])
    assert not net.ping("h1", "10.0.0.2", wait=1)
    assert {entry["status"] for entry in listed().values()} == {"waiting"}
    assert_quiet(controller)


def test_only_true_sources_pass_and_strangers_hear_no_broadcast(sandbox, control, listed, tmp_path):
    controller = control("--devices", inventory(tmp_path, 3))
    net = sandbox.mininet("--topo", "single,4", "--mac")
    assert net.ping("h1", "10.0.0.2")

    def send(host, *options):
        return lambda: net.run(
            host, ["hping3", "-S", "-p", "80", "-c", "300", "-i", "u500", *options], check=False
        )

    assert not overheard(net, "h2", "tcp", send("h1", "-a", "10.0.0.3", "10.0.0.2"))
    controller.expect(r"refused source 10\.0\.0\.3 from h1")
    assert state.read(tmp_path, state.Status)[0].totals.inspected < 300

    def broadcast():
        net.run("h1", "ping -b -c1 -W0.1 10.255.255.255", check=False)

    assert overheard(net, "h2", "icmp", broadcast)
    assert not overheard(net, "h4", "icmp", broadcast)

    net.run("h4", "ip link set h4-eth0 address 00:00:00:00:00:01; ip addr add 10.0.0.1/8 dev h4-eth0")
    net.run("h4", "ip neigh replace 10.0.0.2 lladdr 00:00:00:00:00:02 dev h4-eth0")
    assert not overheard(
        net, "h2", "icmp", lambda: net.run("h4", "ping -c1 -W0.3 -I 10.0.0.1 10.0.0.2", check=False)
    )
    controller.expect("refused 00:00:00:00:00:01 on s1-eth4")
    assert net.ping("h1", "10.0.0.2")
    assert net.ping("h3", "10.0.0.2")
    assert listed()["10.0.0.3"]["status"] == "admitted"
    assert_quiet(controller)


def test_ipv6_fragments_tcp_and_shared_ports_work(sandbox, control):
    controller = control("--enrol", 600)
    net = sandbox.mininet("--topo", "linear,2")
    for n in (1, 2):
        net.run(f"h{n}", f"ip addr add fd00::{n}/64 dev h{n}-eth0 nodad")
    net.run("h1", "ping -c1 -W3 fd00::2")
    net.run("h1", "ping -c1 -W2 -s4000 fd00::2")
    net.run("h1", "ping -c1 -W2 -s4000 10.0.0.2")
    net.start("h2", ["iperf3", "-s", "--forceflush"]).expect("listening")
    net.run("h1", "iperf3 -c 10.0.0.2 -n 2M")
    net.run(
        "h1",
        "sysctl net.ipv4.conf.all.arp_ignore=1 net.ipv4.conf.all.rp_filter=0;"
        "sysctl net.ipv4.conf.default.rp_filter=0;"
        "ip link add link h1-eth0 twin up type macvlan; ip addr add 10.0.0.9/8 dev twin",
    )
    net.run("h1", "ping -c1 -W2 -I twin 10.0.0.2")
    assert_quiet(controller)


def test_a_restart_keeps_devices_and_replaces_the_old_rules(sandbox, control, listed, eventually):
    first = control("--enrol", 600)
    net = sandbox.mininet("--topo", "linear,2")
    assert net.ping("h1", "10.0.0.2")
    sandbox.run("ovs-ofctl -O OpenFlow13 add-flow s1 table=9,cookie=7,actions=drop")
    old = re.search(r"cookie=(0xf10d\w{8})", net.flows())[1]
    first.stop(signal.SIGKILL)
    assert net.ping("h1", "10.0.0.2", wait=4)

    pinging = net.start("h1", "ping -i0.1 10.0.0.2")
    second = control()
    second.expect("found a trunk")
    eventually(lambda: old not in net.flows())
    assert "cookie=0x7," in net.flows()
    assert net.ping("h2", "10.0.0.1")
    assert "bytes from" in pinging.output
    assert {entry["port"] for entry in listed().values() if entry["present"]} == {"s1-eth1", "s2-eth1"}
    assert_quiet(second)


def test_an_uplink_accepts_any_source_but_ours(sandbox, control, listed, tmp_path):
    controller = control("--devices", inventory(tmp_path, 2), "--uplink", "s3-eth1")
    net = sandbox.mininet("--topo", "linear,3", "--mac")
    assert net.ping("h1", "10.0.0.3")
    assert net.ping("h3", "10.0.0.2")

    def send_as(source):
        return lambda: net.run("h3", f"timeout 0.4 hping3 -S -p 80 -c 1 -a {source} 10.0.0.2", check=False)

    assert len(overheard(net, "h2", "tcp", send_as("10.9.9.9"))) == 1
    assert not overheard(net, "h2", "tcp", send_as("10.0.0.1"))
    assert set(listed()) == {"10.0.0.1", "10.0.0.2"}

    net.run("h3", "ip addr add fd00::3/64 dev h3-eth0 nodad")
    net.run("h2", "ip addr add fd00::2/64 dev h2-eth0 nodad")
    net.run("h3", "ping -c1 -W3 fd00::2")
    net.run("h1", "ip addr add fd00::3/64 dev h1-eth0 nodad; ping -c1 -W0.2 fd00::2", check=False)
    controller.expect("refused source fd00::3 from h1")
    net.run("h3", "ping -c1 -W3 fd00::2")
    assert_quiet(controller)


def test_monitor_mode_forwards_strangers_once_and_lists_them(sandbox, control, listed):
    controller = control("--monitor")
    net = sandbox.mininet("--topo", "linear,3", "--arp")
    pings = net.run("h1", "ping -c3 -i0.1 10.0.0.3").stdout
    assert " 0% packet loss" in pings
    assert "DUP" not in pings
    assert listed()["10.0.0.1"]["status"] == listed()["10.0.0.3"]["status"] == "waiting"
    assert overheard(
        net,
        "h2",
        "tcp",
        lambda: net.run("h1", "timeout 0.4 hping3 -S -c 1 -a 10.0.0.3 10.0.0.2", check=False),
    )
    controller.expect("would refuse")
    net.stop()
    assert "Results: 0% dropped" in sandbox.mininet("--topo", "torus,3,3").cli("pingall")
    assert_quiet(controller)
