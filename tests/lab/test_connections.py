"""How switches come and go: one that listens, two with one ID, a peer that is mute, and a lost link."""

import pytest

from tests.lab.wiring import CONTROLLER, Wiring

pytestmark = [pytest.mark.lab, pytest.mark.patient]


@pytest.fixture(scope="module")
def net(module_sandbox, tmp_path_factory):
    net = Wiring(module_sandbox, tmp_path_factory.mktemp("connections"))
    net.switch("edge1", "fail_mode=secure", "other-config:datapath-id=0000000000000001")
    net.gateway, net.lamp, net.copy = (net.host(number, "edge1") for number in (1, 2, 3))
    net.apply()
    net.run("ovs-vsctl set-controller edge1 ptcp:6640:127.0.0.1")
    calling = "--ofp-switch-address-list", "127.0.0.1:6640"
    (impatient := net.folder / "ryu.conf").write_text("[DEFAULT]\nsocket_timeout = 1\n")
    net.control(*calling, "--config-file", impatient, "--enrol", 600, "--uplink", "p1")
    net.mute = net.sandbox.start(["bash", "-c", "cat </dev/tcp/127.0.0.1/6653 >/dev/null"])
    yield net
    net.assert_quiet()


def test_the_mac_of_a_gateway_that_has_not_spoken_is_not_enrolled(net, eventually):
    eventually(lambda: "goto_table" in net.flows("edge1", "table=0,in_port=p1"))
    net.copy.run(f"ip link set eth0 address {net.gateway.mac}")
    net.copy.start(["ping", "-c20", "-i0.2", "10.0.0.99"])
    net.controller.expect(f"refused {net.gateway.mac} on p3")
    assert net.device(net.gateway) is None


def test_a_switch_that_the_controller_calls_is_served(net):
    assert net.lamp.reaches(net.gateway.ip)


def test_rules_that_someone_deletes_are_put_back(net):
    net.run("ovs-ofctl -O OpenFlow13 del-flows edge1")
    net.controller.expect("someone deleted the rules of switch 0+1")
    assert net.lamp.reaches(net.gateway.ip)


def test_a_second_switch_with_the_same_id_is_refused_by_name(net):
    net.switch("core1", "other-config:datapath-id=0000000000000001", f"-- set-controller core1 {CONTROLLER}")
    net.apply()
    net.controller.expect("'core1' at 127.0.0.1 has the datapath ID of 'edge1'")
    assert net.lamp.reaches(net.gateway.ip)


def test_a_peer_that_says_nothing_is_dropped(net):
    assert net.mute.wait() == 0
    net.controller.expect("did not finish the OpenFlow handshake")


def test_a_switch_whose_link_is_lost_in_silence_counts_as_disconnected(net):
    start = len(net.controller.output)
    net.run("ip link set lo down")
    net.controller.expect("switch 0000000000000001 disconnected", start=start)
