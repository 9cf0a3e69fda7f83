"""The ensemble of Rashidi, Mohammed and Salih (2022): a network, a pruned CART and naive Bayes."""

from typing import Any

import numpy as np
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier

from floodward.kernel import Array
from floodward.learn.cart import fit_pruned_tree
from floodward.learn.detector import Detector, draw_seed, fit_perceptron

_LEARNING_RATE = 0.01
_BATCH_ROWS = 256
# The network stops after seeing about this many rows, so that a larger file takes fewer passes.
_ROWS_TO_SEE = 5_000_000
_FEWEST_PASSES = 5


class PaperEnsemble(Detector):
    """A row is an attack when two of `tree_`, `network_` and `bayes_` name one. Scale inputs to 0 to 1."""

    def __init__(self, hidden_units: int = 10, most_passes: int = 500, random_state: Any = None) -> None:
        self.hidden_units = hidden_units
        self.most_passes = most_passes
        self.random_state = random_state

    def _fit_network(self, inputs: Array, labels: Array, seed: int) -> Any:
        network = MLPClassifier(
            hidden_layer_sizes=(self.hidden_units,),
            activation="logistic",
            alpha=0.0,
            learning_rate_init=_LEARNING_RATE,
            batch_size=min(_BATCH_ROWS, len(inputs)),
            max_iter=int(np.clip(_ROWS_TO_SEE // len(inputs), _FEWEST_PASSES, self.most_passes)),
            random_state=seed,
        )
        return fit_perceptron(network, inputs, labels)

    def _fit(self, inputs: Array, labels: Array) -> None:
        seed = draw_seed(self.random_state)
        self.network_ = self._fit_network(inputs, labels, seed)
        self.bayes_ = GaussianNB().fit(inputs.astype(np.float64), labels)
        self.tree_ = fit_pruned_tree(inputs, labels, seed)

    def _ballots(self, inputs: Array) -> Array:
        bayes = self.bayes_.predict(inputs.astype(np.float64))
        return np.array([self.tree_.predict(inputs), self.network_.predict(inputs), bayes])

    def _name(self, inputs: Array) -> Array:
        tree, network, bayes = ballots = self._ballots(inputs)
        name = np.where((network == bayes) | (tree == 0), network, tree)
        return np.where(np.count_nonzero(ballots, axis=0) >= 2, name, 0)

    def _score(self, inputs: Array) -> Array:
        votes: Array = np.count_nonzero(self._ballots(inputs), axis=0)
        return votes
