"""What every learner here shares: scikit-learn's conventions, and one class that is normal."""

import warnings
from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import ThreadpoolController

from floodward.kernel import Array
from floodward.learn.labels import NORMAL


def draw_seed(random_state: Any) -> int:
    """An integer seed stands as it is, so that a recipe's members get the seed that the user gave."""
    if isinstance(random_state, int | np.integer):
        return int(random_state)
    return int(check_random_state(random_state).randint(2**31))


def check_training_rows(estimator: Any, X: Any, y: Any) -> tuple[Array, Array, Array]:
    """The inputs as float32, the classes with the normal one first, and each row's position among them."""
    inputs, y = validate_data(estimator, X, y, dtype=np.float32)
    check_classification_targets(y)
    classes, labels = np.unique(y, return_inverse=True)
    if len(classes) < 2:
        raise ValueError("Training needs normal rows and attacks, and y holds only 1 class.")
    order = np.argsort([name != NORMAL for name in classes.tolist()], kind="stable")
    return inputs, classes[order], np.argsort(order)[labels]


def split_rows(count: int, most: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """A random sample of row numbers, as four fifths to train on and a fifth to validate with."""
    sample = rng.permutation(count)[:most]
    validating = max(len(sample) // 5, 1)
    return sample[validating:], sample[:validating]


def fit_perceptron(network: Any, inputs: Array, labels: Array) -> Any:
    """Fit an MLPClassifier, for which the limit on passes is a stopping rule and no failure."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        # scikit-learn turns Ctrl-C into this warning, and returns a half-trained network.
        warnings.filterwarnings("error", "Training interrupted")
        try:
            return network.fit(inputs, labels)
        except UserWarning as interruption:
            raise KeyboardInterrupt from interruption


class Detector(ClassifierMixin, BaseEstimator, ABC):  # type: ignore[misc]
    """A classifier whose class "normal", or else its first class, is harmless, and whose others are attacks.

    A subclass sees labels as positions in `names_`, where the harmless class is 0.
    """

    @abstractmethod
    def _fit(self, inputs: Array, labels: Array) -> None: ...

    @abstractmethod
    def _name(self, inputs: Array) -> Array:
        """Each row's position in `names_`."""

    @abstractmethod
    def _score(self, inputs: Array) -> Array: ...

    def fit(self, X: Any, y: Any) -> Self:
        inputs, self.names_, labels = check_training_rows(self, X, y)
        self.classes_ = np.sort(self.names_)
        with one_thread():
            self._fit(inputs, labels)
        return self

    def predict(self, X: Any) -> Array:
        inputs = self._check(X)
        with one_thread():
            named: Array = self.names_[self._name(inputs)]
        return named

    def attack_score(self, X: Any) -> Array:
        """A number for each row that rises with the suspicion of an attack, for ROC curves."""
        inputs = self._check(X)
        with one_thread():
            return self._score(inputs)

    def _check(self, X: Any) -> Array:
        check_is_fitted(self)
        inputs: Array = validate_data(self, X, dtype=np.float32, reset=False)
        return inputs


_THREAD_POOLS = ThreadpoolController()


def one_thread() -> Any:
    """The matrices are too small to gain from threads, and OpenMP's crawl on a busy machine."""
    return _THREAD_POOLS.limit(limits=1)
