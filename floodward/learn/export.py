"""From fitted scikit-learn members to a Model.

inputs = scale_inputs([Input("src_bytes", "log"), *one_hot("flag")], columns, rows)
tree = DecisionTreeClassifier().fit(derive_inputs(inputs, columns, rows), labels)
model = export_model(inputs, classes, [Voter(tree)], finished_connections=True)
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

from floodward.detect.inputs import Input, derive_inputs
from floodward.detect.members import LEAF, Bayes, Forest, Member, Network, Tree
from floodward.detect.model import Model
from floodward.flows.services import VOCABULARIES
from floodward.kernel import Array


class Voter(NamedTuple):
    """A classifier fitted on `derive_inputs`, with class names or class positions as its labels."""

    estimator: Any
    weight: float = 1.0
    # The positions of the inputs that it was fitted on, if not on all.
    reads: Sequence[int] | None = None


def one_hot(column: str) -> list[Input]:
    """An input for each value of a nominal column."""
    return [Input(column, "equals", word) for word in VOCABULARIES[column]]


def scale_inputs(inputs: Sequence[Input], columns: Sequence[str], rows: Array) -> tuple[Input, ...]:
    """Min-max scaling: the inputs, each set to span 0 to 1 over these training rows."""
    unscaled = [each._replace(offset=0.0, scale=1.0) for each in inputs]
    derived = derive_inputs(unscaled, columns, rows)
    return tuple(
        each._replace(offset=low, scale=1 / (high - low) if high - low > 1e-30 else 1.0)
        for each, low, high in zip(unscaled, derived.min(0).tolist(), derived.max(0).tolist(), strict=True)
    )


class _Places(NamedTuple):
    """Where one estimator's inputs and classes stand among the model's."""

    inputs: Array
    classes: Array
    input_count: int
    class_count: int

    def by_input(self, values: Array) -> Array:
        spread = np.zeros((len(values), self.input_count), values.dtype)
        spread[:, self.inputs] = values
        return spread

    def by_class(self, values: Array, unseen: float = 0.0) -> Array:
        spread = np.full((self.class_count, *values.shape[1:]), unseen, values.dtype)
        spread[self.classes] = values
        return spread


def _round_down(thresholds: Array) -> Array:
    # scikit-learn compares float32 inputs with float64 thresholds. Rounding those down changes no outcome.
    nearest = thresholds.astype(np.float32)
    return np.where(nearest > thresholds, np.nextafter(nearest, np.float32(-np.inf)), nearest)


def _export_tree(estimator: Any, weight: float, places: _Places) -> Tree:
    tree = estimator.tree_
    return Tree(
        weight,
        inputs=np.where(tree.children_left < 0, LEAF, places.inputs[tree.feature.clip(0)]).astype(np.int32),
        thresholds=_round_down(tree.threshold),
        left=tree.children_left.astype(np.int32),
        right=tree.children_right.astype(np.int32),
        classes=places.classes[tree.value[:, 0].argmax(1)].astype(np.int32),
    )


def _export_network(estimator: Any, weight: float, places: _Places) -> Network:
    if len(estimator.coefs_) != 2:
        raise ValueError(f"a network must have one hidden layer, not {len(estimator.coefs_) - 1}")
    hidden_weights, output_weights = (layer.T.astype(np.float32) for layer in estimator.coefs_)
    hidden_biases, output_biases = (layer.astype(np.float32) for layer in estimator.intercepts_)
    if len(places.classes) == 2:
        # Two classes share one output, which names the second when it is above zero.
        output_weights = np.pad(output_weights, ((1, 0), (0, 0)))
        output_biases = np.pad(output_biases, (1, 0))
    return Network(
        weight,
        estimator.activation,
        places.by_input(hidden_weights),
        hidden_biases,
        places.by_class(output_weights),
        places.by_class(output_biases, unseen=-np.inf),
    )


def _export_bayes(estimator: Any, weight: float, places: _Places) -> Bayes:
    variances = estimator.var_.astype(np.float64)
    constants = np.log(estimator.class_prior_) - 0.5 * np.log(2 * np.pi * variances).sum(1)
    return Bayes(
        weight,
        means=places.by_class(places.by_input(estimator.theta_.astype(np.float64))),
        penalties=places.by_class(places.by_input(0.5 / variances)),
        constants=places.by_class(constants, unseen=-np.inf),
    )


_EXPORTERS: dict[type, Callable[[Any, float, _Places], Member]] = {
    DecisionTreeClassifier: _export_tree,
    MLPClassifier: _export_network,
    GaussianNB: _export_bayes,
}


def _export_member(voter: Voter, input_count: int, classes: Sequence[str]) -> Member:
    estimator = voter.estimator
    reads = np.arange(input_count) if voter.reads is None else np.array(voter.reads)
    if estimator.n_features_in_ != len(reads):
        raise ValueError(f"{estimator} was fitted on {estimator.n_features_in_} inputs, not {len(reads)}")
    named = [classes.index(label) if isinstance(label, str) else int(label) for label in estimator.classes_]
    places = _Places(reads, np.array(named), input_count, len(classes))
    for kind, export in _EXPORTERS.items():
        if isinstance(estimator, kind):
            return export(estimator, float(voter.weight), places)
    raise ValueError(f"{type(estimator).__name__} has no compiled form")


def _boosted_trees(estimator: Any) -> list[tuple[Array, ...]]:
    # scikit-learn gives no public view of these trees.
    trees: list[tuple[Array, ...]] = []
    for position, (predictor,) in enumerate(estimator._predictors):
        nodes = predictor.nodes
        if nodes["is_categorical"].any():
            raise ValueError("categorical splits have no compiled form: use one_hot inputs")
        inputs = np.where(nodes["is_leaf"], LEAF, nodes["feature_idx"])
        scores = nodes["value"] + (estimator._baseline_prediction.item() if position == 0 else 0)
        trees.append((inputs, nodes["num_threshold"], nodes["left"], nodes["right"], scores))
    return trees


def _averaged_trees(estimator: Any) -> list[tuple[Array, ...]]:
    trees: list[tuple[Array, ...]] = []
    for tree in (each.tree_ for each in estimator.estimators_):
        inputs = np.where(tree.children_left < 0, LEAF, tree.feature)
        scores = tree.value[:, 0, 1] / len(estimator.estimators_)
        trees.append((inputs, tree.threshold, tree.children_left, tree.children_right, scores))
    return trees


def export_forest(estimator: Any, weight: float = 1.0) -> Forest:
    """A two-class HistGradientBoostingClassifier's log odds, or a random forest's probability."""
    if len(estimator.classes_) != 2:
        raise ValueError(f"a forest must be fitted on two classes, not {len(estimator.classes_)}")
    is_boosted = isinstance(estimator, HistGradientBoostingClassifier)
    trees = _boosted_trees(estimator) if is_boosted else _averaged_trees(estimator)
    inputs, thresholds, left, right, scores = map(np.concatenate, zip(*trees, strict=True))
    sizes = [len(tree[0]) for tree in trees]
    roots = np.cumsum([0, *sizes[:-1]])
    return Forest(
        float(weight),
        roots=roots.astype(np.int32),
        inputs=inputs.astype(np.int32),
        thresholds=_round_down(thresholds),
        left=(left + np.repeat(roots, sizes)).astype(np.int32),
        right=(right + np.repeat(roots, sizes)).astype(np.int32),
        scores=scores.astype(np.float32),
    )


def export_model(
    inputs: Sequence[Input], classes: Sequence[str], voters: Sequence[Voter], *, finished_connections: bool
) -> Model:
    """The model whose members name the same classes as these estimators."""
    members = tuple(_export_member(voter, len(inputs), classes) for voter in voters)
    return Model(tuple(inputs), tuple(classes), members, finished_connections)
