"""A flood in the gateway's name gets its address blocked. The devices must not lose it."""

from types import SimpleNamespace

import pytest

from floodward.access.roster import known_blocks
from tests.lab.test_addressing import CLIENT_SCRIPT, lease, serve
from tests.lab.wiring import Wiring, python

pytestmark = [pytest.mark.lab, pytest.mark.patient]

# Answers datagrams and connections. When a file appears, it speaks first on the oldest connection.
SERVER = """
import os, select, socket, sys
listener = socket.create_server(("::", 7000), family=socket.AF_INET6, dualstack_ipv6=True)
datagrams = socket.socket(socket.AF_INET6, socket.SOCK_DGRAM)
datagrams.bind(("::", 7000))
clients = []
print("serving")
while True:
    for ready in select.select([listener, datagrams], [], [], 0.05)[0]:
        if ready is datagrams:
            datagrams.sendto(*datagrams.recvfrom(99))
        else:
            clients.append(listener.accept()[0])
            clients[-1].send(b"hello")
    if os.path.exists(sys.argv[1]):
        os.remove(sys.argv[1])
        clients[0].send(b"pushed")
"""
SUBSCRIBER = """
import socket, sys
link = socket.create_connection((sys.argv[1], 7000))
while message := link.recv(99):
    print(message.decode())
"""
ASK = """
import socket, sys
family, kind, *_, server = socket.getaddrinfo(sys.argv[1], 7000, type=getattr(socket, sys.argv[2]))[0]
link = socket.socket(family, kind)
link.settimeout(10)
link.connect(server)
link.send(b"hello")
print(link.recv(99).decode())
"""
# Datagrams with no port in common, each from another address of the range for benchmarks.
CROWD = """
import os, socket, struct, sys, time
raw = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_RAW)
victim = socket.inet_aton(sys.argv[1])
for number in range(30_000):
    header = struct.pack("!BxHIBBxxI4s", 0x45, 128, 0, 64, 17, 0xC6120001 + number, victim)
    ports = struct.pack("!HHHxx", 20_000 + number, 50_000 - number, 108)
    raw.sendto(header + ports + os.urandom(100), (sys.argv[1], 0))
    time.sleep(0.001)
"""


def is_answered(host, address):
    kinds = ("SOCK_STREAM", "SOCK_DGRAM")
    return all(host.run(python(ASK, address, kind), check=False).stdout == "hello\n" for kind in kinds)


@pytest.fixture(scope="module")
def home(module_sandbox, tmp_path_factory, eventually):
    net = Wiring(module_sandbox, tmp_path_factory.mktemp("home"))
    (net.folder / "client").write_text(CLIENT_SCRIPT)
    (net.folder / "client").chmod(0o755)
    net.controlled("s1")
    gateway, victim, camera = (net.host(number, "s1", ipv6=True) for number in (1, 2, 3))
    late = net.host(4, "s1", address=False)
    net.control("--enrol", 600, "--uplink", "p1")
    net.apply()
    eventually(lambda: "goto_table" in net.flows("s1", "table=0,in_port=p1"))
    for number, host in enumerate((gateway, victim, camera), 1):
        host.run(f"ip addr add fd00::{number}/64 dev eth0 nodad")
    serve(net, gateway, "gateway", "--dhcp-range=10.0.0.100,10.0.0.199")
    gateway.start(python(SERVER, net.folder / "push")).expect("serving")
    assert all(host.reaches(address) for host in (victim, camera) for address in (gateway.ip, "fd00::1"))
    yield SimpleNamespace(net=net, gateway=gateway, victim=victim, camera=camera, late=late)
    net.assert_quiet()


def blocked(net):
    return {block.source for block in known_blocks(net.folder)}


def test_devices_keep_their_connections_answers_and_leases(home, eventually):
    net, gateway, victim = home.net, home.gateway, home.victim
    subscriber = victim.start(python(SUBSCRIBER, gateway.ip))
    subscriber.expect("hello")
    gateway.run(f"hping3 -q -S -p 81 -c 400 -i u1000 {victim.ip}", check=False)
    eventually(lambda: gateway.ip in blocked(net))
    assert gateway.is_cut_off(victim.ip)

    (net.folder / "push").touch()
    subscriber.expect("pushed")
    assert is_answered(victim, gateway.ip)
    assert is_answered(home.camera, gateway.ip)
    assert home.camera.reaches(gateway.ip)
    assert lease(net, home.late)

    net.run(["floodward", "unblock", gateway.ip, "--state-dir", net.folder])
    eventually(lambda: "priority=40030" not in net.flows("s1", "table=2"))


def test_devices_still_find_an_ipv6_neighbour(home, eventually):
    net, gateway, camera = home.net, home.gateway, home.camera
    gateway.run("ping -q -c 600 -i 0.002 -w 3 fd00::2", check=False)
    eventually(lambda: "fd00::1" in blocked(net))
    for host in (camera, gateway):
        host.run("ip -6 neigh flush all")
    assert is_answered(camera, "fd00::1")
    assert gateway.is_cut_off("fd00::3")


def test_a_crowds_victim_is_still_answered(home, eventually):
    net, gateway, victim = home.net, home.gateway, home.victim
    flood = gateway.start(python(CROWD, victim.ip))
    eventually(lambda: None in blocked(net))
    assert all(is_answered(victim, gateway.ip) for _ in range(3))
    assert flood.popen.poll() is None, "the flood ended too soon to tell"
    flood.stop()


def test_a_block_by_hand_spares_nothing(home, eventually):
    net, gateway = home.net, home.gateway
    net.run(["floodward", "block", gateway.ip, "--state-dir", net.folder])
    eventually(lambda: home.camera.is_cut_off(gateway.ip))
