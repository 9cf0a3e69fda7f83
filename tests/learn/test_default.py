import json
from ipaddress import ip_address

import numpy as np
import pytest
from click.testing import CliRunner

from floodward.cli import main
from floodward.detect.model import load_model
from floodward.engine import Engine
from floodward.learn.captures import public_captures
from floodward.learn.examples import generated_examples
from floodward.learn.material import gather
from floodward.packets.batch import SYN
from floodward.packets.capture import write_pcap
from floodward.scan import scan_file
from floodward.traffic import ordinary
from floodward.traffic.stage import Stage
from floodward.traffic.tape import host

ATTACKER, VICTIM = "10.9.0.66", "10.9.0.1"


def run(*arguments, status=0):
    result = CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def write_capture(path, attack):
    """A healthy poller, beside whatever `attack` writes."""
    stage, victim = Stage(1), host(ip_address(VICTIM))
    ordinary.short_connections(stage, stage.device(), victim, rate=10, port=502)
    attack(stage.tape, host(ip_address(ATTACKER)), victim)
    path.parent.mkdir(parents=True, exist_ok=True)
    write_pcap(path, [stage.tape.play()[0]])
    return path


def syn_flood(tape, attacker, victim):
    for number in range(1000):
        tape.tcp(number / 1000, attacker, victim, 1024 + number, 80, SYN, number)


def tftp_abuse(tape, attacker, victim):
    """Steady, answered requests: nothing that the shipped model takes for an attack."""
    for number in range(1500):
        tape.udp(number / 20, attacker, victim, 2000 + number, 69, b"\0\1boot" + b"%0300d" % number)
        tape.udp(number / 20 + 0.001, victim, attacker, 69, 2000 + number, b"\0\5\0\1")


def test_a_model_learns_an_attack_from_a_users_capture(tmp_path):
    capture, model = write_capture(tmp_path / "mine.pcap", tftp_abuse), tmp_path / "mine.npz"
    assert json.loads(run("scan", capture, "--json"))["blocks"] == []
    run("train", capture, "--attacker", ATTACKER, "--scenes", 60, "--out", model)
    (block,) = json.loads(run("scan", capture, "--json", "--model", model))["blocks"]
    assert (block["source"], block["attack"]) == (ATTACKER, "attack")


def quick_pings(tape, sender, target):
    for number in range(400):
        tape.echo(number / 300, sender, target, 7, number, bytes(56))
        tape.echo(number / 300 + 0.001, target, sender, 7, number, bytes(56), reply=True)


def test_a_block_marked_as_a_mistake_is_not_made_again(tmp_path):
    evidence = write_capture(tmp_path / "north/mistakes/1.pcap", quick_pings)
    flood, model = write_capture(tmp_path / "flood.pcap", syn_flood), tmp_path / "mine.npz"
    assert json.loads(run("scan", evidence, "--json"))["blocks"]
    assert "harmless: 1" in run("train", "--state-dir", tmp_path, "--scenes", 200, "--out", model)
    assert json.loads(run("scan", evidence, "--json", "--model", model))["blocks"] == []
    assert json.loads(run("scan", flood, "--json", "--model", model))["blocks"]


def test_evaluate_scores_a_captures_connections(tmp_path):
    capture = write_capture(tmp_path / "flood.pcap", syn_flood)
    scores = json.loads(run("evaluate", capture, "--attacker", ATTACKER, "--json"))
    assert sum(scores["confusion_matrix"][1]) == 1000
    assert scores["specificity"] == 1
    assert 0.7 < scores["sensitivity"] < 1


def test_the_paper_recipe_learns_from_a_capture(tmp_path):
    capture, model = write_capture(tmp_path / "flood.pcap", syn_flood), tmp_path / "paper.npz"
    run("train", capture, "--attacker", ATTACKER, "--recipe", "paper", "--out", model)
    assert (
        json.loads(run("evaluate", capture, "--attacker", ATTACKER, "--model", model, "--json"))["accuracy"]
        > 0.99
    )


def test_an_attacker_who_is_not_there_is_refused(tmp_path):
    capture = write_capture(tmp_path / "flood.pcap", syn_flood)
    assert "10.9.0.99 sends nothing" in run("evaluate", capture, "--attacker", "10.9.0.99", status=1)
    assert "holds neither" in run("train", tmp_path, "--out", tmp_path / "m.npz", status=1)


def test_holdout_scans_each_source(tmp_path):
    write_capture(tmp_path / "captures/attacks/mine/flood.pcap", syn_flood)
    write_capture(tmp_path / "captures/benign/mine/quiet.pcap", lambda *_: None)
    lines = run("holdout", tmp_path, "--scenes", 100).splitlines()
    assert (lines[0], lines[3]) == ("benign/mine, files: 1", "attacks/mine, files: 1")
    assert lines[4].startswith("  held out:    1 blocked")


def test_the_same_seed_gives_the_same_rows():
    first, again, other = (generated_examples(seed, range(5)).rows for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_no_model_is_trained_on_the_non_commercial_captures(data):
    assert "mqttset" in {capture.source for capture in public_captures(data)}
    assert not any("mqttset" in str(capture.path) for capture in gather([data], []).captures)


@pytest.fixture(scope="module")
def reports(data):
    model = load_model("default")
    return [(each, scan_file(str(each.path), Engine(model, captured=True))) for each in public_captures(data)]


def test_the_shipped_model_spares_every_harmless_capture(reports):
    harmless = [report for capture, report in reports if not capture.attackers and not capture.victim]
    assert len(harmless) == 170
    assert [report.file for report in harmless if report.blocks] == []
    assert sum(report.flagged for report in harmless) <= 0.005 * sum(
        report.connections for report in harmless
    )


def test_the_shipped_model_blocks_every_attacker_and_nobody_else(reports):
    attacks = [(capture, report) for capture, report in reports if capture.attackers or capture.victim]
    assert len(attacks) == 17
    for capture, report in attacks:
        if capture.victim:
            assert [(block.source, block.target in capture.victim) for block in report.blocks] == [
                (None, True)
            ]
        else:
            assert report.blocks, capture.path
            for block in report.blocks:
                assert block.source and any(block.source in each for each in capture.attackers), capture.path
