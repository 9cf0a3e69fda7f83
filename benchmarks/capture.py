"""A healthy network's capture: devices look up names, and exchange a few records with their servers."""

from collections.abc import Iterator
from ipaddress import IPv4Address
from pathlib import Path

import dns.message
import dns.rrset
import numpy as np

from benchmarks.frames import SYN_OPTIONS, Ends, big_endian, columns, tcp, udp
from floodward.kernel import Array
from floodward.packets.batch import ACK, FIN, FRAME, LINK_ETHERNET, PSH, SYN, Frames
from floodward.packets.capture import write_pcap

PACKETS_PER_CONNECTION = 10  # four in five have 12, and the others 2
_SERVICES = (53, 443, 8443, 8883, 5671)
_FIRST_SERVER, _FIRST_DEVICE = int(IPv4Address("10.1.0.1")), int(IPv4Address("10.2.0.1"))
_CHUNK = 10_000  # connections
_EPOCH = 1_700_000_000


def _look_ups(ends: Ends, rng: np.random.Generator) -> list[Array]:
    count = len(ends.src)
    query = dns.message.make_query("broker.fleets.test", "A")
    answer = dns.message.make_response(query)
    answer.answer.append(dns.rrset.from_text(query.question[0].name, 60, "IN", "A", "10.1.0.2"))
    numbers = big_endian(rng.integers(1 << 16, size=count), 2)
    return [
        udp(way, columns(count, numbers, message.to_wire()[2:]))
        for way, message in ((ends, query), (ends.back(), answer))
    ]


def _sessions(ends: Ends, rng: np.random.Generator) -> list[Array]:
    count = len(ends.src)
    ways, numbers = (ends, ends.back()), rng.integers(1 << 31, size=(2, count))

    def send(side: int, flags: int, most: int = 0) -> Array:
        size = 2 * int(rng.integers(most // 8, most // 2)) if most else 0
        data = rng.integers(256, size=(count, size), dtype=np.uint8)
        if size:
            data[:, :5] = 0x17, 3, 3, *divmod(size - 5, 256)  # a TLS record
        ack = numbers[1 - side] * bool(flags & ACK)
        frames = tcp(ways[side], flags, numbers[side], ack, SYN_OPTIONS if flags & SYN else b"", data)
        numbers[side] += size + bool(flags & (SYN | FIN))
        return frames

    return [
        *(send(0, SYN), send(1, SYN | ACK), send(0, ACK)),
        *(send(0, PSH | ACK, 200), send(1, ACK), send(1, PSH | ACK, 300), send(0, ACK)),
        *(send(1, PSH | ACK, 300), send(0, ACK)),
        *(send(0, FIN | ACK), send(1, FIN | ACK), send(0, ACK)),
    ]


def healthy_frames(connections: int, devices: int = 3000, per_s: float = 1000) -> Iterator[Frames]:
    """`connections` is a multiple of five."""
    rng = np.random.default_rng(0)
    hubs = devices // 150 + 1  # of each service
    for first in range(0, connections, _CHUNK):
        count = min(_CHUNK, connections - first)
        parts, times = [], []
        for position, port in enumerate(_SERVICES):
            numbers = np.arange(first + position, first + count, len(_SERVICES))
            clients = rng.integers(devices, size=len(numbers))
            servers = _FIRST_SERVER + position * hubs + clients % hubs
            # A multiplier without a common factor scatters the ports, and repeats none soon.
            ports = 32768 + numbers * 7919 % 28229
            ends = Ends(_FIRST_DEVICE + clients, servers, ports, np.full(len(numbers), port))
            steps = _look_ups(ends, rng) if port == 53 else _sessions(ends, rng)
            pauses = rng.uniform(0.0002, 0.004, (len(steps), len(numbers))).cumsum(0)
            # Every connection ends inside its chunk, which keeps the whole capture in order.
            starts = first / per_s + rng.random(len(numbers)) * (count / per_s - pauses[-1])
            parts += steps
            times.append((_EPOCH + starts + pauses).ravel())
        sizes = np.concatenate([np.full(len(part), part.shape[1]) for part in parts])
        records = np.zeros(len(sizes), FRAME)
        records["time"], records["start"] = np.concatenate(times), sizes.cumsum() - sizes
        records["size"] = records["wire_size"] = sizes
        records["link"] = LINK_ETHERNET
        yield Frames(np.concatenate(parts, axis=None), records.take(records["time"].argsort()))


def write_capture(folder: Path, connections: int, devices: int = 3000) -> Path:
    path = folder / f"{connections}-{devices}.pcap"
    if not path.exists():
        write_pcap(path, healthy_frames(connections, devices, per_s=devices / 3))
    return path
