import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from floodward.detect.inputs import Input, derive_inputs
from floodward.detect.members import LEAF, Tree
from floodward.detect.model import Model, load_model
from floodward.detect.vote import vote_rows
from floodward.errors import FloodwardError
from floodward.flows.columns import KDD_COLUMNS
from floodward.flows.services import FLAGS

CLASSES = ("normal", "flood", "scan", "smurf")


def model_of(ballots):
    """Members that always name one class, from pairs of class and weight."""
    leaf = np.array([LEAF], np.int32)
    members = [
        Tree(weight, leaf, np.zeros(1, np.float32), leaf, leaf, np.array([named], np.int32))
        for named, weight in ballots
    ]
    return Model((Input("count"),), CLASSES, tuple(members), finished_connections=True)


def outcome(ballots):
    return CLASSES[vote_rows(model_of(ballots).ensemble(("count",)), np.zeros((1, 1)))[0]]


@pytest.mark.parametrize(
    ("ballots", "expected"),
    [
        ([(1, 1), (0, 1)], "normal"),
        ([(1, 1), (2, 2), (0, 3)], "normal"),
        ([(1, 0.1)] * 3 + [(0, 0.1)] * 3, "normal"),
        ([(0, 1), (2, 1), (1, 1)], "scan"),
        ([(0, 4), (1, 2), (2, 3)], "scan"),
        ([(0, 0), (3, 1e-20)], "smurf"),
    ],
)
def test_ties_and_split_attacks(ballots, expected):
    assert outcome(ballots) == expected


@given(st.lists(st.tuples(st.integers(0, 3), st.integers(1, 9)), min_size=1, max_size=9))
def test_stopping_early_never_changes_the_outcome(ballots):
    tally = np.bincount(*zip(*ballots, strict=True), minlength=len(CLASSES))
    result = CLASSES.index(outcome(ballots))
    if tally[1:].sum() > tally[0]:
        assert result != 0 and tally[result] == tally[1:].max()
    else:
        assert result == 0


def test_the_forms_of_input():
    inputs = [Input("bytes", offset=1, scale=0.5), Input("bytes", "log"), Input("flag", "equals", "REJ")]
    rows = np.array([[FLAGS.index("REJ"), 7], [0, 0], [1, 2], [0, -3]])
    expected = [[3, 3, 1], [-0.5, 0, 0], [0.5, 1.5, 0], [-2, 0, 0]]
    assert derive_inputs(inputs, ("flag", "bytes"), rows).tolist() == expected


def test_every_model_has_the_same_compiled_type():
    ensembles = model_of([(0, 1)]).ensemble(("count",)), load_model("paper").ensemble(KDD_COLUMNS)
    assert numba.typeof(ensembles[0]) == numba.typeof(ensembles[1])


def test_a_layout_without_a_feature_is_refused_by_name():
    with pytest.raises(FloodwardError, match=r": duration, service\.$"):
        load_model("paper").ensemble([name for name in KDD_COLUMNS if name not in ("duration", "service")])


def test_rows_of_another_width_never_reach_the_kernel():
    with pytest.raises(ValueError, match="28 columns"):
        vote_rows(load_model("paper").ensemble(KDD_COLUMNS), np.zeros((1, 27)))


def test_values_that_are_not_finite_still_give_a_class():
    model = load_model("paper")
    rows = np.repeat([[np.nan], [np.inf], [-np.inf], [3e38]], len(KDD_COLUMNS), axis=1)
    assert vote_rows(model.ensemble(KDD_COLUMNS), rows).max() < len(model.classes)
