"""Why a row was flagged: each member's vote, and the features that weighed most."""

import json
from importlib import resources
from typing import NamedTuple

import numpy as np

from floodward.detect.model import Model
from floodward.detect.vote import NORMAL, pack, vote_rows
from floodward.flows.columns import COLUMNS
from floodward.flows.meanings import MEANINGS
from floodward.flows.services import PROTOCOLS, VOCABULARIES
from floodward.kernel import Array

_ORDERS = 48
_SHOWN = 6
_USUAL_WITHIN = 0.3  # of the ordinary value
_IS_NOMINAL = np.isin(COLUMNS, list(VOCABULARIES))


class MemberVote(NamedTuple):
    member: str  # such as "tree 3"
    weight: float  # its share of the whole vote
    vote: str  # a class


class Feature(NamedTuple):
    name: str
    meaning: str
    value: float | str
    ordinary: float | str
    weight: float  # the share of the whole vote that it turned


class Explanation(NamedTuple):
    votes: list[MemberVote]
    features: list[Feature]  # heaviest first


def ordinary_rows() -> Array:
    """For each protocol, the median row of a median harmless capture. A test works them out again."""
    values = json.loads(resources.files("floodward.models").joinpath("ordinary.json").read_text())
    return np.array([[values[name].get(column, 0) for column in COLUMNS] for name in PROTOCOLS], np.float32)


def _shown(column: str, value: float) -> float | str:
    words = VOCABULARIES.get(column)
    return words[int(value)] if words else round(value) if value >= 100 else float(f"{value:.3g}")


class Explainer:
    """For one thread at a time. Making one loads its kernel, and the first on a machine compiles it."""

    def __init__(self, model: Model) -> None:
        self._classes = model.classes
        self._ordinary = ordinary_rows()
        self._members = [
            pack(
                model.inputs,
                [each._replace(weight=1)],
                model.forests,
                model.threshold,
                len(model.classes),
                COLUMNS,
            )
            for each in model.members
        ]
        weights = np.array([member.weight for member in model.members])
        self._shares = weights / weights.sum()
        kinds = [type(member).__name__.lower() for member in model.members]
        self._names = [
            f"{kind} {kinds[:position].count(kind) + 1}" if kinds.count(kind) > 1 else kind
            for position, kind in enumerate(kinds)
        ]
        self._read = np.isin(COLUMNS, model.columns)
        self._votes(self._ordinary)

    def explain(self, block_row: bytes) -> Explanation:
        row = np.frombuffer(block_row, np.float32)
        named = self._votes(row[np.newaxis])[:, 0]
        votes = [
            MemberVote(name, share, self._classes[position])
            for name, share, position in zip(self._names, self._shares.tolist(), named.tolist(), strict=True)
        ]
        ordinary = self._ordinary[int(row[COLUMNS.index("protocol_type")])]
        weights = self._weigh(row, ordinary)
        features = [
            Feature(
                name := COLUMNS[column],
                MEANINGS[name],
                _shown(name, float(row[column])),
                _shown(name, float(ordinary[column])),
                round(float(weights[column]), 3),
            )
            for column in np.argsort(-weights)[:_SHOWN]
            if weights[column] >= 0.001
        ]
        return Explanation(votes, features)

    def _votes(self, rows: Array) -> Array:
        return np.array([vote_rows(member, rows) for member in self._members])

    def _weigh(self, row: Array, ordinary: Array) -> Array:
        """Shapley values, sampled: an ordinary row is turned into this one, a column at a time.

        Changing one column alone would show nothing, since a flood shows in many at once.
        """
        is_usual = np.where(_IS_NOMINAL, row == ordinary, np.isclose(row, ordinary, rtol=_USUAL_WITHIN))
        (unusual,) = np.nonzero(~is_usual & self._read)
        count = len(unusual)
        turns = np.random.default_rng(0).permuted(np.tile(np.arange(count), (_ORDERS, 1)), axis=1)
        is_changed = turns[:, np.newaxis] < np.arange(count + 1)[:, np.newaxis]
        rows = np.tile(row, (_ORDERS, count + 1, 1))
        rows[:, :, unusual] = np.where(is_changed, row[unusual], ordinary[unusual])
        for_attack = self._shares @ (self._votes(rows.reshape(-1, len(COLUMNS))) != NORMAL)
        gains = np.diff(for_attack.reshape(_ORDERS, count + 1))
        weights = np.zeros(len(COLUMNS))
        weights[unusual] = np.take_along_axis(gains, turns, axis=1).mean(axis=0)
        return weights
