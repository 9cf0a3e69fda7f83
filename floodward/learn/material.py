"""What `train` and `evaluate` are given: KDD record files, captures, and folders of public data."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from floodward.detect.model import Model
from floodward.detect.vote import vote_rows
from floodward.errors import FloodwardError
from floodward.flows.columns import COLUMNS, KDD_COLUMNS
from floodward.flows.moments import voting_moments
from floodward.flows.records import connection_records
from floodward.flows.services import ARP_CODE
from floodward.kernel import Array
from floodward.learn.captures import (
    UNTRAINABLE_SOURCES,
    LabelledCapture,
    is_attack,
    packets_of,
    public_captures,
)
from floodward.learn.kdd import KddRecords, join_records, read_kdd
from floodward.learn.labels import NORMAL
from floodward.learn.scores import Scores, score, score_records
from floodward.packets.batch import Network, in_networks
from floodward.packets.capture import is_capture
from floodward.traffic.stage import UNNAMED

_TRAINING_RECORDS = "nsl-kdd/KDDTrain+.txt"


class Material(NamedTuple):
    record_files: list[Path]
    captures: list[LabelledCapture]
    mistakes: Sequence[Path] = ()  # captures of harmless traffic that was blocked

    def records(self, columns: Sequence[str]) -> KddRecords:
        """All of it as records of finished connections."""
        parts = [*map(read_kdd, self.record_files), *map(_capture_records, self.captures)]
        return join_records(parts, columns)


def gather(paths: Sequence[Path], attackers: Sequence[Network]) -> Material:
    material, own_captures = Material([], []), []
    for path in paths:
        if path.is_dir():
            records = [file for file in [path / _TRAINING_RECORDS] if file.is_file()]
            captures = public_captures(path)
            if not records and not captures:
                raise FloodwardError(f"{path} holds neither {_TRAINING_RECORDS} nor captures/benign.")
            material.record_files.extend(records)
            material.captures.extend(each for each in captures if each.source not in UNTRAINABLE_SOURCES)
        elif is_capture(path):
            own_captures.append(LabelledCapture(path, attackers))
        else:
            material.record_files.append(path)
    _check_attackers(attackers, own_captures)
    material.captures.extend(own_captures)
    return material


def _check_attackers(attackers: Sequence[Network], captures: list[LabelledCapture]) -> None:
    """A mistyped address would silently label the attack as harmless."""
    silent = list(attackers)
    batches = (packets for capture in captures for packets in packets_of(capture.path))
    while silent:
        packets = next(batches, None)
        if packets is None:
            name = silent[0].network_address if silent[0].num_addresses == 1 else silent[0]
            raise FloodwardError(f"--attacker {name} sends nothing in any capture that was named.")
        silent = [attacker for attacker in silent if not in_networks(packets, "src", [attacker]).any()]


def _labels(attacking: Array) -> Array:
    return np.where(attacking, UNNAMED, NORMAL)


def _capture_records(capture: LabelledCapture) -> KddRecords:
    records = connection_records(packets_of(capture.path))
    return KddRecords(KDD_COLUMNS, records.rows, _labels(is_attack(capture, records.openers)))


def score_capture(model: Model, capture: LabelledCapture) -> Scores:
    """Each connection counts once, as flagged if any vote on it is. Nobody is blocked meanwhile."""
    if model.finished_connections:
        return score_records(model, _capture_records(capture))
    ensemble = model.ensemble(COLUMNS)
    parts = [(np.empty(0, np.int64), np.empty(0, bool), np.empty(0, np.uint8))]
    for moments in voting_moments(packets_of(capture.path)):
        counted = moments.rows[:, COLUMNS.index("protocol_type")] != ARP_CODE
        attacking, named = is_attack(capture, moments.packets), vote_rows(ensemble, moments.rows)
        parts.append((moments.connections[counted], attacking[counted], named[counted]))
    connections, attacking, named = map(np.concatenate, zip(*parts, strict=True))
    _, first, connection_of_vote = np.unique(connections, return_index=True, return_inverse=True)
    answers = np.zeros(len(first), np.uint8)
    answers[connection_of_vote[named != 0]] = named[named != 0]
    return score(_labels(attacking[first]), answers, model.classes)
