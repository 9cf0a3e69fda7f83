"""The commands about blocks, on state folders whose controllers have stopped."""

import json
import time
from contextlib import closing

import pytest
from click.testing import CliRunner
from msgspec.structs import replace

from floodward import state
from floodward.cli import main
from floodward.console.files import marked_mistakes
from floodward.state import Ban, Case, Device, Status, Store
from floodward.state.reports import Feature, Vote

MAC = "02:00:00:00:00:01"
NOW = time.time()
BAN = Ban(MAC, "a", "sender", "syn-flood", "drop", MAC, {}, "10.0.0.1", "10.0.0.2", 0.004, NOW, NOW + 3600, 2)
NARROW = replace(BAN, key="narrow", scope="flow", attack="udp-flood", match={"udp_dst": 5}, since=NOW - 9)
ENDED = replace(NARROW, key="ended", since=NOW - 900, until=NOW - 600)
CROWD = replace(NARROW, key="crowd", scope="crowd", mac=None, source=None)
CASE = Case(
    "a",
    BAN,
    "camera",
    "s1\x1b[2J[red]",
    votes=(Vote("tree 1", 1, "syn-flood"),),
    features=(Feature("serror_rate", "share of unanswered connections", 0.97, 0.01, 0.6),),
    evidence_packets=1,
    dropped=12345,
)


@pytest.fixture
def run(tmp_path):
    with closing(Store(tmp_path / "a")) as store:
        store.put(Status, "status", Status("a", NOW))
        store.put(Device, MAC, Device(MAC, "camera", "listed", "a", ["10.0.0.1"]))
        store.put(Case, CASE.key, CASE)
        for ban in (BAN, NARROW, ENDED, CROWD):
            store.put(Ban, ban.key, ban)

    def run(*words, status=0):
        result = CliRunner().invoke(main, [*words, "--state-dir", str(tmp_path)], catch_exceptions=False)
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in words else result.output

    return run


def keys_left(top):
    return {ban.key for ban in state.read(top / "a", Ban)}


@pytest.mark.parametrize(
    "words", ["status", "blocks", "explain x", "block x", "unblock x", "allow", "model paper"]
)
def test_commands_say_when_there_is_no_controller(tmp_path, words):
    result = CliRunner().invoke(main, [*words.split(), "--state-dir", str(tmp_path / "none")])
    assert (result.exit_code, "no controller is running" in result.output) == (1, True)
    assert not (tmp_path / "none").exists()


def test_blocks_and_explanations_are_shown_as_text(run):
    listing, explanation = run("blocks"), run("explain", "camera")
    assert all(
        word in listing for word in (BAN.id, "camera (10.0.0.1)", "syn-flood", "No controller is running")
    )
    assert ENDED.id not in listing and ENDED.id in run("blocks", "--all")
    for word in ("tree 1", "0.97", "0.01", "unanswered", "12,345 packets", r"s1\x1b[2J[red]"):
        assert word in explanation
    assert "\x1b" not in listing + explanation


@pytest.mark.parametrize(
    "who", ["camera", "10.0.0.1", "::FFFF:10.0.0.1", MAC.upper().replace(":", "-"), BAN.id]
)
def test_unblocking_a_sender_lifts_its_blocks_and_forgets_its_offences(run, tmp_path, who):
    assert {one["id"] for one in run("unblock", who, "--json")["blocks"]} == {BAN.id, NARROW.id}
    assert keys_left(tmp_path) == {"crowd"}
    assert run("explain", BAN.id, "--json")["state"] == "lifted"


def test_a_narrow_block_is_lifted_alone_and_a_victim_keeps_its_shield(run, tmp_path):
    run("unblock", NARROW.id)
    assert CROWD.id in run("unblock", "10.0.0.2", status=1)
    assert keys_left(tmp_path) == {MAC, "ended", "crowd"}


def test_a_mistake_keeps_its_evidence(run, tmp_path):
    assert "no evidence" in run("mistake", BAN.id, status=1)
    (tmp_path / "a/evidence").mkdir()
    (tmp_path / f"a/evidence/{BAN.id}.pcap").write_bytes(b"frames")
    (marked,) = run("mistake", BAN.id, "--json")["blocks"]
    assert (marked["state"], marked["mistake"]) == ("lifted", True)
    assert (tmp_path / f"a/mistakes/{BAN.id}.pcap").read_bytes() == b"frames"
    run("reset")
    assert [path.stem for path in marked_mistakes(tmp_path)] == [BAN.id]


@pytest.mark.parametrize("who", ["camera", "10.0.0.0/30", MAC])
def test_allowing_lifts_the_blocks_that_it_covers(run, tmp_path, who):
    assert {one["id"] for one in run("allow", who, "--json")["blocks"]} == {BAN.id, NARROW.id}
    assert keys_left(tmp_path) == {"crowd"}
    assert run("explain", BAN.id, "--json")["state"] == "lifted"


def test_a_block_made_by_hand_is_an_alert_and_ends_the_one_before(run, tmp_path):
    (made,) = run("block", "camera", "--json")["blocks"]
    alert = json.loads((tmp_path / "a/eve.json").read_text())
    assert (alert["floodward"]["block_id"], alert["floodward"]["device"]) == (made["id"], "camera")
    assert run("explain", BAN.id, "--json")["state"] == "lifted"


def test_the_allow_list_is_checked_and_outlasts_a_reset(run):
    assert "not a valid" in run("allow", "10.0.0.300", status=1)
    assert "--monitor" in run("allow", "0.0.0.0/0", status=1)
    assert "No device has that name" in run("allow", "scanner")
    run("reset")
    assert [one["entry"] for one in run("allow", "--json")] == ["scanner"]


@pytest.mark.parametrize(
    ("command", "start", "wanted"), [("unblock", "cam", "camera"), ("explain", BAN.id[:7], BAN.id)]
)
def test_names_and_ids_are_completed(run, tmp_path, command, start, wanted):
    words = f"floodward {command} --state-dir {tmp_path} {start}"
    shell = {"_FLOODWARD_COMPLETE": "bash_complete", "COMP_WORDS": words, "COMP_CWORD": "4"}
    assert CliRunner().invoke(main, env=shell, prog_name="floodward").output == f"plain,{wanted}\n"
    assert "_FLOODWARD_COMPLETE=bash_complete" in CliRunner().invoke(main, ["completion", "bash"]).output
