"""The network of Krishna and Prakash, whose hidden units, learning rate and momentum fireflies choose.

NiaPy's firefly algorithm evaluates after every single move, so it cannot train a population as one batch.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from floodward.kernel import Array
from floodward.learn.backprop import OutputDetector
from floodward.learn.detector import draw_seed, split_rows
from floodward.learn.networks import Backpropagation, like_networks, rmse, steps_for, targets_of

SEARCH_ROWS = 20_000
_RATES = 0.03, 30.0
_MOST_MOMENTUM = 0.99
# The paper's b0, g and alpha, for a search space scaled to the unit cube.
_ATTRACTION, _ABSORPTION, _RANDOM_STEP = 1.0, 1.0, 0.4
_STEP_DECAY = 0.85


def attraction(squared_distances: Array) -> Array:
    pull: Array = _ATTRACTION * np.exp(-_ABSORPTION * squared_distances)
    return pull


def fly(places: Array, errors: Array, generation: int, rng: np.random.Generator) -> Array:
    """Each firefly moves towards every brighter one, the brightest last, and takes a random step."""
    moved = places.copy()
    for leader in np.argsort(-errors):
        gaps = places[leader] - moved
        moved += (errors > errors[leader])[:, None] * attraction(np.square(gaps).sum(1, keepdims=True)) * gaps
    moved += _RANDOM_STEP * _STEP_DECAY**generation * (rng.random(places.shape) - 0.5)
    return moved.clip(0, 1)


def _scatter(places: Array, _errors: Array, _generation: int, rng: np.random.Generator) -> Array:
    return rng.random(places.shape)


_MOVES: dict[str, Callable[[Array, Array, int, np.random.Generator], Array]] = {
    "firefly": fly,
    "random": _scatter,
}


class Settings(NamedTuple):
    """Of each network in a population."""

    hidden_units: Array
    learning_rate: Array
    momentum: Array


class FireflyNetwork(OutputDetector):
    """Scale inputs to 0 to 1. `search="random"` tries as many settings, drawn at random.

    `settings_` holds the winner, and `search_curve_` the least validation RMSE after each generation.
    """

    def __init__(
        self,
        hidden_units: tuple[int, int] = (4, 40),
        population: int = 10,
        generations: int = 10,
        trial_steps: int = 1000,
        steps: int = 20_000,
        search: str = "firefly",
        random_state: Any = None,
    ) -> None:
        self.hidden_units = hidden_units
        self.population = population
        self.generations = generations
        self.trial_steps = trial_steps
        self.steps = steps
        self.search = search
        self.random_state = random_state

    def _settings(self, places: Array) -> Settings:
        (fewest, most), (slowest, fastest) = self.hidden_units, _RATES
        size, rate, momentum = places.T
        units = np.round(fewest + size * (most - fewest)).astype(int)
        return Settings(units, slowest * (fastest / slowest) ** rate, momentum * _MOST_MOMENTUM)

    def _descent(self, places: Array, inputs: int, outputs: int, seed: int) -> Backpropagation:
        units, rates, momenta = self._settings(places)
        # Cut from the largest network, so that a setting starts from the same weights in any company.
        whole = like_networks(len(places), inputs, self.hidden_units[1], outputs, seed)
        uses = np.arange(units.max()) < units[:, None]
        return Backpropagation(whole.cut(slice(None), units.max()), rates, momenta, uses=uses)

    def _fit(self, inputs: Array, labels: Array) -> None:
        if self.search not in _MOVES:
            raise ValueError(f"search must be {' or '.join(_MOVES)}, not {self.search!r}.")
        seed, targets = draw_seed(self.random_state), targets_of(labels, len(self.names_))
        rng, shape = np.random.default_rng(seed), (inputs.shape[1], targets.shape[1])
        training, validation = split_rows(len(inputs), SEARCH_ROWS, rng)
        trial = inputs[training], targets[training], steps_for(len(training), self.trial_steps)
        places = rng.random((self.population, 3))
        least, self.search_curve_ = np.inf, []
        for generation in range(self.generations):
            trained = self._descent(places, *shape, seed).train(*trial, np.random.default_rng(seed))
            errors = rmse(trained.outputs(inputs[validation]), targets[validation])
            if errors.min() < least:
                brightest, least = [int(errors.argmin())], float(errors.min())
                best = self._settings(places[brightest])
                network = trained.cut(brightest, best.hidden_units.item())
            self.search_curve_.append(least)
            places = _MOVES[self.search](places, errors, generation, rng)
        self.settings_ = {name: value.item() for name, value in best._asdict().items()}
        # The winner carries on. At a high rate, a fresh start sometimes saturates and never recovers.
        descent = Backpropagation(network, best.learning_rate, best.momentum)
        self._train(descent, inputs, targets, self.steps, seed)
