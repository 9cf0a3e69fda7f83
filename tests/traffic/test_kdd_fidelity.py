import json
from importlib import resources

import numpy as np
import pytest
from click.testing import CliRunner

from floodward.cli import main
from floodward.flows.columns import KDD_BASIC, KDD_COLUMNS
from floodward.flows.services import FLAGS, SERVICES
from floodward.learn.kdd import read_kdd
from floodward.traffic.kdd_fidelity import extracted, measure_fidelity
from floodward.traffic.kdd_profiles import derive_profiles, draw_records, profile_labels
from floodward.traffic.kdd_tactics import is_visible


def row_of(**values):
    return np.array([values.get(name, 0) for name in KDD_COLUMNS], float)


@pytest.mark.parametrize("flag", FLAGS)
def test_every_tcp_state_comes_back(flag):
    carries_data = flag not in ("S0", "SH", "REJ", "RSTOS0")
    sizes = {"src_bytes": 3000, "dst_bytes": 70_000, "urgent": 2} if carries_data else {}
    row = row_of(flag=FLAGS.index(flag), service=SERVICES.index("telnet"), duration=100, **sizes)
    basic = slice(len(KDD_BASIC))
    assert extracted(row, "normal", np.random.default_rng(0))[basic].tolist() == row[basic].tolist()


@pytest.mark.parametrize("label", [label for label in profile_labels() if is_visible(label)])
def test_features_come_back_close(label):
    rng = np.random.default_rng(0)
    close = measure_fidelity(draw_records(label, 5, rng), label, rng).close
    assert [close[name] for name in ("protocol_type", "service", "flag", "land", "count")] == [1] * 5
    assert np.mean(list(close.values())) > 0.85


def test_what_packets_cannot_give_is_reported():
    row = row_of(src_bytes=1e9, dst_bytes=40, count=1, srv_count=1, same_srv_rate=0.5)
    result = measure_fidelity(row[None], "normal", np.random.default_rng(0))
    assert [result.close[name] for name in ("src_bytes", "dst_bytes", "same_srv_rate")] == [0, 1, 0]
    assert result.error["same_srv_rate"] == 0.5


def test_the_command_reports_every_label_and_feature():
    result = CliRunner().invoke(main, ["kdd", "fidelity", "--records", "1", "--json"], catch_exceptions=False)
    lines = {line["label"]: line for line in map(json.loads, result.stdout.splitlines())}
    assert list(lines) == profile_labels()
    assert tuple(lines["smurf"]["close"]) == KDD_COLUMNS
    assert (lines["smurf"]["in_headers"], lines["rootkit"]["in_headers"]) == (True, False)


def test_the_shipped_profiles_are_those_of_the_training_set(data):
    records = read_kdd(data / "nsl-kdd/KDDTrain+.txt")
    shipped = (resources.files("floodward.traffic") / "kdd_profiles.json").read_text()
    assert json.loads(derive_profiles(records.select(KDD_COLUMNS), records.labels, 0)) == json.loads(shipped)
    assert profile_labels() == sorted(set(records.labels))
