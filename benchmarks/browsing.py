"""Ordinary HTTP requests, and the frames of the connections that carry them."""

import gzip
import json
import random
import re
import string
from collections.abc import Iterator
from ipaddress import IPv4Address
from pathlib import Path
from urllib.parse import urlencode

from floodward.packets.batch import ACK, FIN, PSH, SYN, Frames
from floodward.traffic.tape import Tape, host

CSIC = "csic2010_normalTrafficTraining.txt.gz"
_RESPONSE = b"HTTP/1.1 204 No Content\r\n\r\n"
_SEGMENT = 1448
_AGENTS = (
    "Mozilla/5.0 (X11; Linux x86_64; rv:{0}.0) Gecko/20100101 Firefox/{0}.0",
    "Mozilla/5.0 (Linux; Android 14) AppleWebKit/537.36 (KHTML, like Gecko) Chrome/{0}.0.0.0 Safari/537.36",
    "curl/8.{0}.0",
    "ESP32HTTPClient",
)


def csic_requests(data: Path) -> list[bytes]:
    """The normal requests of CSIC 2010, or none if the folder lacks them."""
    requests = []
    for file in list(data.rglob(CSIC))[:1]:
        for text in re.split(rb"\n(?=(?:GET|POST|PUT) http)", gzip.decompress(file.read_bytes())):
            head, _, body = text.replace(b"\r", b"").partition(b"\n\n")
            requests.append(head.replace(b"\n", b"\r\n") + b"\r\n\r\n" + body.strip())
    return requests


def admin_requests(count: int) -> Iterator[bytes]:
    """Pages, queries, forms and JSON. One value in twenty has punctuation that only the model can clear."""
    rng = random.Random(0)

    def word() -> str:
        return "".join(rng.choices(string.ascii_lowercase, k=rng.randint(3, 9)))

    def value() -> str:
        if rng.random() < 0.05:
            return rng.choice(["{}'s {}", "{} ({})", "{} < {}", "http://{}.test/?page={}"]).format(
                word(), word()
            )
        return rng.choice(
            [word(), str(rng.randrange(5000)), f"{word()} {word()}", f"10.0.0.{rng.randrange(255)}"]
        )

    for _ in range(count):
        values = {word(): value() for _ in range(rng.randint(1, 6))}
        query, label, body = rng.choice(
            [
                ("", "", ""),
                (f"?{urlencode(values)}", "", ""),
                ("", "application/x-www-form-urlencoded", urlencode(values)),
                ("", "application/json", json.dumps(values)),
            ]
        )
        lines = [
            f"{'POST' if body else 'GET'} /{word()}/{word()}.cgi{query} HTTP/1.1",
            "Host: camera.test",
            f"User-Agent: {rng.choice(_AGENTS).format(rng.randrange(100, 130))}",
            "Accept: */*",
            "Accept-Encoding: gzip, deflate",
            f"Referer: http://camera.test/page{rng.randrange(40)}.html",
            f"Cookie: session={rng.randbytes(16).hex()}; lang=en",
            *([f"Content-Type: {label}", f"Content-Length: {len(body)}"] if body else []),
        ]
        yield "\r\n".join([*lines, "", body]).encode()


def connections(requests: list[bytes], each: int) -> Frames:
    """Whole connections of `each` requests, from 200 clients. A hundred are open at a time."""
    tape, rng, server = Tape(), random.Random(0), host(IPv4Address("10.1.0.1"))
    for number, first in enumerate(range(0, len(requests), each)):
        ends, ports = (host(IPv4Address("10.2.0.1") + number % 200), server), (1024 + number // 200, 80)
        steps = [(0, SYN, b""), (1, SYN | ACK, b""), (0, ACK, b"")]
        for request in requests[first : first + each]:
            steps += [(0, PSH | ACK, request[at : at + _SEGMENT]) for at in range(0, len(request), _SEGMENT)]
            steps += [(1, ACK, b""), (1, PSH | ACK, _RESPONSE), (0, ACK, b"")]
        steps += [(0, FIN | ACK, b""), (1, FIN | ACK, b""), (0, ACK, b"")]
        seqs = [rng.getrandbits(32), rng.getrandbits(32)]
        for step, (side, flags, data) in enumerate(steps):
            way = ends[side], ends[1 - side], ports[side], ports[1 - side]
            tape.tcp(number / 100 + step / len(steps), *way, flags, seqs[side], seqs[1 - side], data)
            seqs[side] += len(data) + bool(flags & (SYN | FIN))
    return tape.play()[0]
