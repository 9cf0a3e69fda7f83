"""NSL-KDD records as a schedule: each label has a sender of its own, and a target in the next subdomain."""

from collections.abc import Iterator, Sequence
from ipaddress import ip_address
from pathlib import Path

import numpy as np

from floodward.errors import FloodwardError
from floodward.flows.columns import KDD_COLUMNS
from floodward.kernel import Array
from floodward.lab.addresses import AddressPool
from floodward.lab.schedule import MOST_PACKETS, NOBODY, SHORTEST_FRAME, Actor, Attack, Schedule
from floodward.learn.kdd import read_kdd
from floodward.scan import Report
from floodward.traffic.kdd import Cast, synthesize
from floodward.traffic.kdd_profiles import draw_records, profile_labels
from floodward.traffic.kdd_tactics import is_visible
from floodward.traffic.tape import Host

Samples = dict[str, Array]  # rows of KDD_COLUMNS, by label

_BYSTANDERS = 6
_VACANT = 100
_BETWEEN_LABELS_S = 0.5
_BETWEEN_RECORDS_S = 0.01


def sample_records(path: Path | None, labels: Sequence[str], count: int, rng: np.random.Generator) -> Samples:
    """Up to `count` random records of each label named, or of all, from a file or the shipped profiles."""
    if path is None:
        return {label: draw_records(label, count, rng) for label in labels or profile_labels()}
    records = read_kdd(path)
    rows, present = records.select(KDD_COLUMNS), sorted(set(records.labels.tolist()))
    if absent := [label for label in labels if label not in present]:
        raise FloodwardError(f"{path} has no {absent[0]!r} records; it has {', '.join(present)}")
    return {label: rng.permutation(rows[records.labels == label])[:count] for label in labels or present}


def _frames_of(
    rows: Array, label: str, cast: Cast, rng: np.random.Generator
) -> Iterator[tuple[float, bytes]]:
    start = 0.0
    for row in rows:
        frames = synthesize(row, label, cast, rng, compact=True).frames
        times = (start + frames.records["time"]).tolist()
        yield from ((time, frames.frame(at).ljust(SHORTEST_FRAME, b"\0")) for at, time in enumerate(times))
        start = times[-1] + _BETWEEN_RECORDS_S


def kdd_schedule(
    name: str, samples: Samples, pool: AddressPool, subdomains: int, rng: np.random.Generator
) -> Schedule:
    actors: list[Actor] = []

    def join(place: int) -> Host:
        host = pool.inside()
        actors.append(Actor(host, ip_address(host.ip), place % subdomains))
        return host

    witness = pool.inside()
    others = [join(place) for place in range(_BYSTANDERS)]
    vacant = [Host(pool.inside().ip, witness.mac) for _ in range(_VACANT)]
    timed: list[tuple[float, bytes]] = []
    attacks = []
    for turn, (label, rows) in enumerate(samples.items()):
        if label != "normal":
            attacks.append(Attack(label, [len(actors)], is_visible(label)))
        cast = Cast(sender=join(turn), target=join(turn + 1), others=others, vacant=vacant)
        for time, frame in _frames_of(rows, label, cast, rng):
            timed.append((time + turn * _BETWEEN_LABELS_S, frame))
            if len(timed) > MOST_PACKETS:
                raise FloodwardError(f"these records make over {MOST_PACKETS:,} packets: replay fewer")
    timed.sort(key=lambda entry: entry[0])
    actors.append(Actor(witness, ip_address(witness.ip), None))

    # By MAC, because a land attack carries its target's address.
    positions = {actor.host.mac: position for position, actor in enumerate(actors)}
    frames = [frame for _, frame in timed]
    return Schedule(
        report=Report(name, packets=len(frames)),
        witness=witness,
        cast=actors,
        frames=frames,
        times=np.array([time for time, _ in timed]),
        senders=np.array([positions[frame[6:12]] for frame in frames]),
        targets=np.array([positions.get(frame[:6], NOBODY) for frame in frames]),
        attacks=attacks,
    )
