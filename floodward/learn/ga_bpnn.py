"""GA-BPNN, of Hu and He (2016): a genetic algorithm picks the weights that back-propagation starts from.

pymoo has none of the paper's three operators: roulette, arithmetic crossover and a shrinking mutation.
"""

from typing import Any

import numpy as np

from floodward.kernel import Array
from floodward.learn.backprop import BackpropNetwork
from floodward.learn.networks import BATCH_ROWS, Networks, gene_count

SAMPLE_ROWS = 1000
_CROSSOVER_CHANCE = 0.8
_MUTATION_CHANCE = 0.02  # for each gene
# A row costs back-propagation one pass forward and about two back.
_PASSES_IN_A_STEP = 3 * BATCH_ROWS


def select(genes: Array, errors: Array, rng: np.random.Generator) -> Array:
    """Roulette on the reciprocal of the error."""
    shares = 1 / np.maximum(errors.astype(np.float64), 1e-12)
    return rng.choice(genes, len(genes), p=shares / shares.sum())


def cross(genes: Array, rng: np.random.Generator) -> Array:
    """Neighbours blend a fragment: each gets (1 - b) of its own genes and b of the other's."""
    pairs = len(genes) // 2
    first, second = genes[: 2 * pairs : 2], genes[1 : 2 * pairs : 2]
    start, end = np.sort(rng.integers(genes.shape[1] + 1, size=(2, pairs, 1)), axis=0)
    places = np.arange(genes.shape[1])
    blend = rng.random((pairs, 1)) * (rng.random((pairs, 1)) < _CROSSOVER_CHANCE)
    shift = blend * ((places >= start) & (places < end)) * (second - first)
    return np.concatenate([first + shift, second - shift, genes[2 * pairs :]])


def mutate(genes: Array, progress: float, rng: np.random.Generator) -> Array:
    """A few genes move towards -1 or 1, by a random share of the way that shrinks to nothing at the end."""
    mutated, chosen = genes.copy(), rng.random(genes.shape) < _MUTATION_CHANCE
    bounds = rng.choice([-1.0, 1.0], chosen.sum())
    mutated[chosen] += (bounds - genes[chosen]) * rng.random(len(bounds)) * (1 - progress)
    return mutated


class GaBpnn(BackpropNetwork):
    """`fitness_curve_` holds each generation's least mean absolute error. Scale inputs to 0 to 1."""

    def __init__(
        self,
        hidden_units: int = 16,
        learning_rate: float = 1.0,
        momentum: float = 0.9,
        steps: int = 20_000,
        population: int = 30,
        generations: int = 50,
        random_state: Any = None,
    ) -> None:
        super().__init__(hidden_units, learning_rate, momentum, steps, random_state)
        self.population = population
        self.generations = generations

    @property
    def search_steps(self) -> int:
        """The steps of back-propagation that take as much arithmetic as the genetic search."""
        return self.population * self.generations * SAMPLE_ROWS // _PASSES_IN_A_STEP

    def _start(self, inputs: Array, targets: Array, seed: int) -> Networks:
        rng, shape = np.random.default_rng(seed), (inputs.shape[1], self.hidden_units)
        sample = rng.permutation(len(inputs))[:SAMPLE_ROWS]
        inputs, targets = inputs[sample], targets[sample]
        genes = rng.uniform(-1, 1, (self.population, gene_count(*shape, targets.shape[1])))
        best, self.fitness_curve_ = genes[0], []
        for generation in range(1, self.generations + 1):
            errors = np.abs(Networks.from_genes(genes, *shape).outputs(inputs) - targets).sum((1, 2))
            best = genes[errors.argmin()]
            self.fitness_curve_.append(float(errors.min()) / targets.size)
            genes = mutate(cross(select(genes, errors, rng), rng), generation / self.generations, rng)
            # Roulette alone often loses the best.
            genes[0] = best
        return Networks.from_genes(best[None], *shape)
