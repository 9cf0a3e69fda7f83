"""Moves and failures, among controllers on separate machines with TLS, Sentinel and a standby centre."""

import re
import sys
import time
from pathlib import Path

import pytest

from floodward import state
from floodward.access.roster import roster
from tests.lab.machines import CENTRES, REDISES, Machines, address, mac

pytestmark = pytest.mark.lab

OVERREACHING = Path(__file__).with_name("overreaching_subdomain.py")
A, B, OUTSIDER = 1, 101, 200  # a healthy host in each subdomain, and an address behind both uplinks
OF_A, OF_B = range(1, 10), range(101, 106)
# A twin has the MAC and address of a host of subdomain a, and is plugged into b.
HOSTS = {
    **{f"h{number}": ("a", number) for number in OF_A},
    **{f"h{number}": ("b", number) for number in OF_B},
    **{f"twin{number}": ("b", number) for number in (3, 4, 5)},
    **{f"{name}-uplink": (name, OUTSIDER) for name in "ab"},
}


@pytest.fixture(scope="module")
def lab(module_sandbox, tmp_path_factory):
    made = Machines(module_sandbox, tmp_path_factory.mktemp("machines"), HOSTS, {"a": OF_A, "b": OF_B})
    assert made.pings(f"h{A}", B, within=10)
    yield made
    password = re.search(r"//a:(\w+)@", made.config("a").read_text())[1]
    for text in (made.instructions, *(process.output for process in made.all_started)):
        assert not re.search(f"Traceback|rejected a message|ignored a message|{password}", text)


def block(lab, eventually, number, subdomain):
    assert lab.pings(f"h{number}", A if subdomain == "b" else B)
    lab.misbehave(f"h{number}", A if subdomain == "b" else B)
    eventually(lambda: lab.views(number) == {(subdomain, "blocked")})


def test_a_subdomain_cannot_speak_for_another_or_take_its_device(lab, eventually):
    block(lab, eventually, 2, "a")
    arguments = f"{lab.config('c')} {mac(2)} 10.0.0.2 {mac(250)}"
    third = lab.sandbox.start("exec " + lab.on("c", f"{sys.executable} {OVERREACHING} {arguments}"))
    third.expect("claimed")
    assert re.findall("^allowed|^refused", third.output, re.MULTILINE) == ["refused"] * 7
    eventually(lambda: lab.views(250) == {("c", "admitted")})
    assert [one.addresses for one in roster(lab.folder / "b") if one.mac == mac(250)] == [["10.0.0.250"]]
    assert lab.views(2) == {("a", "blocked")}

    retire = ["floodward", "federation", "retire", "c", "--state-dir", lab.folder / lab.centres()[0]]
    assert "still running" in lab.sandbox.run(retire, check=False).stderr
    third.stop()
    lab.in_office().expect("subdomain c has fallen silent")
    lab.sandbox.run(retire)
    eventually(lambda: lab.views(250) == {None})


def test_a_block_on_an_outsider_holds_at_every_uplink(lab, eventually):
    assert lab.pings("a-uplink", A) and lab.pings("b-uplink", B)
    lab.misbehave("a-uplink", A)
    eventually(lambda: lab.know_of_block(OUTSIDER) == {"a", "b", *CENTRES})
    eventually(lambda: not lab.pings("b-uplink", B, within=1))


def test_a_copy_gets_nothing_and_a_device_that_moves_works_within_a_second(lab, eventually):
    assert lab.pings("h3", B)
    assert not lab.pings("twin3", B, within=1)
    assert lab.pings(f"h{B}", 3) and lab.views(3) == {("a", "admitted")}

    assert lab.pings("twin3", A, within=1, first="ip link set h3 down")
    assert lab.pings(f"h{B}", 3)
    eventually(lambda: lab.views(3) == {("b", "admitted")})
    assert not lab.pings("h3", A, within=1, first="ip link set h3 up")

    # A block earned at the new port may be an impostor's, so it does not go home with the MAC.
    lab.misbehave("twin3", A)
    eventually(lambda: lab.views(3) == {("b", "blocked")})
    assert lab.pings("h3", B, within=1, first="ip link set twin3 down")


def test_a_block_follows_its_device(lab, eventually):
    block(lab, eventually, 4, "a")
    assert not lab.pings("twin4", B, within=1, first="ip link set h4 down")
    eventually(lambda: lab.views(4) == {("b", "blocked")})
    assert not lab.pings("twin4", A, within=1)


def test_a_subdomain_that_is_cut_off_goes_on_and_all_agree_after_healing(lab, eventually):
    block(lab, eventually, 102, "b")
    assert lab.pings("h103", A) and lab.pings("h104", A) and lab.pings("h5", A)
    start = len(lab.controllers["b"].output)
    lab.set_cut_off("b", True)
    lab.controllers["b"].expect("no bus", start=start)

    assert lab.pings(f"h{A}", B) and lab.pings("h103", B) and lab.pings("h104", 5)
    lab.sandbox.run(["floodward", "devices", "revoke", "host5", "--state-dir", lab.folder / "a"])
    lab.sandbox.run(["floodward", "devices", "revoke", "host104", "--state-dir", lab.folder / "b"])
    state.submit(lab.folder / "b", state.Request("reset"))  # lifts the block
    assert lab.pings(f"h{B}", A) and lab.pings("h102", B) and lab.pings("h103", B)
    lab.misbehave("h103", B)
    eventually(lambda: lab.know_of_block(103) == {"b"})
    assert not lab.pings("twin5", B, within=1)

    truth = {5: ("a", "revoked"), 102: ("b", "admitted"), 103: ("b", "blocked"), 104: ("b", "revoked")}
    assert all(len(lab.views(number)) > 1 for number in truth)
    lab.set_cut_off("b", False)
    eventually(lambda: all(lab.views(number) == {view} for number, view in truth.items()), timeout=2)
    assert lab.pings("h102", A) and not lab.pings("h104", A, within=1)
    assert all(lab.views(number) == {view} for number, view in truth.items())


def test_a_centre_that_is_cut_off_is_replaced_and_then_stands_by(lab, eventually):
    leader, standby = lab.centres()
    lab.set_cut_off(leader, True)
    eventually(lambda: lab.pings("h9", B, within=1))  # it has never spoken, so only a centre can let it cross
    lab.set_cut_off(leader, False)
    lab.controllers[leader].expect(r"in office as[\s\S]*standing by")
    assert lab.centres() == [standby, leader]
    block(lab, eventually, 9, "a")


def test_the_standby_takes_over_within_three_seconds(lab, eventually):
    block(lab, eventually, 6, "a")
    leader, standby = lab.centres()
    steady = lab.sandbox.start("exec " + lab.on(f"h{A}", f"ping -i0.05 -w60 10.0.0.{B}"))
    steady.expect("icmp_seq")
    killed = time.monotonic()
    lab.kill(leader)
    # This host has never spoken, so only a centre can let it cross.
    while not lab.pings(
        "h7", B, within=1, first=lab.on("h7", "sysctl -q net.ipv4.neigh.eth0.retrans_time_ms=100")
    ):
        assert time.monotonic() - killed < 3
    assert time.monotonic() - killed < 3
    lab.start_controller(leader).expect("standing by")
    eventually(lambda: lab.views(7) == {("a", "admitted")})
    assert lab.views(6) == {("a", "blocked")}

    for sentinel in lab.sentinels.values():
        sentinel.expect(r"\+sentinel [\s\S]*\+sentinel ")
    moves = re.findall(r"\+switch-master .* (\S+) 6379\n", lab.sentinels["redis-1"].output)
    primary = next(name for name in REDISES if address(name) == (moves or [address("redis-1")])[-1])
    killed = time.monotonic()
    lab.kill(primary)
    lab.kill(standby)
    lab.misbehave("h7", B)
    eventually(lambda: lab.views(7) == {("a", "blocked")}, timeout=30)
    print(f"the primary and the centre were replaced in {time.monotonic() - killed:.1f} s")
    assert lab.pings("h8", B)
    assert lab.views(6) == {("a", "blocked")}

    steady.stop()
    answered = [int(number) for number in re.findall(r"bytes from .* icmp_seq=(\d+)", steady.output)]
    assert sorted(answered) == list(range(1, len(answered) + 1))

    assert lab.controllers["b"].stop() == 0
    eventually(lambda: any(one.stopped for one in state.read(lab.folder / leader, state.Attachment)))
