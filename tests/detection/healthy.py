"""Harmless traffic that a careless detector would take for an attack."""

import struct
from ipaddress import ip_address

from floodward.packets.batch import ACK, RST
from floodward.traffic.tape import BROADCAST_MAC, Host, host
from tests.detection.scene import (
    CONNACK,
    DISCONNECT,
    dns,
    http_request,
    http_response,
    mqtt_connect,
    mqtt_publish,
)


def everyday(scene, device, start=0.0, seconds=8):
    """A device that uses the server's web page, broker, resolver and echo."""
    server = scene.server
    broker = scene.connect(start, device, server, 1883).ask(mqtt_connect(device.mac.hex()), CONNACK)
    for number, time in enumerate(scene.ticks(2, seconds, start)):
        lookup(scene, time, device, server)
        page = http_response(scene.noise(scene.random.randrange(200, 4000)))
        scene.connect(time + 0.1, device, server, 80).ask(http_request(f"/state/{number}"), page).close()
        broker.at(time + 0.2).send(
            device, mqtt_publish("room/temperature", b"%.1f" % scene.random.gauss(21, 1))
        )
        scene.ping(time + 0.3, device, server, 41, number)


def background(scene, device, start=0.0, seconds=8):
    """A device that talks to its cloud, its resolver and mDNS, but not to the server."""
    scene.connect(start, device, scene.outsider(), 8883).ask(scene.noise(50), scene.noise(9))
    group = host(ip_address("ff02::fb" if scene.ipv6 else "224.0.0.251"))
    for time in scene.ticks(0.5, seconds, start):
        lookup(scene, time, device, scene.device(30))
        scene.udp(time + 0.5, device, group, 5353, 5353, dns(0, "lamp.local"))


def lookup(scene, time, device, resolver):
    port, ident, name = (
        scene.port(device),
        scene.random.getrandbits(16),
        f"{scene.noise(3).hex()}.example.org",
    )
    scene.udp(time, device, resolver, port, 53, dns(ident, name))
    scene.udp(time + scene.delay(), resolver, device, 53, port, dns(ident, name, scene.random.randint(1, 4)))


def bulk(scene, streams=1, upload=False, zeros=False, port=443, megabytes=6):
    data = (bytes if zeros else scene.noise)(megabytes * 10**6 // streams)
    for stream in range(streams):
        transfer = scene.connect(stream / 3000, scene.client, scene.server, port)
        transfer.send(scene.client, scene.noise(37))
        transfer.send(scene.client if upload else scene.server, data, 4e7 / streams).close()


def cancelled_download(scene, in_flight):
    """The client has closed its socket, so it answers each segment that is still on its way with a reset."""
    transfer = scene.connect(0, scene.client, scene.server, 5201)
    transfer.send(scene.client, scene.noise(37))
    transfer.send(scene.server, scene.noise(4 * 10**6), 4e7)
    for _ in range(in_flight):
        transfer.time += 3e-5
        transfer.segment(scene.server, ACK, bytes(1400))
        transfer.segment(scene.client, RST)


def busy_and_retrying(scene, upload, streams, refused):
    """A device moves a file to or from its hub, while another of its programs finds a port there closed."""
    bulk(scene, streams, upload, port=5201, megabytes=12)
    for time in scene.ticks(10, 3, 0.2):
        scene.knock(time, scene.client, scene.server, 8884, refused)


def _rtp(scene, number, size, silent=False):
    return struct.pack("!BBHII", 0x80, 96, number, number * 160, 0xC0FFEE) + (
        b"\xff" * size if silent else scene.noise(size)
    )


def video(scene, kind="rtp", negotiated=False, seconds=3):
    """20 Mbit/s in one direction, a frame's packets back to back."""
    camera, recorder = scene.client, scene.server
    if negotiated:
        scene.connect(0, recorder, camera, 554).ask(
            b"PLAY rtsp://cam/1 RTSP/1.0\r\n\r\n", b"RTSP/1.0 200 OK\r\n\r\n"
        )
    for frame, time in enumerate(scene.ticks(30, seconds, 0.5)):
        for part in range(8 if kind == "fragmented" else 62):
            number = frame * 62 + part
            payload = {
                "rtp": lambda n: _rtp(scene, n, 1340),
                "fragmented": lambda n: _rtp(scene, n, 10000),
                "mpeg-ts": lambda n: b"".join(
                    bytes([0x47, 1, 0, 16 | (7 * n + k) % 16]) + scene.noise(184) for k in range(7)
                ),
                "iperf": lambda n: struct.pack("!III", 9, n * 550, n) + b"0123456789" * 143,
            }[kind](number)
            scene.udp(time + part * 1.2e-4, camera, recorder, 40002, 5004, payload)


def voice(scene, rate=50, both_ways=True, silent=False):
    for number, time in enumerate(scene.ticks(rate, 12)):
        scene.udp(time, scene.client, scene.server, 16384, 16402, _rtp(scene, number, 160, silent))
        if both_ways:
            scene.udp(time + 0.007, scene.server, scene.client, 16402, 16384, _rtp(scene, number, 160))


def telemetry(scene, rate, kind="binary", seconds=6):
    sensor = scene.client
    broker = (
        scene.connect(0, sensor, scene.server, 1883).ask(mqtt_connect("imu"), CONNACK)
        if kind == "mqtt"
        else None
    )
    for number, time in enumerate(scene.ticks(rate, seconds, 0.3)):
        value = scene.random.gauss(20, 0.5)
        if broker:
            broker.at(time).send(sensor, mqtt_publish("imu/x", b'{"n":%d,"x":%.3f}' % (number, value)))
        else:
            reading = (
                struct.pack("<HIf", 7, number, value) if kind == "binary" else b"motor.amps:%.2f|g" % value
            )
            scene.udp(time, sensor, scene.server, 50123, 8125, reading)


def headerless(scene, rate, size, fill, seconds=6):
    """An unchanging reading, silence, or with no `fill` an encrypted stream."""
    for time in scene.ticks(rate, seconds, 0.3):
        scene.udp(time, scene.client, scene.server, 50123, 5004, fill * size if fill else scene.noise(size))


def page_load(scene, servers=1, within_s=0.05, port=443, spare=0):
    """100 connections, of which `spare` are opened in advance and never used."""
    sites = [scene.outsider() for _ in range(servers)]
    for number, time in enumerate(scene.ticks(100 / within_s, within_s, 0.3)):
        if number < servers:
            lookup(scene, time - 0.3, scene.client, scene.server)
        fetch = scene.connect(time, scene.client, sites[number % servers], port)
        body = scene.noise(scene.random.randrange(300, 30000))
        if number >= spare and port == 443:
            fetch.ask(b"\x16\3\1\2\0\1" + scene.noise(511), b"\x16\3\3" + scene.noise(3000))
            fetch.ask(b"\x17\3\3" + scene.noise(400), b"\x17\3\3" + body)
        elif number >= spare:
            fetch.ask(http_request(f"/img/{number}.png"), http_response(body))
        fetch.at(time + 5).close()


def plc_polling(scene, rate, plcs=1, transport="tcp", seconds=5):
    """Modbus reads: over one connection, over a new one each time, or over UDP."""
    for plc in map(scene.device, range(200, 200 + plcs)):
        link = scene.connect(0, scene.client, plc, 502) if transport == "tcp" else None
        for number, time in enumerate(scene.ticks(rate, seconds, 0.1)):
            read = struct.pack("!3H2B2H", number, 0, 6, 1, 3, 100, 8)
            registers = struct.pack("!3H3B", number, 0, 19, 1, 3, 16) + bytes(14) + scene.noise(2)
            if link:
                link.at(time).ask(read, registers)
            elif transport == "udp":
                scene.udp(time, scene.client, plc, 50200, 502, read)
                scene.udp(time + scene.delay(), plc, scene.client, 502, 50200, registers)
            else:
                scene.connect(time, scene.client, plc, 502).ask(read, registers).close()


def leasing(scene, devices, within_s):
    """A DHCP server checks that each address is free before it offers it."""
    everyone = Host(b"\xff" * 4, BROADCAST_MAC)
    for number, time in enumerate(scene.ticks(devices / within_s, within_s)):
        device = scene.device(100 + number)
        scene.udp(time, Host(bytes(4), device.mac), everyone, 68, 67, b"\1\1\6\0" + scene.noise(296))
        for wait in (0.001, 1, 2):
            scene.resolve(time + wait, scene.server, device)
        scene.udp(time + 3, scene.server, device, 67, 68, b"\2\1\6\0" + scene.noise(296))


def peer_to_peer(scene, peers, rate):
    """A client greets the supernodes that it last knew of. One in eight is still there."""
    for number, time in enumerate(scene.ticks(rate, peers / rate)):
        peer, port = scene.outsider(), 40001 + scene.random.randrange(33)
        scene.udp(time, scene.client, peer, 13021, port, scene.noise(scene.random.randrange(18, 40)))
        if number % 8 == 0:
            scene.udp(time + 0.1, peer, scene.client, port, 13021, scene.noise(26))


def chatter(scene, devices=60):
    """Everything boots at once: DHCP, address probes, mDNS and SSDP, whose searches all the others answer."""
    mdns, ssdp = host(ip_address("224.0.0.251")), host(ip_address("239.255.255.250"))
    everyone, fleet = Host(b"\xff" * 4, BROADCAST_MAC), [scene.device(100 + n) for n in range(devices)]
    for device in fleet:
        time, nameless = scene.random.random(), Host(bytes(4), device.mac)
        lease = (
            b"\1\6\0" + scene.noise(4) + bytes(20) + device.mac + bytes(202) + b"\x63\x82\x53\x63" + bytes(60)
        )
        for step in (0, 0.05):
            scene.udp(time + step, nameless, everyone, 68, 67, b"\1" + lease)
            scene.udp(time + step + 0.01, scene.server, device, 67, 68, b"\2" + lease)
        for repeat in range(3):
            scene.resolve(time + 0.1 + repeat / 5, nameless, device)
            scene.udp(
                time + 1 + repeat / 4, device, mdns, 5353, 5353, dns(0, f"{device.mac.hex()}.local", repeat)
            )
            for service in range(12):
                notice = (
                    b"NOTIFY * HTTP/1.1\r\nHOST: 239.255.255.250:1900\r\nNT: urn:service:%d\r\n\r\n" % service
                )
                scene.udp(time + 2 + repeat / 10 + service / 2000, device, ssdp, 1900, 1900, notice)
    for time in (4, 5, 6):
        port = scene.port(scene.client)
        scene.udp(
            time, scene.client, ssdp, port, 1900, b"M-SEARCH * HTTP/1.1\r\nST: ssdp:all\r\nMX: 1\r\n\r\n"
        )
        for device in fleet:
            wait = scene.random.random()
            for service in range(8):
                answer = b"HTTP/1.1 200 OK\r\nST: urn:service:%d\r\nUSN: %s\r\n\r\n" % (
                    service,
                    device.mac.hex().encode(),
                )
                scene.udp(time + wait + service / 5000, device, scene.client, 1900, port, answer)


def retrying(scene, rate, server_is="refusing", devices=1, seconds=60):
    for device in map(scene.device, range(100, 100 + devices)):
        for number, time in enumerate(scene.ticks(rate, seconds, scene.random.random())):
            if server_is == "no-resolver":
                scene.udp(
                    time, device, scene.server, scene.port(device), 53, dns(number, "broker.example.org")
                )
            elif server_is == "unplugged":
                scene.resolve(time, device, scene.server)
            else:
                scene.knock(time, device, scene.server, 8883, server_is == "refusing")


def pingall(scene, hosts=25, gap_s=0.004):
    fleet, time = [scene.device(100 + n) for n in range(hosts)], 0.0
    for first, source in enumerate(fleet):
        for second, target in enumerate(fleet):
            time += gap_s + 1.4 * scene.rtt
            if first < second:
                scene.resolve(time, source, target)
                scene.resolve(time + 2e-4, target, source, reply=True)
            if first != second:
                scene.ping(time + 4e-4, source, target, scene.random.getrandbits(16))


def busy_resolver(scene, rate=1500, clients=100, seconds=3, forwards=True):
    """It may forward a third of its questions, each from a new port."""
    upstream = [scene.outsider() for _ in range(40)]
    for number, time in enumerate(scene.ticks(rate, seconds)):
        lookup(scene, time, scene.device(1000 + scene.random.randrange(clients)), scene.server)
        if forwards and number % 3 == 0:
            lookup(scene, time, scene.server, upstream[0] if clients < 50 else scene.random.choice(upstream))


def busy_broker(scene, publishers=200, subscribers=3, seconds=3):
    def join(number):
        device = scene.device(1000 + number)
        return scene.connect(number / 1000, device, scene.server, 1883).ask(
            mqtt_connect(f"d{number}"), CONNACK
        )

    readers = [join(n).ask(b"\x82\6\0\1\0\1#\0", b"\x90\3\0\1\0") for n in range(subscribers)]
    writers = [join(subscribers + n) for n in range(publishers)]
    for time in scene.ticks(1000, seconds, 0.5):
        writer, message = (
            scene.random.choice(writers),
            mqtt_publish("meter/w", b"%d" % scene.random.randrange(3000)),
        )
        writer.at(time).send(writer.client, message)
        for reader in readers:
            reader.at(time).send(scene.server, message)


def _report(scene, time, device, port):
    session = scene.connect(time, device, scene.server, port)
    if port == 80:
        session.ask(http_request("/config"), http_response(b"{}"))
    else:
        session.ask(mqtt_connect(device.mac.hex()), CONNACK).send(
            device, mqtt_publish("t", b"21.5") + DISCONNECT
        )
    session.close()


def crowd(scene, port=1883, seconds=2, outage=None, outage_s=3):
    """2,000 clients that each connect once a second. In an outage the server is "refusing" or "silent"."""
    for device in map(scene.device, range(1000, 3000)):
        phase = scene.random.random()
        for second in range(seconds):
            _report(scene, second + phase, device, port)
        if outage:
            for second in range(seconds, seconds + outage_s, 1 if outage == "refusing" else outage_s):
                scene.knock(second + phase, device, scene.server, port, outage == "refusing")
            _report(scene, seconds + outage_s + 1 + phase / 4, device, port)


def tunnel(scene, protocol, size, rate, answered_every):
    """ESP, GRE or IP in IP. An answer goes back for every so many packets, as TCP inside would send."""

    def wrapped(number, length):
        inner = struct.pack("!BxHH", 0x45, length, number & 0xFFFF) + scene.noise(length - 6)
        return {50: struct.pack("!II", 0xC0FFEE, number), 47: b"\0\0\x08\0", 4: b""}[protocol] + inner

    for number, time in enumerate(scene.ticks(rate, 3)):
        scene.ip(time, scene.client, scene.server, protocol, wrapped(number, size))
        if answered_every and number % answered_every == 0:
            scene.ip(time + scene.delay(), scene.server, scene.client, protocol, wrapped(number, 52))
