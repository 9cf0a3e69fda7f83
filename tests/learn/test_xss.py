import sys
from random import Random

import numpy as np
import pytest
from click.testing import CliRunner

from floodward.cli import main
from floodward.errors import FloodwardError
from floodward.learn.reproduce import report
from floodward.learn.reproduce.plan import Plan
from floodward.learn.reproduce.trials import summarise
from floodward.learn.xss import exam, lstm, paper, study
from floodward.learn.xss.grammar import Grammar
from floodward.learn.xss.lists import read_labelled, read_training
from floodward.xss.decoding import decode
from floodward.xss.judge import Judge
from floodward.xss.model import load_model, save_model
from floodward.xss.network import Network
from floodward.xss.prefilter import may_carry_script
from floodward.xss.tokens import WINDOW, tokenise

POOLS = {"word": ["lamp", "door"], "phrase": ["a red door"], "person": ["Ann Lee"], "browser": ["curl/8"]}


def drawn(rule, count, seed=0):
    grammar = Grammar(POOLS, Random(seed))
    return [grammar.draw(rule).encode() for _ in range(count)]


def test_the_generator_is_seeded_and_its_attacks_get_past_the_prefilter():
    assert drawn("harmless", 500) == drawn("harmless", 500) != drawn("harmless", 500, seed=1)
    assert [each for each in drawn("attack", 2000) if not may_carry_script(decode(each))] == []


@pytest.mark.parametrize("fine_tune", [False, True])
def test_the_compiled_model_scores_as_gensim_and_torch_do(tmp_path, fine_tune):
    sentences = [tokenise(decode(each))[:WINDOW] for each in drawn("harmless", 150) + drawn("attack", 150)]
    settings = lstm.Settings(
        18, 40, units=22, epochs=6, batch=16, rate=0.02, buckets=500, fine_tune=fine_tune
    )
    vectors = lstm.fit_vectors(sentences, settings, 0)
    classifier = lstm.fit(vectors, sentences, np.arange(300) >= 150, settings, 0)
    unseen = [("zyxxy",), ("<", "qq", "onwobble", "=", "frobnicate", "(", "j"), ("onerrorr", "=", "alertt")]
    assert not {"zyxxy", "onwobble", "frobnicate", "alertt"} & set(vectors.key_to_index)

    expected = classifier.scores(sentences + unseen)
    assert np.ptp(expected) > 0.5
    model = classifier.model(0.5)
    assert list(map(Network(model).score, sentences + unseen)) == pytest.approx(expected, abs=1e-5)
    save_model(model, tmp_path / "model.npz")
    rounded = Network(load_model(tmp_path / "model.npz"))
    assert list(map(rounded.score, sentences + unseen)) == pytest.approx(expected, abs=5e-3)


@pytest.fixture
def table(tmp_path):
    """Laid out as the paper's data set, with one row many times over."""
    rows = [(f"<p>text {n}</p>", 0) for n in range(100)] + [(f"<i onclick=f({n})>", 1) for n in range(100)]
    path = tmp_path / "web/XSS_dataset.csv"
    path.parent.mkdir()
    lines = [f'{n},"{value}",{label}\n' for n, (value, label) in enumerate(rows + [("</li>", 0)] * 100)]
    path.write_text(",Sentence,Label\n" + "".join(lines), "utf-8-sig")
    return path


def train(*arguments):
    return CliRunner().invoke(main, ["train", "--recipe", "xss", *map(str, arguments)])


def test_train_writes_a_model_that_tells_attacks_from_text(table, tmp_path):
    table.write_text(table.read_text() + "300,http://a.test/,1\n")
    result = train(table, "--scenes", 300, "--out", tmp_path / "model.npz")
    assert result.exit_code == 0, result.output
    assert "1 of 101 attacks show no active content" in result.output
    judge = Judge.load(tmp_path / "model.npz")
    scores = judge.scores(drawn("harmless", 200) + drawn("attack", 200))
    assert np.mean((np.array(scores) >= judge.threshold) == (np.arange(400) >= 200)) > 0.75


def test_train_names_the_missing_extra(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "torch", None)
    result = train("--out", tmp_path / "model.npz")
    assert result.exit_code == 1
    assert "needs torch" in result.output
    assert "pip install '.[xss]'" in result.output


def test_other_attacks_are_neither_kind(tmp_path):
    (tmp_path / "t.csv").write_text(
        "Title\npayload;attack_type;label\na;norm;norm\n1';sqli;anom\n<x;XSS;anom\n"
    )
    assert [source.values for source in read_labelled(tmp_path / "t.csv")] == [[b"a"], [b"<x"]]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("a,b\n1,2\n", "needs a header"),
        ("value,label\na,0\nb,maybe\n", "line 3"),
        ("value,label\n", "no labelled"),
    ],
)
def test_a_bad_table_is_refused(tmp_path, content, message):
    (tmp_path / "t.csv").write_text(content)
    with pytest.raises(FloodwardError, match=message):
        read_labelled(tmp_path / "t.csv")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_lists_are_read_as_the_xss_command_reads_them(tmp_path, encoding):
    (tmp_path / "training/attacks").mkdir(parents=True)
    (tmp_path / "training/attacks/a.txt").write_bytes("<a\rb>\r\n\r\né\r\n".encode(encoding))
    assert [source.values for source in read_training(tmp_path)] == [[b"<a\rb>", "é".encode()]]


def test_the_exam_counts_each_list_or_says_what_is_missing(tmp_path):
    def report():
        return CliRunner().invoke(exam.exam, [str(tmp_path)]).output

    for part, missing in (("test", "holds no lists"), ("training", "holds neither")):
        assert missing in report()
        (tmp_path / part / "attacks").mkdir(parents=True)
        (tmp_path / part / "attacks/a.txt").write_text(f"<script>go(1)</script>\n{part}\n")
    assert "| a | 1 of 2 (50.00%) | 0 of 1 (0.00%) | 1 of 2 (50.00%) |" in report()


def test_reproduce_asked_for_the_study_names_the_missing_data(tmp_path):
    arguments = ["reproduce", "--only", "xss", "--data", str(tmp_path), "--out", str(tmp_path / "out")]
    assert "floodward data fetch web" in CliRunner().invoke(main, arguments).output


def test_the_study_scores_each_learner_with_and_without_repeated_rows(table, tmp_path):
    trials = [trial for job in study.jobs(tmp_path, Plan(most_repeats=1, effort=0.5)) for trial in job()]
    learners = [paper.FASTTEXT, paper.WORD2VEC, paper.NGRAMS, paper.LIBINJECTION]
    assert [trial.learner for trial in trials[::2]] == learners
    for every_row, new_rows in zip(trials[::2], trials[1::2], strict=True):
        assert np.sum(every_row.confusion_matrix) == 60
        assert 30 < np.sum(new_rows.confusion_matrix) < 50
        assert every_row.figures["accuracy"] > 0.9
    run = report.describe(summarise(trials), Plan(), 0)
    report.write_report(run, tmp_path / "report.html", tmp_path / "results.json")
    assert run["claims"][0]["published"] == "99.89%"
    assert paper.WITHOUT_REPEATS in (tmp_path / "report.html").read_text("utf-8")
