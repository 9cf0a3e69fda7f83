import numpy as np
from sklearn.tree import DecisionTreeClassifier

from floodward.learn.cart import errors_when_pruned, fit_pruned_tree

RANDOM = np.random.default_rng(0)
INPUTS = RANDOM.random((800, 4), np.float32)
# Three bands of the first input, with one label in six drawn at random.
LABELS = np.where(RANDOM.random(800) < 1 / 6, RANDOM.integers(0, 3, 800), (INPUTS[:, 0] * 3).astype(int))


def test_errors_equal_those_of_trees_that_scikit_learn_prunes():
    alphas = np.geomspace(1e-4, 0.5, 25)
    trees = [
        DecisionTreeClassifier(ccp_alpha=alpha, random_state=0).fit(INPUTS[:500], LABELS[:500])
        for alpha in [0, *alphas]
    ]
    expected = [(tree.predict(INPUTS[500:]) != LABELS[500:]).sum() for tree in trees[1:]]
    assert len(set(expected)) > 3
    assert errors_when_pruned(trees[0], alphas, INPUTS[500:], LABELS[500:]).tolist() == expected


def test_pruning_removes_what_was_learnt_from_noise():
    assert fit_pruned_tree(INPUTS, LABELS, seed=0).get_n_leaves() == 3
