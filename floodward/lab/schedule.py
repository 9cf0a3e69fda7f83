"""What a replay sends: lab-addressed frames, their times, and who is who."""

from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from floodward.kernel import Array
from floodward.packets.batch import Address, ethernet_frames
from floodward.packets.capture import write_pcap
from floodward.scan import Report
from floodward.traffic.tape import Host

NOBODY = -1  # as a sender: a host with no address yet. As a target: a group or a broadcast.
SHORTEST_FRAME = 60
LONGEST_FRAME = 65_400  # it must fit in an OpenFlow message
MOST_PACKETS = 3_000_000
MOST_BYTES = 2 << 30


class Actor(NamedTuple):
    host: Host
    known_as: Address  # its address in what the user gave
    subdomain: int | None  # where it gets a port; None if it has none of its own


class Attack(NamedTuple):
    name: str
    senders: list[int]  # positions in the cast
    in_headers: bool = True


@dataclass
class Schedule:
    report: Report  # what reading the source found
    # It receives what would otherwise never cross the switch, so that those packets are counted too.
    witness: Host
    cast: list[Actor]
    frames: list[bytes]
    times: Array  # seconds from the start
    senders: Array  # per frame, a position in the cast
    targets: Array
    attacks: list[Attack] | None  # None if nobody has said who attacks; only the scorecard reads it

    def pace(self, speed: float, rate: float | None) -> None:
        self.times = np.arange(len(self.frames)) / rate if rate else self.times / speed

    def write(self, path: Path) -> None:
        times, size = self.times.tolist(), 4096
        batches = (
            ethernet_frames(zip(times[at : at + size], self.frames[at : at + size], strict=True))
            for at in range(0, len(times), size)
        )
        write_pcap(path, batches)
