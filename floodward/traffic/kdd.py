"""An NSL-KDD record as real packets, among the neighbouring connections that its window features imply."""

from random import Random
from typing import NamedTuple

import numpy as np

from floodward.errors import FloodwardError
from floodward.flows import services
from floodward.flows.columns import KDD_COLUMNS
from floodward.flows.services import ICMP_CODE
from floodward.kernel import Array
from floodward.packets.batch import Frames
from floodward.traffic.kdd_cast import Cast as Cast
from floodward.traffic.kdd_cast import Director
from floodward.traffic.kdd_connections import (
    Connection,
)
from floodward.traffic.kdd_windows import neighbours_of
from floodward.traffic.tape import Tape, sent_by

MAX_DURATION_S = 86400
_MAX_COUNT = 511
# The recent neighbours start within this long before the record, and the older ones before the gap.
_RECENT_S, _GAP_S = 1.7, 2.5
_COMPACT_S, _COMPACT_DURATION_S, _COMPACT_BYTES = 1.4, 0.4, 256 << 10


class Scene(NamedTuple):
    frames: Frames  # of both directions, by time from 0
    from_sender: Array  # per frame. Under an attack's label, the sender sends nothing but the attack.
    subject: Array  # per frame: part of the record's own connection, which is the last to start


def synthesize(row: Array, label: str, cast: Cast, rng: np.random.Generator, compact: bool = False) -> Scene:
    """Turn a row of KDD_COLUMNS into packets.

    `compact` fits them into two seconds: the attacker's older connections join the recent ones, and the other
    older ones are left out.
    """
    if not cast.others:
        raise FloodwardError("NSL-KDD traffic needs at least one host besides the sender and the target.")
    record = dict(zip(KDD_COLUMNS, row.tolist(), strict=True))
    _check(record)
    random = Random(int(rng.integers(2**63)))
    if compact:
        record["duration"] = min(record["duration"], _COMPACT_DURATION_S)
        record |= {name: min(record[name], _COMPACT_BYTES) for name in ("src_bytes", "dst_bytes")}
    director = Director(record, label, cast, random)
    recent: list[Connection] = []
    older: list[Connection] = []
    for neighbour in neighbours_of(record):
        connection = director.connection_for(neighbour)
        if neighbour.recent or not compact or director.is_attack(connection):
            (recent if neighbour.recent or compact else older).append(connection)

    tape = Tape()
    recent_s = _COMPACT_S if compact else _RECENT_S
    attack_gap_s = recent_s / (1 + sum(map(director.is_attack, recent)))
    random.shuffle(older)
    time = -_GAP_S
    # An attack runs up to the record at one pace, after the ordinary traffic that is still in the history.
    for connection in sorted(older, key=director.is_attack, reverse=True):
        is_attack = director.is_attack(connection)
        time -= attack_gap_s * random.uniform(0.5, 1.5) if is_attack else random.expovariate(1)
        director.write(tape, time, connection)
    for connection in recent:
        director.write(tape, -random.uniform(0.03, recent_s), connection)
    tape.mark = 1
    director.write(tape, 0, director.subject)

    frames, marks = tape.play()
    frames.records["time"] -= frames.records["time"][0]
    return Scene(frames, sent_by(frames, cast.sender), marks == 1)


def _check(record: dict[str, float]) -> None:
    limits = {"protocol_type": ICMP_CODE, "duration": MAX_DURATION_S, "urgent": _MAX_COUNT}
    limits |= {name: len(services.VOCABULARIES[name]) - 1 for name in ("service", "flag")}
    for name, value in record.items():
        limit = limits.get(name, 1 if name.endswith("rate") else _MAX_COUNT if "count" in name else 2**63)
        if not 0 <= value <= limit:
            raise FloodwardError(f"A record with {name} {value:g} cannot become packets: use 0 to {limit}.")
