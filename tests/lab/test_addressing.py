"""A home network under the default controller: a router with dnsmasq behind the uplink, and real clients."""

import signal
import struct
from types import SimpleNamespace

import pytest
from os_ken.lib.packet import arp, ethernet, icmpv6, ipv6, packet

from floodward import state
from tests.lab.wiring import Wiring, heard, python

pytestmark = [pytest.mark.lab, pytest.mark.patient]

INTERNET = "198.18.0.1"  # an address of the router's own, from the range for benchmarks
CLIENT_SCRIPT = """#!/bin/sh
[ $1 = bound ] || exit 0
ip -4 addr flush $interface
ip addr add $ip/24 dev $interface
ip route replace default via $router
"""
RESPONDER = """
import socket, sys
family, group = (socket.AF_INET6, sys.argv[1]) if ":" in sys.argv[1] else (socket.AF_INET, sys.argv[1])
server = socket.socket(family, socket.SOCK_DGRAM)
server.bind(("", int(sys.argv[2])))
link = socket.if_nametoindex("eth0").to_bytes(4, sys.byteorder)
if family == socket.AF_INET:
    server.setsockopt(0, socket.IP_ADD_MEMBERSHIP, socket.inet_aton(group) + bytes(4) + link)
else:
    server.setsockopt(41, socket.IPV6_JOIN_GROUP, socket.inet_pton(family, group) + link)
print("joined")
server.sendto(b"here", server.recvfrom(99)[1])
"""
SEEKER = """
import socket, sys
group = sys.argv[1] + "%eth0" * (":" in sys.argv[1])
family, *_, target = socket.getaddrinfo(group, sys.argv[2])[0]
client = socket.socket(family, socket.SOCK_DGRAM)
client.setsockopt(socket.SOL_SOCKET, socket.SO_BINDTODEVICE, b"eth0")
client.settimeout(10)
client.sendto(b"who is there", target)
print(client.recv(99).decode())
"""


def serve(net, host, name, *options, interface="eth0"):
    command = [
        "dnsmasq",
        "--no-daemon",
        "--conf-file=/dev/null",
        "--port=0",
        "--no-ping",
        "--dhcp-authoritative",
        "--bind-interfaces",
        f"--interface={interface}",
        f"--dhcp-leasefile={net.folder}/{name}.leases",
        *options,
    ]
    server = host.start(command)
    server.expect("IP range")
    return server


def lease(net, host, *options, tries=5):
    command = ["busybox", "udhcpc", "-fnq", "-T1", f"-t{tries}", "-s", net.folder / "client", *options]
    done = host.run(command, check=False)
    return done.stderr.split("lease of ")[1].split()[0] if done.returncode == 0 else None


def frame_of(*layers):
    frame = packet.Packet(protocols=list(layers))
    frame.serialize()
    return bytes(frame.data)


def discovery(host, source, kind, body):
    return frame_of(
        ethernet.ethernet("33:33:00:00:00:01", host.mac, 0x86DD),
        ipv6.ipv6(nxt=58, hop_limit=255, src=source, dst="ff02::1"),
        icmpv6.icmpv6(kind, data=body),
    )


def advertisement(host, source, target, mac):
    body = icmpv6.nd_neighbor(res=1, dst=target, option=icmpv6.nd_option_tla(hw_src=mac))
    return discovery(host, source, icmpv6.ND_NEIGHBOR_ADVERT, body)


def announcement(host, address, mac):
    body = arp.arp_ip(arp.ARP_REPLY, mac, address, "ff:ff:ff:ff:ff:ff", address)
    return frame_of(ethernet.ethernet("ff:ff:ff:ff:ff:ff", host.mac, 0x0806), body)


def link_local(host):
    return f"fe80::ff:fe00:{int(host.mac[-2:], 16):x}"


@pytest.fixture(scope="module")
def home(module_sandbox, tmp_path_factory, eventually):
    net = Wiring(module_sandbox, tmp_path_factory.mktemp("home"))
    (net.folder / "client").write_text(CLIENT_SCRIPT)
    (net.folder / "client").chmod(0o755)
    net.controlled("s1")
    net.switch("ap")
    net.switch("vlans")
    net.link("s1", "ap")
    net.link("s1", "vlans")
    hosts = SimpleNamespace(
        net=net,
        router=net.host(1, "s1", ipv6=True),
        lamp=net.host(2, "s1", address=False, ipv6=True),
        camera=net.host(3, "s1", address=False, ipv6=True),
        rogue=net.host(4, "s1", ipv6=True),
        phone=net.host(5, "ap", address=False),
        tablet=net.host(6, "ap", address=False),
        late=net.host(7, "s1", address=False),
        red_server=net.host(10, "s1"),
        red=net.host(11, "s1", address=False),
        blue=net.host(12, "s1"),
        tagged_red=net.host(13, "vlans", tag=10),
        tagged_blue=net.host(14, "vlans", tag=20),
    )
    flags = "--uplink p1 --vlan p10=10,p11=10 --vlan p12=20 --dhcp-server 02:00:00:00:00:0a"
    net.control("--enrol", 600, *flags.split())
    net.apply()
    eventually(lambda: "goto_table" in net.flows("s1", "table=0,in_port=p1"))
    hosts.router.run(f"ip addr add {INTERNET} dev lo; ip addr add fd00::1/64 dev eth0 nodad")
    hosts.router.run("ip addr add 10.0.0.254/24 dev eth0")  # it has never spoken from this one
    ranges = "--dhcp-range=10.0.0.100,10.0.0.199", "--dhcp-range=fd00::,ra-only"
    fixed = f"--dhcp-host={hosts.phone.mac},{hosts.tablet.mac},10.0.0.50"
    serve(net, hosts.router, "router", *ranges, fixed)
    hosts.lamp.ip, hosts.camera.ip = lease(net, hosts.lamp), lease(net, hosts.camera)
    yield hosts
    net.assert_quiet()
    assert state.read(net.folder, state.Ban) == []


def test_a_lease_is_bound_and_routed_replies_come_back(home):
    net, lamp = home.net, home.lamp
    assert list(net.device(lamp).leases) == [lamp.ip]
    assert lamp.reaches(home.camera.ip)
    assert lamp.reaches(INTERNET)

    lamp.run("ip addr add 10.0.0.77/24 dev eth0")
    assert lamp.is_cut_off(home.camera.ip, source="10.0.0.77")
    lamp.ip = lease(net, lamp, "-r", "10.0.0.150", "-x", "0x3d:00aabbcc")
    assert lamp.ip == "10.0.0.150"
    assert lamp.reaches(home.camera.ip)
    assert list(net.device(lamp).leases) == [lamp.ip]


def test_an_untrusted_server_is_not_heard(home):
    net, rogue = home.net, home.rogue
    assert rogue.reaches(home.lamp.ip)
    answers = home.camera.listen(f"ether src {rogue.mac} and (udp or (icmp6 and ip6[40] == 134))")
    server = serve(net, rogue, "rogue", "--dhcp-range=10.0.0.200,10.0.0.209")
    assert lease(net, home.camera) == home.camera.ip
    server.expect("DHCPOFFER")
    net.controller.expect("refused a DHCP answer .* start with --dhcp-server device-000004")
    server.stop()
    rogue.send(
        discovery(rogue, link_local(rogue), icmpv6.ND_ROUTER_ADVERT, icmpv6.nd_router_advert(rou_l=60))
    )
    assert rogue.reaches(home.camera.ip)
    assert heard(answers) == []


def test_a_client_cannot_ask_for_anothers_lease(home):
    net, victim = home.net, home.camera
    assert lease(net, home.late, "-x", "0x3d:01" + victim.mac.replace(":", ""), tries=1) is None
    net.controller.expect("refused a DHCP request from device-000007")
    assert list(net.device(victim).leases) == [victim.ip]


def test_the_server_may_pass_on_the_address_of_a_device_that_left_an_access_point(home):
    net = home.net
    assert lease(net, home.phone, "-C") == "10.0.0.50"
    assert home.phone.reaches(INTERNET)
    net.run("ip link set p5 down")
    assert lease(net, home.tablet, "-C") == "10.0.0.50"
    assert home.tablet.reaches(INTERNET)
    assert net.addresses(home.phone) == []


def test_a_release_frees_an_address(home, eventually):
    client = home.tablet.start(["busybox", "udhcpc", "-fRC", "-T1", "-s", home.net.folder / "client"])
    client.expect("lease of 10.0.0.50")
    assert home.tablet.reaches(INTERNET)
    client.stop()
    eventually(lambda: home.net.addresses(home.tablet) == [])


def test_no_device_takes_the_gateways_address_or_mac(home):
    net, late = home.net, home.late
    late.send(announcement(late, "10.0.0.254", late.mac))
    net.controller.expect("refused source 10.0.0.254")
    late.send(announcement(home.router, "10.0.0.1", home.router.mac))
    net.controller.expect(f"refused {home.router.mac} on p7")
    assert home.lamp.reaches("10.0.0.254")
    assert home.lamp.reaches(INTERNET)


def test_a_copy_of_a_silent_gateways_mac_loses_it_once_the_gateway_speaks(home, eventually):
    net, copy = home.net, SimpleNamespace(mac="02:00:00:00:00:77")
    home.router.run(
        "sysctl net.ipv6.conf.default.disable_ipv6=1 net.ipv4.conf.all.arp_ignore=1;"
        f"ip link add link eth0 silent address {copy.mac} up type macvlan;"
        "ip addr add 10.0.0.88/32 dev silent;"
        f"ip route add {home.camera.ip} dev silent"
    )
    home.late.send(announcement(copy, "10.0.0.89", copy.mac))
    eventually(lambda: copy.mac in net.flows("s1", "table=0,in_port=p1"))
    for address in ("10.0.0.89", "10.0.0.87"):  # an echo, and a forger who does not answer
        home.router.send(announcement(copy, address, copy.mac))
    assert home.lamp.reaches(INTERNET)
    assert net.status(copy) == "admitted"

    assert home.camera.reaches("10.0.0.88")
    net.controller.expect(f"forgot .*{copy.mac}.* answers for 10.0.0.88")
    home.rogue.send(announcement(copy, "10.0.0.89", copy.mac))
    net.controller.expect(f"refused {copy.mac} on p4")
    assert net.device(copy) is None
    home.router.run("ip link del silent; sysctl net.ipv4.conf.all.arp_ignore=0")


def test_a_device_has_several_ipv6_addresses(home, eventually):
    net, camera = home.net, home.camera
    advertised = "fd00::ff:fe00:3"
    camera.run("ip addr add fd00::33/64 dev eth0 nodad; ip addr add fd00::34/64 dev eth0 nodad")
    eventually(lambda: advertised in net.addresses(camera), timeout=20)  # before it has used that one
    for address in (advertised, "fd00::33", "fd00::34"):
        assert camera.reaches("fd00::1", source=address)
    assert home.lamp.reaches(f"{link_local(camera)}%eth0")


def test_arp_and_neighbour_discovery_are_checked_against_bindings(home):
    net, rogue, victim = home.net, home.rogue, home.camera
    own, theirs = link_local(rogue), link_local(victim)
    assert rogue.reaches(f"{theirs}%eth0")
    assert rogue.reaches(victim.ip)
    to_all = "(ether broadcast and arp[7] == 2) or dst ff02::1"
    lies = home.lamp.listen(f"(ether src {rogue.mac} or ether src {home.router.mac}) and ({to_all})")
    lying_solicitation = icmpv6.nd_neighbor(dst="fd00::9", option=icmpv6.nd_option_sla(hw_src=victim.mac))
    home.router.send(advertisement(home.router, link_local(home.router), theirs, home.router.mac))
    rogue.send(
        announcement(rogue, victim.ip, rogue.mac),
        announcement(rogue, rogue.ip, victim.mac),
        advertisement(rogue, own, theirs, rogue.mac),
        advertisement(rogue, own, link_local(home.router), rogue.mac),
        advertisement(rogue, own, own, victim.mac),
        discovery(rogue, own, icmpv6.ND_NEIGHBOR_SOLICIT, lying_solicitation),
        advertisement(rogue, own, "fd00::44", rogue.mac),  # a free address, so no lie
    )
    lies.expect("tgt is fd00::44")
    assert len([line for line in heard(lies) if "router advertisement" not in line]) == 1
    assert theirs in net.addresses(victim)


@pytest.mark.parametrize(
    ("group", "port"), [("224.0.0.251", 5353), ("239.255.255.250", 1900), ("ff02::fb", 5353)]
)
def test_multicast_discovery_works(home, group, port):
    home.camera.start(python(RESPONDER, group, port)).expect("joined")
    assert home.lamp.run(python(SEEKER, group, port)).stdout == "here\n"


def test_vlans_are_carried_and_kept_apart(home):
    net = home.net
    serve(net, home.red_server, "red", "--dhcp-range=10.0.0.210,10.0.0.219")
    assert home.red_server.reaches(home.tagged_red.ip)
    leaks = home.blue.listen(f"ether src {home.red.mac}")
    home.red.ip = lease(net, home.red)
    assert home.red.ip.startswith("10.0.0.21")
    assert home.red.reaches(home.tagged_red.ip)
    assert home.tagged_blue.reaches(home.blue.ip)

    home.red.run(f"ip neigh replace {home.blue.ip} lladdr {home.blue.mac} dev eth0")
    assert home.red.is_cut_off(home.blue.ip)
    hop = announcement(home.red, home.red.ip, home.red.mac)
    home.red.send(hop[:12] + struct.pack("!HH", 0x8100, 20) + hop[12:])
    assert home.lamp.is_cut_off(home.red.ip)
    assert heard(leaks) == []

    # One MAC with an address in each VLAN, as a host with VLAN interfaces has.
    home.tagged_blue.run(f"ip link set eth0 address {home.tagged_red.mac}; ip addr add 10.0.20.1/24 dev eth0")
    home.blue.run("ip neigh flush all")
    home.tagged_blue.run(
        f"ip addr del {home.tagged_blue.ip}/24 dev eth0; ip route add {home.blue.ip} dev eth0"
    )
    home.blue.run("ip route add 10.0.20.1 dev eth0")
    assert home.tagged_blue.reaches(home.blue.ip)
    assert net.device(home.tagged_red).vlans == {home.tagged_red.ip: 10, "10.0.20.1": 20}


def test_the_bridges_own_port_is_a_gateway_and_a_dhcp_server_even_without_the_controller(home, eventually):
    net, late = home.net, home.late
    net.run("ip addr add 10.0.1.1/24 dev s1 && ip addr add 198.18.0.2 dev lo && ip link set s1 up")
    eventually(lambda: "goto_table" in net.flows("s1", "table=0,in_port=LOCAL"))
    serve(net, net.sandbox, "local", "--dhcp-range=10.0.1.100,10.0.1.199", interface="s1")
    net.run("ip link set p1 down")
    late.ip = lease(net, late)
    assert late.ip.startswith("10.0.1.")
    assert late.reaches("198.18.0.2")
    net.run(f"ping -c1 -W5 {late.ip}")

    net.controller.stop(signal.SIGKILL)  # so this test comes last
    assert lease(net, late) == late.ip
