"""CART as Breiman gave it: grown fully, then pruned to the size that cross-validation favours."""

from typing import Any

import numpy as np
from sklearn.model_selection import KFold
from sklearn.tree import DecisionTreeClassifier
from sklearn.utils.parallel import Parallel, delayed

from floodward.kernel import Array

FOLDS = 10
# Noisy labels give thousands of subtrees, and each costs memory for every node.
_MOST_SUBTREES = 512


def errors_when_pruned(grown: Any, alphas: Array, inputs: Array, labels: Array) -> Array:
    """How many of these rows the tree gets wrong when pruned at each cost-complexity alpha.

    A grid search would grow the same tree again for every alpha.
    """
    tree = grown.tree_
    names, positions = np.unique(labels, return_inverse=True)
    arrivals = grown.decision_path(inputs).T @ np.eye(len(names))[positions]
    answers = grown.classes_[tree.value[:, 0].argmax(1)]
    errors_as_leaf = (arrivals * (answers[:, None] != names)).sum(1)
    risks = tree.impurity * tree.weighted_n_node_samples / tree.weighted_n_node_samples[0]

    costs = risks[:, None] + alphas
    errors = np.repeat(errors_as_leaf[:, None], len(alphas), axis=1)
    # Children come after their parent, so this goes from the leaves up.
    for node in np.flatnonzero(tree.children_left >= 0)[::-1]:
        children = [tree.children_left[node], tree.children_right[node]]
        cost_if_kept = costs[children].sum(0)
        kept = cost_if_kept < costs[node]
        costs[node, kept] = cost_if_kept[kept]
        errors[node, kept] = errors[children].sum(0)[kept]
    at_root: Array = errors[0]
    return at_root


def fit_pruned_tree(inputs: Array, labels: Array, seed: int) -> Any:
    """A fitted DecisionTreeClassifier."""
    path = DecisionTreeClassifier(random_state=seed).cost_complexity_pruning_path(inputs, labels)
    steps = np.unique(path.ccp_alphas.clip(0))
    # Each subtree is best over a range of alpha, for which its geometric middle stands.
    alphas = np.append(np.sqrt(steps[:-1] * steps[1:]), steps[-1])
    alphas = alphas[np.unique(np.linspace(0, len(alphas) - 1, _MOST_SUBTREES).round().astype(int))]

    def errors_in_fold(training: Array, held_out: Array) -> Array:
        grown = DecisionTreeClassifier(random_state=seed).fit(inputs[training], labels[training])
        return errors_when_pruned(grown, alphas, inputs[held_out], labels[held_out])

    folds = KFold(min(FOLDS, len(inputs)), shuffle=True, random_state=seed).split(inputs)
    errors = np.sum(
        Parallel(n_jobs=-1, prefer="threads")(delayed(errors_in_fold)(*fold) for fold in folds), 0
    )
    simplest_of_the_best = alphas[errors == errors.min()].max()
    return DecisionTreeClassifier(ccp_alpha=simplest_of_the_best, random_state=seed).fit(inputs, labels)
