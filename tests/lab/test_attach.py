"""floodward attach and detach, on bridges that ovs-vsctl made with its defaults."""

import json
import re
import signal

import pytest

pytestmark = [pytest.mark.lab, pytest.mark.patient]

ANY_VERSION = "ovs-ofctl -O OpenFlow10,OpenFlow13"


@pytest.fixture
def floodward(module_sandbox, tmp_path):
    def run(command, *words, check=True):
        folder = ["--state-dir", tmp_path] if command == "attach" else []
        return module_sandbox.run(["floodward", command, *words, *folder], check=check)

    return run


def add_bridge(sandbox, name):
    sandbox.run(f"ovs-vsctl add-br {name} -- set bridge {name} datapath_type={sandbox.datapath}")


def described(sandbox, bridge):
    return sandbox.run(
        f"""ovs-vsctl get bridge {bridge} fail_mode protocols external_ids other_config
        for row in $(ovs-vsctl --bare --columns=controller list bridge {bridge}); do
            ovs-vsctl get controller $row target max_backoff connection_mode external_ids
        done | sort
        {ANY_VERSION} --no-stats dump-flows {bridge} | sort
        {ANY_VERSION} dump-groups {bridge} | sort
        {ANY_VERSION} dump-meters {bridge} | sort"""
    ).stdout


def test_a_default_bridge_stays_shut_without_its_controller(module_sandbox, floodward, tmp_path):
    sandbox = module_sandbox
    add_bridge(sandbox, "br0")
    hosts = {}
    for n in (1, 2, 3):
        hosts[n] = sandbox.start(["unshare", "--net", "sh", "-c", "echo $$; exec cat"]).expect(r"(\d+)\n")[1]
        sandbox.run(
            f"ip link add p{n} up type veth peer eth0 address 02:00:00:00:00:0{n} netns {hosts[n]} && "
            f"nsenter -n -t{hosts[n]} sh -c 'ip addr add 10.0.0.{n}/24 dev eth0 && ip link set eth0 up' && "
            f"ovs-vsctl add-port br0 p{n}"
        )

    def reaches_h2(n, wait):
        return not sandbox.run(
            f"nsenter -n -t{hosts[n]} ping -c1 -i0.2 -w{wait} 10.0.0.2", check=False
        ).returncode

    assert reaches_h2(3, wait=10)
    before = described(sandbox, "br0")
    (tmp_path / "devices.csv").write_text("h1,02:00:00:00:00:01,10.0.0.1\nh2,02:00:00:00:00:02,10.0.0.2\n")
    controller = sandbox.ryu_manager(
        "floodward.controller.subdomain", "--state-dir", tmp_path, "--devices", tmp_path / "devices.csv"
    )
    floodward("attach", "br0")
    settings = "ovs-vsctl get bridge br0 fail_mode protocols -- get controller br0 max_backoff"
    assert sandbox.run(settings).stdout.split() == ["secure", "[OpenFlow13]", "1000"]
    assert reaches_h2(1, wait=10)

    identity = sandbox.run("ovs-vsctl get bridge br0 datapath_id").stdout
    sandbox.run("ip link add usb0 address 00:00:5e:00:53:01 type veth peer usb1; ovs-vsctl add-port br0 usb0")
    assert sandbox.run("ovs-vsctl get bridge br0 datapath_id").stdout == identity

    # A standalone bridge opens after three of these probes, which otherwise take 5 s each.
    sandbox.run("ovs-vsctl set controller br0 inactivity_probe=1000")
    controller.stop(signal.SIGKILL)
    assert not reaches_h2(3, wait=4)
    assert reaches_h2(1, wait=10)
    floodward("attach", "br0")
    assert reaches_h2(1, wait=10)

    floodward("detach", "br0")
    assert described(sandbox, "br0") == before
    assert reaches_h2(3, wait=10)
    assert not list((tmp_path / "bridges").iterdir())


@pytest.mark.parametrize(
    ("name", "setting_up"),
    [
        (
            "managed",
            """ovs-vsctl set-controller managed tcp:127.0.0.1:1 tcp:127.0.0.1:2
            row=$(ovs-vsctl --bare --columns=_uuid find controller 'target="tcp:127.0.0.1:2"')
            ovs-vsctl set controller $row max_backoff=3000 'external_ids:note="a, b: c"'
            ovs-vsctl set-fail-mode managed secure
            ovs-ofctl -O OpenFlow13 add-meter managed meter=1,pktps,burst,bands=type=drop,rate=9,burst_size=3
            ovs-ofctl -O OpenFlow13 add-meter managed meter=2,kbps,bands=type=drop,rate=100
            ovs-ofctl -O OpenFlow13 add-group managed group_id=4,type=all,bucket=output:1,bucket=output:2
            ovs-ofctl -O OpenFlow13 add-group managed group_id=5,type=all,bucket=group:4
            ovs-ofctl -O OpenFlow13 add-flow managed table=3,cookie=7,tcp,actions=meter:1,group:5""",
        ),
        (
            "old",
            """ovs-vsctl set bridge old protocols=OpenFlow10 other_config:disable-in-band=false
            ovs-ofctl del-flows old; ovs-ofctl add-flow old in_port=1,actions=mod_vlan_vid:5,output:2""",
        ),
    ],
    ids=["managed", "old"],
)
def test_detach_restores_what_was_configured(module_sandbox, floodward, name, setting_up):
    add_bridge(module_sandbox, name)
    module_sandbox.run(f"set -e; {setting_up}")
    before = described(module_sandbox, name)
    floodward("attach", name, "--controller", "tcp:127.0.0.1:3", "--controller", "tcp:[::1]:4")
    assert module_sandbox.run(f"ovs-vsctl get-controller {name}").stdout == "tcp:127.0.0.1:3\ntcp:[::1]:4\n"
    assert "actions=" in before
    assert "actions=" not in described(module_sandbox, name)
    floodward("detach", name)
    assert described(module_sandbox, name) == before


def test_a_manager_opens_no_hidden_way_past_admission(sandbox, tmp_path, eventually):
    def has_hidden_rules():
        return "priority=1800" in sandbox.run("ovs-appctl bridge/dump-flows br0").stdout

    add_bridge(sandbox, "br0")
    sandbox.run("ip addr add 10.0.0.1/24 dev br0 && ip link set br0 up && ovs-vsctl set-manager tcp:10.0.0.9")
    eventually(has_hidden_rules)
    sandbox.run(["floodward", "attach", "br0", "--state-dir", tmp_path])
    eventually(lambda: not has_hidden_rules())

    (saved,) = (tmp_path / "bridges").iterdir()
    first_format = {**json.loads(saved.read_text()), "version": 1}
    del first_format["disable_in_band"]
    saved.write_text(json.dumps(first_format))
    sandbox.run("floodward detach br0")
    eventually(has_hidden_rules)


def test_a_mistake_changes_nothing(module_sandbox, floodward, tmp_path):
    def refused(cause, *words):
        before = described(module_sandbox, "spare")
        message = floodward(*words, check=False).stderr
        assert message.startswith("Error: ") and re.search(cause, message), message
        assert described(module_sandbox, "spare") == before

    add_bridge(module_sandbox, "spare")
    refused("no bridge 'spar'", "attach", "spar")
    refused("not attached", "detach", "spare")
    refused("tcp:HOST:PORT", "attach", "spare", "--controller", "127.0.0.1:6653")
    refused("--allow-plaintext openflow", "attach", "spare", "--controller", "tcp:10.0.0.9:6653")
    refused("set-ssl", "attach", "spare", "--controller", "ssl:10.0.0.9:6653")
    module_sandbox.run("ovs-vsctl add-port spare camera tag=7 -- set interface camera type=internal")
    module_sandbox.run("ovs-vsctl add-port spare core trunks=7,8 -- add-bond spare pair one two")
    refused(
        r"(?s)core would carry every VLAN.*members of pair.* --vlan camera=7\n.*--force", "attach", "spare"
    )
    elsewhere = "--controller", "tcp:10.0.0.9:6653", "--allow-plaintext", "openflow"
    floodward("attach", "spare", *elsewhere, "--force")
    (saved,) = (tmp_path / "bridges").iterdir()
    for content, cause in [('{"version": 3}', "has format 3"), ('{"vers', "cannot read")]:
        saved.write_text(content)
        refused(cause, "detach", "spare")
