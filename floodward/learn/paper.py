"""The ensemble of Rashidi, Mohammed and Salih (2022): a network, a pruned CART and naive Bayes."""

import warnings
from typing import Any, NamedTuple

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from floodward.detect.inputs import Input, derive_inputs
from floodward.detect.model import Model
from floodward.errors import FloodwardError
from floodward.kernel import Array
from floodward.learn.cart import FOLDS, fit_pruned_tree
from floodward.learn.export import Voter, export_model, scale_inputs
from floodward.learn.kdd import KddRecords
from floodward.learn.labels import NORMAL

HIDDEN_UNITS = 10
_LEARNING_RATE = 0.01
_BATCH_ROWS = 256
# The network stops after seeing about this many rows, so that a larger file takes fewer passes.
_ROWS_TO_SEE = 5_000_000
_FEWEST_PASSES, _MOST_PASSES = 5, 500


class PaperFit(NamedTuple):
    """The scikit-learn members, fitted on class positions."""

    inputs: tuple[Input, ...]
    classes: tuple[str, ...]
    tree: Any
    network: Any
    bayes: Any

    def model(self) -> Model:
        voters = [Voter(self.tree), Voter(self.network), Voter(self.bayes)]
        return export_model(self.inputs, self.classes, voters, finished_connections=True)


def _fit_network(inputs: Array, labels: Array, seed: int) -> Any:
    network = MLPClassifier(
        hidden_layer_sizes=(HIDDEN_UNITS,),
        activation="logistic",
        alpha=0.0,
        learning_rate_init=_LEARNING_RATE,
        batch_size=min(_BATCH_ROWS, len(inputs)),
        max_iter=int(np.clip(_ROWS_TO_SEE // len(inputs), _FEWEST_PASSES, _MOST_PASSES)),
        random_state=seed,
    )
    with warnings.catch_warnings():
        # The limit on passes is one of the paper's two stopping rules.
        warnings.simplefilter("ignore", ConvergenceWarning)
        # scikit-learn turns Ctrl-C into this warning, and returns a half-trained network.
        warnings.filterwarnings("error", "Training interrupted")
        try:
            return network.fit(inputs, labels)
        except UserWarning as interruption:
            raise KeyboardInterrupt from interruption


def _check_trainable(records: KddRecords) -> None:
    normal = records.labels == NORMAL
    if len(normal) < FOLDS:
        raise FloodwardError(f"Training needs at least {FOLDS} records, and there are {len(normal)}.")
    if normal.all() or not normal.any():
        lacking = "attacks" if normal.all() else "normal records"
        raise FloodwardError(f"Training needs both normal records and attacks, and there are no {lacking}.")
    if (records.rows == records.rows[0]).all():
        raise FloodwardError("All the records have the same features, so there is nothing to learn.")


def fit_paper(records: KddRecords, seed: int) -> PaperFit:
    """Fit the three members on every column of the records, with a class for each label."""
    _check_trainable(records)
    inputs = scale_inputs([Input(column) for column in records.columns], records.columns, records.rows)
    derived = derive_inputs(inputs, records.columns, records.rows)
    names, name_of_row = np.unique(records.labels, return_inverse=True)
    classes = (NORMAL, *(str(name) for name in names if name != NORMAL))
    labels = np.array([classes.index(name) for name in names])[name_of_row]
    # The matrices are too small to gain from BLAS threads.
    with threadpool_limits(1):
        network = _fit_network(derived, labels, seed)
    bayes = GaussianNB().fit(derived.astype(np.float64), labels)
    return PaperFit(inputs, classes, fit_pruned_tree(derived, labels, seed), network, bayes)
