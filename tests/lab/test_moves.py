"""Devices that change ports within a subdomain, and hosts that only claim to be them."""

import signal

import pytest

from tests.lab.wiring import SCRIPTED_APP, Wiring, heard

pytestmark = pytest.mark.lab


@pytest.fixture(scope="module")
def net(module_sandbox, tmp_path_factory):
    net = Wiring(module_sandbox, tmp_path_factory.mktemp("moves"))
    net.controlled("s1", "s2")
    net.link("s1", "s2")
    net.server = net.host(1, "s1")
    net.control("--enrol", 600, "--trunk", "s1-s2,s2-s1", app=SCRIPTED_APP)
    net.apply()
    net.controller.expect("found a trunk")
    yield net
    net.assert_quiet()


def device_and_copy(net, number):
    """An admitted device, and a host on the other switch that has its MAC and address but is yet to speak."""
    device, copy = net.host(number, "s1"), net.host(number + 1, "s2")
    copy.pose_as(device)
    net.apply()
    assert device.reaches(net.server.ip)
    return device, copy


def unplug(net, host):
    net.run(f"ip link set {host.port} down")


def test_a_device_works_within_a_second_of_its_old_port_going_down(net):
    device, moved = device_and_copy(net, 10)
    moved.run(f"ip neigh replace {net.server.ip} lladdr {net.server.mac} dev eth0")
    pings = moved.start(f"exec ping -D -i0.05 -w10 -c1 {net.server.ip}")
    net.controller.expect(f"refused {device.mac} on p11")
    down = float(net.run(f"ip link set {device.port} down && date +%s.%N").stdout)
    assert float(pings.expect(r"\[(\S+)\] 64 bytes")[1]) - down < 1

    unplug(net, moved)  # and back, without a word: whoever wants it finds it
    net.run(f"ip link set {device.port} up")
    assert net.server.reaches(device.ip)


def test_a_newcomers_first_packet_finds_a_target_that_has_never_spoken(net, eventually):
    newcomer, silent = net.host(2, "s1"), net.host(3, "s2")
    newcomer.run(f"ip neigh replace {silent.ip} lladdr {silent.mac} dev eth0")
    net.apply()
    for switch, host in (("s1", newcomer), ("s2", silent)):
        eventually(lambda switch=switch, host=host: "meter" in net.flows(switch, f"in_port={host.port}"))
    newcomer.run(f"ping -c1 -W5 {silent.ip}")


def test_a_block_follows_a_device(net, eventually):
    device, moved = device_and_copy(net, 20)
    net.earn_block(device, net.server)
    unplug(net, device)
    arrivals = net.server.listen(f"ether src {device.mac}")
    eventually(lambda: moved.is_cut_off(net.server.ip) and net.device(device).place.name == moved.port)
    assert heard(arrivals) == []
    assert net.status(device) == "blocked"


def test_a_copy_of_a_sleeping_device_gets_nothing_and_displaces_nobody(net):
    sleeper, copy = device_and_copy(net, 30)
    thief = net.host(32, "s1", address=False)
    thief.run(f"ip addr add {sleeper.ip}/24 dev eth0")
    net.apply()
    sleeper.run("ip -4 addr flush eth0")  # it answers nothing, and its link stays up
    stolen = [host.listen("icmp") for host in (copy, thief)]
    assert copy.is_cut_off(net.server.ip)
    assert thief.is_cut_off(net.server.ip)
    net.controller.expect(f"refused {sleeper.mac} on p31")
    net.controller.expect(f"refused source {sleeper.ip} from device-000020")
    net.server.run("ip neigh flush all")
    assert net.server.is_cut_off(sleeper.ip)
    sleeper.run(f"ip addr add {sleeper.ip}/24 dev eth0")
    assert net.server.reaches(sleeper.ip)
    assert [heard(listener) for listener in stolen] == [[], []]


def test_a_block_earned_after_a_move_stays_with_the_new_port(net, eventually):
    device, copy = device_and_copy(net, 40)
    unplug(net, device)
    assert copy.reaches(net.server.ip)
    net.earn_block(copy, net.server)
    assert copy.is_cut_off(net.server.ip)
    net.run(f"ip link set {device.port} up")
    assert device.reaches(net.server.ip)
    assert net.status(device) == "admitted"

    last = net.host(42, "s1")
    net.apply()
    last.start(f"exec ping -w5 -c1 -i0.1 {net.server.ip}")
    net.controller.expect(f"admitted .*{last.mac}")
    net.controller.stop(signal.SIGKILL)
    net.run("ovs-ofctl -O OpenFlow13 del-flows s2")
    net.control(app=SCRIPTED_APP)
    eventually(lambda: "drop" in net.flows("s2", f"in_port={copy.port},dl_src={device.mac}"))
    assert device.reaches(net.server.ip)
    assert net.status(last) == "admitted"  # a moment before the kill
    unplug(net, device)
    eventually(lambda: not net.device(device).present)
    assert copy.is_cut_off(net.server.ip)
    net.run(f"ip link set {device.port} up")
    assert device.reaches(net.server.ip)
