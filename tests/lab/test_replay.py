import json
import subprocess
import sys
from ipaddress import ip_address
from random import Random

import pytest
from bs4 import BeautifulSoup

from floodward.packets.batch import ACK, FIN, PSH, RST, SYN, ethernet_frames
from floodward.packets.capture import read_capture, write_pcap
from floodward.traffic.tape import Tape, host
from tests.web.talk import ENCODED, Talk, get

ATTACKER, VICTIM, CLIENT = (host(ip_address(f"192.168.1.{number}")) for number in (66, 10, 20))
OUTSIDER, CLOUD = host(ip_address("45.33.32.156")), host(ip_address("93.184.216.34"))
ATTACKER6, VICTIM6 = host(ip_address("fd12::66")), host(ip_address("fd12::10"))


def floodward(*arguments, check=True):
    command = [sys.executable, "-m", "floodward", *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True)
    assert "Traceback" not in done.stderr
    assert not (check and done.returncode), done.stderr
    return done


def session(tape, time, client, server, port, page=b"page" * 100):
    tape.tcp(time, client, server, port, 80, SYN, 0, options=b"\2\4\5\xb4")
    tape.tcp(time + 0.01, server, client, 80, port, SYN | ACK, 0, 1, options=b"\2\4\5\xb4")
    tape.tcp(time + 0.02, client, server, port, 80, PSH | ACK, 1, 1, b"GET /")
    tape.tcp(time + 0.03, server, client, 80, port, FIN | PSH | ACK, 1, 6, page)
    tape.tcp(time + 0.04, client, server, port, 80, FIN | ACK, 6, 2 + len(page))


@pytest.fixture(scope="module")
def floods(tmp_path_factory):
    """A device, an outsider and an IPv6 device flood, while a client browses."""
    tape, random = Tape(), Random(1)
    for start, (attacker, victim) in enumerate(
        [(ATTACKER, VICTIM), (OUTSIDER, VICTIM), (ATTACKER6, VICTIM6)]
    ):
        for number in range(1500):
            time, port, seq = start + number / 1500, 1024 + number, random.getrandbits(32)
            tape.tcp(time, attacker, victim, port, 81, SYN, seq)
            tape.tcp(time + 0.0001, victim, attacker, 81, port, RST | ACK, 0, seq + 1)
    for number in range(12):
        session(tape, number / 4, CLIENT, (VICTIM, CLOUD)[number % 2], 50_000 + number)
    path = tmp_path_factory.mktemp("captures") / "floods.pcap"
    write_pcap(path, [tape.play()[0]])
    return path


ATTACKERS = ["192.168.1.66", "45.33.32.156", "fd12::66"]
NAMING = [f"--attacker={address}" for address in ATTACKERS]


@pytest.mark.lab
def test_a_replay_finds_the_attackers_that_a_scan_finds(floods, tmp_path):
    scanned = json.loads(floodward("scan", floods, "--json").stdout)
    live = json.loads(floodward("replay", floods, "--json", "--html", tmp_path / "page", *NAMING).stdout)
    assert live.keys() >= scanned.keys()
    assert live["packets"] == live["sent"] + live["unasked"] == scanned["packets"]
    assert 0 < live["flagged"] <= live["connections"]
    assert [block["source"] for block in live["blocks"]] == ATTACKERS
    for ours, theirs in zip(live["blocks"], scanned["blocks"], strict=True):
        assert ours | {"after_s": 0} == theirs | {"after_s": 0}
    card = live["scorecard"]
    assert (card["passed"], card["attacks_stopped"], card["healthy_blocked"]) == (True, 3, [])
    assert card["healthy_delivered"] == card["healthy_sent"] == 60
    assert 0 < card["leaked"] == 4500 - live["unasked"] < 1500

    page = BeautifulSoup((tmp_path / "page").read_text(), "html.parser")
    assert [block.b.text for block in page.select("details") if block.select(".votes .bad")] == ATTACKERS
    delivered, lost = (int(one.text.split()[0].replace(",", "")) for one in page.select("figcaption span"))
    assert (delivered + lost, lost >= 4500 - card["leaked"]) == (live["sent"], True)


@pytest.mark.lab
def test_the_scorecard_fails_when_the_wrong_host_is_named_and_a_script_is_found(floods, tmp_path):
    request = Talk("192.168.1.20", "192.168.1.10").whole(get() + get(b"/?q=" + ENCODED))
    write_pcap(
        web := tmp_path / "web.pcap", [ethernet_frames((at / 5, one) for at, one in enumerate(request))]
    )
    done = floodward("replay", floods, web, "--json", "--speed", 2, "--attacker", "192.168.1.20")
    output, scripted = done.stdout.splitlines()
    live, scanned = json.loads(scripted), json.loads(floodward("scan", web, "--json").stdout)
    assert (live["http_requests"], live["http_attacks"]) == (2, 1)
    assert live["findings"][0] | {"time": 0} == scanned["findings"][0] | {"time": 0}

    card = json.loads(output)["scorecard"]
    assert (card["passed"], card["attacks"][0]["result"]) == (False, "got through")
    assert sorted(card["healthy_blocked"]) == ATTACKERS


@pytest.mark.lab
def test_receivers_get_large_frames_and_add_nothing_of_their_own(tmp_path, start):
    tape = Tape()
    tape.tcp(0, CLIENT, VICTIM, 50_000, 81, SYN, 0)
    tape.udp(0.1, CLIENT, VICTIM, 50_001, 81, b"closed")
    tape.echo(0.2, ATTACKER6, VICTIM6, 1, 1, b"anyone?")
    tape.fragment(0.3, VICTIM, CLIENT, 253, 1, 0, False, bytes(20_000))
    tape.udp(0.4, CLIENT, CLIENT, 50_002, 50_003, b"to itself")
    write_pcap(tmp_path / "quiet.pcap", [tape.play()[0]])

    lab = start([sys.executable, "-m", "floodward", "lab", "start", "single", "--hosts", 1])
    lab.expect("mininet> ", timeout=180)
    lab.type(f"sh tcpdump -nli any -Q in not port 6654 >{tmp_path}/seen 2>&1 & sleep 1")
    lab.type(f"replay {tmp_path}/quiet.pcap --json")
    card = json.loads(lab.expect(r"\{.*\}\n", timeout=60)[0])["scorecard"]
    assert card["healthy_delivered"] == card["healthy_sent"] == 5
    seen = (tmp_path / "seen").read_text()
    assert "Flags [S]" in seen
    assert "Flags [R" not in seen
    assert "unreachable" not in seen


def test_records_are_written_as_a_pcap_without_root(tmp_path):
    output = floodward(
        "replay",
        "SMURF",
        "--records",
        1,
        "--rate",
        100,
        "--dry-run",
        "--write",
        tmp_path / "out.pcap",
        "--json",
    )
    times = [time for frames in read_capture(tmp_path / "out.pcap") for time in frames.records["time"]]
    assert len(times) == json.loads(output.stdout)["packets"] > 0
    assert times[-1] == pytest.approx((len(times) - 1) / 100)


def test_records_come_from_the_data_set(data):
    test_set = data / "nsl-kdd/KDDTest+.txt"
    assert json.loads(floodward("replay", test_set, "mscan", "--dry-run", "--json").stdout)["packets"] > 0
    assert "has no 'spy' records" in floodward("replay", test_set, "spy", "--dry-run", check=False).stderr


def test_fidelity_is_reported_without_root():
    lines = floodward("replay", "neptune", "guess_passwd", "--fidelity", "--json").stdout.splitlines()
    visible = {row["label"]: row["in_headers"] for row in map(json.loads, lines)}
    assert visible == {"neptune": True, "guess_passwd": False}


def test_a_bad_file_does_not_lose_the_others(floods, tmp_path):
    (tmp_path / "empty.pcap").touch()
    done = floodward("replay", tmp_path / "empty.pcap", floods, "--dry-run", "--json", check=False)
    first, second = map(json.loads, done.stdout.splitlines())
    assert (done.returncode, second["packets"]) == (1, 9060)
    assert "is empty" in first["error"]


def test_a_capture_is_never_overwritten_by_its_replay(floods):
    before = floods.read_bytes()
    assert floodward("replay", floods, "--dry-run", "--write", floods, check=False).returncode == 1
    assert floods.read_bytes() == before
