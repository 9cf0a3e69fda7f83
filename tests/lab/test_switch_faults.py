"""A subdomain whose controller is killed, whose switches restart, and whose cables are pulled or doubled."""

import json
import re
import signal
import time
from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from floodward.openflow import pipeline
from tests.lab.wiring import CONTROLLER, SCRIPTED_APP, Wiring, heard, python

pytestmark = pytest.mark.lab

# Like an open TCP connection, IGMP never waits for the controller. Nothing else here sends it.
STREAM = """
import select, socket, sys
sender = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_IGMP)
sender.setsockopt(socket.SOL_SOCKET, socket.SO_BROADCAST, 1)
for sent in range(1, 6000):
    sender.sendto(b"x", (sys.argv[1], 0))
    print("sent", sent)
    if select.select([sys.stdin], [], [], 0.01)[0]:
        break
"""
COUNTER = """
import collections, json, select, socket, sys
receiver = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_IGMP)
counts = collections.Counter()
print("counting")
while receiver in select.select([receiver, sys.stdin], [], [])[0]:
    counts[receiver.recvfrom(99)[1][0]] += 1
print(json.dumps(counts))
"""
# Nobody listens there, so a refusal shows that a SYN and its answer have crossed.
CONNECT = """
import socket, sys, time
print("ready")
input()
start = time.monotonic()
while time.monotonic() < start + 10:
    try:
        socket.create_connection((sys.argv[1], 9), 0.1)
    except ConnectionRefusedError:
        sys.exit(f"after {time.monotonic() - start:.3f} s")
    except OSError:
        pass
"""
# Carries probes between two hosts through files, as colluders with a radio link would.
RELAY = """
import select, socket, sys
link = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(0x88B5))
link.bind(("eth0", 0))
radio = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
radio.bind(sys.argv[1])
print("relaying")
while ready := select.select([link, radio], [], [], 20)[0]:
    if link in ready:
        try:
            radio.sendto(link.recv(99), sys.argv[2])
        except OSError:
            pass
    if radio in ready:
        link.send(radio.recv(99))
"""


@pytest.fixture(scope="module")
def site(module_sandbox, tmp_path_factory):
    """Three switches in a ring, with two uplinks to one outside switch."""
    net = Wiring(module_sandbox, tmp_path_factory.mktemp("site"))
    net.controlled("s1", "s2", "s3")
    net.switch("up")
    for one, other in [("s1", "s2"), ("s2", "s3"), ("s3", "s1"), ("s1", "up"), ("s3", "up")]:
        net.link(one, other)
    site = SimpleNamespace(
        net=net,
        server=net.host(1, "s2"),
        client=net.host(2, "s1"),
        shouter=net.host(3, "s3"),
        attacker=net.host(4, "s1"),
        stranger=net.host(5, "s1"),
        accomplice=net.host(6, "s3"),
        gateway=net.host(7, "up"),
    )
    inventory = net.inventory(site.server, site.client, site.shouter, site.attacker)
    site.flags = "--devices", inventory, "--uplink", "s1-up,s3-up"
    net.control(*site.flags, app=SCRIPTED_APP)
    net.apply()
    net.controller.expect(r"(?s)(found a trunk.*){3}")
    net.controller.expect("s3-up is closed, since it leads to s1-up")
    for host in (site.client, site.shouter, site.attacker, site.gateway):
        assert host.reaches(site.server.ip)
    for host in (site.stranger, site.accomplice, site.attacker):
        host.run(f"ip neigh replace {site.server.ip} lladdr {site.server.mac} dev eth0")
    net.earn_block(site.attacker, site.server)
    yield site
    net.assert_quiet()


@contextmanager
def streams(site, carried):
    """All of `carried`'s packets must arrive, once each, and none of the attacker's or the stranger's."""
    counter = site.server.start(python(COUNTER))
    counter.expect("counting")
    senders = {
        host: host.start(python(STREAM, "10.0.0.255" if host is site.shouter else site.server.ip))
        for host in (*carried, site.attacker, site.stranger)
    }
    for sender in senders.values():
        sender.expect("sent 2\n")
    yield
    for sender in senders.values():
        sender.type("stop")
    assert [sender.wait() for sender in senders.values()] == [0] * len(senders)
    for host in carried:
        assert host.reaches(site.server.ip)
    counter.type("stop")
    counts = json.loads(counter.expect(r"\{.*\}")[0])
    assert counts == {host.ip: int(senders[host].output.split()[-1]) for host in carried}


def seconds_to_connect(host, target, after):
    prober = host.start(python(CONNECT, target.ip))
    prober.expect("ready")
    after()
    prober.type("go")
    return float(prober.expect(r"after (\S+) s")[1])


def wait_for_inspection(net, eventually):
    for switch in ("s1", "s2", "s3"):
        eventually(lambda switch=switch: "hard_timeout" in net.flows(switch, f"table={pipeline.GATE}"), 20)


def test_redundant_links_cause_no_storm_and_take_over(site):
    net = site.net

    def copies_of_a_broadcast():
        for sender in (site.gateway, site.shouter):
            assert sender.reaches(site.server.ip)
        listeners = [host.listen("icmp and dst 10.0.0.255") for host in (site.server, site.client)]
        for sender in (site.gateway, site.shouter):
            sender.run("ping -b -c1 -W0.2 10.0.0.255", check=False)
        for listener in listeners:
            listener.expect("(?s)(echo request.*){2}")
        return [len(heard(listener)) for listener in listeners]

    assert copies_of_a_broadcast() == [2, 2]
    net.run("ip link set s1-s2 down && ip link set s1-up down")
    assert site.client.reaches(site.server.ip)
    site.server.run("ip neigh flush all")
    assert site.server.reaches(site.gateway.ip)
    start = len(net.controller.output)
    net.run("ip link set s1-s2 up && ip link set s1-up up")
    net.controller.expect("found a trunk between s1-s2 and s2-s1", start=start)
    assert copies_of_a_broadcast() == [2, 2]


def test_two_strangers_who_relay_probes_get_no_trunk(site):
    net, pair = site.net, [site.stranger, site.accomplice]
    paths = [net.folder / host.port for host in pair]
    relays = [host.start(python(RELAY, *ends)) for host, ends in zip(pair, (paths, paths[::-1]), strict=True)]
    net.controller.expect("p6 is closed, since it leads to p5. If that is a cable, start with --trunk p5,p6")
    for relay in relays:
        relay.stop()
    assert not re.search("trunk between p", net.controller.output)
    assert all(host.is_cut_off(site.server.ip) for host in pair)


def test_a_killed_controller_leaves_devices_working_and_comes_back_without_a_gap(site, eventually):
    net = site.net
    generation = re.search(r"cookie=(0xf10d\w{8})", net.flows("s2"))[1]
    before = [net.device(host) for host in (site.server, site.client, site.shouter, site.attacker)]
    with streams(site, [site.client, site.shouter, site.gateway]):
        assert seconds_to_connect(site.client, site.server, lambda: net.controller.stop(signal.SIGKILL)) < 3
        net.run("ovs-vsctl set-controller s2 tcp:127.0.0.1:1")  # so that it comes back last
        net.control(*site.flags, app=SCRIPTED_APP)
        net.controller.expect(r"(?s)(connected.*){2}")
        time.sleep(0.3)  # of traffic, in that state
        net.run(f"ovs-vsctl set-controller s2 {CONTROLLER} -- set controller s2 max_backoff=1000")
        wait_for_inspection(net, eventually)
    assert generation not in net.flows("s2", "table=0,dl_src=" + site.server.mac)
    for device in before:
        now = net.device(device)
        assert (now.place, now.addresses, now.present) == (device.place, device.addresses, True)
    assert net.status(site.attacker) == "blocked"


def test_a_switch_that_loses_its_controller_goes_on_and_keeps_its_devices(site, eventually):
    net = site.net
    with streams(site, [site.client, site.shouter]):
        start = len(net.controller.output)
        cut = "ovs-vsctl set-controller s2 tcp:127.0.0.1:1"
        assert seconds_to_connect(site.server, site.client, lambda: net.run(cut)) < 3
        net.controller.expect("02 disconnected", start=start)
        site.accomplice.pose_as(site.server)
        site.accomplice.run("ip link set eth0 down; ip link set eth0 up")
        eventually(
            lambda: (
                site.accomplice.is_cut_off(site.client.ip)
                and "02:00:00:00:00:01 on p6" in net.controller.output
            )
        )
        net.run(f"ovs-vsctl set-controller s2 {CONTROLLER} -- set controller s2 max_backoff=1000")
        wait_for_inspection(net, eventually)
    net.run("ip link set p6 down")
    assert net.device(site.server).place.name == "p1"


def test_a_switch_that_restarts_carries_its_devices_again_and_nobody_else(site):
    net = site.net
    restart = "ovs-vswitchd --detach --pidfile --overwrite-pidfile --log-file -vconsole:off -vsyslog:off"
    with streams(site, []):
        start = len(net.controller.output)
        net.run("kill -KILL $(cat /run/openvswitch/ovs-vswitchd.pid)")
        net.controller.expect(r"(?s)(disconnected.*){3}", start=start)
        assert seconds_to_connect(site.client, site.server, lambda: net.run(restart)) < 3
        assert site.gateway.reaches(site.server.ip)
    assert net.status(site.attacker) == "blocked"
