import base64
import json
from xml.etree import ElementTree

import joblib
import numpy as np
import pytest
from bs4 import BeautifulSoup
from click.testing import CliRunner

from floodward.cli import main
from floodward.learn.kdd import KddRecords
from floodward.learn.reproduce import plan
from floodward.learn.reproduce.claims import above, reaches
from floodward.learn.reproduce.trials import Exam, summarise


def reproduce(*arguments):
    return CliRunner().invoke(main, ["reproduce", *map(str, arguments)])


def test_every_study_reaches_the_report(data, tmp_path, monkeypatch):
    for file in (plan.TRAIN, plan.TRAIN_20, plan.TEST, plan.KDD_99):
        (tmp_path / file).parent.mkdir(exist_ok=True)
        (tmp_path / file).symlink_to(data / plan.TRAIN_20)
    monkeypatch.setattr(plan, "QUICK", plan.Plan(most_repeats=1, most_records=400, effort=0.02))

    studies = [f"--only={study}" for study in ("paper", "unseen", "ga-bpnn", "firefly")]

    with joblib.parallel_config("sequential"):
        result = reproduce("--quick", *studies, "--data", tmp_path, "--out", tmp_path / "new/run")

    assert result.exit_code == 0, result.exception
    run = json.loads((tmp_path / "new/run/results.json").read_text())
    vote = run["experiments"]["70/30 splits, any attack"]["paper"]
    assert np.sum(vote["confusion_matrix"]) == 120
    assert vote["accuracy"]["mean"] == np.trace(vote["confusion_matrix"]) / 120
    assert (run["quick"], len(run["experiments"]), len(run["scored_on_kddtest"])) == (True, 8, 5)

    page = BeautifulSoup((tmp_path / "new/run/report.html").read_text(), "html.parser")
    assert [each.text for each in page.select(".verdict")] == [claim["verdict"] for claim in run["claims"]]
    cells = {
        row.td.text: [cell.text for cell in row("td")]
        for row in page.select("h2#section-1 ~ div")[0].tbody("tr")
    }
    assert cells["paper"][2] == f"{100 * vote['accuracy']['mean']:.2f}"
    assert cells["paper, as published"][2] == "99.59"
    assert not page.select("script, link, [href^=http]") and len(page("img")) > 15
    for image in page("img"):
        drawing = base64.b64decode(image["src"].removeprefix("data:image/svg+xml;base64,"))
        assert ElementTree.fromstring(drawing).tag.endswith("svg")


def test_missing_data_is_named_with_the_command_that_fetches_it(tmp_path):
    result = reproduce("--data", tmp_path, "--out", tmp_path / "out")
    assert result.exit_code == 1 and f"`floodward data fetch nsl-kdd kdd99 --dir {tmp_path}`" in result.output
    assert list(tmp_path.iterdir()) == []


def test_a_file_too_small_to_split_is_refused(tmp_path):
    (tmp_path / "nsl-kdd").mkdir()
    (tmp_path / plan.TRAIN_20).write_text(f"0,tcp,http,SF{',0' * 37},normal\n" * 99)
    assert "too small to split" in reproduce("--only", "paper", "--data", tmp_path, "--out", tmp_path).output


def test_a_place_that_cannot_be_written_is_refused_before_the_work(tmp_path):
    (tmp_path / "file").touch()
    assert "Cannot write" in reproduce("--data", tmp_path, "--out", tmp_path / "file/out").output


@pytest.mark.parametrize(
    ("gains", "verdict"),
    [
        ([1, 1.1, 0.9], "holds"),
        ([-1, -1.1, -0.9], "does not hold"),
        ([0, 0, 0], "does not hold"),
        ([3, -1, 1], "not shown"),
        ([5], "not shown"),
    ],
)
def test_a_gain_must_stand_out_from_the_scatter(gains, verdict):
    assert above(np.array(gains, float)) == verdict


def test_a_published_figure_fails_only_beyond_the_scatter():
    verdicts = [reaches(np.array([0.97, 0.98, 0.99]), figure) for figure in (0.975, 0.99, 1.01)]
    assert verdicts == ["holds", "not shown", "does not hold"]


class AboveOne:
    def predict(self, inputs):
        return inputs[:, 0] > 1

    def decision_function(self, inputs):
        return inputs[:, 0]


def test_repeats_are_averaged_and_their_matrices_added():
    records = KddRecords((), np.empty((4, 0)), np.array(["normal", "normal", "smurf", "satan"]))
    repeats = np.array([[0, 2, 3, 0.5], [0, 0, 3, 3]])[:, :, None]
    trials = [Exam("split", records, inputs, True).mark("rule", AboveOne(), None) for inputs in repeats]
    summary = summarise(trials)["split"]["rule"]
    assert summary["accuracy"] == {"mean": 0.75, "sd": pytest.approx(0.125**0.5), "values": [0.5, 1]}
    assert (summary["dos_recall"]["mean"], summary["probe_recall"]["mean"]) == (1, 0.5)
    assert (summary["confusion_matrix"], summary["auc"]) == ([[3, 1], [1, 3]], [0.75, 1])
