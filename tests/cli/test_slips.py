"""What newcomers get wrong costs no file and gives no traceback."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from click.testing import CliRunner

from floodward.cli import main
from floodward.packets.capture import write_pcap
from tests.cli.test_learn import write_records


def run(line):
    return CliRunner().invoke(main, line.split(), catch_exceptions=False)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a", "b"):
        write_records(Path(f"{name}.csv"), [(30, "web", "normal"), (30, "flood", "neptune")])
        write_pcap(f"{name}.pcap", [])
    Path("folder").mkdir()


@pytest.mark.parametrize(
    "line",
    [
        "train --out a.csv b.csv",
        "train --out a.pcap b.pcap",
        "scan --html a.csv b.pcap",
        "replay --dry-run --write a.csv neptune",
    ],
)
def test_a_forgotten_name_does_not_cost_the_next_file(line):
    before = {file: file.read_bytes() for file in Path().glob("*.*")}
    result = run(line)
    assert result.exit_code == 1 and "would overwrite a." in result.stderr
    assert {file: file.read_bytes() for file in Path().glob("*.*")} == before


@pytest.mark.parametrize(
    "line", ["train a.csv --out", "scan a.pcap --html", "replay land --records 1 --dry-run --write"]
)
def test_a_second_run_replaces_its_own_output_whatever_its_name(line):
    assert [run(f"{line} mine").exit_code for _ in range(2)] == [0, 0]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("features folder", "folder: Is a directory"),
        ("features \x1b[2J", r"\x1b[2J: No such file or directory"),
        ("replay --dry-run folder", "folder: Is a directory"),
        ("replay --dry-run absent.pcap", "absent.pcap: No such file"),
        ("replay --dry-run --write no/x.pcap", "Cannot write no/x.pcap: there is no folder no."),
    ],
)
def test_a_wrong_path_is_named(line, message):
    assert run(line).stderr == f"Error: {message}\n"


def test_a_capture_without_attackers_is_said_to_count_as_harmless():
    assert "With no --attacker" in run("evaluate a.pcap").stdout
    assert "With no --attacker" in run("train a.csv a.pcap --recipe paper --out m.npz").stdout
    assert "With no --attacker" not in run("evaluate a.csv").stdout


def test_ctrl_c_ends_the_wait_for_a_silent_pipe():
    command = [sys.executable, "-m", "floodward", "features", "-"]
    with subprocess.Popen(
        command,
        stdin=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as process:
        os.write(process.stdin.fileno(), Path("a.pcap").read_bytes() + bytes(1 << 18))  # until it is read
        process.send_signal(signal.SIGINT)
        assert (process.wait(60), process.stderr.read().strip()) == (1, b"Aborted!")


def test_help_loads_no_large_library():
    script = "import sys, floodward.cli; print(*{'numpy', 'rich', 'os_ken', 'flask'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "\n"
