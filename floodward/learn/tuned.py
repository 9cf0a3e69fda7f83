"""Our best ensemble: three kinds of boosted trees and a random forest, under weights found by evolution."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from floodward.kernel import Array
from floodward.learn.detector import Detector, draw_seed
from floodward.learn.weighing import HeldOut, hold_out, weigh_for_known, weigh_for_unseen

_BOOSTED: dict[str, dict[str, float]] = {
    "varied boosting": {"learning_rate": 0.15, "max_features": 0.3, "l2_regularization": 0.01},
    "greedy boosting": {"learning_rate": 0.1},
    "shallow boosting": {"learning_rate": 0.2, "max_features": 0.3, "max_depth": 3},
}
MEMBERS = (*_BOOSTED, "random forest")
# The random forest gives a probability, and the others log odds, which span about this much more.
_SPANS = np.array([1.0, 1.0, 1.0, 15.0])
# Far above the rounding of the compiled sum, so that a normal row on the threshold stays below it.
_CLEARANCE = 1e-3
_LEAVES_PER_NAME = 16


def _member_scores(members: Sequence[Any], inputs: Array) -> Array:
    *boosted, forest = members
    log_odds = [member.decision_function(inputs) for member in boosted]
    return np.column_stack([*log_odds, forest.predict_proba(inputs)[:, 1]])


class TunedEnsemble(Detector):
    """A row is an attack when `weights_` times the scores of `members_` is above `threshold_`.

    With `false_alarms`, at most that share of held-out normal rows is flagged, and the weights are those that
    catch most of attacks left out of training. With None, both suit rows like the training rows.
    """

    def __init__(
        self,
        false_alarms: float | None = 0.01,
        trees: int = 120,
        generations: int = 40,
        random_state: Any = None,
    ) -> None:
        self.false_alarms = false_alarms
        self.trees = trees
        self.generations = generations
        self.random_state = random_state

    def _fit_members(self, inputs: Array, attacks: Array, seed: int) -> list[Any]:
        leaf = int(np.clip(len(inputs) // 50, 1, 20))
        shared = {
            "max_iter": self.trees,
            "min_samples_leaf": leaf,
            "early_stopping": False,
            "random_state": seed,
        }
        boosted = [HistGradientBoostingClassifier(**shared, **settings) for settings in _BOOSTED.values()]
        forest = RandomForestClassifier(
            max(self.trees // 4, 1), criterion="entropy", bootstrap=False, random_state=seed
        )
        return [member.fit(inputs, attacks) for member in (*boosted, forest)]

    def _fit(self, inputs: Array, labels: Array) -> None:
        if self.false_alarms is not None and not 0 < self.false_alarms < 1:
            raise ValueError(f"false_alarms must lie between 0 and 1, or be None, not {self.false_alarms!r}.")
        seed, attacks = draw_seed(self.random_state), labels > 0

        def scorer(known: Array, flagged: Array, others: Array) -> Array:
            scores: Array = _member_scores(self._fit_members(known, flagged, seed), others) * _SPANS
            return scores

        held = hold_out(scorer, inputs, labels, self.false_alarms is not None, seed)
        if self.false_alarms is None:
            weights, self.threshold_, self.search_curve_ = weigh_for_known(held, self.generations, seed)
            self.members_, self.weights_ = self._fit_members(inputs, attacks, seed), weights * _SPANS
        else:
            weights, threshold, self.search_curve_ = weigh_for_unseen(
                held, self.false_alarms, self.generations, seed
            )
            self.weights_ = weights * _SPANS
            self._fit_and_calibrate(inputs, attacks, held, held.scores @ weights - threshold, seed)
        self.namer_ = DecisionTreeClassifier(
            max_leaf_nodes=_LEAVES_PER_NAME * len(self.names_), random_state=seed
        ).fit(inputs[attacks], labels[attacks])

    def _fit_and_calibrate(
        self, inputs: Array, attacks: Array, held: HeldOut, margins: Array, seed: int
    ) -> None:
        """Members that see all the data score on another scale, so the threshold carries over as a share.

        `margins` says how far each row of `held` lay above the threshold in its fold.
        """
        normal = np.random.default_rng(seed).permutation(np.flatnonzero(~attacks))
        spared = normal[: len(normal) // 5]
        self.members_ = self._fit_members(np.delete(inputs, spared, 0), np.delete(attacks, spared), seed)
        sums = self._score(inputs[spared if len(spared) else normal])
        if margins[held.labels > 0].min() > margins[held.labels == 0].max():
            # Even held-out attacks stood clear of every normal row, so the middle of the gap is safest.
            self.threshold_ = float(sums.max() + self._score(inputs[attacks]).min()) / 2
        else:
            share_passed = np.mean(margins[(held.labels == 0) & ~held.unfamiliar] <= 0)
            self.threshold_ = float(np.quantile(sums, share_passed, method="higher")) + _CLEARANCE

    def _score(self, inputs: Array) -> Array:
        sums: Array = _member_scores(self.members_, inputs) @ self.weights_
        return sums

    def _name(self, inputs: Array) -> Array:
        return np.where(self._score(inputs) > self.threshold_, self.namer_.predict(inputs), 0)
