import json
import subprocess
import sys

import pytest

from benchmarks.processes import CHECKOUT
from benchmarks.results import Result, Target


def bench(*rows):
    command = [sys.executable, "-m", "benchmarks", "--quick", "--json", *rows]
    done = subprocess.run(command, cwd=CHECKOUT, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return json.loads(done.stdout)["results"]


@pytest.mark.parametrize("row", ["packet-ins", "http", pytest.param("delay", marks=pytest.mark.lab)])
def test_a_row_measures_both_sides_and_passes_its_own_checks(row):
    results = [result for result in bench(row) if "--data holds no" not in result["note"]]
    assert results
    for result in results:
        assert (result["row"], result["faults"]) == (row, [])
        assert result["ours"] > 0 and result["peer"] > 0


@pytest.mark.parametrize(
    ("target", "peer", "faults", "met"),
    [
        (Target("ratio", ">=", 2), 5, [], True),
        (Target("ratio", ">=", 2), 6, [], False),
        (Target("ratio", ">=", 2), None, [], None),
        (Target("ratio", ">=", 2), 5, ["a device was blocked"], False),
        (Target("difference", "<=", 3), 8, [], True),
        (Target("ours", "<=", 3), 8, [], False),
    ],
)
def test_a_target_is_met_only_by_a_valid_figure(target, peer, faults, met):
    assert Result("anything", ours=10, peer=peer, target=target, faults=faults).met is met
