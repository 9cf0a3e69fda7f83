import numpy as np
import pytest

from floodward.detect.explain import Explainer, ordinary_rows
from floodward.detect.inputs import Input
from floodward.detect.members import LEAF, Tree
from floodward.detect.model import Model, load_model
from floodward.detect.vote import NORMAL, vote_rows
from floodward.flows.columns import COLUMNS
from floodward.flows.meanings import MEANINGS
from floodward.flows.services import PROTOCOLS
from floodward.learn.captures import UNTRAINABLE_SOURCES, packets_of, public_captures
from floodward.learn.examples import all_moments


def median(rows):
    return np.quantile(rows, 0.5, axis=0, method="lower")


def stump(tested, weight):
    def whole(*values):
        return np.array(values, np.int32)

    limits = np.array([500, 0, 0], np.float32)
    return Tree(weight, whole(tested, LEAF, LEAF), limits, whole(1, -1, -1), whole(2, -1, -1), whole(0, 0, 1))


def test_features_get_the_weight_of_the_members_that_they_turn():
    inputs = (Input("pair_streak"), Input("flow_rate"), Input("src_bytes"))
    model = Model(inputs, ("normal", "flood"), (stump(0, 1), stump(1, 2), stump(2, 1)), False)
    row = ordinary_rows()[0]
    for column, value in {"pair_streak": 600, "flow_rate": 7000.4, "src_bytes": 400, "count": 511}.items():
        row[COLUMNS.index(column)] = value

    votes, features = Explainer(model).explain(row.tobytes())

    assert votes == [("tree 1", 0.25, "flood"), ("tree 2", 0.5, "flood"), ("tree 3", 0.25, "normal")]
    assert [(each.name, each.value, each.weight) for each in features] == [
        ("flow_rate", 7000, 0.5),
        ("pair_streak", 600, 0.25),
    ]


def test_a_nearly_ordinary_value_is_never_named():
    row = ordinary_rows()[0]
    column = COLUMNS.index("pair_bytes_long")
    border = Input("pair_bytes_long", scale=500 / (1.05 * float(row[column])))
    row[column] *= 1.1
    explanation = Explainer(Model((border,), ("normal", "flood"), (stump(0, 1),), False)).explain(
        row.tobytes()
    )
    assert explanation == ([("tree", 1.0, "flood")], [])


def test_ordinary_rows_are_normal_and_need_no_explaining():
    model = load_model("default")
    assert vote_rows(model.ensemble(COLUMNS), ordinary_rows()).tolist() == [NORMAL] * len(PROTOCOLS)
    assert Explainer(model).explain(ordinary_rows()[1].tobytes()).features == []


def test_every_column_has_a_meaning_of_its_own():
    assert set(MEANINGS) == set(COLUMNS)
    assert len(set(MEANINGS.values())) == len(COLUMNS)


def test_ordinary_values_are_the_medians_of_the_public_captures(data):
    harmless = [
        capture.path
        for capture in public_captures(data)
        if "benign" in capture.path.parts and capture.source not in UNTRAINABLE_SOURCES
    ]
    rows = [all_moments(packets_of(path)).rows for path in harmless]
    for protocol, ordinary in enumerate(ordinary_rows()):
        own = [each[each[:, COLUMNS.index("protocol_type")] == protocol] for each in rows]
        assert ordinary == pytest.approx(median([median(each) for each in own if len(each)]), abs=0.01)
