from dataclasses import replace

import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier

from floodward.detect.inputs import Input, derive_inputs
from floodward.detect.vote import vote_rows
from floodward.learn.export import Voter, export_forest, export_model, one_hot, scale_inputs

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")

CLASSES = ("normal", "scan", "flood", "smurf")
COLUMNS = ("flag", "bytes", "count")
ROWS = np.random.default_rng(0).integers(0, (11, 5000, 500), (1500, 3)).astype(float)
INPUTS = scale_inputs([Input("bytes", "log"), Input("count"), *one_hot("flag")], COLUMNS, ROWS)
DERIVED = derive_inputs(INPUTS, COLUMNS, ROWS).astype(float)


def network(*units, activation="relu"):
    return MLPClassifier(units, activation=activation, learning_rate_init=0.05, max_iter=20, random_state=0)


def compiled(voters, rows):
    model = export_model(INPUTS, CLASSES, voters, finished_connections=False)
    return np.array(CLASSES)[vote_rows(model.ensemble(COLUMNS[::-1]), rows[:, ::-1])]


def test_inputs_span_zero_to_one():
    assert DERIVED.min(0) == pytest.approx(0) and DERIVED.max(0) == pytest.approx(1)


@pytest.mark.parametrize(
    "estimator", [DecisionTreeClassifier(), GaussianNB(), network(33), network(5, activation="logistic")]
)
@pytest.mark.parametrize("seen", [CLASSES, ("normal", "smurf"), ("smurf", "scan", "flood")])
@pytest.mark.parametrize("reads", [None, [4, 1, 0]])
def test_a_member_answers_as_its_estimator_does(estimator, seen, reads):
    labels = np.array(seen)[(ROWS[:, 2] * len(seen) // 500).astype(int)]
    inputs = DERIVED if reads is None else DERIVED[:, reads]
    expected = estimator.fit(inputs[:500], labels[:500]).predict(inputs)
    assert set(expected) == set(seen)
    assert (compiled([Voter(estimator, reads=reads)], ROWS) == expected).all()


def test_several_members_of_each_kind_keep_their_own_parameters_and_weights():
    estimators = [GaussianNB(), network(20), DecisionTreeClassifier(), network(3), GaussianNB()]
    estimators.append(DecisionTreeClassifier())
    weights = np.array([1, 8, 4, 2, 16, 32])
    for shift, estimator in enumerate(estimators):
        estimator.fit(DERIVED, (ROWS[:, 2] // 125 + ROWS[:, 0] * shift).astype(int) % 4)
    for turn in range(len(weights)):
        turned = np.roll(weights, turn) + 64
        tally = sum(np.eye(4)[each.predict(DERIVED)] * w for each, w in zip(estimators, turned, strict=True))
        expected = np.where(2 * tally[:, 0] < turned.sum(), 1 + tally[:, 1:].argmax(1), 0)
        assert (
            compiled(list(map(Voter, estimators, turned, strict=True)), ROWS) == np.array(CLASSES)[expected]
        ).all()


def test_a_threshold_between_neighbouring_floats_keeps_them_apart():
    rows = np.array([[2.0**23 + 1], [2.0**23 + 2]])
    voter = Voter(DecisionTreeClassifier().fit(rows, [0, 1]))
    model = export_model([Input("bytes")], CLASSES, [voter], finished_connections=True)
    assert vote_rows(model.ensemble(("bytes",)), rows).tolist() == [0, 1]


def test_a_deeper_network_is_refused():
    with pytest.raises(ValueError, match="one hidden layer"):
        compiled([Voter(network(3, 3).fit(DERIVED, ROWS[:, 2] > 250))], ROWS)


@pytest.mark.parametrize("quantile", [0.1, 0.5, 0.9])
def test_forests_pass_the_rows_whose_weighted_score_is_under_the_threshold(quantile):
    attacks = (ROWS[:, 2] + ROWS[:, 1] / 20 + ROWS[:, 0] * 9) % 200 > 70
    boosted = HistGradientBoostingClassifier(max_iter=6, random_state=0).fit(DERIVED[:600], attacks[:600])
    averaged = RandomForestClassifier(3, random_state=0).fit(DERIVED[:600], attacks[:600])
    scores = 0.5 * boosted.decision_function(DERIVED) + 2 * averaged.predict_proba(DERIVED)[:, 1]
    threshold = float(np.quantile(scores, quantile)) + 1e-5
    namer = DecisionTreeClassifier().fit(DERIVED, 1 + ROWS[:, 0] % 3)
    model = replace(
        export_model(INPUTS, CLASSES, [Voter(namer)], finished_connections=True),
        forests=(export_forest(boosted, 0.5), export_forest(averaged, 2)),
        threshold=threshold,
    )
    expected = np.where(scores > threshold, namer.predict(DERIVED), 0)
    assert (vote_rows(model.ensemble(COLUMNS), ROWS) == expected).all()
