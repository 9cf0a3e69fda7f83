"""Back-propagation, and the searches around it."""

import numpy as np
import pytest

from floodward.learn import ga_bpnn
from floodward.learn.firefly import FireflyNetwork, fly
from floodward.learn.networks import Backpropagation, Networks, gene_count, like_networks
from floodward.learn.selection import FireflySelector
from floodward.learn.tuned import sure_quantile, with_blends
from floodward.learn.weighing import HeldOut, folds, weigh_for_known, weigh_for_unseen

INPUTS = np.random.default_rng(0).random((1500, 8), np.float32)
ATTACKS = INPUTS[:, 2] + INPUTS[:, 5] > 1
TARGETS = ATTACKS[:, None].astype(np.float32)


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def test_gradients_are_the_slopes_of_the_squared_error(rng):
    networks = Networks(*(part.astype(float) for part in like_networks(1, 8, 3, 2, seed=0)))
    inputs, targets = INPUTS[:20].astype(float), rng.random((20, 2))

    def loss():
        return np.square(networks.outputs(inputs) - targets).sum() / 2 / len(inputs)

    for part, gradient in zip(networks, networks.gradients(inputs, targets), strict=True):
        for place in np.ndindex(part.shape):
            before = loss()
            part[place] += 1e-7
            assert (loss() - before) / 1e-7 == pytest.approx(gradient[place], abs=1e-5)


def test_a_network_in_a_batch_learns_what_it_would_alone(rng):
    together = Networks.from_genes(rng.uniform(-1, 1, (2, gene_count(8, 6, 1))), 8, 6)
    alone = together.cut([1], 4)
    alone = alone._replace(hidden_weights=alone.hidden_weights[:, :5].copy())
    masks = {"reads": np.arange(8) < [[8], [5]], "uses": np.arange(6) < [[6], [4]]}
    descent = Backpropagation(together, np.array([3, 0.5]), np.array([0.1, 0.8]), **masks)
    descent.train(INPUTS, TARGETS, 50, np.random.default_rng(2))
    Backpropagation(alone, 0.5, 0.8).train(INPUTS[:, :5], TARGETS, 50, np.random.default_rng(2))
    assert together.outputs(INPUTS)[1] == pytest.approx(alone.outputs(INPUTS[:, :5])[0], abs=1e-4)


def test_roulette_follows_the_reciprocal_of_the_error(rng):
    chosen = ga_bpnn.select(np.tile([[0], [1]], (4000, 1)), np.tile([1.0, 3.0], 4000), rng)
    assert chosen.mean() == pytest.approx(0.25, abs=0.02)


def test_crossover_blends_a_pair_and_keeps_its_sum(rng):
    children = ga_bpnn.cross(np.tile([[-1.0], [1.0]], (50, 30)), rng)
    assert children[:50] + children[50:] == pytest.approx(0)
    assert np.abs(children).max() == 1 and 0.1 < (np.abs(children) < 1).mean() < 0.5


def test_mutation_shrinks_with_the_generation(rng):
    reach = [np.abs(ga_bpnn.mutate(np.zeros((100, 200)), progress, rng)).max() for progress in (0, 0.75, 1)]
    assert reach == pytest.approx([1, 0.25, 0], abs=0.02)


def test_back_propagation_starts_from_the_fittest():
    fitted = ga_bpnn.GaBpnn(4, steps=0, generations=30, random_state=0).fit(INPUTS[:1000], ATTACKS[:1000])
    curve = fitted.fitness_curve_
    assert np.all(np.diff(curve) <= 1e-6) and curve[-1] < curve[0]
    assert np.abs(fitted.attack_score(INPUTS[:1000]) - ATTACKS[:1000]).mean() == pytest.approx(
        curve[-1], 1e-4
    )


def test_the_dimmer_firefly_moves_by_the_papers_attraction(rng):
    moved = fly(np.array([[0.1, 0.5], [0.9, 0.5]]), np.array([2.0, 1.0]), generation=1000, rng=rng)
    assert moved == pytest.approx(np.array([[0.1 + 0.8 * np.exp(-0.64), 0.5], [0.9, 0.5]]))


def test_the_brightest_firefly_is_the_network_that_is_kept():
    fitted = FireflyNetwork((2, 9), 5, 4, trial_steps=100, steps=0, random_state=0).fit(INPUTS, ATTACKS)
    assert fitted.network_.hidden_biases.size == fitted.settings_["hidden_units"]
    assert fitted.rmse(INPUTS, ATTACKS) == pytest.approx(fitted.search_curve_[-1], abs=0.02)


def test_binary_fireflies_find_the_features_that_matter():
    selector = FireflySelector(8, 10, trial_steps=150, tolerance=0.03, random_state=0).fit(INPUTS, ATTACKS)
    assert selector.get_support(indices=True).tolist() == [2, 5]
    sizes, accuracies = np.transpose([(each.features.sum(), each.accuracy) for each in selector.front_])
    assert sizes[0] == 1 and (np.diff(sizes) > 0).all() and (np.diff(accuracies) > 0).all()


def test_each_attack_and_each_normal_row_is_once_left_out_as_unknown():
    labels = np.where(ATTACKS, 1 + np.arange(1500) % 5, 0)
    held, unfamiliar = map(np.array, zip(*folds(INPUTS, labels, whole_kinds=True, seed=0), strict=True))
    assert (held[:, ATTACKS].sum(0) == 1).all() and (unfamiliar.sum(0) == ~ATTACKS).all()
    assert all(set(labels[fold]) & set(labels[~fold]) == {0} for fold in held)


def test_the_optimiser_trusts_the_member_that_knows(rng):
    scores = np.column_stack([rng.normal(0, 3, 1500), np.where(ATTACKS, 4, -4) + rng.normal(0, 2, 1500)])
    held = HeldOut(scores, ATTACKS.astype(int), np.full(1500, False))
    for weights, threshold, _ in (weigh_for_known(held, 15, 0), weigh_for_unseen(held, 0.02, 15, 0)):
        assert weights[0] < weights[1] / 4
        assert np.mean((scores @ weights > threshold) == ATTACKS) > 0.96


@pytest.mark.parametrize(("shift", "familiar_share", "unfamiliar_share"), [(0, 0.01, 0.01), (3, 0, 0.1)])
def test_the_stricter_limit_on_false_alarms_sets_the_threshold(shift, familiar_share, unfamiliar_share):
    normal = np.linspace(0, 1, 1000)
    scores = np.concatenate([normal, normal + shift, normal + 9])[:, None]
    held = HeldOut(scores, np.repeat([0, 0, 1], 1000), np.repeat([False, True, False], 1000))
    weights, threshold, _ = weigh_for_unseen(held, 0.01, 2, 0)
    flagged = (scores @ weights > threshold).reshape(3, -1).mean(1)
    assert flagged == pytest.approx([familiar_share, unfamiliar_share, 1], abs=0.002)


def test_a_sure_quantile_lets_too_many_through_once_in_twenty(rng):
    thresholds = np.array([sure_quantile(scores, 0.99) for scores in rng.random((600, 2000))])
    assert 0.01 < np.mean(thresholds < 0.99) < 0.07


def test_one_odd_score_among_few_does_not_set_the_sure_quantile():
    assert sure_quantile(np.append(np.linspace(0, 1, 499), 99), 0.99) < 1


def test_a_blend_mixes_rows_of_one_attack_and_weighs_little():
    rows = np.array([[0, 0], [1, 2], [3, 4], [5, 6]])
    inputs, attacks, weights = with_blends(rows, np.array([0, 1, 1, 2]), seed=0)
    assert (inputs[:4] == rows).all() and attacks.tolist() == [False] + [True] * 33
    assert set(map(tuple, inputs[4:].tolist())) == {(1, 2), (1, 4), (3, 2), (3, 4), (5, 6)}
    assert weights[:4].tolist() == [1] * 4 and weights[4:].sum() < 1


def test_members_that_miss_most_attacks_still_beat_weights_of_nothing():
    labels = np.repeat([0, 1, 2], [2000, 100, 100])
    scores = np.random.default_rng(0).normal(size=(len(labels), 1)) + 1.5 * (labels[:, None] > 0)
    scores[labels == 2] -= 3
    weights, threshold, _ = weigh_for_unseen(HeldOut(scores, labels, labels < 0), 0.01, 40, 0)
    assert np.mean(scores[labels == 1] @ weights > threshold) > 0.1
    assert weights.max() == 1  # or the clearance of the final threshold would hide every score
