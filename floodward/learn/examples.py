"""Labelled feature rows for a live model, taken from packets by the engine's own extractor."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

import numpy as np

from floodward.flows.columns import COLUMNS, OWN_COLUMNS
from floodward.flows.moments import Moments, voting_moments
from floodward.kernel import Array
from floodward.learn.kdd import KddRecords
from floodward.packets.batch import Frames
from floodward.packets.headers import parse
from floodward.traffic.kdd import Cast, synthesize
from floodward.traffic.kdd_profiles import draw_records
from floodward.traffic.scenes import Scene, draw_scene
from floodward.traffic.stage import IN_CROWD, NORMAL, UNSURE, Stage, mark

# The labels whose attack shows in headers, by our names for them.
_KDD_ATTACKS = {
    "neptune": "syn-flood", "smurf": "smurf", "teardrop": "teardrop", "pod": "ping-of-death", "land": "land",
    "satan": "port-scan", "portsweep": "port-scan", "ipsweep": "host-sweep",
}  # fmt: skip
# The column that shows an attack, and what it must exceed. A probe's record may imply only one port.
_TELLTALES = {
    "teardrop": ("overlap", 0), "ping-of-death": ("oversize", 0), "land": ("land", 0),
    "port-scan": ("sender_ports_long", 24), "host-sweep": ("sender_hosts_long", 36),
}  # fmt: skip
_BROKEN_PACKETS = ("teardrop", "ping-of-death", "land")
_KDD_EVIDENT_AFTER = 70  # connections


class Examples(NamedTuple):
    rows: Array  # float32, in COLUMNS order
    labels: Array  # positions in traffic.stage.CLASSES


def join(parts: Iterable[Examples]) -> Examples:
    nothing = Examples(np.empty((0, len(COLUMNS)), np.float32), np.empty(0, np.int64))
    return Examples(*map(np.concatenate, zip(nothing, *parts, strict=True)))


def all_moments(batches: Iterable[Array]) -> Moments:
    return Moments(*map(np.concatenate, zip(*voting_moments(batches), strict=True)))


def pick(rows: Array, marks: Array, most: int, rng: np.random.Generator) -> Examples:
    """Up to `most` rows of each mark, half of them also with other hosts' traffic left out.

    The engine votes on both forms. Early rows are favoured, since a block is decided at an attack's start.
    """
    parts = []
    for each in np.unique(marks[marks != UNSURE]):
        (marked,) = np.nonzero(marks == each)
        if len(marked) > most:
            early = np.exp(rng.uniform(0, np.log(len(marked)), most // 2)).astype(int) - 1
            marked = marked[np.union1d(early, rng.integers(len(marked), size=most // 2))]
        alone = rows[marked[rng.random(len(marked)) < 0.5]]
        alone[:, len(OWN_COLUMNS) :] = 0
        parts.append(Examples(rows[marked], np.full(len(marked), each % IN_CROWD)))
        parts.append(Examples(alone, np.full(len(alone), NORMAL if each >= IN_CROWD else each)))
    return join(parts)


def _moments_of(frames: Frames) -> Moments:
    return all_moments([parse(frames)])


def generated_examples(seed: int, numbers: range, draw: Callable[[str], Scene] = draw_scene) -> Examples:
    parts = []
    for number in numbers:
        scene = draw(f"{seed}/{number}")
        moments = _moments_of(scene.frames)
        parts.append(
            pick(moments.rows, scene.marks[moments.positions], 48, np.random.default_rng([seed, number]))
        )
    return join(parts)


def kdd_records(kdd: KddRecords | None, each: int, seed: int) -> Iterator[tuple[str, Array]]:
    """Records of every label that headers can express: from the data set if given, else from its profiles."""
    rng = np.random.default_rng(seed)
    for label in ("normal", *_KDD_ATTACKS):
        count = each * (len(_KDD_ATTACKS) if label == "normal" else 1)
        own = kdd.rows[kdd.labels == label] if kdd else draw_records(label, count, rng)
        yield from ((label, row) for row in rng.permutation(own)[:count])


def kdd_examples(records: Iterable[tuple[str, Array]], seed: int) -> Examples:
    rng, stage = np.random.default_rng(seed), Stage(seed)
    sender, target, *others = (stage.device() for _ in range(240))
    cast = Cast(sender, target, others[:20], others[20:])
    parts = []
    for label, record in records:
        scene = synthesize(record, label, cast, rng, compact=label != "normal" or rng.random() < 0.5)
        moments = _moments_of(scene.frames)
        marks = np.full(len(moments.rows), NORMAL)
        if label != "normal":
            attack, from_sender = _KDD_ATTACKS[label], scene.from_sender[moments.positions]
            is_evident = np.cumsum(from_sender) > (0 if attack in _BROKEN_PACKETS else _KDD_EVIDENT_AFTER)
            if attack in _TELLTALES:
                column, harmless = _TELLTALES[attack]
                is_evident &= moments.rows[:, COLUMNS.index(column)] > harmless
            marks[from_sender] = np.where(is_evident, mark(attack), UNSURE)[from_sender]
        parts.append(pick(moments.rows, marks, 30, rng))
    return join(parts)
