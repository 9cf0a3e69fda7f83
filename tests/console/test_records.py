"""eve.json, the evidence and the bounds on what is kept."""

import json
import stat
import struct
import time
from contextlib import closing
from datetime import datetime
from ipaddress import ip_address

import pytest
from msgspec.structs import replace

from floodward import state
from floodward.console import casebook, eve, evidence, files
from floodward.console.casebook import Casebook
from floodward.packets.batch import TCP, ethernet_frames
from floodward.packets.capture import read_capture
from floodward.state import Ban, Case, Store, XssAlert
from floodward.state.reports import Packet

MAC = "02:00:00:00:00:01"
BAN = Ban(MAC, "a", "sender", "syn-flood", "drop", MAC, {}, "10.0.0.1", "10.0.0.2", 0.1, 1e9, 1e9 + 300, 1)
CASE = Case("a", BAN, "camera", "s1-eth1", packet=Packet(TCP, "10.0.0.1", 40000, "10.0.0.2", 80))
ALERT = XssAlert(1e9, "10.0.0.1", 40000, "10.0.0.2", 80, "GET", "hub", "/", "q", '"\n<script>%s', 0.99, True)


def frame(source, target, port=80, padding=0):
    addresses = b"".join(ip_address(f"10.0.0.{end}").packed for end in (source, target))
    network = struct.pack("!BxH5xBxx", 0x45, 40 + padding, TCP) + addresses
    transport = struct.pack("!HH8xBB6x", 40000, port, 0x50, 2)
    return bytes([2, 0, 0, 0, 0, target, 2, 0, 0, 0, 0, source, 8, 0]) + network + transport + bytes(padding)


def kept(*batches):
    recent = evidence.RecentFrames()
    for frames in batches:
        recent.keep(ethernet_frames((time.monotonic(), one) for one in frames))
    return recent


def saved(path):
    return [frames.frame(at) for frames in read_capture(path) for at in range(len(frames.records))]


def test_eve_has_one_line_in_suricatas_format_for_each_alert(tmp_path):
    for subject in (CASE, replace(CASE, monitored=True), ALERT):
        eve.append(tmp_path, subject)
    block, monitored, script = map(json.loads, (tmp_path / "eve.json").read_text().splitlines())
    for line in (block, monitored, script):
        assert datetime.strptime(line["timestamp"], "%Y-%m-%dT%H:%M:%S.%f%z").timestamp() == 1e9
        flow = [line[key] for key in ("event_type", "src_ip", "src_port", "dest_ip", "dest_port", "proto")]
        assert flow == ["alert", "10.0.0.1", 40000, "10.0.0.2", 80, "TCP"]
        assert isinstance(line["flow_id"], int)
    assert [line["alert"]["action"] for line in (block, monitored, script)] == [
        "blocked",
        "allowed",
        "blocked",
    ]
    assert (
        block["alert"]["signature_id"]
        == monitored["alert"]["signature_id"]
        != script["alert"]["signature_id"]
    )
    assert (script["alert"]["category"], script["floodward"]["value"]) == (
        "Web Application Attack",
        ALERT.value,
    )


@pytest.mark.parametrize(
    ("changes", "flow"),
    [
        ({"attack": "manual", "target": None}, ["10.0.0.1", "0.0.0.0", None, "IP"]),
        ({"attack": "manual", "source": "fd00::1", "target": None}, ["fd00::1", "::", None, "IP"]),
        ({"source": None, "match": {"ip_proto": 17, "udp_dst": 53}}, ["0.0.0.0", "10.0.0.2", 53, "UDP"]),
    ],
)
def test_an_alert_without_a_packet_describes_its_rule(tmp_path, changes, flow):
    eve.append(tmp_path, replace(CASE, ban=replace(BAN, **changes), packet=None))
    line = json.loads((tmp_path / "eve.json").read_text())
    assert [line.get(key) for key in ("src_ip", "dest_ip", "dest_port", "proto")] == flow


def test_other_users_cannot_read_the_requests_in_alerts(tmp_path, monkeypatch):
    monkeypatch.setattr(eve, "MAX_BYTES", 1000)
    with closing(Store(tmp_path)):
        for _ in range(3):
            eve.append(tmp_path, ALERT)
        made = [*tmp_path.glob("eve.json*"), *tmp_path.glob("floodward.db")]
        assert len(made) > 2 and not any(file.stat().st_mode & stat.S_IRWXO for file in made)


def test_eve_is_rotated_and_a_failed_write_is_raised(tmp_path, monkeypatch):
    monkeypatch.setattr(eve, "MAX_BYTES", 2000)
    for _ in range(50):
        eve.append(tmp_path, CASE)
    assert len(logs := list(tmp_path.iterdir())) == 1 + eve.OLDER_FILES
    assert all(0 < file.stat().st_size <= 2000 for file in logs)
    (tmp_path / "eve.json").unlink()
    (tmp_path / "eve.json").symlink_to("/dev/full")
    with pytest.raises(OSError, match="No space"):
        eve.append(tmp_path, CASE)


CROWD = replace(BAN, scope="crowd", mac=None, source=None, match={"ip_proto": TCP, "tcp_dst": 80})


@pytest.mark.parametrize(
    ("ban", "wanted"),
    [
        (BAN, [0, 3, 5]),
        (replace(BAN, mac=None), [0, 3, 5]),
        (replace(BAN, target=None), [0, 2, 3, 5]),
        (CROWD, [0, 1]),
    ],
)
def test_evidence_is_the_culprits_conversation_alone(tmp_path, ban, wanted):
    frames = [frame(1, 2), frame(3, 2), frame(1, 4), frame(2, 1), frame(3, 4), frame(1, 2, 22)]
    recent, path = kept(frames[:1], frames[1:4], frames[4:]), tmp_path / "evidence/a.pcap"
    assert evidence.save(path, recent.batches, ban) == len(wanted)
    assert saved(path) == [frames[position] for position in wanted]
    assert next(iter(read_capture(path))).records["time"][0] == pytest.approx(time.time(), abs=60)
    assert [stat.S_IMODE(made.stat().st_mode) for made in (path, path.parent)] == [0o600, 0o700]


def test_frames_and_captures_are_bounded(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "MAX_CAPTURES", 2)
    recent = kept(*[[frame(1, 2, padding=1400)] * 50] * 100, [frame(1, 2, 23)])
    assert sum(len(buffer) for buffer, _ in recent.batches) <= evidence.RECENT_BYTES
    assert evidence.last_packet(recent.batches[-1], BAN) == Packet(TCP, "10.0.0.1", 40000, "10.0.0.2", 23)
    for name in "abc":
        evidence.save(tmp_path / f"evidence/{name}.pcap", recent.batches, BAN)
    assert len(list((tmp_path / "evidence").iterdir())) == 2
    frames = saved(tmp_path / "evidence/c.pcap")
    assert (frames[-1], sum(map(len, frames)) <= evidence.MAX_BYTES) == (frame(1, 2, 23), True)


def test_ended_cases_make_room_first_and_a_bad_report_is_not_stored(tmp_path, monkeypatch):
    monkeypatch.setattr(casebook, "MAX_CASES", 2)
    standing = replace(CASE, ban=replace(BAN, since=0.0, until=state.FOREVER))
    ended = [replace(CASE, ban=replace(BAN, since=float(since))) for since in (1, 2)]
    with closing(Store(tmp_path)) as store:
        book = Casebook(store, "a")
        for report in (standing, *ended, replace(ALERT, score=float("nan"))):
            book.put(report)
    with closing(Store(tmp_path)) as store:
        assert list(Casebook(store, "a")) == [standing, ended[1]]
