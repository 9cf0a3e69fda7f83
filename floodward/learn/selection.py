"""Binary fireflies that select features, on two objectives: accuracy and their number."""

from typing import Any, NamedTuple

import numpy as np
from pymoo.util.nds.non_dominated_sorting import NonDominatedSorting
from sklearn.base import BaseEstimator
from sklearn.feature_selection import SelectorMixin
from sklearn.utils.validation import check_is_fitted

from floodward.kernel import Array
from floodward.learn.detector import check_training_rows, draw_seed, one_thread, split_rows
from floodward.learn.firefly import SEARCH_ROWS, attraction
from floodward.learn.networks import (
    Backpropagation,
    Networks,
    classes_of,
    like_networks,
    steps_for,
    targets_of,
)

_HIDDEN_UNITS, _LEARNING_RATE, _MOMENTUM = 12, 2.0, 0.9
# How many bits a random step flips on average, in the first generation and in the last.
_FLIPS = 3.0, 1.0


class Subset(NamedTuple):
    features: Array  # a mask
    # Normal against any attack, on the validation rows.
    accuracy: float


def train_subsets(subsets: Array, inputs: Array, attacks: Array, steps: int, seed: int) -> Networks:
    """For each mask, a network that tells attacks from normal rows by those inputs alone."""
    networks = like_networks(len(subsets), inputs.shape[1], _HIDDEN_UNITS, 1, seed)
    descent = Backpropagation(networks, _LEARNING_RATE, _MOMENTUM, reads=subsets)
    targets = targets_of(attacks.astype(np.intp), 2)
    return descent.train(inputs, targets, steps_for(len(inputs), steps), np.random.default_rng(seed))


def _fly(flies: Array, front: Array, flips: float, rng: np.random.Generator) -> Array:
    """Each copies bits from a subset on the front, the more of them the nearer it is, then flips a few."""
    leaders = rng.choice(front, len(flies))
    pull = attraction(np.square((leaders != flies).mean(1, keepdims=True)))
    moved: Array = np.where(rng.random(flies.shape) < pull, leaders, flies)
    # Dropping a feature is as likely as adding one, however few or many are in use.
    alike = np.where(moved, moved.sum(1, keepdims=True), (~moved).sum(1, keepdims=True))
    moved ^= rng.random(flies.shape) < np.minimum(flips / 2 / alike, 0.5)
    return moved


class FireflySelector(SelectorMixin, BaseEstimator):  # type: ignore[misc]
    """Keeps the fewest features whose accuracy is within `tolerance` of the best. Scale inputs to 0 to 1.

    `front_` is the whole trade-off: each subset that no other beats on both objectives, smallest first.
    """

    def __init__(
        self,
        population: int = 16,
        generations: int = 20,
        trial_steps: int = 800,
        tolerance: float = 0.005,
        random_state: Any = None,
    ) -> None:
        self.population = population
        self.generations = generations
        self.trial_steps = trial_steps
        self.tolerance = tolerance
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> FireflySelector:
        inputs, _, labels = check_training_rows(self, X, y)
        seed, attacks, width = draw_seed(self.random_state), labels > 0, inputs.shape[1]
        rng = np.random.default_rng(seed)
        training, validation = split_rows(len(inputs), SEARCH_ROWS, rng)
        flies = rng.random((self.population, width)) < np.linspace(0.05, 1, self.population)[:, None]
        front, accuracies = flies[:0], np.empty(0)
        for flips in np.linspace(*_FLIPS, self.generations):
            empty = ~flies.any(1)
            flies[empty, rng.integers(width, size=empty.sum())] = True
            with one_thread():
                networks = train_subsets(flies, inputs[training], attacks[training], self.trial_steps, seed)
                right = classes_of(networks.outputs(inputs[validation])) == attacks[validation]
            known = np.concatenate([front, flies])
            objectives = np.column_stack([known.sum(1), -np.append(accuracies, right.mean(1))])
            objectives, firsts = np.unique(objectives, axis=0, return_index=True)
            unbeaten = np.sort(NonDominatedSorting().do(objectives, only_non_dominated_front=True))
            front, accuracies = known[firsts[unbeaten]], -objectives[unbeaten, 1]
            flies = _fly(flies, front, flips, rng)
        self.front_ = list(map(Subset, front, accuracies.tolist(), strict=True))
        return self

    def _get_support_mask(self) -> Array:
        check_is_fitted(self)
        enough = self.front_[-1].accuracy - self.tolerance
        return next(subset.features for subset in self.front_ if subset.accuracy >= enough)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags
