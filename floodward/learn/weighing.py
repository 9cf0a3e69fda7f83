"""Finding members' weights by differential evolution, on scores of rows that the members never saw."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from pymoo.algorithms.soo.nonconvex.de import DE
from sklearn.cluster import KMeans

from floodward.kernel import Array
from floodward.learn.networks import sigmoid
from floodward.learn.optimise import minimise

# Kinds of normal traffic that training never saw may be flagged this many times as often as familiar ones.
_UNFAMILIAR_ALLOWANCE = 10
_FOLDS = 3
_MOST_ROWS = 30_000
# An attack with fewer rows than this counts for less.
_ROWS_OF_A_FULL_LABEL = 20
_MOST_KINDS, _ROWS_PER_KIND = 60, 50
_POPULATION = 20
_NO_WEIGHT = 1e-3

# Fits members on inputs and their labels, and gives their scores for other inputs.
Scorer = Callable[[Array, Array, Array], Array]


class HeldOut(NamedTuple):
    scores: Array  # [rows, members]
    labels: Array
    # True for the normal rows of a kind that was left out whole.
    unfamiliar: Array


class Weighing(NamedTuple):
    weights: Array
    threshold: float
    # The least loss after each generation.
    curve: list[float]


def _deal_whole(groups: Array) -> Array:
    """Each row's fold, the same for a whole group. They are dealt by size, so that the folds are alike."""
    ranks = np.argsort(np.argsort(-np.bincount(groups), kind="stable"))
    folds: Array = ranks[groups] % _FOLDS
    return folds


def _folds_of_kinds(normal: Array, seed: int) -> Array:
    """Normal rows have no labels, so clusters stand for their kinds. Too few rows get no fold."""
    spread = np.log1p(normal - normal.min(0))
    spread /= spread.max(0).clip(1e-9)
    kinds = min(_MOST_KINDS, len(np.unique(spread, axis=0)) // _ROWS_PER_KIND)
    if kinds < _FOLDS:
        return np.full(len(normal), -1)
    return _deal_whole(KMeans(kinds, random_state=seed).fit_predict(spread))


def folds(inputs: Array, labels: Array, whole_kinds: bool, seed: int) -> Iterator[tuple[Array, Array]]:
    """Masks of the rows held out, and of those among them that are unfamiliar normal rows.

    With `whole_kinds`, each fold holds out all the rows of some attacks and of some kinds of normal traffic.
    """
    attacks, ties = labels > 0, np.random.default_rng(seed).random(len(labels))
    fold_of_row, fold_of_kind = np.argsort(np.lexsort([ties, labels])) % _FOLDS, np.full(len(labels), -1)
    if whole_kinds:
        fold_of_kind[~attacks] = _folds_of_kinds(inputs[~attacks], seed)
        if len(np.unique(labels[attacks])) >= _FOLDS:
            fold_of_row[attacks] = _deal_whole(labels[attacks])
    for fold in np.unique(fold_of_row):
        yield (fold_of_row == fold) | (fold_of_kind == fold), fold_of_kind == fold


def hold_out(scorer: Scorer, inputs: Array, labels: Array, whole_kinds: bool, seed: int) -> HeldOut:
    # Rare attacks are kept whole, however large the file.
    is_rare = np.bincount(labels)[labels] <= 5 * _ROWS_OF_A_FULL_LABEL
    sample = is_rare | (np.random.default_rng(seed).random(len(labels)) < _MOST_ROWS / len(labels))
    inputs, labels, parts = inputs[sample], labels[sample], []
    for held, unfamiliar in folds(inputs, labels, whole_kinds, seed):
        # Members cannot do without a file's only normal row, or its only attack.
        known = ~held if len(np.unique(labels[~held] > 0)) == 2 else np.full(len(held), True)
        parts.append((scorer(inputs[known], labels[known], inputs[held]), labels[held], unfamiliar[held]))
    return HeldOut(*map(np.concatenate, zip(*parts, strict=True)))


def _evolve(
    losses: Callable[[Array], Array], bounds: list[tuple[float, float]], generations: int, seed: int
) -> tuple[Array, list[float]]:
    return minimise(
        DE(_POPULATION, variant="DE/best/1/bin", CR=0.9, F=0.6), losses, bounds, generations, seed
    )


def weigh_for_known(held: HeldOut, generations: int, seed: int) -> Weighing:
    """The weights and threshold with the least log loss."""
    signs = np.where(held.labels > 0, -1, 1)

    def losses(population: Array) -> Array:
        margins = population[:, :-1] @ held.scores.T - population[:, -1:]
        log_losses: Array = np.logaddexp(0, signs * margins).mean(1)
        return log_losses

    best, curve = _evolve(losses, [(0.0, 1.0)] * held.scores.shape[1] + [(-10.0, 15.0)], generations, seed)
    return Weighing(best[:-1], float(best[-1]), curve)


def weigh_for_unseen(held: HeldOut, false_alarms: float, generations: int, seed: int) -> Weighing:
    """The weights that miss least of an average attack, at the lowest threshold that false alarms allow."""
    attacks = held.labels > 0
    familiar, unfamiliar = held.scores[~attacks & ~held.unfamiliar], held.scores[held.unfamiliar]
    allowances = (familiar, false_alarms), (unfamiliar, min(_UNFAMILIAR_ALLOWANCE * false_alarms, 1))
    counts = np.bincount(held.labels)[held.labels[attacks]]
    worth = np.minimum(counts, _ROWS_OF_A_FULL_LABEL) / counts

    def thresholds(population: Array) -> Array:
        lowest = [np.quantile(rows @ population.T, 1 - share, 0) for rows, share in allowances if len(rows)]
        highest: Array = np.max(lowest, 0)
        return highest

    def losses(population: Array) -> Array:
        # A soft edge rewards clearing the threshold by a margin, and gives the search a slope.
        edges = (familiar @ population.T).std(0) / 4 + 1e-9
        missed = sigmoid((thresholds(population) - held.scores[attacks] @ population.T) / edges)
        # Weights of nothing put every row on the threshold, which misses all attacks and not half of each.
        return np.where(population.max(1) < _NO_WEIGHT, 1.0, np.average(missed, 0, worth))

    best, curve = _evolve(losses, [(0.0, 1.0)] * held.scores.shape[1], generations, seed)
    best = best / best.max()  # only their ratios count here, but later margins are absolute
    return Weighing(best, thresholds(best[None]).item(), curve)
