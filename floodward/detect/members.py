"""The kinds of member, as plain arrays. `check` is all that stands between a file and the kernels."""

from typing import NamedTuple

import numpy as np

from floodward.archive import require
from floodward.kernel import Array

ACTIVATIONS = ("logistic", "relu")
LEAF = -1


def _check_array(name: str, array: Array, dtype: type, shape: tuple[int, ...]) -> None:
    require(
        isinstance(array, np.ndarray) and array.dtype == dtype and array.shape == shape,
        f"{name} must be {np.dtype(dtype)} of shape {shape}",
    )
    require(np.isfinite(array).all(), f"{name} must be finite")


def _check_class_scores(name: str, scores: Array, dtype: type, classes: int) -> None:
    # Minus infinity marks a class that the member never saw.
    _check_array(name, np.where(np.isneginf(scores), np.zeros_like(scores), scores), dtype, (classes,))


def _check_nodes(trees: Tree | Forest, inputs: int, ends: Array) -> None:
    """`ends` holds, for each node, the position just past its own tree."""
    nodes = len(trees.inputs)
    require(nodes, "a tree has no nodes")
    _check_array("thresholds", trees.thresholds, np.float32, (nodes,))
    for name in ("inputs", "left", "right"):
        _check_array(name, getattr(trees, name), np.int32, (nodes,))
    forks = np.flatnonzero(trees.inputs != LEAF)
    tested = trees.inputs[forks]
    require(((tested >= 0) & (tested < inputs)).all(), "a tree tests an unknown input")
    for children in (trees.left[forks], trees.right[forks]):
        # So every walk ends.
        in_order = (children > forks) & (children < ends[forks])
        require(in_order.all(), "a node's children must come after it, in the same tree")


class Tree(NamedTuple):
    """CART. Node 0 is the root; a row goes left when its input is at most the threshold."""

    weight: float
    inputs: Array
    thresholds: Array
    left: Array
    right: Array
    classes: Array

    def check(self, inputs: int, classes: int) -> None:
        nodes = len(self.inputs)
        _check_nodes(self, inputs, np.full(nodes, nodes))
        _check_array("classes", self.classes, np.int32, (nodes,))
        require(((self.classes >= 0) & (self.classes < classes)).all(), "a tree names an unknown class")


class Network(NamedTuple):
    """One hidden layer, and an output per class. The highest output wins."""

    weight: float
    activation: str
    hidden_weights: Array
    hidden_biases: Array
    output_weights: Array
    output_biases: Array

    def check(self, inputs: int, classes: int) -> None:
        units = len(self.hidden_biases)
        require(units, "a network has no hidden units")
        require(self.activation in ACTIVATIONS, f"unknown activation {self.activation!r}")
        _check_array("hidden_weights", self.hidden_weights, np.float32, (units, inputs))
        _check_array("hidden_biases", self.hidden_biases, np.float32, (units,))
        _check_array("output_weights", self.output_weights, np.float32, (classes, units))
        _check_class_scores("output_biases", self.output_biases, np.float32, classes)


class Bayes(NamedTuple):
    """Gaussian naive Bayes. A class scores its constant - sum(penalties * (inputs - means) ** 2)."""

    weight: float
    # Double precision: an input that hardly varies has a penalty near 1e10, which would swamp the others.
    means: Array
    penalties: Array
    constants: Array

    def check(self, inputs: int, classes: int) -> None:
        _check_array("means", self.means, np.float64, (classes, inputs))
        _check_array("penalties", self.penalties, np.float64, (classes, inputs))
        _check_class_scores("constants", self.constants, np.float64, classes)


class Forest(NamedTuple):
    """Trees laid end to end. It names no class: a row scores the sum of the leaves that it reaches."""

    weight: float
    roots: Array
    inputs: Array
    thresholds: Array
    left: Array
    right: Array
    scores: Array

    def check(self, inputs: int) -> None:
        nodes = len(self.inputs)
        _check_array("roots", self.roots, np.int32, (len(self.roots),))
        ends = np.append(self.roots, nodes)
        require(ends[0] == 0 and (np.diff(ends) > 0).all(), "a forest's roots must rise from 0")
        _check_nodes(self, inputs, np.repeat(ends[1:], np.diff(ends)))
        _check_array("scores", self.scores, np.float32, (nodes,))
        largest = self.weight * float(np.abs(self.scores).max())
        require(largest <= float(np.finfo(np.float32).max), "a forest's weighted scores are too large")


Member = Tree | Network | Bayes
# Cheapest first, which is the order of voting.
KINDS: dict[str, type[Member]] = {"tree": Tree, "network": Network, "bayes": Bayes}
