import struct
from ipaddress import ip_address

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from floodward.packets import batch
from floodward.packets.batch import address_from_halves, ethernet_frames
from floodward.packets.headers import parse
from floodward.traffic.tape import Tape, host

V4 = host(ip_address("10.0.0.1")), host(ip_address("10.0.0.2"))
V6 = host(ip_address("fd00::1")), host(ip_address("fd00::2"))
ports = st.integers(0, 65535)


def frames_of(write):
    tape = Tape()
    write(tape)
    frames, _ = tape.play()
    return [frames.frame(position) for position in range(len(frames.records))]


def parse_one(frame, link=batch.LINK_ETHERNET, wire_size=0):
    frames = ethernet_frames([(0, frame)])
    frames.records["link"], frames.records["wire_size"] = link, wire_size
    return parse(frames)[0]


@given(
    st.sampled_from([V4, V6]),
    ports,
    ports,
    st.integers(0, 255),
    st.integers(0, 2**32 - 1),
    st.binary(max_size=99),
)
def test_a_tcp_segment_reads_back(ends, src_port, dst_port, flags, seq, payload):
    (frame,) = frames_of(lambda tape: tape.tcp(0, *ends, src_port, dst_port, flags, seq, seq ^ 5, payload))
    packet = parse_one(frame + bytes(6))  # Ethernet's padding is no payload
    assert address_from_halves(packet["src_high"], packet["src_low"]).packed == ends[0].ip
    assert address_from_halves(packet["dst_high"], packet["dst_low"]).packed == ends[1].ip
    fields = ["src_port", "dst_port", "tcp_flags", "seq", "ack", "payload_size"]
    assert packet[fields].item() == (src_port, dst_port, flags, seq, seq ^ 5, len(payload))


@pytest.mark.parametrize(
    ("link", "front"),
    [
        (batch.LINK_ETHERNET, bytes(12) + b"\x81\x00\x00\x07\x08\x00"),
        (batch.LINK_ETHERNET, bytes(12) + b"\x88\xa8\x00\x07\x81\x00\x00\x08\x08\x00"),
        (batch.LINK_ETHERNET, bytes(12) + b"\x88\x47\x00\x01\x00\x40\x00\x01\x01\x40"),
        (batch.LINK_ETHERNET, bytes(12) + b"\x88\x64\x11\x00\x00\x01\x00\x30\x00\x21"),
        (batch.LINK_COOKED, bytes(14) + b"\x08\x00"),
        (batch.LINK_COOKED2, b"\x08\x00" + bytes(18)),
        (batch.LINK_NULL, b"\2\0\0\0"),
        (batch.LINK_LOOP, b"\0\0\0\2"),
        (batch.LINK_RAW, b""),
    ],
)
def test_every_link_gives_the_same_packet(link, front):
    (frame,) = frames_of(lambda tape: tape.udp(0, *V4, 5, 53, b"question"))
    packet = parse_one(front + frame[14:], link)
    assert packet[["kind", "dst_port", "payload_size", "network_offset"]].item() == (
        batch.IPV4,
        53,
        8,
        len(front),
    )


def test_sizes_survive_a_short_snap_length_and_offloading():
    (frame,) = frames_of(lambda tape: tape.tcp(0, *V4, 1, 2, batch.ACK, 1, 1, bytes(1000)))
    assert parse_one(frame[:54], wire_size=len(frame))["payload_size"] == 1000
    assert parse_one(frame[:16] + b"\0\0" + frame[18:60], wire_size=40_054)["payload_size"] == 40_000


def test_ipv6_extension_headers_are_passed_over():
    (frame,) = frames_of(lambda tape: tape.udp(0, *V6, 5, 53, b"question"))
    front = frame[:18] + struct.pack("!HB", 24, 0) + frame[21:54]
    packet = parse_one(front + bytes([batch.UDP]) + bytes(7) + frame[54:])
    assert packet[["protocol", "dst_port", "payload_size"]].item() == (batch.UDP, 53, 8)


@pytest.mark.parametrize("ends", [V4, V6])
def test_an_icmp_error_names_the_flow_that_it_refuses(ends):
    frames = frames_of(lambda tape: tape.port_unreachable(1, *ends[::-1], tape.udp(0, *ends, 7, 9, b"")))
    error = parse_one(frames[1])
    assert error[["about_protocol", "about_src_port", "about_dst_port"]].item() == (batch.UDP, 7, 9)
    assert address_from_halves(error["about_high"], error["about_low"]).packed == ends[1].ip


def _samples(tape):
    for ends in (V4, V6):
        tape.tcp(0, *ends, 1, 2, batch.SYN, 1, 0, bytes(70))
        tape.port_unreachable(0, *ends, tape.udp(0, *ends, 1, 2, bytes(1600)))
        tape.resolve(0, *ends)


@given(
    st.sampled_from(frames_of(_samples)),
    st.dictionaries(st.integers(0, 99), st.integers(0, 255)),
    st.integers(0, 130),
)
def test_nothing_past_a_damaged_frame_is_read(frame, damage, size):
    frame = bytes(damage.get(at, byte) for at, byte in enumerate(frame[:size]))
    parsed = [parse(ethernet_frames([(0, frame), (0, filler * 400)]))[0] for filler in (b"\0", b"\xff")]
    assert np.array_equal(*parsed)
    assert parsed[0]["transport_offset"] <= len(frame)
