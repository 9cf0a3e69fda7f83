"""Populations of sigmoid networks with one hidden layer, run and trained as one batch."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from floodward.kernel import Array

BATCH_ROWS = 64
# More steps on a small file would only repeat it.
_MOST_PASSES = 500
# Outputs are worked out for about this many hidden values at a time, which stay in the processor's cache.
_VALUES_AT_ONCE = 1 << 17


def sigmoid(values: Array) -> Array:
    """In place. NumPy's tanh is vectorised, and cannot overflow."""
    values *= 0.5
    np.tanh(values, out=values)
    values *= 0.5
    values += 0.5
    return values


def targets_of(labels: Array, classes: int) -> Array:
    """What the outputs should be: one for each class, except that two classes share one."""
    return np.eye(classes, dtype=np.float32)[labels, int(classes == 2) :]


def classes_of(outputs: Array) -> Array:
    named: Array = outputs.argmax(-1) if outputs.shape[-1] > 1 else (outputs[..., 0] > 0.5).astype(np.intp)
    return named


def attack_scores_of(outputs: Array) -> Array:
    scores: Array = outputs[:, 1:].max(1) - outputs[:, 0] if outputs.shape[1] > 1 else outputs[:, 0]
    return scores


def rmse(outputs: Array, targets: Array) -> Array:
    """One figure for each network."""
    errors: Array = np.sqrt(np.square(outputs - targets).mean((-2, -1), dtype=np.float64))
    return errors


def gene_count(inputs: int, units: int, outputs: int) -> int:
    return (inputs + 1) * units + (units + 1) * outputs


def steps_for(rows: int, most: int) -> int:
    return min(most, _MOST_PASSES * -(-rows // BATCH_ROWS))


def _batches(rows: int, rng: np.random.Generator) -> Iterator[Array]:
    while True:
        order = rng.permutation(rows)
        for start in range(0, max(rows - BATCH_ROWS, 0) + 1, BATCH_ROWS):
            yield order[start : start + BATCH_ROWS]


class Networks(NamedTuple):
    """float32 arrays whose first axis is the network."""

    hidden_weights: Array  # [networks, inputs, units]
    hidden_biases: Array  # [networks, 1, units]
    output_weights: Array  # [networks, units, outputs]
    output_biases: Array  # [networks, 1, outputs]

    @classmethod
    def from_genes(cls, genes: Array, inputs: int, units: int) -> Networks:
        """Networks with their own copy of each row of `genes`."""
        outputs = (genes.shape[1] - (inputs + 1) * units) // (units + 1)
        parts = np.split(genes, np.cumsum([inputs * units, units, units * outputs]), axis=1)
        heights = inputs, 1, units, 1
        shaped = (part.reshape(len(genes), height, -1) for part, height in zip(parts, heights, strict=True))
        return cls(*(part.astype(np.float32) for part in shaped))

    def cut(self, chosen: slice | list[int], units: int) -> Networks:
        """A copy of some of the networks, with only their first hidden units."""
        hidden_weights, hidden_biases, output_weights, output_biases = (part[chosen] for part in self)
        parts = (
            hidden_weights[..., :units],
            hidden_biases[..., :units],
            output_weights[:, :units],
            output_biases,
        )
        return Networks(*(part.copy() for part in parts))

    def _forward(self, inputs: Array) -> tuple[Array, Array]:
        hidden = inputs @ self.hidden_weights
        hidden += self.hidden_biases
        outputs = sigmoid(hidden) @ self.output_weights
        outputs += self.output_biases
        return hidden, sigmoid(outputs)

    def outputs(self, inputs: Array) -> Array:
        """[networks, rows, outputs]"""
        rows = max(_VALUES_AT_ONCE // self.hidden_biases.size, BATCH_ROWS)
        parts = [self._forward(inputs[start : start + rows])[1] for start in range(0, len(inputs), rows)]
        return np.concatenate(parts, axis=1)

    def gradients(self, inputs: Array, targets: Array) -> Networks:
        """Of half the squared error, averaged over the rows."""
        hidden, outputs = self._forward(inputs)
        output_deltas = (outputs - targets) * outputs * (1 - outputs) / len(inputs)
        hidden_deltas = output_deltas @ self.output_weights.mT
        hidden_deltas *= hidden - hidden * hidden
        # A product with ones is much quicker than a sum along a middle axis.
        ones = np.ones((1, len(inputs)), inputs.dtype)
        return Networks(
            inputs.T @ hidden_deltas, ones @ hidden_deltas, hidden.mT @ output_deltas, ones @ output_deltas
        )


class Backpropagation:
    """Gradient descent with momentum. Every network sees the same batches, at its own rate and momentum.

    `reads` [networks, inputs] and `uses` [networks, units] switch inputs and hidden units off, so that
    networks of different shapes can share a batch.
    """

    def __init__(
        self,
        networks: Networks,
        rates: Array | float,
        momenta: Array | float,
        reads: Array | None = None,
        uses: Array | None = None,
    ) -> None:
        self.networks = networks
        self._momenta = np.reshape(momenta, (-1, 1, 1)).astype(np.float32)
        self._velocities = [np.zeros_like(part) for part in networks]
        self._rates = [np.reshape(rates, (-1, 1, 1)).astype(np.float32)] * len(networks)
        for part, kept in ((0, reads), (2, uses)):
            if kept is not None:
                networks[part][~kept] = 0
                self._rates[part] = self._rates[part] * kept[:, :, None]

    def train(self, inputs: Array, targets: Array, steps: int, rng: np.random.Generator) -> Networks:
        for _, batch in zip(range(steps), _batches(len(inputs), rng), strict=False):
            gradients = self.networks.gradients(inputs[batch], targets[batch])
            for part, velocity, gradient, rate in zip(
                self.networks, self._velocities, gradients, self._rates, strict=True
            ):
                gradient *= rate
                velocity *= self._momenta
                velocity -= gradient
                part += velocity
        return self.networks


def like_networks(count: int, inputs: int, units: int, outputs: int, seed: int) -> Networks:
    """Networks that all start from the same random weights, so that only their settings tell them apart."""
    genes = np.random.default_rng(seed).uniform(-1, 1, gene_count(inputs, units, outputs))
    return Networks.from_genes(np.tile(genes, (count, 1)), inputs, units)
