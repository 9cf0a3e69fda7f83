import subprocess
import sys
from pathlib import Path


def test_the_parsers_stay_in_bounds_and_a_planted_fault_is_found():
    parsers = ["packets", "captures", "openflow"]
    command = [sys.executable, "-m", "tests.fuzz.fuzzer", "--rounds", "3000", *parsers, "planted"]
    done = subprocess.run(command, cwd=Path(__file__).parents[2], capture_output=True, text=True)
    assert done.stdout.splitlines() == [f"{parser}: no fault in 3000 rounds" for parser in parsers], (
        done.stderr
    )
    assert "IndexError: index is out of bounds\nplanted: fault in round" in done.stderr
