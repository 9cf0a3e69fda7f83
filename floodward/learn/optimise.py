"""pymoo's optimisers, on a function that judges a whole population at once."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from pymoo.core.problem import Problem
from pymoo.optimize import minimize

from floodward.kernel import Array


class _Batched(Problem):  # type: ignore[misc]
    def __init__(self, losses: Callable[[Array], Array], bounds: Sequence[tuple[float, float]]) -> None:
        lowest, highest = np.transpose(bounds)
        super().__init__(n_var=len(bounds), xl=lowest, xu=highest)
        self._losses = losses
        self.curve: list[float] = []

    def _evaluate(self, population: Array, out: dict[str, Array], *_: Any, **__: Any) -> None:
        out["F"] = self._losses(population)
        self.curve.append(min([float(out["F"].min()), *self.curve[-1:]]))


def minimise(
    algorithm: Any,
    losses: Callable[[Array], Array],
    bounds: Sequence[tuple[float, float]],
    generations: int,
    seed: int,
) -> tuple[Array, list[float]]:
    """The best place found, and the least loss after each generation."""
    problem = _Batched(losses, bounds)
    result = minimize(problem, algorithm, ("n_gen", generations), seed=seed)
    return result.opt[0].X, problem.curve
