"""802.1X against the private hostapd. One network serves every test, and each has hosts of its own."""

import re
import signal
import stat
from types import SimpleNamespace

import pytest

from tests.lab.supplicants import (
    FAILURE,
    SUCCESS,
    Supplicants,
    comes_through,
    device,
    has_session,
    impersonate,
    listed,
    mac,
    status,
    write_inventory,
)

pytestmark = pytest.mark.lab

HUB = "10.0.0.1"
SECRETS = {
    "camera": "camera-secret",
    "lamp": "lamp-secret",
    "lock": "lock-secret",
    "meter #2 'é'": 'a "quoted" # secret',
    "valve": "valve-secret",
}
ROWS = [(1, "hub", ""), *((number, *pair) for number, pair in enumerate(SECRETS.items(), 2))]
THIEF, NEWCOMER = "h7", "h8"


@pytest.fixture(scope="module")
def lab(module_sandbox, tmp_path_factory):
    folder = tmp_path_factory.mktemp("dot1x")
    lab = SimpleNamespace(box=module_sandbox, folder=folder, state=folder / "state", controllers=[])

    def start_controller():
        flags = ["--devices", folder / "devices.csv", "--state-dir", lab.state, "--enrol", 600]
        lab.controller = lab.box.ryu_manager("floodward.controller.subdomain", *flags, "--session-timeout", 4)
        lab.controllers.append(lab.controller)

    write_inventory(folder / "devices.csv", ROWS)
    lab.start_controller = start_controller
    lab.devices = lambda *words: lab.box.run(["floodward", "devices", *words, "--state-dir", lab.state])
    start_controller()
    lab.net = lab.box.mininet("--topo", "single,8", "--mac")
    lab.wpa = Supplicants(lab.box, lab.net, folder)
    return lab


def join(lab, host, name):
    lab.wpa.start(host, name, SECRETS[name])
    assert comes_through(lab.net, host, HUB)


def is_shut_out(lab, host, number, eventually):
    eventually(lambda: f"dl_src={mac(number)}" not in lab.net.flows(), timeout=1)
    return not lab.net.ping(host, HUB, wait=1)


def hostapd(lab):
    return lab.box.run("ps -C hostapd -o pid=,state=", check=False).stdout.split()


def test_only_the_right_secret_gets_in_even_during_enrolment(lab):
    assert not lab.net.ping("h2", HUB, wait=1)
    lab.controller.expect(r"refused camera .* has not authenticated")
    for name, secret in (("lamp", SECRETS["lamp"]), ("camera", "a-wrong-guess")):
        lab.wpa.start("h2", name, secret)
        assert not lab.net.ping("h2", HUB, wait=1)
        lab.wpa.running["h2"].expect(FAILURE)
        assert status(lab.state, 2) == "unauthenticated"
    join(lab, "h2", "camera")
    entries = listed(lab.box, lab.state)
    assert (entries["camera"]["status"], entries["camera"]["authentication"]) == ("admitted", "802.1X")
    assert entries["hub"]["authentication"] == "MAC"


def test_a_copied_mac_gets_nothing_and_disturbs_nobody(lab):
    join(lab, "h3", "lamp")
    impersonate(lab.net, THIEF, 3)
    thief = lab.wpa.start(THIEF, "lamp", "a-wrong-guess")
    assert not lab.net.ping(THIEF, HUB, wait=1)
    thief.expect(FAILURE)
    lab.wpa.tell(THIEF, "logoff")
    assert lab.net.ping("h3", HUB)
    assert device(lab.state, 3).place.name == "s1-eth3"
    assert "withdrew access from lamp" not in lab.controller.output
    lab.wpa.stop(THIEF)


def test_log_off_port_down_and_expiry_withdraw_access(lab, eventually):
    join(lab, "h5", "meter #2 'é'")
    lab.wpa.tell("h5", "logoff")
    assert is_shut_out(lab, "h5", 5, eventually)
    lab.wpa.tell("h5", "logon")
    assert comes_through(lab.net, "h5", HUB)

    lab.net.run("h5", "ip link set h5-eth0 down")
    lab.controller.expect(r"withdrew access from meter.*its port went down")
    eventually(lambda: not has_session(lab.state, 5), timeout=1)
    lab.net.run("h5", "ip link set h5-eth0 up")
    eventually(lambda: has_session(lab.state, 5))  # without a packet from it to prompt that

    lab.wpa.stop("h5")
    lab.controller.expect(r"withdrew access from meter.*its session expired", timeout=6)
    assert is_shut_out(lab, "h5", 5, eventually)


def test_revoke_approve_and_add_need_no_restart(lab, eventually):
    join(lab, "h4", "lock")
    lab.devices("revoke", "lock")
    seen = len(lab.wpa.running["h4"].output)
    assert is_shut_out(lab, "h4", 4, eventually)
    lab.wpa.running["h4"].expect(FAILURE, start=seen)
    assert status(lab.state, 4) == "revoked"
    lab.devices("approve", "lock")
    assert comes_through(lab.net, "h4", HUB)

    assert lab.net.ping(NEWCOMER, HUB)  # enrolled by its MAC
    config = lab.devices("add", "sensor", mac(8)).stdout
    SECRETS["sensor"] = re.search(r'password="(.+)"', config)[1]
    assert is_shut_out(lab, NEWCOMER, 8, eventually)
    lab.wpa.start(NEWCOMER, config=config)
    assert comes_through(lab.net, NEWCOMER, HUB)


def test_renewals_and_restarts_lose_no_packet(lab, eventually):
    join(lab, "h6", "valve")
    supplicant = lab.wpa.running["h6"]
    pinging = lab.net.start("h6", ["ping", "-i", "0.2", HUB])

    def await_renewal():
        supplicant.expect(SUCCESS, start=len(supplicant.output))

    await_renewal()
    lab.box.run(["kill", "-KILL", hostapd(lab)[0]])
    lab.controller.expect("hostapd ended")
    await_renewal()
    lab.controller.stop()
    lab.start_controller()
    await_renewal()
    pinging.expect("icmp_seq", start=len(pinging.output))
    pinging.stop(signal.SIGINT)
    answered = [int(number) for number in re.findall(r"icmp_seq=(\d+) ttl", pinging.output)]
    assert answered == list(range(1, len(answered) + 1))
    assert "withdrew access from valve" not in "".join(one.output for one in lab.controllers)


def test_secrets_stay_private_and_hostapd_dies_with_its_parent(lab, eventually):
    eventually(lambda: hostapd(lab))
    shown = "".join(one.output for one in lab.controllers) + lab.box.run("ps -eww -o args").stdout
    shown += lab.devices("list", "--json").stdout
    for path in [lab.folder / "devices.csv", *lab.state.rglob("*")]:
        if path.is_file() and path.stat().st_mode & stat.S_IROTH:
            shown += path.read_text(errors="replace")
    for secret in SECRETS.values():
        assert secret not in shown
        assert secret.encode().hex() not in shown
    assert "hostapd" not in lab.box.run("ss -Hulpn").stdout
    lab.controller.stop(signal.SIGKILL)
    eventually(lambda: hostapd(lab)[1:] in ([], ["Z"]))
