"""Each attack is blocked under its own name, and neither the victim nor a client that uses it is."""

from ipaddress import ip_address, ip_network

import numpy as np
import pytest

from floodward.packets.batch import ACK, FIN, PSH, RST, SYN
from floodward.traffic.tape import host
from tests.detection import healthy, hostile
from tests.detection.scene import NETWORKS, Scene, address, case, judge

RATES = (100, 2000, 100_000)
TYPICAL = [
    case("syn-flood", hostile.tcp_flood, flags=SYN, rate=300),
    case("ack-flood", hostile.tcp_flood, flags=ACK, rate=300),
    case("rst-flood", hostile.tcp_flood, flags=RST, rate=300),
    case("udp-flood", hostile.udp_flood, rate=300),
    case("icmp-flood", hostile.icmp_flood, rate=300, size=56),
    case("fragment-flood", hostile.fragment_flood, rate=300),
    case("teardrop", hostile.teardrop, rate=5),
    case("ping-of-death", hostile.ping_of_death, rate=1),
    case("http-flood", hostile.http_flood, rate=100),
    case("mqtt-flood", hostile.mqtt_connect_flood, rate=100),
    case("slow-attack", hostile.slow_attack, rate=50),
    case("port-scan", hostile.port_scan, rate=300),
    case("host-sweep", hostile.host_sweep, rate=200),
]
VARIED = [
    *(
        case("syn-flood", hostile.tcp_flood, flags=SYN, rate=rate, port_is=port_is, options=options)
        for rate in RATES
        for port_is, options in [("open", False), ("half-open", True), ("closed", True), ("silent", False)]
    ),
    case("syn-flood", hostile.tcp_flood, flags=SYN, rate=100, ports="fixed"),
    case("syn-flood", hostile.tcp_flood, flags=SYN, rate=1000, ports="random", size=120, port=1883),
    *(
        case(name, hostile.tcp_flood, flags=flags, rate=rate, ports=ports, port_is=port_is, size=size)
        for rate in RATES
        for name, flags, ports, port_is, size in [
            ("ack-flood", ACK, "rising", "closed", 0),
            ("ack-flood", ACK, "fixed", "silent", 0),
            ("ack-flood", PSH | ACK, "random", "silent", 512),
            ("rst-flood", RST, "fixed", "open", 0),
            ("rst-flood", RST | ACK, "rising", "closed", 0),
        ]
    ),
    *(
        case("udp-flood", hostile.udp_flood, rate=rate, port_is=port_is, size=size, fill=fill)
        for rate in RATES
        for port_is, size, fill in [("silent", 0, None), ("silent", 1200, b"X"), ("closed", 512, None)]
    ),
    case("udp-flood", hostile.udp_flood, rate=1000, ports="random", size=512, port=None),
    *(case("udp-flood", hostile.raw_flood, rate=rate, refused=False) for rate in RATES),
    case("udp-flood", hostile.raw_flood, rate=2000, protocol=0, refused=False),
    *(
        case("icmp-flood", hostile.icmp_flood, rate=rate, answered=answered, size=size)
        for rate in RATES
        for answered, size in [(True, 0), (True, 1400), (False, 56)]
    ),
    *(
        case("fragment-flood", hostile.fragment_flood, rate=rate, pieces=pieces)
        for rate in RATES
        for pieces in ("first", "later", "whole")
    ),
    case("fragment-flood", hostile.fragment_flood, rate=300, size=108),
    case("teardrop", hostile.teardrop, rate=10_000),
    case("ping-of-death", hostile.ping_of_death, rate=100),
    case("http-flood", hostile.http_flood, rate=1000, varied=True, port=8080, seconds=2),
    case("http-flood", hostile.http_flood, rate=100, kept_alive=10, seconds=20),
    case("http-flood", hostile.http_flood, rate=1000, kept_alive=50, varied=True, seconds=4),
    case("mqtt-flood", hostile.mqtt_connect_flood, rate=2000),
    case("mqtt-flood", hostile.mqtt_publish_flood, rate=1000, size=10),
    case("mqtt-flood", hostile.mqtt_publish_flood, rate=3000, size=1000),
    *(case("mqtt-flood", hostile.mqtt_acknowledged_flood, message=b"x" * size) for size in (1, 8, 60)),
    *(
        case("slow-attack", hostile.slow_attack, rate=10, style=style)
        for style in ("headers", "mute", "mqtt")
    ),
    case("slow-attack", hostile.slow_attack, rate=200, style="body"),
    *(
        case("port-scan", hostile.port_scan, rate=rate, flags=flags, port_is=port_is)
        for rate, port_is in [(10, "silent"), (20_000, "closed")]
        for flags in (SYN, FIN, 0, hostile.XMAS, ACK, "udp", "connect")
    ),
    *(
        case("host-sweep", hostile.host_sweep, rate=rate, probe=probe)
        for rate in (10, 5000)
        for probe in ("syn", "udp", "arp", "echo")
    ),
]
CLOCKS = {
    "epoch": lambda times: times + 1.7e9,
    "a year forward": lambda times: times + 3e7 * (times > hostile.START + 0.02),
    "an hour back": lambda times: times + 3600 * (times < hostile.START + 0.02),
    "back every second": lambda times: times % 1,
    "out of order": lambda times: times + 1 + np.random.default_rng(0).normal(0, 0.002, len(times)),
}


def staged(attack, **network):
    scene = Scene(**network)
    attack(scene)
    healthy.everyday(scene, scene.client)
    return scene


def assert_attacker_blocked(scene, name, **capture):
    blocks = judge(scene, **capture)
    assert {(block.source, block.attack) for block in blocks} == {(address(scene.attacker), name)}
    assert (blocks[-1].scope, blocks[-1].action) == ("sender", "drop")
    assert {block.target for block in blocks} == {None if name == "host-sweep" else address(scene.server)}


def assert_one_narrow_rule(scene, name, **capture):
    blocks = judge(scene, **capture)
    assert [(block.source, block.attack, block.scope) for block in blocks] == [(None, name, "crowd")]
    assert blocks[0].match["ipv6_dst" if scene.ipv6 else "ipv4_dst"] == str(address(scene.server))
    assert "ip_proto" in blocks[0].match
    return blocks[0]


@pytest.mark.parametrize(("name", "attack"), VARIED)
def test_an_attacker_is_blocked_by_address(name, attack):
    assert_attacker_blocked(staged(attack), name)


def test_a_flood_cannot_hide_in_the_answer_to_its_own_search():
    scene = Scene()
    scene.udp(0, scene.attacker, host(ip_address("239.255.255.250")), 4000, 1900, b"M-SEARCH * HTTP/1.1")
    scene.udp(0.01, scene.server, scene.attacker, 1900, 4000, b"HTTP/1.1 200 OK")
    for time in scene.ticks(5000, 1, start=0.1):
        scene.udp(time, scene.attacker, scene.server, 4000, 1900, scene.noise(200))
    assert {block.source for block in judge(scene)} == {address(scene.attacker)}


@pytest.mark.parametrize("refused", [True, False])
def test_a_gre_flood_with_payload_loses_that_protocol_alone(refused):
    scene = staged(lambda scene: hostile.raw_flood(scene, 2000, size=512, refused=refused))
    ends = {"ipv4_src": str(address(scene.attacker)), "ipv4_dst": str(address(scene.server))}
    assert [block.match for block in judge(scene)] == [{"eth_type": 0x0800, **ends, "ip_proto": 47}]


@pytest.mark.parametrize("network", NETWORKS)
@pytest.mark.parametrize(("name", "attack"), TYPICAL)
def test_on_any_network(name, attack, network):
    assert_attacker_blocked(staged(attack, **NETWORKS[network]), name)


@pytest.mark.parametrize(("name", "attack"), TYPICAL)
def test_in_a_capture_that_lacks_the_victims_side(name, attack):
    scene = staged(attack, seed=5)
    assert_attacker_blocked(scene, name, unheard=[scene.server])


@pytest.mark.parametrize(("name", "attack"), TYPICAL)
def test_a_healthy_past_is_no_cover(name, attack):
    scene = staged(attack, seed=6)
    healthy.everyday(scene, scene.attacker, start=-60, seconds=70)
    assert_attacker_blocked(scene, name, clock=lambda times: times + 60)


@pytest.mark.parametrize("clock", CLOCKS)
@pytest.mark.parametrize(("name", "attack"), [TYPICAL[0], TYPICAL[4], TYPICAL[10]])
def test_whatever_the_clock_does(name, attack, clock):
    assert_attacker_blocked(staged(attack), name, clock=CLOCKS[clock])


@pytest.mark.parametrize(("name", "attack"), TYPICAL)
def test_the_allow_list_exempts_its_devices_and_no_others(name, attack):
    scene = staged(attack)
    assert judge(scene, allowed=[ip_network(address(scene.attacker))]) == []
    assert_attacker_blocked(scene, name, allowed=[ip_network(address(scene.server))])


@pytest.mark.parametrize("size", [0, 512])
@pytest.mark.parametrize("port_is", ["closed", "silent"])
@pytest.mark.parametrize("rate", RATES)
def test_a_udp_flood_inside_one_flow_is_stopped(rate, port_is, size):
    # Its payload never changes. With a changing one it would be a camera's stream, and only that flow may go.
    scene = staged(lambda scene: hostile.udp_flood(scene, rate, port_is, "fixed", size, b"X"))
    assert {(block.source, block.attack) for block in judge(scene)} == {
        (address(scene.attacker), "udp-flood")
    }


@pytest.mark.parametrize("calm_s", [2.5, 20])
@pytest.mark.parametrize(("size", "fill"), [(32, b"X"), (160, b"X"), (160, None), (1200, None)])
def test_a_slow_stream_that_turns_into_a_flood(size, fill, calm_s):
    scene = Scene()
    for time in scene.ticks(15, calm_s) + scene.ticks(100_000, 0.03, calm_s):
        scene.udp(time, scene.attacker, scene.server, 4000, 5004, fill * size if fill else scene.noise(size))
    first = judge(scene)[0]
    assert (first.source, first.attack) == (address(scene.attacker), "udp-flood")
    assert calm_s < first.time < calm_s + 0.003


@pytest.mark.parametrize(
    ("name", "attack"),
    [
        *(case("land", hostile.land, rate=rate) for rate in (5, 10_000)),
        *(case("smurf", hostile.smurf, rate=100, amplifiers=count) for count in (0, 3, 20)),
    ],
)
def test_a_forged_victim_and_the_hosts_that_answer_it_are_not_blamed(name, attack):
    blocks = judge(staged(attack))
    assert {(block.source, block.attack) for block in blocks} == {(None, name)}
    assert len(blocks) <= 2  # the requests, and the answers


@pytest.mark.parametrize(
    ("kind", "port_is", "devices", "each_per_s"),
    [
        *(
            (*flood, *fleet)
            for flood in [
                ("syn", "open"),
                ("syn", "closed"),
                ("ack", "open"),
                ("udp", "closed"),
                ("icmp", "open"),
            ]
            for fleet in [(50, 5), (300, 2), (800, 1)]
        ),
        ("syn-options", "open", 300, 2),
        # At two a second these are the very packets of a fleet that retries a dead server, which is spared.
        ("syn-options", "closed", 300, 4),
        ("syn-options", "closed", 50, 5),
    ],
)
def test_many_devices_that_each_send_little(kind, port_is, devices, each_per_s):
    scene = staged(lambda scene: hostile.botnet(scene, kind, devices, each_per_s, port_is))
    assert_one_narrow_rule(scene, f"{kind.removesuffix('-options')}-flood")


@pytest.mark.parametrize("network", ["lan", "ipv6"])
@pytest.mark.parametrize("rate", [300, 100_000])
@pytest.mark.parametrize("kind", ["syn", "syn-options", "ack", "rst", "udp", "icmp"])
def test_a_spoofed_flood_gives_one_rule(kind, rate, network):
    scene = staged(lambda scene: hostile.spoofed_flood(scene, kind, rate), **NETWORKS[network])
    rule = assert_one_narrow_rule(scene, f"{kind.removesuffix('-options')}-flood")
    if kind.startswith("syn"):
        assert rule.action == "limit"  # real clients send the same packet


@pytest.mark.parametrize("kind", ["syn", "udp"])
def test_a_spoofed_flood_in_a_capture_that_lacks_the_victims_side(kind):
    scene = staged(lambda scene: hostile.spoofed_flood(scene, kind, 3000))
    assert_one_narrow_rule(scene, f"{kind}-flood", unheard=[scene.server])


@pytest.mark.parametrize(("rate", "reflectors"), [(500, 3000), (20_000, 200)])
@pytest.mark.parametrize(
    "service", ["syn-ack", "dns", "ntp", "ssdp", "snmp", "memcached", "cldap", "ws-discovery"]
)
def test_reflection_gives_one_rule_and_blames_no_reflector(service, rate, reflectors):
    scene = staged(lambda scene: hostile.reflection(scene, service, rate, reflectors, fixed_port=rate > 500))
    assert_one_narrow_rule(scene, "reflection")


def test_reflected_answers_that_come_in_fragments():
    blocks = judge(staged(lambda scene: hostile.reflection(scene, "large-dns", 2000)))
    assert {(block.source, block.attack) for block in blocks} == {(None, "reflection")}
    assert len(blocks) <= 2


def test_a_client_that_retries_a_drowned_server_is_not_taken_for_its_attacker():
    scene = Scene()
    hostile.tcp_flood(scene, SYN, 1000, "silent")
    for time in scene.ticks(3, 6, hostile.START):
        scene.knock(time, scene.client, scene.server, 80, refused=False)
    assert_attacker_blocked(scene, "syn-flood")


def test_clients_that_retry_during_a_spoofed_flood_are_not_blocked():
    scene = Scene()
    hostile.spoofed_flood(scene, "syn", 1000, "silent")
    for device in map(scene.device, range(100, 120)):
        for time in scene.ticks(2, 6, hostile.START):
            scene.knock(time, device, scene.server, 80, refused=False)
    assert_one_narrow_rule(scene, "syn-flood")


@pytest.mark.parametrize(("size", "fill"), [(32, b"X"), (160, b"X"), (160, None)])
@pytest.mark.parametrize("rate", [20_000, 200_000])
def test_a_new_flow_of_junk_is_not_taken_for_a_backlog(size, fill, rate):
    scene = Scene()
    for time in scene.ticks(rate, 600 / rate):
        scene.udp(time, scene.attacker, scene.server, 4000, 5004, fill * size if fill else scene.noise(size))
    assert judge(scene)[0].time < 50 / rate


@pytest.mark.parametrize("routine", [healthy.everyday, healthy.background])
@pytest.mark.parametrize("port_is", ["closed", "silent"])
@pytest.mark.parametrize(("rate", "size", "fill"), [(1000, 64, None), (1000, 512, None), (20_000, 120, b"X")])
def test_a_devices_other_traffic_is_no_cover_for_one_udp_flow(routine, port_is, rate, size, fill):
    scene = Scene(seed=8)
    hostile.udp_flood(scene, rate, port_is, "fixed", size, fill)
    routine(scene, scene.attacker, start=-10, seconds=30)
    assert {(block.source, block.attack) for block in judge(scene)} == {
        (address(scene.attacker), "udp-flood")
    }
