"""The learners that the papers compare themselves with, where scikit-learn has none ready."""

from typing import Any

import numpy as np
from pymoo.algorithms.soo.nonconvex.pso import PSO
from sklearn.cluster import KMeans

from floodward.kernel import Array
from floodward.learn.backprop import OutputDetector
from floodward.learn.detector import Detector, draw_seed, split_rows
from floodward.learn.firefly import SEARCH_ROWS
from floodward.learn.networks import rmse, sigmoid, targets_of
from floodward.learn.optimise import minimise

# Some KDD features are constant or nearly equal, which would leave the least squares without one answer.
_RIDGE = 1e-3
_ROWS_AT_ONCE = 2048


class LabelledKMeans(Detector):
    """k-means, with each cluster named after most of its training rows."""

    def __init__(self, clusters: int = 32, random_state: Any = None) -> None:
        self.clusters = clusters
        self.random_state = random_state

    def _fit(self, inputs: Array, labels: Array) -> None:
        self.kmeans_ = KMeans(min(self.clusters, len(inputs)), random_state=self.random_state).fit(inputs)
        self.counts_ = np.zeros((self.kmeans_.n_clusters, len(self.names_)))
        np.add.at(self.counts_, (self.kmeans_.labels_, labels), 1)

    def _name(self, inputs: Array) -> Array:
        named: Array = self.counts_.argmax(1)[self.kmeans_.predict(inputs)]
        return named

    def _score(self, inputs: Array) -> Array:
        attack_shares: Array = self.counts_[:, 1:].sum(1) / self.counts_.sum(1).clip(1)
        scores: Array = attack_shares[self.kmeans_.predict(inputs)]
        return scores


def _signals(hidden_weights: Array, inputs: Array) -> Array:
    """What each network's outputs read: the inputs themselves, a constant, and the hidden units."""
    direct = np.column_stack([inputs, np.ones(len(inputs))])
    hidden = sigmoid(direct @ hidden_weights)
    return np.concatenate([np.broadcast_to(direct, (len(hidden), *direct.shape)), hidden], axis=2)


def _solve(hidden_weights: Array, inputs: Array, targets: Array) -> Array:
    """Each network's output weights, by least squares."""
    squares, products = _RIDGE * np.eye(sum(hidden_weights.shape[1:])), np.zeros(())
    for start in range(0, len(inputs), _ROWS_AT_ONCE):
        signals = _signals(hidden_weights, inputs[start : start + _ROWS_AT_ONCE])
        squares = squares + signals.mT @ signals
        products = products + signals.mT @ targets[start : start + _ROWS_AT_ONCE]
    return np.linalg.solve(squares, products)


def _run(hidden_weights: Array, output_weights: Array, inputs: Array) -> Array:
    parts = np.split(inputs, range(_ROWS_AT_ONCE, len(inputs), _ROWS_AT_ONCE))
    # The targets are 0 and 1, so an output beyond them is no error.
    return np.concatenate([_signals(hidden_weights, part) @ output_weights for part in parts], 1).clip(0, 1)


class PsoFln(OutputDetector):
    """A fast learning network, whose outputs read the inputs as well as the hidden units.

    A particle swarm finds the hidden weights, and least squares the output weights. `search_curve_` holds
    the least validation RMSE after each generation.
    """

    def __init__(
        self, hidden_units: int = 40, population: int = 10, generations: int = 10, random_state: Any = None
    ) -> None:
        self.hidden_units = hidden_units
        self.population = population
        self.generations = generations
        self.random_state = random_state

    def _fit(self, inputs: Array, labels: Array) -> None:
        seed, targets = draw_seed(self.random_state), targets_of(labels, len(self.names_))
        training, validation = split_rows(len(inputs), SEARCH_ROWS, np.random.default_rng(seed))
        shape = inputs.shape[1] + 1, self.hidden_units

        def errors(particles: Array) -> Array:
            hidden_weights = particles.reshape(-1, *shape)
            output_weights = _solve(hidden_weights, inputs[training], targets[training])
            return rmse(_run(hidden_weights, output_weights, inputs[validation]), targets[validation])

        swarm = PSO(self.population, w=0.73, c1=1.5, c2=1.5, adaptive=False, pertube_best=False)
        bounds = [(-1.0, 1.0)] * (shape[0] * shape[1])
        best, self.search_curve_ = minimise(swarm, errors, bounds, self.generations, seed)
        self.hidden_weights_ = best.reshape(1, *shape)
        self.output_weights_ = _solve(self.hidden_weights_, inputs, targets)

    def _outputs(self, inputs: Array) -> Array:
        outputs: Array = _run(self.hidden_weights_, self.output_weights_, inputs)[0]
        return outputs
