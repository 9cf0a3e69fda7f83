"""The shipped model, and model files."""

import json
import string
import subprocess
import sys
from importlib import resources
from pathlib import Path
from random import Random
from urllib.parse import quote_from_bytes

import numpy as np
import pytest

from floodward.errors import FloodwardError
from floodward.xss.judge import MAX_VALUE_BYTES, Judge
from floodward.xss.model import load_model, save_model

SHIPPED = resources.files("floodward.models") / "xss.npz"
ATTACKS, HARMLESS = (
    (Path(__file__).parent / "samples" / f"{kind}.txt").read_bytes().splitlines()
    for kind in ("attacks", "harmless")
)
SHORT_ATTACKS = [b"<script>go(1)</script>", b"<img src=x onerror=go(1)>", b'" onfocus="go(1)', b"';go(1);//"]


@pytest.fixture(scope="module")
def judge():
    return Judge.load()


def flagged(judge, lines):
    return [line for line in lines if judge.score_line(line) >= judge.threshold]


def test_attacks_are_flagged_in_any_case_and_encoded_again(judge):
    assert flagged(judge, ATTACKS) == ATTACKS
    disguised = [quote_from_bytes(quote_from_bytes(each.title()).encode()).encode() for each in SHORT_ATTACKS]
    assert flagged(judge, disguised) == disguised


def test_harmless_values_pass(judge):
    assert flagged(judge, HARMLESS) == []


@pytest.mark.parametrize("filler", [b"A", b" ", b"%00", b"lorem ipsum, dolor. ", b"<b>x</b> a=1&"])
def test_padding_hides_nothing(judge, filler):
    padded = [
        filler * count + attack + filler * 50
        for attack in SHORT_ATTACKS
        for count in (*range(5, 45, 3), 3000)
    ]
    assert len(flagged(judge, padded)) == len(padded)


def test_padding_inside_an_attack_hides_nothing(judge):
    filler = " ".join(Random(0).choices(["a,", "b.", "c:", "d-e"], k=500)).encode()
    forms = b'<img alt="_" src=x onerror=go(1)>', b"';/*_*/go/*_*/(1)//", b"<script>/*_*/go(1)</script>"
    padded = [form.replace(b"_", filler) for form in forms]
    assert flagged(judge, padded) == padded


def test_a_score_does_not_depend_on_what_came_before(judge):
    assert Judge.load().scores(ATTACKS[::-1]) == judge.scores(ATTACKS)[::-1]


def test_a_value_past_the_limit_is_refused(judge):
    with pytest.raises(FloodwardError, match="16 MiB"):
        judge.score(b"a" * (MAX_VALUE_BYTES + 1))


def test_the_shipped_model_is_small_and_needs_no_extra():
    assert len(SHIPPED.read_bytes()) < 10_000_000
    program = (
        "import sys; sys.modules.update(torch=None, gensim=None, faker=None)\n"
        "from floodward.xss.judge import Judge; print(Judge.load().score(b'<script>x()</script>') > 0.9)"
    )
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "True\n"


def test_a_saved_model_scores_the_same(judge, tmp_path):
    save_model(load_model(), tmp_path / "copy.npz")
    assert Judge.load(tmp_path / "copy.npz").scores(ATTACKS) == judge.scores(ATTACKS)


def described(**changes):
    return lambda old: np.frombuffer(json.dumps(json.loads(old.tobytes()) | changes).encode(), np.uint8)


@pytest.mark.parametrize(
    ("name", "change", "message"),
    [
        ("model", described(version=2), "version 2"),
        ("model", described(format=None), "--recipe xss"),
        ("model", described(threshold=7.0), "threshold"),
        ("model", described(words=["a"]), "word_vectors has the shape"),
        ("recurrent_gates", lambda old: old[1:], "recurrent_gates has the shape"),
        ("ngram_vectors", lambda old: old[:0], "ngram_vectors has the shape"),
        ("dense", lambda old: old * np.nan, "out of range"),
        ("output", lambda old: old.astype(object), "pickle"),
    ],
)
def test_a_damaged_model_is_refused(tmp_path, name, change, message):
    with np.load(SHIPPED) as arrays:
        np.savez(tmp_path / "bad.npz", **{**arrays, name: change(arrays[name])})
    with pytest.raises(FloodwardError, match=message):
        load_model(tmp_path / "bad.npz")


def test_random_passwords_pass(judge):
    rng, alphabet = Random(0), string.ascii_letters + string.digits + string.punctuation
    passwords = ["".join(rng.choices(alphabet, k=rng.randint(8, 32))) for _ in range(10_000)]
    assert len(flagged(judge, [quote_from_bytes(each.encode(), "").encode() for each in passwords])) <= 2


def test_an_attack_does_not_pass_as_a_password(judge):
    dressed = [b"k#9Zq~" + attack + b"^7x!Rw" for attack in SHORT_ATTACKS]
    assert flagged(judge, dressed) == dressed
