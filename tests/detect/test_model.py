import json
from dataclasses import replace
from importlib import resources

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from floodward.detect import model as model_files
from floodward.detect.members import Forest
from floodward.detect.model import load_model, save_model
from floodward.detect.vote import vote_rows
from floodward.errors import FloodwardError
from floodward.flows.columns import KDD_COLUMNS

PAPER = resources.files("floodward.models") / "paper.npz"
ROWS = np.random.default_rng(0).exponential(size=(500, len(KDD_COLUMNS))).round()


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("models") / "model.npz"


def votes(model):
    return vote_rows(model.ensemble(KDD_COLUMNS), ROWS).tolist()


def paper_parts():
    with np.load(PAPER) as archive:
        arrays = dict(archive)
    return json.loads(arrays.pop("model").tobytes()), arrays


def load_parts(path, description, arrays):
    np.savez(path, model=np.frombuffer(json.dumps(description).encode(), np.uint8), **arrays)
    return load_model(path)


def test_a_saved_model_votes_the_same_under_exactly_the_name_given(tmp_path):
    paper = load_model("paper")
    save_model(paper, tmp_path / "new/mine")
    again = load_model(str(tmp_path / "new/mine"))
    assert [file.name for file in (tmp_path / "new").iterdir()] == ["mine"]
    assert (again.columns, again.classes, again.finished_connections) == (KDD_COLUMNS, paper.classes, True)
    assert votes(again) == votes(paper)
    assert len(set(votes(paper))) > 1


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("0.left", 0, "must come after"),
        ("0.right", 10**6, "must come after"),
        ("0.inputs", 28, "unknown input"),
        ("0.inputs", -2, "unknown input"),
        ("0.classes", 23, "unknown class"),
        ("0.classes", -1, "unknown class"),
        ("1.hidden_weights", np.nan, "finite"),
        ("2.constants", np.inf, "finite"),
    ],
)
def test_a_bad_value_is_refused(path, name, value, cause):
    description, arrays = paper_parts()
    arrays[name].flat[0] = value
    with pytest.raises(FloodwardError, match=cause):
        load_parts(path, description, arrays)


@pytest.mark.parametrize("name", paper_parts()[1])
@pytest.mark.parametrize(
    "damage", [lambda array: array[..., :-1], lambda array: array[None], lambda array: array.astype(object)]
)
def test_an_array_of_another_shape_or_a_pickled_one_is_refused(path, name, damage):
    description, arrays = paper_parts()
    with pytest.raises(FloodwardError, match="not a usable model"):
        load_parts(path, description, {**arrays, name: damage(arrays[name])})


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "version 2"),
        ({"members": []}, "members"),
        ({"members": [{"kind": "tree", "weight": float("nan")}]}, "weights"),
        ({"members": [{"kind": "tree", "weight": 0}]}, "any weight"),
        ({"members": [{"kind": "tree", "weight": 1, "inputs": [0]}]}, "must be"),
        ({"members": [{"kind": "jungle"}]}, "unknown 'jungle'"),
        ({"classes": ["smurf", "normal"]}, "first class"),
        ({"classes": ["normal", "\x1b[2J"]}, "printable"),
        ({"inputs": [{"column": "flag", "form": "equals", "value": "S9"}]}, "unknown value"),
        ({"vocabularies": {"protocol_type": ["udp", "tcp"]}}, "train it again"),
    ],
)
def test_a_bad_description_is_refused(path, change, cause):
    description, arrays = paper_parts()
    with pytest.raises(FloodwardError, match=cause):
        load_parts(path, {**description, **change}, arrays)


@given(place=st.floats(0, 1), bit=st.integers(0, 7), cut=st.booleans())
def test_a_damaged_file_is_refused_or_votes_as_before(path, place, bit, cut):
    content = bytearray(PAPER.read_bytes())
    offset = int(place * (len(content) - 1))
    content[offset] ^= 1 << bit
    path.write_bytes(content[:offset] if cut else content)
    try:
        model = load_model(path)
    except FloodwardError:
        return
    assert votes(model) == votes(load_model("paper"))


def test_the_unpacked_size_is_limited(monkeypatch):
    monkeypatch.setattr(model_files, "MAX_BYTES", len(PAPER.read_bytes()))
    with pytest.raises(FloodwardError, match="unpacks to more"):
        load_model("paper")


def test_an_unknown_name_lists_the_shipped_ones():
    with pytest.raises(FloodwardError, match="default or paper"):
        load_model("papre")


def with_forest(threshold=0.5, **changes):
    """The paper's model behind two trees: the duration's being above 1, and a bare leaf."""
    arrays = {"roots": [0, 3], "inputs": [0, -1, -1, -1], "left": [1, 0, 0, 0], "right": [2, 0, 0, 0]}
    arrays = {name: np.array(changes.get(name, values), np.int32) for name, values in arrays.items()}
    paper, scores = load_model("paper"), np.array(changes.get("scores", [0, -1, 1, 0.25]), np.float32)
    forest = Forest(
        2.0, thresholds=np.full(4, 1.5 * paper.inputs[0].scale, np.float32), scores=scores, **arrays
    )
    return replace(paper, forests=(forest,), threshold=threshold)


@pytest.mark.parametrize(("threshold", "longest_passed"), [(-1.6, -1), (-1.5, 1), (2.4, 1), (2.5, np.inf)])
def test_forests_and_their_threshold_are_saved(path, threshold, longest_passed):
    save_model(with_forest(threshold), path)
    assert votes(load_model(path)) == (votes(load_model("paper")) * (ROWS[:, 0] > longest_passed)).tolist()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"roots": []}, "must rise from 0"),
        ({"roots": [0, 4]}, "must rise from 0"),
        ({"roots": [0, 0]}, "must rise from 0"),
        ({"right": [3, 0, 0, 0]}, "in the same tree"),
        ({"inputs": [28, -1, -1, -1]}, "unknown input"),
        ({"scores": [0, 0, 0]}, "scores must be"),
        ({"scores": [0, 3e38, 0, 0]}, "too large"),
        ({"threshold": float("nan")}, "threshold must be"),
    ],
)
def test_a_bad_forest_is_refused(change, cause):
    with pytest.raises(ValueError, match=cause):
        with_forest(**change)
