import csv
import gzip
import json
from dataclasses import replace
from ipaddress import IPv4Address
from random import Random

import pytest
from click.testing import CliRunner

from floodward.cli import main
from floodward.detect.blocks import Block, match_words
from floodward.flows.columns import KDD_COLUMNS
from floodward.packets import batch
from floodward.packets.capture import write_pcap
from floodward.scan import Report, distinct
from floodward.traffic.tape import Tape, host
from tests.web.talk import ATTACK, ENCODED, Talk, get, post

ATTACKER, VICTIM, CLIENT = (host(IPv4Address(f"10.0.0.{number}")) for number in (66, 1, 2))
SYNS = 600


def healthy_tape():
    tape = Tape()
    tape.udp(0, CLIENT, VICTIM, 40000, 53, bytes(30))
    tape.udp(0.001, VICTIM, CLIENT, 53, 40000, bytes(90))
    tape.ethernet(0.002, CLIENT, VICTIM, b"\x88\xcc", bytes(46))
    tape.ip(0.003, CLIENT, VICTIM, 47, bytes(5))
    return tape


@pytest.fixture
def healthy(tmp_path):
    write_pcap(tmp_path / "healthy.pcap", [healthy_tape().play()[0]])
    return tmp_path / "healthy.pcap"


@pytest.fixture
def flood(tmp_path):
    tape, random = healthy_tape(), Random(0)
    for number in range(SYNS):
        port = 1 + number % 20
        tape.tcp(5 + number / 1000, ATTACKER, VICTIM, 2000 + number, port, batch.SYN, random.getrandbits(32))
    write_pcap(tmp_path / "flood.pcap", [tape.play()[0]])
    return tmp_path / "flood.pcap"


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def scan(*arguments):
    result = run("scan", "--json", "--model", "paper", *arguments)
    return result, [json.loads(line) for line in result.stdout.splitlines()]


def test_a_flood_is_blocked_once_and_the_next_file_starts_afresh(flood, healthy):
    result, (first, second) = scan(flood, healthy)
    assert (result.exit_code, result.stderr) == (0, "")
    assert (first["file"], first["packets"]) == (str(flood), SYNS + 4)
    assert 0 < first["flagged"] < first["connections"] < SYNS  # the block keeps the rest away
    (block,) = first["blocks"]
    assert (block["source"], block["action"]) == ("10.0.0.66", "drop")
    assert 0 <= block["after_s"] < 0.6
    assert second == {
        "file": str(healthy),
        "packets": 4,
        "connections": 1,
        "flagged": 0,
        "blocks": [],
        "http_requests": 0,
        "http_attacks": 0,
        "findings": [],
        "skipped": {"other_link_or_network": 1, "other_transport": 1},
        "cut_off": False,
        "error": None,
    }


@pytest.fixture
def scripted(tmp_path):
    """A split attack between harmless requests, one after a lost segment, and one on another port."""
    hostile_name = post(b'{"\\u001b[2J[red]": "%s"}' % ATTACK, b"application/json")
    lossy = Talk(source_port=40001)
    frames = [
        *Talk().whole(get() + get(b"/set?name=" + ENCODED) + get(), 20),
        *(*lossy.handshake(), lossy.send(700, hostile_name)),
        *Talk(port=81).whole(get(b"/?other=" + ENCODED)),
    ]
    write_pcap(tmp_path / "web.pcap", [batch.ethernet_frames(enumerate(frames))])
    return tmp_path / "web.pcap"


def test_a_masked_field_is_shown_as_open_vswitch_takes_it():
    assert match_words({"tcp_dst": 80, "tcp_flags": (2, 18)}) == ["tcp_dst=80", "tcp_flags=2/18"]


def test_cross_site_scripting_is_found_and_blocks_nobody(scripted):
    _, (line,) = scan(scripted)
    assert (line["http_requests"], line["http_attacks"], line["blocks"]) == (4, 2, [])
    named = {"source": "10.0.0.2", "target_port": 80, "attack": "xss", "path": "/set", "parameter": "name"}
    assert line["findings"][0].items() >= named.items()
    table = run("scan", scripted).stdout
    assert "attacks among them 2" in table and "name" in table and "\x1b" not in table


def test_web_ports_are_chosen(scripted):
    assert [one["parameter"] for one in scan(scripted, "--web-ports", "81")[1][0]["findings"]] == ["other"]
    assert scan(scripted, "--web-ports", "none")[1][0]["http_requests"] == 0
    assert "is no port" in run("scan", scripted, "--web-ports", "http").stderr


def test_an_allowed_network_is_never_blocked(flood):
    assert scan(flood, "--allow", "10.0.0.64/28")[1][0]["blocks"] == []


def test_a_cut_off_file_gives_results_so_far(flood):
    flood.write_bytes(gzip.compress(flood.read_bytes()[:-1]))
    result, (line,) = scan(flood)
    assert (result.exit_code, line["packets"], line["cut_off"], len(line["blocks"])) == (0, SYNS + 3, True, 1)
    assert f"cut off after {SYNS + 3} packets" in result.stderr


def test_bad_files_get_their_lines_and_lose_no_others(tmp_path, healthy):
    (tmp_path / "text").write_text("no capture")
    (tmp_path / "damaged").write_bytes(healthy.read_bytes() + b"\xff" * 30)
    files = [tmp_path / "missing", tmp_path, tmp_path / "text", tmp_path / "damaged", tmp_path / ("n" * 300)]
    result, lines = scan(*files, healthy)
    assert result.exit_code == 1
    assert [line["packets"] for line in lines] == [0, 0, 0, 4, 0, 4]
    causes = ["No such file", "Is a directory", "not a pcap", "damaged after 4 packets", "too long"]
    for line, cause in zip(lines[:-1], causes, strict=True):
        assert cause in line["error"]
        assert line["error"] in result.stderr


def test_the_summary_shows_blocks_and_keeps_a_file_name_as_text(flood):
    odd = flood.rename(flood.with_name("[bold]\x1b[2J.pcap"))
    output = run("scan", "--model", "paper", odd).stdout
    assert r"[bold]\x1b[2J.pcap: packets 604 (skipped: 1 other link or network, 1 other transport)" in output
    assert "10.0.0.66" in output


def test_a_block_that_comes_again_is_listed_once():
    target = IPv4Address("10.0.0.1")
    match = {"ipv4_dst": "10.0.0.1", "udp_src": 53}
    block = Block("crowd", "reflection", "limit", None, "", 0, target, match, 7, 0.25)
    other = replace(block, match=match | {"udp_src": 123})
    assert distinct([block, other, replace(block, time=400, after_s=1)]) == [block, other]
    assert Report("file", blocks=[block]).as_json()["blocks"] == [
        {
            "source": None,
            "target": "10.0.0.1",
            "attack": "reflection",
            "after_s": 0.25,
            "action": "limit",
            "match": match,
        }
    ]


def test_features_are_kdd_rows(healthy):
    assert run("features", healthy).stdout.splitlines() == [
        ",".join(KDD_COLUMNS),
        "0,udp,domain_u,SF,30,90,0,0,0,1,1,0.00,0.00,0.00,0.00,1.00,0.00,0.00,"
        "1,1,1.00,0.00,1.00,0.00,0.00,0.00,0.00,0.00",
    ]


def test_features_count_what_they_skip(tmp_path):
    write_pcap(tmp_path / "runts", [batch.ethernet_frames([(0, bytes(12) + b"\x08\x00E")] * 3)])
    assert run("features", tmp_path / "runts").stderr == "Skipped: 3 malformed\n"


def test_features_label_what_the_attacker_opened(flood):
    rows = list(csv.DictReader(run("features", flood, "--attacker", "10.0.0.66").stdout.splitlines()))
    assert [(row["flag"], row["label"]) for row in rows] == [("SF", "normal")] + [("S0", "attack")] * SYNS


def test_features_say_when_the_attacker_opened_nothing(healthy):
    result = run("features", healthy, "--attacker", "2001:db8::1")
    assert result.stdout.endswith(",normal\n")
    assert "2001:db8::1" in result.stderr


def test_features_of_an_empty_capture_are_a_header(tmp_path):
    write_pcap(tmp_path / "empty", [])
    assert run("features", tmp_path / "empty").stdout == ",".join(KDD_COLUMNS) + "\n"
