"""Payloads as real programs fill them, by style."""

import random
import struct
from collections.abc import Callable
from itertools import count

Payloads = Callable[[], bytes]

JUNK = ("empty", "constant", "random")
STRUCTURED = ("rtp", "counter", "text", "query")


def payloads(rng: random.Random, style: str, size: int) -> Payloads:
    """A source of one payload after another, of about `size` bytes."""
    numbers = count(rng.randrange(1 << 15))
    constant = rng.choice([bytes(size), b"X" * size, rng.randbytes(size)])
    stream_id, name = rng.randbytes(4), rng.choice([b'{"temp":', b"<13>Jan ", b"$GPGGA,1", b"sensor=a"])
    is_silent = rng.random() < 0.3

    def after(header: bytes) -> bytes:
        rest = max(size - len(header), 0)
        return header + (constant[:rest] if is_silent else rng.randbytes(rest))

    def rtp() -> bytes:
        number = next(numbers) & 0xFFFF
        return after(struct.pack("!BBHI", 0x80, 96, number, number * 160) + stream_id)

    styles: dict[str, Payloads] = {
        "empty": lambda: b"",
        "constant": lambda: constant,
        "random": lambda: rng.randbytes(size),
        "rtp": rtp,
        "counter": lambda: after(struct.pack("!II", 7, next(numbers))),
        "text": lambda: after(name + b"%d" % next(numbers)),
        "query": lambda: after(rng.randbytes(2) + b"\1\0\0\1\0\0\0\0\0\0"),
    }
    return styles[style]


def request(rng: random.Random, port: int, size: int) -> bytes:
    """What a client sends to this port."""
    if port in (80, 8000, 8080):
        return (b"GET /%d HTTP/1.1\r\nHost: device\r\nCookie: " % rng.randrange(999)).ljust(size, b"c")[:size]
    return rng.randbytes(size)
