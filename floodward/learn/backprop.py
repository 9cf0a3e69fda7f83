"""A sigmoid network trained by back-propagation from random weights, and what such learners share."""

from typing import Any

import numpy as np

from floodward.kernel import Array
from floodward.learn.detector import Detector, draw_seed
from floodward.learn.networks import (
    Backpropagation,
    Networks,
    attack_scores_of,
    classes_of,
    like_networks,
    rmse,
    steps_for,
    targets_of,
)

_CURVE_POINTS = 20
_CURVE_ROWS = 4000


class OutputDetector(Detector):
    """A learner whose outputs aim at `targets_of` the labels."""

    network_: Networks

    def _outputs(self, inputs: Array) -> Array:
        outputs: Array = self.network_.outputs(inputs)[0]
        return outputs

    def _name(self, inputs: Array) -> Array:
        return classes_of(self._outputs(inputs))

    def _score(self, inputs: Array) -> Array:
        return attack_scores_of(self._outputs(inputs))

    def rmse(self, X: Any, y: Any) -> float:
        """The root mean square gap between the outputs and what they should be."""
        wanted = np.asarray(y)[:, None] == self.names_[int(len(self.names_) == 2) :]
        return float(rmse(self._outputs(self._check(X)), wanted))

    def _train(self, descent: Backpropagation, inputs: Array, targets: Array, steps: int, seed: int) -> None:
        """Set `network_`, and `error_curve_`: pairs of steps taken and RMSE on some training rows."""
        rng = np.random.default_rng(seed)
        watched = rng.permutation(len(inputs))[:_CURVE_ROWS]
        # Early steps change the error most.
        stops = np.unique((np.linspace(0, 1, _CURVE_POINTS) ** 2 * steps_for(len(inputs), steps)).astype(int))
        self.error_curve_ = []
        for stop, more in zip(stops.tolist(), np.diff(stops, prepend=0), strict=True):
            self.network_ = descent.train(inputs, targets, more, rng)
            self.error_curve_.append((stop, float(rmse(self._outputs(inputs[watched]), targets[watched]))))


class BackpropNetwork(OutputDetector):
    """`steps` batches of 64 rows, from weights drawn between -1 and 1. Scale inputs to 0 to 1."""

    def __init__(
        self,
        hidden_units: int = 16,
        learning_rate: float = 1.0,
        momentum: float = 0.9,
        steps: int = 20_000,
        random_state: Any = None,
    ) -> None:
        self.hidden_units = hidden_units
        self.learning_rate = learning_rate
        self.momentum = momentum
        self.steps = steps
        self.random_state = random_state

    def _start(self, inputs: Array, targets: Array, seed: int) -> Networks:
        return like_networks(1, inputs.shape[1], self.hidden_units, targets.shape[1], seed)

    def _fit(self, inputs: Array, labels: Array) -> None:
        seed, targets = draw_seed(self.random_state), targets_of(labels, len(self.names_))
        descent = Backpropagation(self._start(inputs, targets, seed), self.learning_rate, self.momentum)
        self._train(descent, inputs, targets, self.steps, seed)
