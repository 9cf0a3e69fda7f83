"""The frames that led to a block, as a small capture file."""

import os
import time
from collections import deque
from collections.abc import Sequence
from ipaddress import ip_network
from pathlib import Path
from typing import Literal

import numpy as np

from floodward.console.files import new_evidence
from floodward.kernel import Array
from floodward.packets.batch import FRAME, Frames, address_from_halves, ethernet_frames, in_networks
from floodward.packets.capture import write_pcap
from floodward.packets.headers import parse
from floodward.state import Ban
from floodward.state.reports import Packet

RECENT_BYTES = 4 << 20
MAX_FRAMES = 2000
MAX_BYTES = 256 << 10
_OVERHEAD = 256  # bytes that Python spends on holding a batch

type Batch = tuple[bytes, bytes]  # a buffer, and its FRAME records
_End = Literal["src", "dst"]


class RecentFrames:
    """The latest batches that the switches sent up. They are searched only after a block."""

    def __init__(self) -> None:
        self.batches: deque[Batch] = deque()
        self.total = 0  # bytes ever kept
        self._forgotten = 0
        write_pcap(os.devnull, [ethernet_frames([(0, b"")])])  # its kernel is loaded now, not under a flood

    def keep(self, frames: Frames) -> None:
        _, start, size, *_ = frames.records.item(-1)
        self.batches.append((frames.buffer[: start + size].tobytes(), bytes(frames.records.data.cast("B"))))
        self.total += start + size + _OVERHEAD
        while self.total - self._forgotten > RECENT_BYTES:
            self._forgotten += len(self.batches.popleft()[0]) + _OVERHEAD


def _joined(batches: Sequence[Batch]) -> Frames:
    buffers, listings = zip(*batches, strict=True)
    records = np.frombuffer(bytearray().join(listings), FRAME)
    sizes = np.array(list(map(len, buffers)))
    records["start"] += np.repeat(
        np.cumsum(sizes) - sizes, np.array(list(map(len, listings))) // FRAME.itemsize
    )
    return Frames(np.frombuffer(bytearray().join(buffers), np.uint8), records)


def _between(packets: Array, ban: Ban, culprit: _End, victim: _End) -> Array:
    """Which packets have the block's sender at one end and its target at the other."""
    chosen = np.ones(len(packets), bool)
    if ban.mac:
        chosen &= packets[f"{culprit}_mac"] == int(ban.mac.replace(":", ""), 16)
    elif ban.source:
        chosen &= in_networks(packets, culprit, [ip_network(ban.source)])
    else:  # a crowd is known only by what its packets have in common
        chosen &= packets["protocol"] == ban.match["ip_proto"]
        for field, end in (("src", culprit), ("dst", victim)):
            if port := ban.match.get(f"tcp_{field}", ban.match.get(f"udp_{field}")):
                chosen &= packets[f"{end}_port"] == port
    if ban.target:
        chosen &= in_networks(packets, victim, [ip_network(ban.target)])
    return chosen


def last_packet(batch: Batch, ban: Ban) -> Packet | None:
    packets = parse(_joined([batch]))
    sent = np.flatnonzero(_between(packets, ban, "src", "dst"))
    if not len(sent):
        return None
    last = packets[sent[-1]]
    source, target = (address_from_halves(last[f"{end}_high"], last[f"{end}_low"]) for end in ("src", "dst"))
    return Packet(
        int(last["protocol"]), str(source), int(last["src_port"]), str(target), int(last["dst_port"])
    )


def save(path: Path, batches: Sequence[Batch], ban: Ban) -> int:
    """Write the culprit's conversation alone, and return how many frames it has."""
    frames = _joined(batches)
    packets = parse(frames)
    is_part = _between(packets, ban, "src", "dst") | _between(packets, ban, "dst", "src")
    records = frames.records[is_part][-MAX_FRAMES:]
    records = records[np.cumsum(records["size"][::-1])[::-1] <= MAX_BYTES]
    if len(records):
        records["time"] += time.time() - time.monotonic()
        with new_evidence(path) as draft:
            write_pcap(draft, [Frames(frames.buffer, records)])
    return len(records)
