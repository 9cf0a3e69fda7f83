"""Feeds damaged input to the parsers, with Numba's bounds checks on.

    python -m tests.fuzz.fuzzer --rounds 100000 --seed 7 [TARGET]...

A fault ends the run, and is printed with the input that caused it.
"""

import os

os.environ["NUMBA_BOUNDSCHECK"] = "1"  # read once, as Numba is imported

import gzip
import itertools
import random
import struct
import sys
import tempfile
import traceback
from contextlib import suppress
from functools import cache
from ipaddress import ip_address
from pathlib import Path

import click
import numpy as np

from floodward.detect.blocks import DEFER, PASS
from floodward.detect.model import load_model
from floodward.engine import Engine
from floodward.errors import FloodwardError
from floodward.kernel import kernel
from floodward.openflow import wire
from floodward.packets import batch, capture
from floodward.packets.headers import parse
from floodward.packets.numbers import number
from floodward.traffic.tape import Tape, host
from tests.openflow.test_wire import METADATA, packet_in
from tests.packets.test_capture import MIXED, enhanced, interface, pcap, section

EDGES = (0, 1, 2, 4, 5, 7, 8, 12, 15, 16, 20, 28, 43, 44, 51, 60, 0x4F, 0x7F, 0x80, 0xF0, 0xFF)
ETHERNET_TAGS = ("8100 0007", "88a8 0007 8100 0008", "8926 00000000")
# What precedes an IP header on each link.
FRONTS = [
    (batch.LINK_ETHERNET, bytes(12) + bytes.fromhex("8847 00010040 00010140")),
    (batch.LINK_ETHERNET, bytes(12) + bytes.fromhex("8864 110000010030 0021")),
    (batch.LINK_COOKED, bytes.fromhex("0000 0001 0006") + bytes(8) + b"\x08\x00"),
    (batch.LINK_COOKED2, b"\x86\xdd" + bytes(9) + b"\x06" + bytes(8)),
    (batch.LINK_NULL, b"\2\0\0\0"),
    (batch.LINK_RAW, b""),
]


@cache
def healthy_frames():
    tape = Tape()
    for addresses in (("10.0.0.1", "10.0.0.2"), ("fd00::1", "fd00::2")):
        ends = [host(ip_address(address)) for address in addresses]
        for flags in (batch.SYN, batch.ACK, batch.FIN | batch.ACK, batch.RST):
            tape.tcp(0, *ends, 40000, 80, flags, 1, 2, b"GET / " * (flags == batch.ACK) * 15)
        tape.tcp(0, *ends[::-1], 80, 40000, batch.SYN | batch.ACK, 1, 2)
        tape.port_unreachable(0, *ends[::-1], tape.udp(0, *ends, 5353, 53, b"question"))
        tape.udp(0, *ends, 1, 2, bytes(1600))
        tape.echo(0, *ends, 1, 1, bytes(24))
        tape.resolve(0, *ends)
    played, _ = tape.play()
    frames = [played.frame(position)[:200] for position in range(len(played.records))]
    for frame in [frame for frame in frames if frame[12:14] == b"\x86\xdd"]:
        for extension in (0, 43, 51):
            frames.append(
                frame[:20] + bytes([extension]) + frame[21:54] + frame[20:21] + bytes(7) + frame[54:]
            )
    return frames


def damaged(rng, data):
    data = bytearray(data)
    for _ in range(rng.choice([0, 1, 1, 2, 4, 12])):
        at, size = rng.randrange(len(data) + 1), rng.choice([1, 1, 1, 2, 4])
        near_the_end = max(len(data) - rng.randrange(at + 1) + rng.randint(-4, 4), 0) % 256**size
        match rng.randrange(7):
            case 0 | 1:
                data[at : at + size] = bytes([rng.choice(EDGES)] * size)
            case 2:
                data[at : at + size] = rng.randbytes(size)
            case 3:
                data[at : at + size] = near_the_end.to_bytes(size, rng.choice(["big", "little"]))
            case 4:
                del data[at : at + rng.randint(1, 16)]
            case 5:
                data[at:at] = data[max(at - 4 * size, 0) : at] * rng.randint(1, 10)
            case 6:
                del data[at:]
    return bytes(data)


def some_frame(rng):
    return damaged(rng, rng.choice(healthy_frames()))


def some_frames(rng):
    """Each is a link type, the bytes captured, and the size on the wire."""
    drawn = []
    for frame in rng.choices(healthy_frames(), k=32):
        tagged = frame[:12] + bytes.fromhex(rng.choice(ETHERNET_TAGS)) + frame[12:]
        link, front = rng.choice(FRONTS)
        ethernet = batch.LINK_ETHERNET
        link, frame = rng.choices(
            [(ethernet, frame), (ethernet, tagged), (link, front + frame[14:])], [4, 1, 2]
        )[0]
        drawn.append((link, damaged(rng, frame), rng.choice([0, 0, 1500, 70_000, 2**31 - 1])))
    return drawn


def parse_frames(drawn):
    links, contents, wire_sizes = zip(*drawn, strict=True)
    frames = batch.ethernet_frames((0, content) for content in contents)
    frames.records["link"], frames.records["wire_size"] = links, wire_sizes
    packets = parse(frames)
    assert (packets["transport_offset"] <= frames.records["size"]).all()
    return packets


def some_capture(rng):
    order, frames = rng.choice("<>"), [some_frame(rng) for _ in range(rng.randrange(4))]
    magic, extra = rng.choice([(0xA1B2C3D4, b""), (0xA1B23C4D, b""), (0xA1B2CD34, bytes(8))])
    old = pcap([(1, 2, frame) for frame in frames], order, magic, extra=extra)
    new = section(order) + interface(order) + b"".join(enhanced(order, 0, 1, frame) for frame in frames)
    content = damaged(rng, rng.choice([old, new, MIXED]))
    if rng.random() < 0.1:
        content = damaged(rng, gzip.compress(content, mtime=0))
    return content, rng.choice([24, 61, 1 << 12])


def read_capture(drawn):
    content, capture.READ_SIZE = drawn
    with tempfile.NamedTemporaryFile() as file, suppress(FloodwardError):
        Path(file.name).write_bytes(content)
        for frames in capture.read_capture(file.name):
            assert_inside(frames)
            parse(frames)


def assert_inside(frames):
    # A slice past the end is cut short in silence, even with bounds checks.
    start, size = frames.records["start"], frames.records["size"]
    assert ((start >= 0) & (size >= 0) & (start + size <= len(frames.buffer))).all()


def some_messages(rng):
    messages = [
        packet_in(some_frame(rng), rng.choice([0, 3]), rng.randrange(128), before=METADATA * rng.randrange(3))
        for _ in range(rng.randint(1, 4))
    ]
    messages = [damaged(rng, message) for message in (*messages, b"\4\2\0\x08\0\0\0\0")]
    # Most get a true length again, or nothing after the first would be looked at.
    return b"".join(
        one[:2] + struct.pack("!H", len(one)) + one[4:] if rng.random() < 0.9 else one for one in messages
    )


def split_messages(data):
    """Every array has just the room that the channel and the inspector give for this many bytes."""
    buffer, most = np.frombuffer(bytearray(data), np.uint8), len(data) // wire.SMALLEST_PACKET_IN
    records, tickets = np.zeros(most, batch.FRAME), np.zeros(most, wire.TICKET)
    spans = np.zeros(len(data) // wire.HEADER_SIZE, wire.SPAN)
    count, span_count, used = wire.split(buffer, len(data), 0.0, records, tickets, spans)
    frames = batch.Frames(buffer, records[:count])
    assert used <= len(data)
    assert_inside(frames)
    assert_inside(batch.Frames(buffer, spans[:span_count]))
    parse(frames)
    for verdict in (PASS, DEFER):
        verdicts, (prompt, later) = np.full(count, verdict, np.uint8), np.empty((2, len(data)), np.uint8)
        wire.write_releases(*frames, tickets, verdicts, prompt, 1, later, 2)


@cache
def engines():
    return [
        Engine(load_model(model), policy, captured=captured)
        for model, policy, captured in [
            ("default", "evidence", False),
            ("default", "evidence", True),
            ("paper", "paper", False),
        ]
    ]


_clock = itertools.count()


def some_traffic(rng):
    odd_time = rng.choice([0, -1e18, 1e18, 1e300]) if rng.random() < 0.001 else None
    return some_frames(rng), rng.randrange(4), rng.choice([1, 1, 1, 40]), odd_time


def judge(drawn):
    """The engines remember, so a fault here comes back with its seed, not from its last input alone."""
    frames, origin, repeats, odd_time = drawn
    packets = np.tile(parse_frames(frames), repeats)
    packets["time"] = next(_clock) / 20 if odd_time is None else odd_time
    packets["origin"], packets["held"] = origin, packets["tcp_flags"] & batch.ACK == 0
    for engine in engines():
        engine.process(packets)


@kernel
def _careless_parser(data):
    """It trusts an IPv4 header's length, and nothing else is wrong with it."""
    if len(data) < 60 or data[14] >> 4 != 4:
        return 0
    return number(data, 14 + 4 * (data[14] & 15), 2)


def parse_carelessly(drawn):
    for _, content, _ in drawn:
        _careless_parser(np.frombuffer(bytearray(content), np.uint8))


TARGETS = {
    "packets": (some_frames, parse_frames),
    "captures": (some_capture, read_capture),
    "openflow": (some_messages, split_messages),
    "engine": (some_traffic, judge),
    "planted": (some_frames, parse_carelessly),  # must fail: it shows that the checks are on
}


@click.command(help=__doc__)
@click.argument("targets", nargs=-1, type=click.Choice(list(TARGETS)))
@click.option("--rounds", default=100_000, help="Inputs for each target.")
@click.option("--seed", default=0)
def main(targets, rounds, seed):
    for target in targets or list(TARGETS)[:-1]:
        (draw, consume), rng = TARGETS[target], random.Random(seed)
        for done in range(rounds):
            drawn = draw(rng)
            try:
                consume(drawn)
            except Exception:
                sys.exit(f"{traceback.format_exc()}{target}: fault in round {done} on {drawn!r}")
        click.echo(f"{target}: no fault in {rounds} rounds")


if __name__ == "__main__":
    main()
