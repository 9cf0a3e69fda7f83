"""Floods inside the testbed, and what the victim's interface gets of them."""

import itertools
import random
import socket
import struct
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from typing import NamedTuple

from benchmarks.testbed import Testbed
from floodward.errors import FloodwardError
from floodward.lab import system
from floodward.lab.ordinary import Device
from floodward.packets.batch import SYN
from floodward.traffic.tape import Host, Tape

RATE = 2000
STREAM_PORT = 5004
_CLOSED_PORT = 9999
_DISTINCT_FRAMES = 20_000
_SILENCE_S = 0.5
_IPV4 = 0x0800
# Linux's numbers, which the socket module lacks.
_SO_RCVBUFFORCE, _SO_TIMESTAMPNS, _SOL_PACKET, _PACKET_STATISTICS = 33, 35, 263, 6

Writer = Callable[[Tape, Host, Host, int], object]
KINDS: dict[str, Writer] = {
    "SYN": lambda tape, src, dst, n: tape.tcp(n, src, dst, 2000 + n, 80, SYN, random.getrandbits(32)),
    "UDP, one flow": lambda tape, src, dst, n: tape.udp(n, src, dst, 2000, _CLOSED_PORT, b"X" * 64),
    "UDP, rising source port": lambda tape, src, dst, n: tape.udp(
        n, src, dst, 2000 + n, _CLOSED_PORT, b"X" * 64
    ),
    "ICMP": lambda tape, src, dst, n: tape.echo(n, src, dst, 7, n, b"X" * 56),
}
# Flows that begin slowly, to a port that listens.
STREAMS: dict[str, Writer] = {
    "ping": KINDS["ICMP"],
    "UDP, one payload": lambda tape, src, dst, n: tape.udp(n, src, dst, 2000, STREAM_PORT, b"X" * 160),
    "UDP, random payloads": lambda tape, src, dst, n: tape.udp(
        n, src, dst, 2000, STREAM_PORT, random.randbytes(160)
    ),
}


def _link(device: Device, ether_type: int) -> socket.socket:
    with system.network_of(device.pid):
        link = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
        link.bind((f"{device.name}-eth0", ether_type))
    return link


class Tap:
    """The IPv4 frames that reach a host, with the kernel's time of arrival."""

    def __init__(self, device: Device) -> None:
        self._link = _link(device, _IPV4)
        self._link.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, 1 << 29)
        self._link.setsockopt(socket.SOL_SOCKET, _SO_TIMESTAMPNS, 1)
        self._link.setblocking(False)

    def drain(self) -> Iterator[tuple[float, bytes]]:
        while True:
            try:
                frame, [(_, _, stamp)], _, _ = self._link.recvmsg(2048, 64)
            except BlockingIOError:
                return
            seconds, nanoseconds = struct.unpack("ll", stamp)
            yield seconds + nanoseconds / 1e9, frame

    def close(self) -> None:
        with self._link:
            _, missed = struct.unpack("II", self._link.getsockopt(_SOL_PACKET, _PACKET_STATISTICS, 8))
        if missed:
            raise FloodwardError(f"the tap on the victim missed {missed:,} packets")


class Outcome(NamedTuple):
    sent: int
    delivered: int
    last_s: float  # from the first packet sent to the last one delivered
    stopped: bool  # nothing arrived for the last half second of sending


class Attacker:
    """A host that has not attacked before, and whose victim is the testbed's server."""

    def __init__(self, testbed: Testbed, write: Writer) -> None:
        self.device, self._victim = testbed.fresh_attacker(), testbed.server
        tape, src, dst = Tape(), testbed.host(self.device), testbed.host(self._victim)
        for number in range(_DISTINCT_FRAMES):
            write(tape, src, dst, number)
        played, _ = tape.play()
        frames = [played.frame(number) for number in range(_DISTINCT_FRAMES)]
        self.mac, self.frames = src.mac, frozenset(frames)
        self._endless = itertools.cycle(frames)
        self._link = _link(self.device, 0)

    def send(self, rate: float | None, seconds: float, is_over: Callable[[], bool] = lambda: False) -> int:
        """Without a rate, as fast as one core can. Returns how many were sent."""
        started, sent, burst = time.monotonic(), 0, 1 if rate else 256
        while time.monotonic() < started + seconds and not is_over():
            for frame in itertools.islice(self._endless, burst):
                self._link.send(frame)
            sent += burst
            if rate:
                time.sleep(max(started + sent / rate - time.monotonic(), 0))
        return sent

    def attack(self, rate: float | None, seconds: float) -> Outcome:
        """A paced flood ends early once it no longer arrives."""
        with closing(Tap(self._victim)) as tap:
            arrivals: list[float] = []

            def is_silent() -> bool:
                arrivals.extend(when for when, frame in tap.drain() if frame in self.frames)
                return time.time() - (arrivals[-1] if arrivals else started) > _SILENCE_S

            started = time.time()
            sent = self.send(rate, seconds, is_silent) if rate else self.send(None, seconds)
            ended = time.time()
            time.sleep(0.2)  # for packets that are still held or queued
            is_silent()
        last = max(arrivals, default=started)
        return Outcome(sent, len(arrivals), last - started, ended - last > 0.9 * _SILENCE_S)
