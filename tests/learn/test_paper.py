import numpy as np
import pytest

from floodward.detect.vote import vote_rows
from floodward.flows.columns import KDD_COLUMNS
from floodward.learn.kdd import KDD_ALL, KddRecords, read_kdd
from floodward.learn.recipes import fit_paper
from floodward.learn.scores import score_records


@pytest.fixture(scope="module", params=[KDD_COLUMNS, KDD_ALL], ids=["28 features", "41 features"])
def split(request, data):
    """The recipe fitted on 70% of the paper's file, and the other 30%."""
    records = read_kdd(data / "nsl-kdd/KDDTrain+_20Percent.txt")
    rows, order = records.select(request.param), np.random.default_rng(0).permutation(len(records.rows))
    parts = np.split(order, [len(order) * 7 // 10])
    training, held_out = (KddRecords(request.param, rows[part], records.labels[part]) for part in parts)
    return fit_paper(training, seed=0), held_out


def test_the_compiled_vote_equals_scikit_learns_on_all_of_kddtest(split, data):
    fit, _ = split
    records = read_kdd(data / "nsl-kdd/KDDTest+.txt")
    inputs, vote = fit.encoding.apply(records), fit.learner
    tree, network = vote.tree_.predict(inputs), vote.network_.predict(inputs)
    bayes = vote.bayes_.predict(inputs.astype(np.float64))
    is_attack = np.count_nonzero([tree, network, bayes], axis=0) >= 2
    name = np.where((network == bayes) | (tree == 0), network, tree)

    compiled = vote_rows(fit.model().ensemble(records.columns), records.rows)

    assert len(compiled) == 22544
    assert (compiled == np.where(is_attack, name, 0)).all()
    assert (vote.names_[compiled] == vote.predict(inputs)).all()
    assert all((compiled != member).any() for member in (tree, network, bayes))


def test_held_out_records_are_judged_and_named(split):
    fit, held_out = split
    scores = score_records(fit.model(), held_out)
    assert scores["accuracy"] > 0.99
    commonest = {row["label"]: next(iter(row["named"])) for row in scores["per_class"]}
    assert all(commonest[name] == name for name in ("neptune", "smurf", "teardrop", "portsweep"))
