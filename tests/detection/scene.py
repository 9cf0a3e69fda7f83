"""A small network whose hosts behave as Linux does.

This folder shares only the frame writer with the generators that train the model, so that the model meets
traffic of another make. Keep it so.
"""

import struct
from functools import cache, partial
from ipaddress import ip_address
from random import Random

import numpy as np
import pytest

from floodward.detect.model import load_model
from floodward.engine import Engine
from floodward.packets.batch import ACK, FIN, PSH, RST, SYN
from floodward.packets.headers import parse
from floodward.traffic.tape import Tape, host

MSS = 1428
SYN_OPTIONS = bytes.fromhex("020405b40402080a0012d6870000000001030307")
TIMESTAMPS = bytes.fromhex("0101080a0012d6880034aa01")
MSS_ONLY = bytes.fromhex("020405b4")
NETWORKS = {
    "lan": {"seed": 1},
    "ipv6": {"seed": 2, "ipv6": True},
    "distant": {"seed": 3, "rtt": 0.15},
    "no-tcp-timestamps": {"seed": 4, "rtt": 0.0002, "options": False},
}


def address(of):
    return ip_address(of.ip)


class Scene(Tape):
    def __init__(self, seed=0, ipv6=False, rtt=0.002, options=True):
        super().__init__()
        self.random, self.ipv6, self.rtt, self.options = Random(seed), ipv6, rtt, options
        self.server, self.client, self.attacker = self.device(10), self.device(20), self.device(66)
        self._ports = {}

    def device(self, number):
        return host(ip_address("fd00:7::" if self.ipv6 else "172.20.0.0") + number)

    def outsider(self):
        return host(
            ip_address("2001:db8::" if self.ipv6 else "198.18.0.0") + self.random.randrange(1, 1 << 17)
        )

    def port(self, of):
        """The host's next ephemeral port."""
        self._ports[of] = self._ports.get(of, self.random.randrange(28000)) + 2
        return 32768 + self._ports[of] % 28231

    def noise(self, size):
        return self.random.randbytes(size)

    def delay(self):
        return self.rtt * self.random.uniform(0.8, 1.4)

    def ticks(self, rate, seconds, start=0.0, jitter=0.2):
        return [start + (n + self.random.random() * jitter) / rate for n in range(round(rate * seconds))]

    def connect(self, time, client, server, port):
        return Connection(self, time, client, server, port)

    def knock(self, time, client, server, port, refused):
        """A SYN from a real stack to a closed port, or to a host that is down."""
        own, seq = self.port(client), self.random.getrandbits(32)
        for wait in [0] if refused else [0, 1, 3]:
            self.tcp(time + wait, client, server, own, port, SYN, seq, options=self.syn_options)
        if refused:
            self.tcp(time + self.delay(), server, client, port, own, RST | ACK, 0, seq + 1)

    @property
    def syn_options(self):
        return SYN_OPTIONS if self.options else MSS_ONLY

    def ping(self, time, client, server, ident, number=1, size=56):
        payload = (struct.pack("<d", time) + bytes(range(256)) * (size // 256 + 1))[:size]
        self.echo(time, client, server, ident, number, payload)
        self.echo(time + self.delay(), server, client, ident, number, payload, reply=True)


class Connection:
    """A TCP connection after its handshake. Each step moves `time` on."""

    def __init__(self, scene, time, client, server, port):
        self.scene, self.time, self.client, self.server = scene, time, client, server
        self._ports = {client: scene.port(client), server: port}
        self._next = {end: scene.random.getrandbits(32) for end in (client, server)}
        self.segment(client, SYN)
        self.time += scene.delay()
        self.segment(server, SYN | ACK)
        self.segment(client, ACK)

    def _peer(self, end):
        return self.server if end == self.client else self.client

    def segment(self, end, flags, payload=b""):
        scene, peer = self.scene, self._peer(end)
        options = scene.syn_options if flags & SYN else TIMESTAMPS * scene.options
        numbers = (self._next[end], self._next[peer] if flags & ACK else 0)
        scene.tcp(
            self.time, end, peer, self._ports[end], self._ports[peer], flags, *numbers, payload, options
        )
        self._next[end] += len(payload) + bool(flags & (SYN | FIN))
        self.time += 5e-6

    def send(self, end, data, bits_per_s=1e8, acknowledged=True):
        for number, at in enumerate(range(0, len(data), MSS)):
            piece, is_last = data[at : at + MSS], at + MSS >= len(data)
            self.segment(end, ACK | PSH * (is_last or number % 16 == 15), piece)
            self.time += 8 * len(piece) / bits_per_s
            if is_last and end == self.client:
                self.time += self.scene.delay()
            if acknowledged if is_last else number % 2:
                self.segment(self._peer(end), ACK)
        return self

    def ask(self, question, answer):
        return self.send(self.client, question, acknowledged=False).send(self.server, answer)

    def at(self, time):
        self.time = max(self.time, time)
        return self

    def close(self):
        self.segment(self.client, FIN | ACK)
        self.time += self.scene.delay()
        self.segment(self.server, FIN | ACK)
        self.segment(self.client, ACK)


def http_request(path="/", ending="\r\n"):
    return (
        f"GET {path} HTTP/1.1\r\nHost: hub.lan\r\nUser-Agent: Mozilla/5.0\r\nAccept: */*\r\n{ending}".encode()
    )


def http_response(body):
    return b"HTTP/1.1 200 OK\r\nServer: lighttpd\r\nContent-Length: %d\r\n\r\n%s" % (len(body), body)


def _mqtt(first, body):
    size = len(body)
    return bytes([first, size] if size < 128 else [first, size & 127 | 128, size >> 7]) + body


def mqtt_connect(name):
    return _mqtt(0x10, b"\0\4MQTT\4\2\0\x3c" + struct.pack("!H", len(name)) + name.encode())


def mqtt_publish(topic, message):
    return _mqtt(0x30, struct.pack("!H", len(topic)) + topic.encode() + message)


CONNACK, DISCONNECT = b"\x20\2\0\0", b"\xe0\0"


def dns(ident, name, answers=0):
    labels = b"".join(bytes([len(label)]) + label.encode() for label in name.split("."))
    header = struct.pack("!6H", ident, 0x8180 if answers else 0x0100, 1, answers, 0, 0)
    return header + labels + b"\0\0\1\0\1" + bytes.fromhex("c00c000100010000012c0004c6120001") * answers


@cache
def _default_model():
    return load_model("default")


def judge(scene, unheard=(), clock=None, allowed=()):
    """The blocks that a scan of the scene makes. The capture lacks what the `unheard` hosts sent."""
    packets = parse(scene.play()[0])
    packets = packets[~np.isin(packets["src_mac"], [int.from_bytes(end.mac, "big") for end in unheard])]
    if clock:
        packets["time"] = clock(packets["time"])
    return Engine(_default_model(), allowed=allowed, captured=True).process(packets).blocks


def case(*expected_and_traffic, **arguments):
    """A test parameter: any expected values, then a generator with its arguments bound."""
    *expected, traffic = expected_and_traffic
    name = "-".join([traffic.__name__, *(f"{key}={value}" for key, value in arguments.items())])
    return pytest.param(*expected, partial(traffic, **arguments), id=name)
