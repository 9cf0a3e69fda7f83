import json
from importlib import resources
from ipaddress import IPv4Address

import numpy as np
import pytest
from click.testing import CliRunner

from floodward.cli import main
from floodward.detect.model import load_model
from floodward.errors import FloodwardError
from floodward.flows.columns import KDD_COLUMNS
from floodward.learn.kdd import KDD_ALL
from floodward.packets.batch import SYN
from floodward.packets.capture import write_pcap
from floodward.traffic.tape import Tape, host


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)))


def write_records(path, kinds, columns=KDD_ALL, least_flood=300):
    """Records from triples of their number, the kind of traffic and the label."""
    random = np.random.default_rng(0)
    lines = [",".join([*columns, "label"])]
    for number, traffic, label in kinds:
        flag, least = {"web": ("SF", 1), "flood": ("S0", least_flood)}[traffic]
        for count in random.integers(least, least + 20, number):
            values = {"protocol_type": "tcp", "service": "http", "flag": flag, "count": str(count)}
            lines.append(",".join([*(values.get(name, "0") for name in columns), label]))
    path.write_text("\n".join(lines))
    return path


@pytest.fixture
def training(tmp_path):
    return write_records(tmp_path / "train.csv", [(30, "web", "normal"), (30, "flood", "neptune")])


def test_train_then_evaluate(training, tmp_path):
    model = tmp_path / "model.npz"
    assert run("train", training, "--recipe", "paper", "--out", model).exit_code == 0
    assert load_model(model).columns == KDD_COLUMNS
    kinds = [(9, "web", "normal"), (1, "flood", "normal"), (6, "flood", "neptune"), (4, "web", "back")]
    test = write_records(tmp_path / "test.csv", kinds)

    scores = json.loads(run("evaluate", test, "--model", model, "--json").stdout)

    assert (scores["accuracy"], scores["sensitivity"], scores["specificity"]) == (0.75, 0.6, 0.9)
    assert scores["confusion_matrix"] == [[9, 1], [4, 6]]
    assert [(row["label"], row["family"], row["recall"], row["named"]) for row in scores["per_class"]] == [
        ("normal", "normal", 0.9, {"normal": 9, "neptune": 1}),
        ("neptune", "dos", 1, {"neptune": 6}),
        ("back", "dos", 0, {"normal": 4}),
    ]
    assert "75.00%" in run("evaluate", test, "--model", model).stdout


@pytest.mark.parametrize("recipe", ["ga-bpnn", "firefly --select-features", "tuned"])
def test_a_recipes_model_stops_a_flood_in_scan(tmp_path, recipe):
    kinds = [(30, "web", "normal"), (30, "flood", "neptune")]
    training, model = write_records(tmp_path / "train.csv", kinds, least_flood=1), tmp_path / "model.npz"
    assert run("train", training, "--recipe", *recipe.split(), "--out", model).exit_code == 0
    tape, attacker, victim = Tape(), host(IPv4Address("10.0.0.66")), host(IPv4Address("10.0.0.1"))
    for number in range(600):
        tape.tcp(number / 1000, attacker, victim, 2000 + number, 80, SYN, number * 7919)
    write_pcap(tmp_path / "flood.pcap", [tape.play()[0]])

    assert json.loads(run("evaluate", training, "--model", model, "--json").stdout)["accuracy"] == 1
    assert "10.0.0.66" in str(
        json.loads(run("scan", "--json", "--model", model, tmp_path / "flood.pcap").stdout)["blocks"]
    )


@pytest.mark.parametrize("flag", ["--select-features", "--known-attacks"])
def test_a_flag_of_another_recipe_is_refused(training, tmp_path, flag):
    result = run("train", training, flag, "--out", tmp_path / "model.npz")
    assert result.exit_code == 1 and f"{flag} needs --recipe" in result.output


def test_the_seed_decides_the_file(training, tmp_path):
    for name, seed in {"a": 1, "b": 1, "c": 2}.items():
        run("train", training, "--seed", seed, "--out", tmp_path / name)
    assert (tmp_path / "a").read_bytes() == (tmp_path / "b").read_bytes() != (tmp_path / "c").read_bytes()


def test_a_model_of_all_features_is_refused_where_they_are_lacking(training, tmp_path):
    model = tmp_path / "model.npz"
    run("train", training, "--all-features", "--out", model)
    assert run("evaluate", training, "--model", model).exit_code == 0
    with pytest.raises(FloodwardError, match="hot, num_failed_logins"):
        load_model(model).ensemble(KDD_COLUMNS)
    write_pcap(tmp_path / "empty.pcap", [])
    result = run("scan", tmp_path / "empty.pcap", "--model", model)
    assert result.exit_code != 0 and "hot, num_failed_logins" in result.output
    headers_only = write_records(tmp_path / "headers.csv", [(1, "web", "normal")], KDD_COLUMNS)
    result = run("evaluate", headers_only, "--model", model)
    assert result.exit_code == 1 and "hot, num_failed_logins" in result.output


def test_a_share_of_no_records_is_null(tmp_path):
    test = write_records(tmp_path / "test.csv", [(3, "web", "normal")])
    assert json.loads(run("evaluate", test, "--json").stdout)["sensitivity"] is None


@pytest.mark.parametrize(
    ("kinds", "out", "cause"),
    [
        ([(20, "web", "normal")], "model.npz", "no attacks"),
        ([(20, "flood", "smurf")], "model.npz", "no normal records"),
        ([(2, "web", "normal"), (2, "flood", "smurf")], "model.npz", "at least 10"),
        ([], "train.csv", "train.csv, which is an input"),
        ([], "train.csv/model.npz", "not a folder"),
        ([], "paper", "means the shipped model"),
    ],
)
def test_train_refuses_and_writes_nothing(tmp_path, monkeypatch, kinds, out, cause):
    monkeypatch.chdir(tmp_path)
    file = write_records(tmp_path / "train.csv", kinds)
    before = file.read_bytes()
    result = run("train", file, "--out", out)
    assert result.exit_code == 1 and cause in result.output
    assert list(tmp_path.iterdir()) == [file] and file.read_bytes() == before


@pytest.mark.parametrize("name", ["KDDTest+.txt", "KDDTest-21.txt"])
def test_the_card_gives_the_shipped_models_figures(data, name):
    scores = json.loads(run("evaluate", data / "nsl-kdd" / name, "--model", "paper", "--json").stdout)
    figures = " | ".join(f"{scores[key]:.2%}" for key in ("accuracy", "sensitivity", "specificity"))
    card = (resources.files("floodward.models") / "paper.md").read_text()
    assert f"| `{name}` | {scores['records']:,} | {figures} |" in card
