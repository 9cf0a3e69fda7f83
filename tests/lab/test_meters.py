"""Meters bound what the switch sends up, and never what it forwards."""

import re
import socket

import pytest

from floodward.flows.meters import SAMPLES
from floodward.openflow import pipeline
from tests.lab.wiring import Wiring, python

pytestmark = pytest.mark.lab

FRAMES = 1000
# 2,000 a second, of a protocol for experiments, which no host answers.
STREAM = f"""
import socket, sys, time
link = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
link.bind(("eth0", 0))
for _ in range({FRAMES} // 10):
    for _ in range(10):
        link.send(bytes.fromhex(sys.argv[1]))
    time.sleep(0.005)
"""


@pytest.fixture(scope="module")
def net(module_sandbox, tmp_path_factory, eventually):
    net = Wiring(module_sandbox, tmp_path_factory.mktemp("meters"))
    net.controlled("s1")
    net.sender, net.receiver = net.host(1, "s1"), net.host(2, "s1")
    net.control("--monitor", "--vlan", "p1=7", "--vlan", "p2=7")
    net.apply()
    assert net.sender.reaches(net.receiver.ip, wait=20)
    yield net
    net.assert_quiet()


@pytest.mark.parametrize(
    ("source", "target"),
    [("10.0.0.1", "01:00:5e:00:00:01"), ("10.0.0.1", "02:00:00:00:00:09"), ("10.0.0.2", "02:00:00:00:00:02")],
    ids=["multicast", "unknown-target", "refused-address"],
)
def test_a_stream_arrives_whole(net, eventually, source, target):
    def received():
        return int(re.search(r"eth0: *\d+ +(\d+)", net.receiver.run("cat /proc/net/dev").stdout)[1])

    before = received()
    ethernet = (target + net.sender.mac).replace(":", "") + "0800"
    ip = "450000140000000040fd0000" + socket.inet_aton(source).hex() + "0a000009"
    net.sender.run(python(STREAM, ethernet + ip))
    eventually(lambda: received() - before >= FRAMES)
    assert net.device(net.sender).vlans == {}


def test_samples_are_bounded_in_bytes_too(net):
    flow = f"in_port=p1,tcp,tcp_dst=22,tcp_flags=ack,nw_src=10.0.0.1,dl_src={net.sender.mac}"
    trace = net.run(f"ovs-appctl ofproto/trace s1 {flow},dl_dst={net.receiver.mac}").stdout
    passed = re.findall(r"meter:(\d+)", trace.partition(f"\n {pipeline.SEND_UP}. ")[2])
    bands = [net.run(f"ovs-ofctl -O OpenFlow13 dump-meters s1 meter={one}").stdout for one in passed]
    assert [re.search(r"(?s)(pktps|kbps).* rate=(\d+)", band).groups() for band in bands] == [
        ("pktps", str(SAMPLES.packets_per_s)),
        ("kbps", "18432"),
    ]
    assert re.search(r"Datapath actions: .*\d,meter\(\d+\),meter\(\d+\),userspace", trace)
