"""The topologies, as users start them."""

import os
import pty
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

pytestmark = pytest.mark.lab

REPOSITORY = Path(__file__).parents[2]
FLOODWARD = [sys.executable, "-m", "floodward"]
SYSTEM_PYTHON = "/usr/bin/python3"


def ask(lab, line, timeout=60):
    """Type a line at the prompt, and return what it printed."""
    start = len(lab.output)
    lab.type(line)
    return lab.expect(r"(?s)(.*?)mininet> ", timeout, start)[1]


def start_topology(start, name, *arguments):
    lab = start([SYSTEM_PYTHON, REPOSITORY / f"topologies/{name}.py", *arguments])
    lab.expect("mininet> ", timeout=180)
    return lab


def first_process(lab):
    return subprocess.check_output(["ps", "-o", "pid=", "--ppid", str(lab.popen.pid)], text=True).strip()


def lab_exec(lab, *arguments):
    command = [*FLOODWARD, "lab", "exec", "--lab", first_process(lab), *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=30)


def test_a_session_at_the_prompt(start, processes_in):
    lab = start_topology(start, "three")
    namespace = str(Path(f"/proc/{first_process(lab)}/ns/pid").readlink())
    assert "0% dropped (72/72" in ask(lab, "pingall")
    assert "normal readings" in ask(lab, "h2 curl -s h7")

    subscribe = "--host h5 stdbuf -oL mosquitto_sub -d -h 10.0.0.1 -t door/+ -C 1"
    subscriber = start([*FLOODWARD, "lab", "exec", "--lab", first_process(lab), *subscribe.split()])
    subscriber.expect("SUBACK")
    publish = f"--host h9 mosquitto_pub -h 10.0.0.1 -q 1 -t door/front -m {'open' * 50}"
    assert lab_exec(lab, *publish.split()).returncode == 0
    subscriber.expect("open" * 50)

    for _ in range(2):  # the second is not hidden by the first one's block
        assert "Attacks stopped           1 of 1" in ask(lab, "replay neptune --records 1")
    assert "nothing.pcap: No such file" in ask(lab, "replay nothing.pcap")
    assert "No such option" in ask(lab, "replay --nonsense")
    assert "hard_timeout=" in lab_exec(lab, "ovs-ofctl", "dump-flows", "s1").stdout
    assert "syn-flood" in ask(lab, "sh floodward blocks")
    assert "syn-flood" in lab_exec(lab, "floodward", "blocks").stdout
    assert lab_exec(lab, "sh", "-c", "exit 5").returncode == 5
    assert "has no host" in lab_exec(lab, "--host", "h99", "true").stderr

    lab.type("exit")
    assert lab.wait() == 0
    assert "Traceback" not in lab.output
    assert not processes_in(namespace)


def test_clustered_hosts_reach_each_other_over_shaped_links(start):
    lab = start_topology(start, "clustered", "--subdomains", 2, "--hosts", 5)
    assert "0% dropped (20/20" in ask(lab, "pingall")
    assert "tbf" in lab_exec(lab, "--host", "h1", "tc", "qdisc").stdout


def test_ctrl_c_at_a_terminal_leaves_nothing_behind(eventually, processes_in):
    interfaces = socket.if_nameindex()
    keyboard, terminal = pty.openpty()
    command = ["setsid", "--ctty", *FLOODWARD, "replay", "neptune", "--speed", "0.01", "--json"]
    with subprocess.Popen(
        command, stdin=terminal, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as replay:
        try:
            children = ["ps", "-o", "pid=", "--ppid", str(replay.pid)]

            def plugged_in():
                pid = subprocess.run(children, capture_output=True, text=True).stdout.strip()
                return pid and Path(f"/proc/{pid}/root/sys/class/net/replay1").exists() and pid

            namespace = str(Path(f"/proc/{eventually(plugged_in, 180)}/ns/pid").readlink())
            assert {"ovs-vswitchd", "redis-server"} <= set(processes_in(namespace))
            os.write(keyboard, b"\x03")
            output, _ = replay.communicate(timeout=20)
        finally:
            replay.kill()
            os.close(keyboard)
            os.close(terminal)
    assert replay.returncode != 0
    assert b"Traceback" not in output
    assert not processes_in(namespace)
    assert socket.if_nameindex() == interfaces


def test_a_scripted_prompt_ends_on_an_interrupt(start):
    assert start_topology(start, "single").stop(signal.SIGINT) != 0


@pytest.mark.parametrize("topo", ["single", "three,hosts=3", "clustered,subdomains=2,hosts=4"])
def test_stock_mininet_loads_the_topologies(sandbox, tmp_path, topo):
    sandbox.ryu_manager("floodward.controller.subdomain", "--enrol", 600, "--state-dir", tmp_path)
    net = sandbox.mininet("--custom", f"topologies/{topo.split(',')[0]}.py", "--topo", topo)
    assert net.ping("h1", f"10.0.0.{len(net.pids)}", wait=10)


def test_a_lab_attaches_to_a_controller_outside_it(sandbox, tmp_path):
    script = [
        SYSTEM_PYTHON,
        "topologies/single.py",
        "--controller",
        "127.0.0.1:7001",
        "--state-dir",
        tmp_path,
    ]
    assert "no controller answers at 127.0.0.1:7001" in sandbox.run(script, check=False).stderr

    flags = ["--ofp-tcp-listen-port", 7001, "--enrol", 600, "--state-dir", tmp_path]
    controller = sandbox.ryu_manager("floodward.controller.subdomain", *flags)
    lab = sandbox.start(script)
    lab.expect("mininet> ", timeout=60)
    assert "0% dropped (12/12" in ask(lab, "pingall")
    assert ask(lab, "sh ip route").strip() == ""
    assert "Attacks stopped           1 of 1" in ask(lab, "replay neptune --records 1")
    controller.expect("blocked ")
