"""The recipes that learn from records: each one's inputs, labels and learner, and its compiled form."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from floodward.detect.inputs import Input, derive_inputs
from floodward.detect.members import Network
from floodward.detect.model import Model
from floodward.errors import FloodwardError
from floodward.flows.services import VOCABULARIES
from floodward.kernel import Array
from floodward.learn.backprop import OutputDetector
from floodward.learn.cart import FOLDS
from floodward.learn.export import Voter, export_forest, export_model, scale_inputs
from floodward.learn.firefly import FireflyNetwork
from floodward.learn.ga_bpnn import GaBpnn
from floodward.learn.kdd import KddRecords, join_records
from floodward.learn.labels import NORMAL
from floodward.learn.paper import PaperEnsemble
from floodward.learn.selection import FireflySelector
from floodward.learn.tuned import TunedEnsemble

# Hu and He reduce these to 9 and 4 values, and do not say how. The commonest keep one each.
_KEPT_VALUES = {"service": 8, "flag": 3}


class Encoding(NamedTuple):
    """How records become what a learner sees."""

    inputs: tuple[Input, ...]
    # [inputs, what the learner sees], for a learner that sees sums of inputs.
    mixing: Array | None = None

    def apply(self, records: KddRecords) -> Array:
        derived = derive_inputs(self.inputs, records.columns, records.rows)
        return derived if self.mixing is None else derived @ self.mixing


def min_max(records: KddRecords) -> Encoding:
    """Nominal values as integers, and everything scaled to span 0 to 1 over these records."""
    return Encoding(scale_inputs(list(map(Input, records.columns)), records.columns, records.rows))


def _commonest(column: str, values: Array) -> list[Input]:
    codes, counts = np.unique(values.astype(np.intp), return_counts=True)
    ranked = codes[np.argsort(-counts, kind="stable")]
    return [Input(column, "equals", VOCABULARIES[column][code]) for code in ranked]


def reduced(records: KddRecords) -> Encoding:
    """As `min_max`, with the service and the flag reduced to a few values, numbered from the commonest."""
    inputs, places, levels = [], [], []
    for place, scaled in enumerate(min_max(records).inputs):
        column = scaled.column
        kept = [scaled]
        if column in _KEPT_VALUES:
            kept = _commonest(column, records.select([column]))[: _KEPT_VALUES[column]]
        inputs += kept
        places += [place] * len(kept)
        levels += [1 - rank / len(kept) for rank in range(len(kept))]
    mixing = np.zeros((len(inputs), len(records.columns)), np.float32)
    mixing[np.arange(len(inputs)), places] = levels
    return Encoding(tuple(inputs), mixing)


def two_classes(records: KddRecords) -> Array:
    return np.where(records.labels == NORMAL, NORMAL, "attack")


def check_trainable(records: KddRecords) -> None:
    normal = records.labels == NORMAL
    if len(normal) < FOLDS:
        raise FloodwardError(f"Training needs at least {FOLDS} records, and there are {len(normal)}.")
    if normal.all() or not normal.any():
        lacking = "attacks" if normal.all() else "normal records"
        raise FloodwardError(f"Training needs both normal records and attacks, and there are no {lacking}.")
    if (records.rows == records.rows[0]).all():
        raise FloodwardError("All the records have the same features, so there is nothing to learn.")


def select_features(records: KddRecords, seed: int) -> tuple[KddRecords, dict[int, float]]:
    """The records with the columns that fireflies keep, and the best validation accuracy for each size."""
    selector = FireflySelector(random_state=seed).fit(min_max(records).apply(records), two_classes(records))
    kept = selector.get_feature_names_out(records.columns).tolist()
    trade_off = {int(subset.features.sum()): subset.accuracy for subset in selector.front_}
    return join_records([records], kept), trade_off


def _compile_network(learner: OutputDetector, encoding: Encoding) -> Network:
    hidden_weights, hidden_biases, output_weights, output_biases = (part[0] for part in learner.network_)
    if encoding.mixing is not None:
        hidden_weights = encoding.mixing @ hidden_weights
    # Two classes share one output, which names the second when its sum is above zero.
    padding = (0, 0), (len(learner.names_) - output_biases.size, 0)
    output_weights, output_biases = np.pad(output_weights, padding), np.pad(output_biases, padding)
    return Network(1.0, "logistic", hidden_weights.T, hidden_biases[0], output_weights.T, output_biases[0])


class Fit(NamedTuple):
    encoding: Encoding
    learner: Any

    def model(self) -> Model:
        learner, inputs, classes = self.learner, self.encoding.inputs, tuple(self.learner.names_.tolist())
        if isinstance(learner, OutputDetector):
            return Model(inputs, classes, (_compile_network(learner, self.encoding),), True)

        def vote_of(members: Sequence[Any]) -> Model:
            return export_model(inputs, classes, list(map(Voter, members)), finished_connections=True)

        if isinstance(learner, PaperEnsemble):
            return vote_of([learner.tree_, learner.network_, learner.bayes_])
        forests = tuple(map(export_forest, learner.members_, learner.weights_, strict=True))
        return replace(vote_of([learner.namer_]), forests=forests, threshold=learner.threshold_)


def _fit(learner: Any, encoding: Encoding, records: KddRecords, labels: Array) -> Fit:
    return Fit(encoding, learner.fit(encoding.apply(records), labels))


# Each takes records that pass `check_trainable`, and settings for its learner.


def fit_paper(records: KddRecords, seed: int, **settings: Any) -> Fit:
    return _fit(PaperEnsemble(random_state=seed, **settings), min_max(records), records, records.labels)


def fit_ga_bpnn(records: KddRecords, seed: int, **settings: Any) -> Fit:
    return _fit(GaBpnn(random_state=seed, **settings), reduced(records), records, two_classes(records))


def fit_firefly(records: KddRecords, seed: int, **settings: Any) -> Fit:
    return _fit(FireflyNetwork(random_state=seed, **settings), min_max(records), records, records.families)


def fit_tuned(records: KddRecords, seed: int, **settings: Any) -> Fit:
    unscaled = Encoding(tuple(map(Input, records.columns)))
    return _fit(TunedEnsemble(random_state=seed, **settings), unscaled, records, records.labels)
