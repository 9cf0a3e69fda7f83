import numpy as np
import pytest

from floodward.detect.vote import vote_rows
from floodward.flows.columns import KDD_COLUMNS
from floodward.learn import recipes
from floodward.learn.kdd import KddRecords, join_records, read_kdd
from floodward.learn.reproduce.plan import sample, split, take
from floodward.learn.scores import score_records


@pytest.fixture(scope="module")
def parts(data):
    training, held_out = split(read_kdd(data / "nsl-kdd/KDDTrain+_20Percent.txt"), 0.7, seed=0)
    return join_records([sample(training, 5000, seed=0)], KDD_COLUMNS), held_out


@pytest.mark.parametrize(
    ("recipe", "settings", "least_accuracy"),
    [
        (recipes.fit_ga_bpnn, {"steps": 3000, "generations": 5}, 0.96),
        (recipes.fit_firefly, {"steps": 2000, "trial_steps": 200, "generations": 3}, 0.96),
        (recipes.fit_tuned, {"trees": 20, "generations": 10, "false_alarms": None}, 0.993),
    ],
    ids=["ga-bpnn", "firefly", "tuned"],
)
def test_the_compiled_model_answers_as_its_learner_does(parts, recipe, settings, least_accuracy):
    training, held_out = parts
    fit = recipe(training, 0, **settings)
    model = fit.model()
    compiled = np.array(model.classes)[vote_rows(model.ensemble(held_out.columns), held_out.rows)]
    # Sums are rounded in another order, which can tip a row that lies on a boundary.
    assert np.count_nonzero(compiled != fit.learner.predict(fit.encoding.apply(held_out))) <= 1
    assert score_records(model, held_out)["accuracy"] > least_accuracy


def test_tuned_catches_attacks_that_it_never_saw_within_its_false_alarms(parts):
    training, held_out = parts
    unseen = ("smurf", "teardrop", "portsweep")
    fit = recipes.fit_tuned(take(training, ~np.isin(training.labels, unseen)), 0, trees=40, generations=10)
    scores = score_records(fit.model(), held_out)
    # The 1% is set on some 500 normal records, which leaves a standard error of 0.4 points.
    assert 0.98 < scores["specificity"] < 0.999
    assert np.mean([row["recall"] for row in scores["per_class"] if row["label"] in unseen]) > 0.6


def test_service_and_flag_are_reduced_to_nine_and_four_values():
    rows = np.repeat(np.arange(11.0), np.arange(11, 0, -1))[:, None] * [1, 1, 1]
    records = KddRecords(("service", "flag", "count"), rows, np.full(len(rows), "normal"))
    assert [len(set(column)) for column in recipes.reduced(records).apply(records).T] == [9, 4, 11]
