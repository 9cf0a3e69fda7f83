import struct

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from floodward.detect.blocks import DEFER, DROP, PASS, SETTLE
from floodward.openflow import rules, wire
from floodward.packets.batch import DEVICE, FRAME, Frames

WAITING = wire.TAG_TRAFFIC | wire.TAG_HELD | wire.TAG_WAITING | DEVICE
METADATA = struct.pack("!IQ", 0x80000408, 7)


def packet_in(frame, port=3, tag=WAITING, mark=wire.COOKIE_MARK, before=b""):
    fields = before + struct.pack("!II", 0x80000004, port)
    match = struct.pack("!HH", 1, 4 + len(fields)) + fields
    body = struct.pack("!IHBBQ", 0xFFFFFFFF, len(frame), 1, 5, mark << 48 | tag)
    body += match + bytes(-len(match) % 8 + 2) + frame
    return struct.pack("!BBHI", 4, 10, 8 + len(body), 0) + body


def split(data):
    buffer = np.frombuffer(bytearray(data), np.uint8)
    frames, tickets, spans = (np.zeros(len(data) // 8, kind) for kind in (FRAME, wire.TICKET, wire.SPAN))
    frame_count, span_count, used = wire.split(buffer, len(data), 5.0, frames, tickets, spans)
    return Frames(buffer, frames[:frame_count]), tickets[:frame_count], spans[:span_count], used


@given(
    st.lists(st.tuples(st.binary(max_size=90), st.integers(1, 2**32 - 256), st.booleans())),
    st.integers(0, 41),
)
def test_frames_are_found_and_a_cut_off_message_is_left(sent, cut):
    whole = b"".join(packet_in(frame, port, before=METADATA * more) for frame, port, more in sent)
    frames, tickets, spans, used = split(whole + packet_in(b"next")[:cut])
    assert [frames.frame(n) for n in range(len(tickets))] == [frame for frame, _, _ in sent]
    assert tickets["port"].tolist() == [port for _, port, _ in sent]
    assert (frames.records["origin"] == DEVICE).all() and frames.records["held"].all()
    assert (len(spans), used) == (0, len(whole))


def test_other_messages_keep_their_order():
    messages = [
        packet_in(b"theirs", mark=0),
        b"\4\2\0\x08\0\0\0\0",
        packet_in(b"who?", tag=wire.TAG_QUESTION),
    ]
    frames, _, spans, _ = split(b"".join(messages))
    assert not len(frames.records)
    assert spans[["size", "question"]].tolist() == list(
        zip(map(len, messages), [False, False, True], strict=True)
    )


@given(st.lists(st.tuples(st.integers(0, 50), st.integers(0, 255)), max_size=4))
def test_damage_never_points_outside_the_buffer(damage):
    data = bytearray(packet_in(bytes(20)) * 2)
    for position, value in damage:
        data[position] = value
    frames, _, spans, used = split(data)
    assert used <= len(data)
    for records in (frames.records, spans):
        assert ((records["size"] >= 0) & (records["start"] + records["size"] <= len(data))).all()


def test_releases_equal_os_kens_packet_outs():
    sent = [bytes([n]) * 60 for n in range(5)]
    copy = packet_in(sent[4], tag=wire.TAG_TRAFFIC | wire.TAG_HELD)
    frames, tickets, _, _ = split(b"".join(map(packet_in, sent[:4])) + copy)
    verdicts = np.array([PASS, DROP, DEFER, SETTLE, SETTLE], np.uint8)
    prompt, later = np.zeros((2, len(frames.buffer)), np.uint8)
    prompt_size, later_size, settled = wire.write_releases(*frames, tickets, verdicts, prompt, 4, later, 1)

    def expected(position, table):
        return rules.packet_out(sent[position], [rules.Visit(table)], in_port=3)

    assert prompt[:prompt_size].tobytes() == expected(0, 4) + expected(3, 4)
    assert later[:later_size].tobytes() == expected(2, 1)
    assert settled == 2
