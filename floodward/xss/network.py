"""FastText and the LSTM, compiled. The kernel calls nothing outside this file, which keys its cache."""

import math
from array import array
from typing import Any

import numpy as np

from floodward.kernel import Array, kernel, specialised, step
from floodward.xss.model import LONGEST_NGRAM, SHORTEST_NGRAM, Weights, XssModel
from floodward.xss.tokens import Tokens

_UNSEEN = -1
_FNV_OFFSET, _FNV_PRIME = 2166136261, 16777619
_single = np.float32


@step
def _tanh(x: np.float32) -> np.float32:
    """A rational function within 1e-6 of tanh. Unlike the C library's, it runs on eight numbers at once."""
    x = min(max(x, _single(-7.9)), _single(7.9))
    square = x * x
    above = _single(-2.76076847742355e-16)
    for term in (2.00018790482477e-13, -8.60467152213735e-11, 5.12229709037114e-08, 1.48572235717979e-05):
        above = above * square + _single(term)
    above = (above * square + _single(6.37261928875436e-04)) * square + _single(4.89352455891786e-03)
    below = _single(1.19825839466702e-06) * square + _single(1.18534705686654e-04)
    below = (below * square + _single(2.26843463243900e-03)) * square + _single(4.89352518554385e-03)
    return x * above / below


@step
def _sigmoid(x: np.float32) -> np.float32:
    return _single(0.5) * _tanh(_single(0.5) * x) + _single(0.5)


@step
def _copy(source: Array, target: Array) -> None:
    for at in range(len(target)):
        target[at] = source[at]


@step
def _add_product(inputs: Array, matrix: Array, sums: Array) -> None:
    # Four rows at a time, so that the sums are loaded and stored a quarter as often.
    whole = len(inputs) // 4 * 4
    for row in range(0, whole, 4):
        a, b, c, d = inputs[row], inputs[row + 1], inputs[row + 2], inputs[row + 3]
        for at in range(len(sums)):
            sums[at] += (
                a * matrix[row, at]
                + b * matrix[row + 1, at]
                + c * matrix[row + 2, at]
                + d * matrix[row + 3, at]
            )
    for row in range(whole, len(inputs)):
        for at in range(len(sums)):
            sums[at] += inputs[row] * matrix[row, at]


@step
def _embed_unseen(spelling: bytes, ngram_vectors: Array, shortest: int, longest: int, vector: Array) -> None:
    """The mean of a word's n-grams, hashed as FastText does. Tokens are ASCII."""
    vector[:] = 0
    count = 0
    for start in range(len(spelling)):
        digest = _FNV_OFFSET
        for end in range(start, min(start + longest, len(spelling))):
            digest = ((digest ^ spelling[end]) * _FNV_PRIME) & 0xFFFFFFFF
            if end - start + 1 >= shortest:
                count += 1
                ngram = ngram_vectors[digest % len(ngram_vectors)]
                for at in range(len(vector)):
                    vector[at] += ngram[at]
    for at in range(len(vector)):
        vector[at] /= _single(count)


@step
def _advance(gates: Array, cell: Array, hidden: Array, peak: Array) -> None:
    units = len(cell)
    admit, keep, news, emit = gates[:units], gates[units:], gates[2 * units :], gates[3 * units :]
    for at in range(units):
        cell[at] = _sigmoid(keep[at]) * cell[at] + _sigmoid(admit[at]) * _tanh(news[at])
    for at in range(units):
        hidden[at] = _sigmoid(emit[at]) * _tanh(cell[at])
    for at in range(units):
        peak[at] = max(peak[at], hidden[at])


@kernel
def _logit(
    rows: array[int],
    unseen: bytes,
    ngram_sizes: tuple[int, int],
    word_gates: Array,
    weights: tuple[Array, ...],
    scratch: Array,
) -> float:
    """`rows` index `word_gates`. The words that have no row are in `unseen`, each ended by a zero."""
    ngram_vectors, input_gates, recurrent_gates, gate_bias, dense, dense_bias, output, output_bias = weights
    units, width = len(recurrent_gates), len(input_gates)
    gates, vector, features = scratch[0, : 4 * units], scratch[1, :width], scratch[2, : len(output)]
    cell, hidden, peak = scratch[3, :units], scratch[4, :units], scratch[5, :units]
    cell[:], hidden[:], peak[:] = 0, 0, -1
    start = 0
    for position, row in enumerate(rows):
        if row == _UNSEEN:
            end = start
            while unseen[end]:
                end += 1
            _embed_unseen(unseen[start:end], ngram_vectors, ngram_sizes[0], ngram_sizes[1], vector)
            start = end + 1
            _copy(gate_bias, gates)
            _add_product(vector, input_gates, gates)
        else:
            _copy(word_gates[row], gates)
        if position:
            _add_product(hidden, recurrent_gates, gates)
        _advance(gates, cell, hidden, peak)
    _copy(dense_bias, features)
    _add_product(peak, dense, features)
    logit = float(output_bias[0])
    for at in range(len(features)):
        logit += max(features[at], 0) * output[at]
    return logit


class Network:
    """Scores windows of tokens. Its scratch space makes it one thread's."""

    def __init__(self, model: XssModel) -> None:
        weights: Weights = model.weights
        self._rows = {word: row for row, word in enumerate(model.words)}
        # What a known word adds to the gates does not depend on its place.
        self._word_gates = (
            np.einsum("wd,dg->wg", weights.word_vectors, weights.input_gates) + weights.gate_bias
        )
        self._weights = tuple(weights[1:])
        self._scratch = np.zeros((6, max(*weights.input_gates.shape, len(weights.output))), np.float32)
        # Numba takes longer to work out these types than to score a short value.
        self._logit = specialised(_logit, *self._arguments(("<",)))

    def score(self, tokens: Tokens) -> float:
        return 0.5 * math.tanh(self._logit(*self._arguments(tokens)) / 2) + 0.5

    def _arguments(self, tokens: Tokens) -> tuple[Any, ...]:
        rows = [self._rows.get(token, _UNSEEN) for token in tokens]
        unseen = "".join([f"<{token}>\0" for token in tokens if token not in self._rows])
        return (
            array("i", rows),
            unseen.encode(),
            (SHORTEST_NGRAM, LONGEST_NGRAM),
            self._word_gates,
            self._weights,
            self._scratch,
        )
