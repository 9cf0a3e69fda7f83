"""Floods from thousands of forged sources, which come in through an uplink. All are benchmark addresses."""

import json
import pickle
import re
import signal
import subprocess
import sys
import time
from functools import partial
from ipaddress import ip_address

import pytest

from floodward.openflow.pipeline import ADMIT, CHECK
from floodward.packets.batch import ACK
from floodward.packets.capture import write_pcap
from floodward.traffic.tape import host
from tests.detection import healthy, hostile
from tests.detection.scene import Scene, address
from tests.lab.real_tools import Site, ip

pytestmark = pytest.mark.lab

CLIENT, GATEWAY = "h2", "h12"
RATE = 1000
SEND = """
import pickle, socket, sys, time
victim, path, rate = sys.argv[1:]
raw = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_RAW)
packets, start = pickle.load(open(path, "rb")), time.monotonic()
for number, packet in enumerate(packets * 5):
    time.sleep(max(0, start + number / int(rate) - time.monotonic()))
    raw.sendto(packet, (victim, 0))
"""
FLOODS = {
    **{kind: (f"{kind}-flood", partial(hostile.spoofed_flood, kind=kind)) for kind in ("syn", "udp")},
    **{
        service: ("reflection", partial(hostile.reflection, service=service))
        for service in ("syn-ack", "dns", "ssdp", "ntp", "snmp")
    },
}


@pytest.fixture(scope="module")
def site(module_sandbox, tmp_path_factory):
    site = Site(module_sandbox, tmp_path_factory.mktemp("state"), 12, "--uplink", "s1-eth12")
    # An idle host would enrol at its next router solicitation, and add its rules in the middle of a test.
    for number in range(2, 13):
        assert site.net.ping(f"h{number}", ip("h1"), wait=5)
    return site


def rules_of(net):
    """Without the admission rules of the lab's hosts, which grow as their IPv6 addresses are learned."""
    return sum(
        not re.search(f"table=[{ADMIT}{CHECK}],", rule) or "=198.1" in rule
        for rule in net.flows().splitlines()
    )


def packets_to(victim, flood):
    scene = Scene()
    scene.server = host(ip_address(ip(victim)))
    flood(scene, rate=RATE)
    frames = scene.play()[0]
    return [frame[14:] for frame in map(frames.frame, range(len(scene))) if frame[:6] == scene.server.mac]


@pytest.mark.parametrize("kind", FLOODS)
def test_one_rule_holds_the_flood_back_and_the_victim_stays_usable(site, eventually, tmp_path, kind):
    (name, flood), victim, net = FLOODS[kind], site.fresh(), site.net
    site.serve_web(victim)
    net.run(victim, f"ip route add 198.18.0.0/15 via {ip(GATEWAY)}")
    assert site.fetches(GATEWAY, victim)
    assert site.fetches(CLIENT, victim)
    (tmp_path / "flood").write_bytes(pickle.dumps(packets_to(victim, flood)))
    since, rules = time.time(), rules_of(net)

    sender = net.start(GATEWAY, [sys.executable, "-S", "-c", SEND, ip(victim), tmp_path / "flood", RATE])
    try:
        eventually(lambda: site.blocks(since))
        assert site.fetches(CLIENT, victim)
        assert site.arrivals(victim, "src net 198.18.0.0/15") < RATE / 5
        assert site.fetches(GATEWAY, victim)
        assert sender.popen.poll() is None, "the flood ended too soon to tell"
    finally:
        sender.stop(signal.SIGKILL)
    assert [(block.source, block.target, block.attack) for block in site.blocks(since)] == [
        (None, ip(victim), name)
    ]
    assert rules_of(net) < rules + 20


def test_replay_and_scan_find_the_same_attacks_in_a_mixed_capture(tmp_path):
    scene, attackers = Scene(), []
    for number, attack in enumerate(
        [
            partial(hostile.tcp_flood, flags=ACK, rate=200),
            partial(hostile.icmp_flood, rate=200),
            partial(hostile.fragment_flood, rate=200),
            partial(hostile.port_scan, rate=300),
            partial(hostile.http_flood, rate=150, seconds=4),
        ]
    ):
        scene.attacker, scene.server = scene.device(60 + number), scene.device(10 + number)
        attack(scene)
        attackers.append(str(address(scene.attacker)))
    hostile.reflection(scene, "ntp", 500)
    healthy.everyday(scene, scene.client, start=hostile.START - 1, seconds=5)
    write_pcap(tmp_path / "mixed.pcap", [scene.play()[0]])

    def found_by(command):
        words = [sys.executable, "-m", "floodward", command, tmp_path / "mixed.pcap", "--json"]
        report = json.loads(subprocess.run(words, capture_output=True, check=True).stdout)
        return {(block["source"], block["target"], block["attack"]) for block in report["blocks"]}

    scanned = found_by("scan")
    assert {source for source, _, _ in scanned} == {*attackers, None}
    assert found_by("replay") == scanned
