"""Attacks as hping3, nmap, ab, slowhttptest and Mirai send them, with the answers that Linux gives."""

import struct

from floodward.packets.batch import ACK, FIN, PSH, RST, SYN, UDP, URG
from floodward.traffic.tape import BROADCAST_MAC, Host, icmp_protocol, icmp_segment, udp_segment
from tests.detection.scene import (
    CONNACK,
    DISCONNECT,
    MSS_ONLY,
    SYN_OPTIONS,
    dns,
    http_request,
    http_response,
    mqtt_connect,
    mqtt_publish,
)

START = 3.0
XMAS = FIN | PSH | URG
SSDP_ANSWER = b"HTTP/1.1 200 OK\r\nCACHE-CONTROL: max-age=1800\r\nST: upnp:rootdevice\r\nUSN: uuid:"


def _times(scene, rate, seconds=None):
    """Four seconds of a slow flood, or a few thousand packets of a fast one."""
    return scene.ticks(rate, seconds or min(4, 4000 / rate), START)


def _probe(scene, time, source, target, ports, flags, port_is, options=b"", payload=b"", forged=False):
    """One raw TCP segment, and what follows from it at an open, closed or silent port."""
    seq, ack, back = scene.random.getrandbits(32), scene.random.getrandbits(31), ports[::-1]
    scene.tcp(time, source, target, *ports, flags, seq, ack * bool(flags & ACK), payload, options)
    time += scene.delay()
    if port_is == "silent" or flags & RST:
        return
    if flags & ACK:
        scene.tcp(time, target, source, *back, RST, ack)
    elif port_is == "closed":
        scene.tcp(time, target, source, *back, RST | ACK, 0, seq + 1)
    elif flags & SYN:
        scene.tcp(time, target, source, *back, SYN | ACK, ack, seq + 1, options=options or MSS_ONLY)
        if forged or port_is == "half-open":
            scene.tcp(time + 1, target, source, *back, SYN | ACK, ack, seq + 1, options=options or MSS_ONLY)
        else:
            scene.tcp(time + 3e-5, source, target, *ports, RST, seq + 1)


def _source_port(scene, number, ports):
    return {"rising": 1500 + number, "fixed": 4321, "random": scene.random.randrange(1024, 65536)}[ports]


def tcp_flood(scene, flags, rate, port_is="open", ports="rising", options=False, size=0, port=80):
    for number, time in enumerate(_times(scene, rate)):
        pair = (_source_port(scene, number, ports), port)
        extras = (SYN_OPTIONS * options, scene.noise(size))
        _probe(scene, time, scene.attacker, scene.server, pair, flags, port_is, *extras)


def _datagram(scene, number, time, source, ports, payload, port_is):
    sent = scene.udp(time, source, scene.server, *ports, payload)
    if port_is == "closed" and number < 6:  # Linux limits its ICMP errors after a burst of six
        scene.port_unreachable(time + scene.delay(), scene.server, source, sent)


def udp_flood(scene, rate, port_is="closed", ports="rising", size=0, fill=None, port=5683):
    for number, time in enumerate(_times(scene, rate)):
        pair = (_source_port(scene, number, ports), port or scene.random.randrange(1, 65536))
        payload = fill * size if fill else scene.noise(size)
        _datagram(scene, number, time, scene.attacker, pair, payload, port_is)


def raw_flood(scene, rate, protocol=47, size=0, fill=None, refused=True):
    for number, time in enumerate(_times(scene, rate)):
        sent = scene.ip(
            time, scene.attacker, scene.server, protocol, fill * size if fill else scene.noise(size)
        )
        if refused and number < 6:
            scene.icmp(time + scene.delay(), scene.server, scene.attacker, 3, 2, bytes(4) + sent[:548])


def icmp_flood(scene, rate, answered=True, size=0):
    for number, time in enumerate(_times(scene, rate)):
        if answered:
            scene.ping(time, scene.attacker, scene.server, 777, number, size)
        else:
            scene.echo(time, scene.attacker, scene.server, 777, number, b"X" * size)


def fragment_flood(scene, rate, pieces="first", size=512):
    source, target = scene.attacker, scene.server
    for number, time in enumerate(_times(scene, rate / 3 if pieces == "whole" else rate)):
        segment = udp_segment(source, target, 1500 + number, 5000, b"X" * 4000)
        if pieces == "whole":
            scene.ip(time, source, target, UDP, segment)
        else:
            start = 0 if pieces == "first" else 8 * scene.random.randrange(1, 300)
            scene.fragment(time, source, target, UDP, number, start, True, segment[start : start + size])


def land(scene, rate):
    forged = Host(scene.server.ip, scene.attacker.mac)
    for time in _times(scene, rate):
        scene.tcp(time, forged, scene.server, 139, 139, SYN, 3868)


def smurf(scene, rate, amplifiers=20):
    forged = Host(scene.server.ip, scene.attacker.mac)
    everyone = Host(scene.server.ip[:3] + b"\xff", BROADCAST_MAC)
    for number, time in enumerate(_times(scene, rate, min(4, 300 / rate))):
        scene.echo(time, forged, everyone, 9, number, bytes(64))
        for tricked in range(100, 100 + amplifiers):
            scene.echo(time + scene.delay(), scene.device(tricked), scene.server, 9, number, bytes(64), True)


def teardrop(scene, rate):
    source, target = scene.attacker, scene.server
    for number, time in enumerate(_times(scene, rate)):
        scene.fragment(
            time, source, target, UDP, 242 + number, 0, True, udp_segment(source, target, 9, 53, bytes(32))
        )
        scene.fragment(time + 2e-5, source, target, UDP, 242 + number, 24, False, bytes(4))


def ping_of_death(scene, rate):
    source, target = scene.attacker, scene.server
    echo = icmp_segment(source, target, 128 if scene.ipv6 else 8, 0, b"A" * 65600)
    for ident, time in enumerate(_times(scene, rate, 10 / rate)):
        for at in range(0, len(echo), 1448):
            piece = (at, at + 1448 < len(echo), echo[at : at + 1448])
            scene.fragment(time + at * 1e-8, source, target, icmp_protocol(source), ident, *piece)


def http_flood(scene, rate, kept_alive=0, varied=False, port=80, seconds=6):
    """A connection for each request, or all of them over `kept_alive` connections."""
    ends, page = (scene.attacker, scene.server, port), http_response(b"<p>hub</p>" * 60)
    kept = [scene.connect(START + number / 2000, *ends) for number in range(kept_alive)]
    for number, time in enumerate(_times(scene, rate, min(seconds, 6000 / rate))):
        request = http_request(f"/?{scene.noise(5).hex()}" if varied else "/")
        if kept:
            kept[number % kept_alive].at(time).ask(request, page)
        else:
            scene.connect(time, *ends).ask(request, page).close()


def mqtt_connect_flood(scene, rate, leaves=True):
    for time in _times(scene, rate):
        session = scene.connect(time, scene.attacker, scene.server, 1883)
        session.ask(mqtt_connect(scene.noise(6).hex()), CONNACK)
        if leaves:
            session.send(scene.attacker, DISCONNECT).close()


def mqtt_publish_flood(scene, rate, size=100):
    session = scene.connect(START, scene.attacker, scene.server, 1883).ask(mqtt_connect("malaria"), CONNACK)
    for number, time in enumerate(_times(scene, rate, 4)):
        session.at(time).segment(scene.attacker, PSH | ACK, mqtt_publish("load/test", b"A" * size))
        if number % 2:
            session.segment(scene.server, ACK)


def mqtt_acknowledged_flood(scene, message):
    """At QoS 1, each message leaves as the last is acknowledged."""
    session = scene.connect(START, scene.attacker, scene.server, 1883).ask(mqtt_connect("load"), CONNACK)
    for number in range(3000):
        ident = struct.pack("!H", number + 1)
        session.segment(scene.attacker, PSH | ACK, mqtt_publish("t", ident + message))
        session.time += 2e-4
        session.segment(scene.server, PSH | ACK, b"\x40\2" + ident)


def slow_attack(scene, rate, style="headers", connections=300):
    for time in _times(scene, rate, connections / rate):
        held = scene.connect(time, scene.attacker, scene.server, 1883 if style == "mqtt" else 80)
        if style == "mqtt":
            held.ask(mqtt_connect(scene.noise(6).hex()), CONNACK)
        elif style != "mute":
            post = b"POST /form HTTP/1.1\r\nHost: hub.lan\r\nContent-Length: 8192\r\n\r\nfoo=bar"
            held.send(scene.attacker, post if style == "body" else http_request(ending=""))
            for wait in (10, 20):
                held.at(time + wait).send(scene.attacker, b"X-%s: 1\r\n" % scene.noise(4).hex().encode())


def port_scan(scene, rate, flags=SYN, port_is="closed", count=1000):
    """`flags` may be "udp" or "connect" too."""
    ports = scene.random.sample(range(1, 10000), count)
    for number, (time, port) in enumerate(zip(_times(scene, rate, count / rate), ports, strict=True)):
        if flags == "udp":
            _datagram(scene, number, time, scene.attacker, (47011, port), b"", port_is)
        elif flags == "connect":
            scene.knock(time, scene.attacker, scene.server, port, port_is == "closed")
        else:
            state = "open" if number % 200 == 7 else port_is
            _probe(
                scene,
                time,
                scene.attacker,
                scene.server,
                (47011, port),
                flags,
                state,
                MSS_ONLY * (flags == SYN),
            )


def host_sweep(scene, rate, probe="syn", count=500):
    """One address in twenty is in use."""
    for number, time in enumerate(_times(scene, rate, count / rate)):
        source, target, is_up = scene.attacker, scene.device(300 + number), number % 20 == 3
        if probe == "syn":
            _probe(scene, time, source, target, (47011, 23), SYN, "closed" if is_up else "silent")
        elif probe == "udp":
            scene.udp(time, source, target, 47011, 161, b"\x30\x26\2\1\0\4\6public" + bytes(27))
        elif probe == "arp":
            scene.resolve(time, source, target)
            if is_up:
                scene.resolve(time + scene.delay(), target, source, reply=True)
        elif is_up:
            scene.ping(time, source, target, number, size=0)
        else:
            scene.echo(time, source, target, number, 0, b"")


def _flood_packet(scene, number, time, source, kind, port_is, forged):
    port = scene.random.randrange(1024, 65536)
    if kind == "udp":
        _datagram(scene, number, time, source, (port, 5683), scene.noise(64), port_is)
    elif kind == "icmp":
        scene.ping(time, source, scene.server, source.ip[-1], number, 0)
    else:
        flags = {"syn": SYN, "syn-options": SYN, "ack": ACK, "rst": RST}[kind]
        options = SYN_OPTIONS * (kind == "syn-options")
        _probe(scene, time, source, scene.server, (port, 80), flags, port_is, options, forged=forged)


def botnet(scene, kind, devices, each_per_s, port_is="open", seconds=8):
    """Returns the devices."""
    bots = [scene.device(1000 + number) for number in range(devices)]
    for bot in bots:
        for number, time in enumerate(scene.ticks(each_per_s, seconds, START + scene.random.random())):
            _flood_packet(scene, number, time, bot, kind, port_is, forged=False)
    return bots


def spoofed_flood(scene, kind, rate, port_is="open"):
    for number, time in enumerate(_times(scene, rate)):
        _flood_packet(scene, number, time, scene.outsider(), kind, port_is, forged=True)


def reflection(scene, service, rate, reflectors=3000, fixed_port=False):
    answers = {
        "dns": (53, dns(0x1234, "big.example.org", 70)),
        "large-dns": (53, dns(0x1234, "big.example.org", 230)),
        "ntp": (123, struct.pack("!4BHH", 0xD7, 0, 3, 42, 6, 72) + scene.noise(432)),
        "ssdp": (1900, SSDP_ANSWER + scene.noise(110).hex().encode()),
        "snmp": (161, b"\x30\x82\x04\x00\2\1\1\4\6public\xa2" + scene.noise(1012)),
        "memcached": (11211, b"\0\1\0\0\0\1\0\0VALUE a 0 1300\r\n" + b"z" * 1300),
        "cldap": (389, b"\x30\x84" + scene.noise(1400)),
        "ws-discovery": (3702, b'<?xml version="1.0"?><s:Envelope>' + scene.noise(400).hex().encode()),
    }
    tricked = [scene.outsider() for _ in range(reflectors)]
    for number, time in enumerate(_times(scene, rate)):
        source, port = (
            scene.random.choice(tricked),
            4444 if fixed_port else scene.random.randrange(1024, 65536),
        )
        if service == "syn-ack":
            _probe(scene, time, source, scene.server, (443, port), SYN | ACK, "closed", MSS_ONLY)
        else:
            service_port, answer = answers[service]
            _datagram(scene, number, time, source, (service_port, port), answer, "closed")
