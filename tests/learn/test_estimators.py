import numpy as np
import pytest
from sklearn.base import clone
from sklearn.utils.estimator_checks import check_estimator

from floodward.learn.backprop import BackpropNetwork
from floodward.learn.firefly import FireflyNetwork
from floodward.learn.ga_bpnn import GaBpnn
from floodward.learn.paper import PaperEnsemble
from floodward.learn.peers import LabelledKMeans, PsoFln
from floodward.learn.selection import FireflySelector
from floodward.learn.tuned import TunedEnsemble

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

DETECTORS = [
    PaperEnsemble(most_passes=10),
    BackpropNetwork(steps=40),
    GaBpnn(steps=40, population=5, generations=2),
    FireflyNetwork(population=4, generations=2, trial_steps=20, steps=30),
    TunedEnsemble(false_alarms=0.05, trees=2, generations=2),
    PsoFln(hidden_units=4, population=4, generations=2),
    LabelledKMeans(clusters=6),
]


def name(estimator):
    return type(estimator).__name__


@pytest.mark.parametrize("estimator", [*DETECTORS, FireflySelector(4, 2, trial_steps=5)], ids=name)
def test_scikit_learns_conformance_checks(estimator):
    outcomes = check_estimator(estimator, on_skip=None, on_fail=None)
    assert [(each["check_name"], each["exception"]) for each in outcomes if each["status"] == "failed"] == []
    assert sum(each["status"] == "passed" for each in outcomes) > 40


@pytest.mark.parametrize("detector", DETECTORS, ids=name)
def test_normal_is_the_harmless_class_wherever_it_sorts(detector):
    labels = np.repeat(["dos", "normal", "probe"], 40)
    inputs = (labels[:, None] == np.unique(labels)) + np.random.default_rng(0).normal(0, 0.05, (120, 3))
    fitted = clone(detector).set_params(random_state=0).fit(inputs, labels)
    scores = fitted.attack_score(inputs)
    assert fitted.score(inputs, labels) > 0.9
    assert np.median(scores[labels == "normal"]) < scores[labels != "normal"].min()
