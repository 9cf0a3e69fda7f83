"""One port sends garbage, or a flow table is full, while other devices join and talk."""

import pytest

from floodward import state
from floodward.access.bindings import MAX_ADDRESSES
from floodward.access.registry import MAX_PER_PORT
from floodward.openflow import pipeline
from tests.lab.wiring import SCRIPTED_APP, Wiring, python

pytestmark = pytest.mark.lab

# 2,000 frames a second for at most a minute, each to the one server or to all.
GARBAGE = """
import random, socket, struct, sys, time
kind, own, server = sys.argv[1], *(bytes.fromhex(mac.replace(":", "")) for mac in sys.argv[2:4])
source, noise = socket.inet_aton(sys.argv[4]), random.Random(0).randbytes
lab, lab6 = b"\\xc6\\x12", b"\\xfd" + bytes(7)

def arp(mac, sender):
    request = bytes.fromhex("0806 0001 0800 0604 0001") + mac + sender + bytes(6) + lab + noise(2)
    return b"\\xff" * 6 + mac + request

def udp(sender, port, body):
    header = struct.pack("!BxH4xBB2x4s4s", 0x45, 28 + len(body), 64, 17, sender, bytes([10, 0, 0, 1]))
    return server + own + b"\\x08\\x00" + header + struct.pack("!HHH2x", 68, port, 8 + len(body)) + body

def advertisement(address):
    header = struct.pack("!IHBB", 6 << 28, 24, 58, 255) + address + lab6 + noise(8)
    return server + own + b"\\x86\\xdd" + header + b"\\x88" + bytes(7) + address

def malformed():
    whole = random.choice([arp(own, source), udp(source, 67, noise(300)), advertisement(lab6 + noise(8))])
    frame = bytearray(whole[: random.randint(15, len(whole))])
    frame[random.randrange(12, min(len(frame), 24))] = noise(1)[0]
    return frame

make = {
    "macs": lambda: arp(b"\\x06" + noise(5), lab + noise(2)),
    "addresses": lambda: random.choice([udp(lab + noise(2), 9, b""), advertisement(lab6 + noise(8))]),
    "arp": lambda: arp(own, random.choice([source, lab + noise(2)])),
    "malformed": malformed,
}[kind]
random.seed(0)
link = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
link.bind(("eth0", 0))
for burst in range(6000):
    for _ in range(20):
        link.send(make())
    time.sleep(0.01)
    if burst == 50:
        print("flooding")
"""
KINDS = ["macs", "addresses", "arp", "malformed"]


@pytest.fixture(scope="module")
def net(module_sandbox, tmp_path_factory, eventually):
    net = Wiring(module_sandbox, tmp_path_factory.mktemp("overload"))
    net.controlled("s1")
    net.server = net.host(1, "s1")
    net.control("--enrol", 600)
    net.apply()
    net.server.start(["busybox", "httpd", "-f", "-h", net.folder])
    (net.folder / "page").write_text("page" * 5000)
    eventually(lambda: "actions" in net.flows("s1"))
    yield net
    net.assert_quiet()


@pytest.mark.parametrize("kind", KINDS)
def test_a_device_joins_and_talks_while_another_port_sends_garbage(net, kind):
    number = 10 + 2 * KINDS.index(kind)
    flooder, newcomer = net.host(number, "s1"), net.host(number + 1, "s1")
    net.apply()
    assert flooder.reaches(net.server.ip)
    flood = flooder.start(python(GARBAGE, kind, flooder.mac, net.server.mac, flooder.ip))
    flood.expect("flooding")
    for _ in range(5):
        assert len(newcomer.run(f"curl -sSm10 --noproxy '*' {net.server.ip}/page").stdout) == 20000
    assert " 0% packet loss" in newcomer.run(f"ping -c10 -i0.02 -W5 {net.server.ip}").stdout
    assert flood.popen.poll() is None, flood.output
    flood.stop()
    devices = state.read(net.folder, state.Device)
    assert sum(device.place.name == flooder.port for device in devices) <= MAX_PER_PORT
    assert len(net.addresses(flooder)) <= 1 + MAX_ADDRESSES
    net.controller.expect(f"admitted .*{newcomer.mac}")
    assert net.status(newcomer) == net.status(net.server) == "admitted"


def test_a_full_flow_table_is_reported_and_loses_no_device_or_block(sandbox, tmp_path, eventually):
    net = Wiring(sandbox, tmp_path)
    net.controlled("s1")
    server, client, attacker, newcomer = (net.host(number, "s1") for number in (1, 2, 3, 4))
    net.control("--enrol", 600, app=SCRIPTED_APP)
    net.apply()
    for host in (client, attacker):
        assert host.reaches(server.ip)

    limits = (
        f"-- --id=@t{table} create Flow_Table flow_limit=1 overflow_policy=refuse "
        f"-- set bridge s1 flow_tables:{table}=@t{table}"
        for table in (pipeline.ADMIT, pipeline.BLOCK)
    )
    net.run("ovs-vsctl " + " ".join(limits))
    assert newcomer.is_cut_off(server.ip)
    net.controller.expect(r"flow table 0 \(ADMIT\) of switch 0+1 is full")
    net.earn_block(attacker, server)
    net.controller.expect(r"flow table \d \(BLOCK\) of switch 0+1 is full")
    eventually(lambda: attacker.mac not in net.flows("s1", "table=0"))
    assert attacker.is_cut_off(server.ip)
    assert client.reaches(server.ip)

    net.run("ovs-vsctl clear bridge s1 flow_tables")
    net.controller.expect("holds all its rules again")
    assert newcomer.reaches(server.ip)
    assert "drop" in net.flows("s1", f"table={pipeline.BLOCK},dl_src={attacker.mac}")
    assert attacker.is_cut_off(server.ip)
    net.assert_quiet()
