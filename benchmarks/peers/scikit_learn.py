"""A model's own members, put back into scikit-learn's estimators: the same trees, weights and Gaussians."""

from typing import Any

import numpy as np
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import LabelBinarizer
from sklearn.tree import DecisionTreeClassifier, _tree

from floodward.detect.members import LEAF, Bayes, Member, Network, Tree
from floodward.detect.model import Model
from floodward.detect.vote import NORMAL
from floodward.kernel import Array

_NOT_CATEGORICAL = -1


def _as_tree(member: Tree, inputs: int, classes: Array) -> Any:
    nodes, is_leaf = np.zeros(len(member.inputs), _tree.NODE_DTYPE), member.inputs == LEAF
    nodes["left_child"], nodes["right_child"] = np.where(
        is_leaf, _tree.TREE_LEAF, [member.left, member.right]
    )
    nodes["feature"], nodes["threshold"] = member.inputs, member.thresholds
    values = np.eye(len(classes))[member.classes, None]
    estimator = DecisionTreeClassifier()
    estimator.n_outputs_, estimator.n_classes_ = 1, len(classes)
    estimator.is_categorical_ = estimator._preprocessor = None
    estimator.tree_ = _tree.Tree(inputs, np.array([len(classes)]), 1, np.full(inputs, _NOT_CATEGORICAL))
    estimator.tree_.__setstate__({"max_depth": 0, "node_count": len(nodes), "nodes": nodes, "values": values})
    return estimator


def _as_network(member: Network, classes: Array) -> Any:
    estimator = MLPClassifier(activation=member.activation)
    estimator.coefs_ = [member.hidden_weights.T.copy(), member.output_weights.T.copy()]
    estimator.intercepts_ = [member.hidden_biases, member.output_biases]
    estimator.n_layers_, estimator.n_outputs_, estimator.out_activation_ = 3, len(classes), "softmax"
    estimator._label_binarizer = LabelBinarizer().fit(classes)
    return estimator


def _as_bayes(member: Bayes) -> Any:
    estimator = GaussianNB()
    estimator.theta_ = member.means
    estimator.var_ = 0.5 / np.where(member.penalties > 0, member.penalties, 1e-12)
    priors = np.exp(member.constants + 0.5 * np.log(2 * np.pi * estimator.var_).sum(1))
    estimator.class_prior_ = priors.clip(1e-300)
    return estimator


def _estimator(member: Member, inputs: int, classes: Array) -> Any:
    if isinstance(member, Tree):
        estimator = _as_tree(member, inputs, classes)
    else:
        estimator = _as_network(member, classes) if isinstance(member, Network) else _as_bayes(member)
    estimator.classes_, estimator.n_features_in_ = classes, inputs
    return estimator


class Committee:
    def __init__(self, model: Model) -> None:
        classes = np.arange(len(model.classes))
        self._estimators = [_estimator(member, len(model.inputs), classes) for member in model.members]
        self._weights = np.array([member.weight for member in model.members])

    def flags(self, inputs: Array) -> Array:
        """For each row of derived inputs, whether most of the weight names an attack."""
        named = np.array([estimator.predict(inputs) for estimator in self._estimators])
        flagged: Array = self._weights @ (named != NORMAL) > self._weights.sum() / 2
        return flagged
