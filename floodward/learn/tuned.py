"""Our best ensemble: three kinds of boosted trees and a random forest, under weights found by evolution."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy import stats
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.tree import DecisionTreeClassifier

from floodward.kernel import Array
from floodward.learn.detector import Detector, draw_seed
from floodward.learn.weighing import HeldOut, hold_out, weigh_for_known, weigh_for_unseen

MEMBERS = ("quick boosting", "blended boosting", "shallow boosting", "random forest")
# The random forest gives a probability, and the others log odds, which span about this much more.
_SPANS = np.array([1.0, 1.0, 1.0, 40.0])
_MOST_BLENDS_OF_A_LABEL, _BLENDS_PER_ROW, _WEIGHT_OF_A_BLEND = 400, 10, 0.02
# How sure it is that the limit on false alarms holds beyond the rows that set the threshold.
_CONFIDENCE = 0.95
# Far above the rounding of the compiled sum, so that a normal row on the threshold stays below it.
_CLEARANCE = 1e-3
_LEAVES_PER_NAME = 16


def with_blends(inputs: Array, labels: Array, seed: int) -> tuple[Array, Array, Array]:
    """Inputs, whether they are attacks, and weights, with made-up attacks added after the real rows.

    A blend takes each feature from either of two rows of one attack, which fills the gaps in a rare one.
    """
    rng, parts = np.random.default_rng(seed), [inputs]
    for label in np.unique(labels[labels > 0]):
        rows = inputs[labels == label]
        pairs: Array = rng.choice(rows, (2, min(_BLENDS_PER_ROW * len(rows), _MOST_BLENDS_OF_A_LABEL)))
        parts.append(np.where(rng.random(pairs.shape[1:]) < 0.5, pairs[0], pairs[1]))
    padding = 0, sum(map(len, parts[1:]))
    return (
        np.concatenate(parts),
        np.pad(labels > 0, padding, constant_values=True),
        np.pad(np.ones(len(labels)), padding, constant_values=_WEIGHT_OF_A_BLEND),
    )


def sure_quantile(scores: Array, share: float) -> float:
    """The least of these scores that very probably lies above this share of all scores like them."""
    sure = stats.binom.ppf(_CONFIDENCE, len(scores), share)
    # Few scores make only the highest sure, and one odd row would then hide most attacks.
    halfway = len(scores) * (1 + share) / 2
    return float(np.sort(scores)[int(min(sure, halfway, len(scores) - 1))])


def _member_scores(members: Sequence[Any], inputs: Array) -> Array:
    *boosted, forest = members
    log_odds = [member.decision_function(inputs) for member in boosted]
    return np.column_stack([*log_odds, forest.predict_proba(inputs)[:, 1]])


class TunedEnsemble(Detector):
    """A row is an attack when `weights_` times the scores of `members_` is above `threshold_`.

    With `false_alarms`, at most that share of unseen normal rows is flagged, and the weights are those that
    catch most of attacks left out of training. With None, both suit rows like the training rows.
    """

    def __init__(
        self,
        false_alarms: float | None = 0.01,
        trees: int = 240,
        generations: int = 40,
        random_state: Any = None,
    ) -> None:
        self.false_alarms = false_alarms
        self.trees = trees
        self.generations = generations
        self.random_state = random_state

    def _fit_members(self, inputs: Array, labels: Array, seed: int) -> list[Any]:
        def boosting(trees: int, leaf: int, **settings: float) -> Any:
            return HistGradientBoostingClassifier(
                max_iter=max(trees, 1),
                min_samples_leaf=int(np.clip(len(inputs) // 50, 1, leaf)),
                max_features=0.3,
                early_stopping=False,
                random_state=seed,
                **settings,
            )

        # Little regularisation lets late trees still learn from the few rows that earlier ones got wrong.
        quick = boosting(self.trees, 10, learning_rate=0.3, l2_regularization=1e-3, max_leaf_nodes=16)
        blended = boosting(self.trees, 5, learning_rate=0.15, l2_regularization=1e-4)
        shallow = boosting(self.trees // 2, 20, learning_rate=0.2, max_depth=3)
        forest = RandomForestClassifier(
            max(self.trees // 3, 1), criterion="entropy", bootstrap=False, random_state=seed
        )
        return [
            quick.fit(inputs, labels > 0),
            blended.fit(*with_blends(inputs, labels, seed)),
            shallow.fit(inputs, labels > 0),
            forest.fit(inputs, labels > 0),
        ]

    def _fit(self, inputs: Array, labels: Array) -> None:
        if self.false_alarms is not None and not 0 < self.false_alarms < 1:
            raise ValueError(f"false_alarms must lie between 0 and 1, or be None, not {self.false_alarms!r}.")
        seed, attacks = draw_seed(self.random_state), labels > 0

        def scorer(known: Array, their_labels: Array, others: Array) -> Array:
            scores: Array = _member_scores(self._fit_members(known, their_labels, seed), others) * _SPANS
            return scores

        held = hold_out(scorer, inputs, labels, self.false_alarms is not None, seed)
        if self.false_alarms is None:
            weights, self.threshold_, self.search_curve_ = weigh_for_known(held, self.generations, seed)
            self.members_, self.weights_ = self._fit_members(inputs, labels, seed), weights * _SPANS
        else:
            weights, threshold, self.search_curve_ = weigh_for_unseen(
                held, self.false_alarms, self.generations, seed
            )
            self.weights_ = weights * _SPANS
            self._fit_and_calibrate(inputs, labels, held, held.scores @ weights - threshold, seed)
        self.namer_ = DecisionTreeClassifier(
            max_leaf_nodes=_LEAVES_PER_NAME * len(self.names_), random_state=seed
        ).fit(inputs[attacks], labels[attacks])

    def _fit_and_calibrate(
        self, inputs: Array, labels: Array, held: HeldOut, margins: Array, seed: int
    ) -> None:
        """Members that see all the data score on another scale, so the threshold carries over as a share.

        `margins` says how far each row of `held` lay above the threshold in its fold.
        """
        normal = np.random.default_rng(seed).permutation(np.flatnonzero(labels == 0))
        spared = normal[: len(normal) // 5]
        self.members_ = self._fit_members(np.delete(inputs, spared, 0), np.delete(labels, spared), seed)
        sums = self._score(inputs[spared if len(spared) else normal])
        if margins[held.labels > 0].min() > margins[held.labels == 0].max():
            # Even held-out attacks stood clear of every normal row, so the middle of the gap is safest.
            self.threshold_ = float(sums.max() + self._score(inputs[labels > 0]).min()) / 2
        else:
            share_passed = float(np.mean(margins[(held.labels == 0) & ~held.unfamiliar] <= 0))
            self.threshold_ = sure_quantile(sums, share_passed) + _CLEARANCE

    def _score(self, inputs: Array) -> Array:
        sums: Array = _member_scores(self.members_, inputs) @ self.weights_
        return sums

    def _name(self, inputs: Array) -> Array:
        return np.where(self._score(inputs) > self.threshold_, self.namer_.predict(inputs), 0)
