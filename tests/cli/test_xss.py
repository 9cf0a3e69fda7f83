import json

import pytest
from click.testing import CliRunner

from floodward.cli import main

LINES = "a < b\n/x?q=%3Cscript%3Ego(1)%3C/script%3E\n\nZoë O'Brien\n"


def run(*arguments, content=b""):
    return CliRunner().invoke(main, ["xss", *map(str, arguments)], input=content)


def verdicts(content):
    result = run("--json", "-", content=content)
    assert result.exit_code == 0, result.output
    return [json.loads(line) for line in result.output.splitlines()]


def test_every_line_gets_a_verdict(tmp_path):
    (tmp_path / "values").write_text(LINES, "utf-8")
    words = [line.split()[0] for line in run(tmp_path / "values").output.splitlines()]
    assert words == ["clean", "xss", "clean", "clean"]
    found = verdicts(LINES.encode())
    assert [each["xss"] for each in found] == [False, True, False, False]
    assert 0 <= found[0]["score"] < found[1]["score"] <= 1


@pytest.mark.parametrize(
    ("encoding", "end"),
    [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-32", "\n"), ("cp1252", "\n"), ("utf-8", "\r")],
)
def test_files_as_they_are_saved(encoding, end):
    assert verdicts(LINES.replace("\n", end).encode(encoding)) == verdicts(LINES.encode())


def test_a_carriage_return_inside_a_line_does_not_split_it():
    assert [each["xss"] for each in verdicts(b"<img src=x\ronerror=go(1)>\nok")] == [True, False]


def test_output_holds_no_terminal_escapes():
    output = run("-", content=b"\x1b]0;x\x07\xc2\x9b\xff\xe2\x80\xae\n").output
    assert output.endswith("\\x1b]0;x\\x07\\x9b\\xff\\u202e\n")


def test_a_huge_line_is_judged_whole_up_to_the_limit():
    assert verdicts(b"a" * 1_000_000 + b"<script>go(1)</script>")[0]["xss"]
    result = run("-", content=b"ok\n" + b"a" * (17 << 20))
    assert result.exit_code == 1
    assert "Line 2: A value is longer than the limit of 16 MiB" in result.output


def test_another_file_as_the_model_is_refused():
    result = run("--model", __file__, "-")
    assert result.exit_code == 1
    assert "is not a usable XSS model" in result.output
