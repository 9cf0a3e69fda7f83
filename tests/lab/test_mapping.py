"""What a capture becomes before it is sent. No root is needed."""

import json
import shutil
import struct
import subprocess
from ipaddress import ip_address, ip_network

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from floodward.errors import FloodwardError
from floodward.lab.addresses import GATEWAY, AddressPool
from floodward.lab.from_capture import LONGEST_SILENCE_S, MOST_LOCAL_HOSTS, capture_schedule
from floodward.lab.schedule import NOBODY
from floodward.packets import batch
from floodward.packets.batch import Frames, ethernet_frames
from floodward.packets.capture import write_pcap
from floodward.packets.headers import parse
from floodward.traffic.tape import BROADCAST_MAC, Host, Tape, host

LAPTOP = host(ip_address("192.168.7.23"), bytes.fromhex("a4bb6d112233"))
CAMERA = host(ip_address("192.168.7.42"), bytes.fromhex("a4bb6d445566"))
CLOUD = host(ip_address("93.184.216.34"), bytes.fromhex("a4bb6d778899"))
LAPTOP6 = host(ip_address("fe80::a6bb:6dff:fe11:2233"), LAPTOP.mac)
CAMERA6 = host(ip_address("2606:2800:220:1::7a42"), CAMERA.mac)


def mixed_traffic():
    tape = Tape()
    for start, (one, other) in enumerate([(LAPTOP, CAMERA), (LAPTOP, CLOUD), (LAPTOP6, CAMERA6)]):
        tape.resolve(start, one, other)
        tape.resolve(start + 0.1, other, one, reply=True)
        tape.tcp(start + 0.2, one, other, 40000, 80, batch.SYN, 1)
        tape.tcp(start + 0.3, other, one, 80, 40000, batch.PSH | batch.ACK, 9, 2, b"odd")
        refused = tape.udp(start + 0.4, one, other, 40001, 40009, b"anyone?")
        tape.port_unreachable(start + 0.5, other, one, refused)
        tape.udp(start + 0.6, one, other, 40002, 40010, b"long" * 1000)
        tape.echo(start + 0.7, one, other, 7, 1, b"ping" * 1000)
    return tape.play()[0]


def schedule_of(folder, frames, attackers=()):
    write_pcap(folder / "in.pcap", [frames])
    return capture_schedule(str(folder / "in.pcap"), AddressPool(), attackers)


def parsed(schedule):
    return parse(ethernet_frames((0, frame) for frame in schedule.frames))


def test_no_captured_address_is_left_anywhere(tmp_path):
    frames = mixed_traffic()
    schedule = schedule_of(tmp_path, frames)
    assert len(schedule.frames) == len(frames.records)
    sent = b"".join(schedule.frames)
    for original in (LAPTOP, CAMERA, CLOUD, LAPTOP6, CAMERA6):
        assert original.ip not in sent
        assert original.mac not in sent
    assert b"\xff" + CAMERA6.ip[-3:] not in sent  # as in its solicited-node group


@pytest.mark.skipif(not shutil.which("tshark"), reason="needs tshark")
def test_wireshark_finds_every_checksum_right(tmp_path):
    frames = mixed_traffic()
    packets = parse(frames)
    for record, packet in zip(frames.records, packets, strict=True):
        if packet["protocol"] == batch.TCP:  # as offloading leaves it
            frames.buffer[record["start"] + packet["transport_offset"] + 16] ^= 0x55
    schedule_of(tmp_path, frames).write(tmp_path / "out.pcap")
    command = ["tshark", "-n", "-r", tmp_path / "out.pcap", "-Tjson"]
    command += [f"-o{protocol}.check_checksum:TRUE" for protocol in ("ip", "tcp", "udp")]
    protocols = ("ip", "tcp", "udp", "icmp", "icmpv6")
    command += [f"-e{protocol}.checksum.status" for protocol in protocols]
    rows = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    found = {
        (name, value) for row in rows for name, values in row["_source"]["layers"].items() for value in values
    }
    assert found == {(f"{protocol}.checksum.status", "1") for protocol in protocols}


def test_an_icmp_error_quotes_the_packet_as_it_is_now_sent(tmp_path):
    schedule = schedule_of(tmp_path, mixed_traffic())
    errors = np.flatnonzero(parsed(schedule)["about_protocol"] == batch.UDP)
    assert len(errors) == 3
    for position in errors:
        assert schedule.frames[position - 1][14:].rstrip(b"\0") in schedule.frames[position]


@pytest.mark.parametrize(
    ("link", "header"),
    [
        (batch.LINK_RAW, b""),
        (batch.LINK_NULL, struct.pack("<I", 2)),
        (batch.LINK_COOKED, struct.pack("!HHH8sH", 0, 1, 6, LAPTOP.mac, 0x0800)),
        (batch.LINK_ETHERNET, CAMERA.mac + LAPTOP.mac + bytes.fromhex("8100 0005 0800")),
    ],
)
def test_every_link_type_gives_the_same_frame(tmp_path, link, header):
    tape = Tape()
    packet = tape.udp(0, LAPTOP, CAMERA, 1, 2, b"x" * 40)
    other = ethernet_frames([(0, header + packet)])
    other.records["link"] = link
    assert schedule_of(tmp_path, other).frames == schedule_of(tmp_path, tape.play()[0]).frames


def test_a_snapped_packet_is_sent_at_its_true_size(tmp_path):
    tape = Tape()
    tape.udp(0, LAPTOP, CAMERA, 1, 2, b"x" * 900)
    frames = tape.play()[0]
    frames.records["size"] = 64
    assert len(schedule_of(tmp_path, frames).frames[0]) == 14 + 20 + 8 + 900


def test_what_cannot_be_sent_is_counted(tmp_path):
    tape = Tape()
    tape.ethernet(0, LAPTOP, CAMERA, b"\x88\xcc", bytes(50))
    tape.ethernet(1, LAPTOP, CAMERA, b"\x08\x00", b"\x45")
    tape.fragment(2, LAPTOP, CAMERA, batch.UDP, 1, 0, False, bytes(65_500))
    tape.icmp(3, CAMERA, LAPTOP, 5, 1, CLOUD.ip + bytes(28))
    tape.fragment(4, LAPTOP, CAMERA, batch.UDP, 2, 0, False, bytes(9000))
    schedule = schedule_of(tmp_path, tape.play()[0])
    assert schedule.report.skipped == {
        "other_link_or_network": 1,
        "malformed": 1,
        "oversized": 1,
        "routing": 1,
    }
    assert (schedule.report.packets, [len(frame) for frame in schedule.frames]) == (5, [9034])


@pytest.mark.parametrize("first_source", ["23.0.0.1", "172.16.0.1"])
def test_thousands_of_sources_come_through_the_uplink(tmp_path, first_source):
    tape = Tape()
    for number in range(3000):
        tape.tcp(number / 1000, host(ip_address(first_source) + number), CLOUD, 1024, 80, batch.SYN, 1)
    schedule = schedule_of(tmp_path, tape.play()[0])
    assert [actor.known_as.packed for actor in schedule.cast if actor.subdomain is not None] == [CLOUD.ip]
    assert {frame[6:12] for frame in schedule.frames} == {GATEWAY.mac}
    sources = {ip_address(frame[26:30]) for frame in schedule.frames}
    assert len(sources) == 3000
    assert not any(source.is_global for source in sources)


def test_the_busiest_local_addresses_become_hosts(tmp_path):
    tape = Tape()
    for number in range(1, 101):
        for _ in range(number):
            tape.udp(0, host(ip_address("172.16.0.0") + number), CLOUD, 1, 2, b"")
    hosts = [actor for actor in schedule_of(tmp_path, tape.play()[0]).cast if actor.subdomain is not None]
    assert {actor.known_as.packed[3] for actor in hosts} >= set(range(101 - MOST_LOCAL_HOSTS, 101))
    assert len(hosts) == MOST_LOCAL_HOSTS + 1  # and the server, which the others must reach


def test_groups_and_broadcasts_stay_so(tmp_path):
    tape = Tape()
    tape.udp(0, LAPTOP, host(ip_address("224.0.0.251")), 5353, 5353, b"")
    tape.udp(1, LAPTOP, Host(ip_address("192.168.7.255").packed, BROADCAST_MAC), 137, 137, b"")
    schedule = schedule_of(tmp_path, tape.play()[0])
    targets = [(frame[:6].hex(), str(ip_address(frame[30:34]))) for frame in schedule.frames]
    assert targets == [("01005e0000fb", "224.0.0.251"), ("ffffffffffff", "10.255.255.255")]
    assert schedule.targets.tolist() == [NOBODY, NOBODY]


def test_order_survives_a_clock_that_jumps(tmp_path):
    tape = Tape()
    for port in range(4):
        tape.udp(0, LAPTOP, CAMERA, port, 2, b"")
    frames = tape.play()[0]
    frames.records["time"] = [5000, 5001, 10, 90_000]
    schedule = schedule_of(tmp_path, frames)
    assert parsed(schedule)["src_port"].tolist() == [0, 1, 2, 3]
    assert schedule.times.tolist() == [0, 1, 1, 1 + LONGEST_SILENCE_S]


def test_naming_attackers_changes_no_packet(tmp_path):
    named = schedule_of(tmp_path, mixed_traffic(), [ip_network("192.168.7.23")])
    assert named.frames == schedule_of(tmp_path, mixed_traffic()).frames
    assert [attack.name for attack in named.attacks] == ["192.168.7.23"]
    with pytest.raises(FloodwardError, match=r"192\.168\.7\.99 sends nothing"):
        schedule_of(tmp_path, mixed_traffic(), [ip_network("192.168.7.99")])


@given(st.lists(st.tuples(st.integers(0, 10_000), st.integers(0, 255)), max_size=300), st.integers(20, 130))
def test_damaged_packets_still_leave_only_from_lab_hosts(tmp_path_factory, changes, snap):
    clean = mixed_traffic()
    frames = Frames(clean.buffer, clean.records.copy())
    for place, value in changes:
        record = frames.records[place % len(frames.records)]
        frames.buffer[record["start"] + place % min(record["size"], 110)] = value
    frames.records["size"] = np.minimum(frames.records["size"], snap)
    schedule = schedule_of(tmp_path_factory.getbasetemp(), frames)
    assert len(schedule.frames) + schedule.report.skipped.total() == len(frames.records)
    macs = {actor.host.mac for actor in schedule.cast} | {schedule.witness.mac}
    assert {frame[6:12] for frame in schedule.frames} <= macs
    for packet in parsed(schedule):
        for end in ("src", "dst"):
            address = batch.address_from_halves(packet[f"{end}_high"], packet[f"{end}_low"])
            assert address.is_multicast or not address.is_global


def test_every_capture_format_can_be_prepared(data):
    for path in sorted((data / "captures/formats").rglob("*.pcap*")):
        schedule = capture_schedule(str(path), AddressPool(), ())
        assert len(schedule.frames) + schedule.report.skipped.total() == schedule.report.packets
