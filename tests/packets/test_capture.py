import csv
import gzip
import os
import struct
import threading
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from floodward.errors import FloodwardError
from floodward.packets import capture, capture_formats
from floodward.packets.batch import ethernet_frames
from floodward.packets.capture import is_capture, read_capture, write_pcap


def pcap(packets, order="<", magic=0xA1B2C3D4, link=1, extra=b""):
    records = (
        struct.pack(order + "4I", seconds, ticks, len(frame), len(frame) + 7) + extra + frame
        for seconds, ticks, frame in packets
    )
    return struct.pack(order + "IHH4I", magic, 2, 4, 0, 0, 65535, link) + b"".join(records)


def block(order, kind, body):
    body += bytes(-len(body) % 4)
    length = struct.pack(order + "I", len(body) + 12)
    return struct.pack(order + "I", kind) + length + body + length


def section(order, version=(1, 0)):
    return block(order, 0x0A0D0D0A, struct.pack(order + "IHHq", 0x1A2B3C4D, *version, -1))


def interface(order, link=1, snap_length=0, resolution=6, offset=0):
    options = struct.pack(order + "HH5s3xHHB3xHHq", 2, 5, b"wlan0", 9, 1, resolution, 14, 8, offset)
    return block(order, 1, struct.pack(order + "HHI", link, 0, snap_length) + options)


def enhanced(order, number, ticks, frame):
    head = struct.pack(order + "5I", number, *divmod(ticks, 2**32), len(frame), len(frame))
    return block(order, 6, head + frame)


MIXED = b"".join(
    [
        section("<"),
        interface("<", snap_length=5),
        interface("<", link=101, resolution=9, offset=-100),
        enhanced("<", 1, 1_700_000_100_250_000_000, b"nano"),
        block("<", 3, struct.pack("<I", 60) + b"short"),
        block("<", 0xBAD, b"a custom block"),
        section(">", (1, 2)),
        interface(">", link=113, resolution=0x80 | 10, offset=7),
        block(">", 2, struct.pack(">HH4I", 0, 9, 0, 1536, 3, 3) + b"old"),
        enhanced(">", 0, 256, b""),
    ]
)
PLAIN = pcap([(second, 0, bytes([second]) * second) for second in range(12)])


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("captures") / "capture"

    def read(content, read_size=capture.READ_SIZE):
        path.write_bytes(content)
        reader = read_capture(path)
        with mock.patch.object(capture, "READ_SIZE", read_size):
            return reader, contents(reader)

    return read


def contents(reader):
    return [
        (pytest.approx(record["time"], abs=5e-7, rel=0), record["link"], frames.frame(position))
        for frames in list(reader)
        for position, record in enumerate(frames.records)
    ]


def frames_of(packets):
    return [frame for _, _, frame in packets]


@given(
    packets=st.lists(st.tuples(st.integers(0, 2**32 - 1), st.integers(0, 999_999), st.binary(max_size=90))),
    order=st.sampled_from("<>"),
    kind=st.sampled_from([(0xA1B2C3D4, 1e6, b""), (0xA1B23C4D, 1e9, b""), (0xA1B2CD34, 1e6, bytes(8))]),
    pack=st.sampled_from([bytes, gzip.compress]),
    read_size=st.integers(1, 300),
)
def test_pcap_gives_back_what_was_written(read, packets, order, kind, pack, read_size):
    magic, ticks_per_s, extra = kind
    content = pack(pcap(packets, order, magic, 0x2400_0071, extra))
    reader, found = read(content, read_size)
    assert found == [(seconds + ticks / ticks_per_s, 113, frame) for seconds, ticks, frame in packets]
    assert (reader.packets, reader.problem, reader.bytes_read) == (len(packets), None, len(content))


@pytest.mark.parametrize("read_size", [1, 13, 4096])
def test_pcapng_sections_interfaces_and_block_kinds(read, read_size):
    reader, found = read(MIXED, read_size)
    assert found == [
        (1_700_000_000.25, 101, b"nano"),
        (1_700_000_000.25, 1, b"short"),
        (8.5, 113, b"old"),
        (7.25, 113, b""),
    ]
    assert reader.problem is None


@pytest.mark.parametrize("read_size", [1, 4096])
@pytest.mark.parametrize("version", [(2, 0), (1, 1)])
def test_a_section_of_an_unknown_version_is_left_out_and_named(read, version, read_size):
    unknown = section(">", version) + block(">", 1, b"") + enhanced(">", 0, 0, b"of another form")
    reader, found = read(MIXED + unknown + MIXED, read_size)
    assert frames_of(found) == 2 * frames_of(read(MIXED)[1])
    assert "version {}.{} was left out".format(*version) in reader.problem


@pytest.mark.parametrize(("content", "boundaries"), [(PLAIN, 12), (MIXED, 9)], ids=["pcap", "pcapng"])
def test_a_cut_anywhere_keeps_the_packets_before_it(read, content, boundaries):
    whole = frames_of(read(content)[1])
    counts, unnoticed = [], 0
    for size in range(4, len(content)):
        reader, found = read(content[:size])
        assert frames_of(found) == whole[: len(found)]
        assert reader.damage is None
        counts.append(len(found))
        unnoticed += not reader.cut_off
    assert set(counts) == set(range(len(whole)))
    assert unnoticed == boundaries


def test_cut_and_corrupt_gzip(read):
    noise = np.random.default_rng(0)
    packed = gzip.compress(pcap([(0, 0, noise.bytes(100)) for _ in range(1000)]))
    reader, found = read(packed[: len(packed) // 2])
    assert 480 < len(found) <= 500
    assert reader.problem == f"cut off after {len(found)} packets"
    reader, found = read(packed[:-8] + bytes(8))
    assert len(found) == 1000
    assert "gzip data is corrupt" in reader.problem


@pytest.mark.parametrize(
    ("content", "kept", "cause"),
    [
        (PLAIN + b"\xff" * 40, 12, "length is impossible"),
        (MIXED + enhanced(">", 1, 0, b"x"), 4, "interface that was never described"),
        (MIXED + block(">", 6, struct.pack(">5I", 0, 0, 0, 9, 9)), 4, "does not fit"),
        (MIXED + enhanced(">", 0, 0, b"x")[:-1] + b"\0", 4, "length is impossible"),
        (MIXED + bytes(64), 4, "length is impossible"),
        (MIXED + block("<", 0x0A0D0D0A, bytes(16)), 4, "byte-order mark"),
        (MIXED + block(">", 1, struct.pack(">HHIHHI", 1, 0, 0, 9, 4, 9)), 4, "time unit or offset"),
        (PLAIN[:4] + b"\3" + PLAIN[5:], 0, "unknown pcap version 3.4"),
        (pcap([], link=0x0224_0002), 0, "impossible link type"),
    ],
    ids=range(9),
)
def test_damage_is_named_and_keeps_what_came_before(read, content, kept, cause):
    reader, found = read(content)
    assert len(found) == kept
    assert cause in reader.problem
    assert not reader.cut_off


@given(
    content=st.sampled_from([PLAIN, MIXED]),
    edits=st.lists(st.tuples(st.integers(4, 400), st.integers(0, 40) | st.integers(0, 255)), max_size=6),
    size=st.integers(4, 500),
)
def test_mangled_files_never_read_out_of_bounds(content, edits, size):
    buffer = np.frombuffer(content, np.uint8).copy()
    for position, byte in edits:
        buffer[position % len(buffer)] = byte
    buffer = buffer[:size]
    # Uncompiled, every index is checked.
    names = ("_u16", "_u32", "_describe", "_find_pcap_records", "_find_packet_blocks")
    interpreted = {name: getattr(capture_formats, name).py_func for name in names}
    as_records = {
        name: np.dtype((np.record, getattr(capture_formats, name))) for name in ("FRAME", "_INTERFACE_ROW")
    }
    with mock.patch.multiple(capture_formats, **interpreted, **as_records):
        checked = capture_formats.format_of(content[:4]).find(buffer)
    records, used, damage, _ = capture_formats.format_of(content[:4]).find(buffer)
    assert (len(records), used, damage) == (len(checked.records), checked.used, checked.damage)
    assert np.all((records["size"] >= 0) & (records["start"] + records["size"] <= used))
    assert np.all(records["wire_size"] >= records["size"])
    assert np.all(np.isfinite(records["time"]))
    assert used <= len(buffer)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "is empty"),
        (b"0,tcp,http", "not a pcap"),
        (gzip.compress(b"text"), "not a pcap"),
        (b"\x1f?", "gzip"),
    ],
    ids=range(4),
)
def test_other_files_are_refused(tmp_path, content, cause):
    path = tmp_path / "looks-like.pcap"
    path.write_bytes(content)
    assert not is_capture(path)
    with pytest.raises(FloodwardError, match=cause):
        list(read_capture(path))


@pytest.mark.parametrize("content", [PLAIN, gzip.compress(MIXED)], ids=["pcap", "pcapng.gz"])
def test_a_pipe_reads_like_a_file(read, tmp_path, content):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)

    def trickle():
        with pipe.open("wb", buffering=0) as end:
            for byte in content:
                end.write(bytes([byte]))

    threading.Thread(target=trickle, daemon=True).start()
    reader, expected = read(content)
    assert is_capture(reader.path)
    assert frames_of(contents(read_capture(pipe))) == frames_of(expected)


def test_written_files_read_back(tmp_path):
    timed = [(1_700_000_000.000001, b"first"), (0.9999999, b""), (2.5, bytes(9000))]
    write_pcap(tmp_path / "out", [ethernet_frames(part) for part in ([], timed[:1], timed[1:])])
    assert contents(read_capture(tmp_path / "out")) == [(time, 1, frame) for time, frame in timed]
    write_pcap(tmp_path / "out", [])
    assert contents(read_capture(tmp_path / "out")) == []


def test_writing_refuses_what_pcap_cannot_hold(tmp_path):
    frames = ethernet_frames([(0, b"a"), (1, b"b")])
    frames.records["link"][1] = 101
    with pytest.raises(FloodwardError, match="link type"):
        write_pcap(tmp_path / "out", [frames])
    with pytest.raises(FloodwardError, match="1970"):
        write_pcap(tmp_path / "out", [ethernet_frames([(-1, b"a")])])


def test_format_samples_give_their_counts_and_lengths(data):
    with (data / "captures/INDEX.tsv").open() as index:
        samples = [row for row in csv.DictReader(index, delimiter="\t") if row["label"] == "format"]
    assert len(samples) == 70
    for sample in samples:
        reader = read_capture(data / "captures" / sample["path"])
        times = [time for frames in reader for time in frames.records["time"]]
        assert (reader.packets, reader.problem) == (int(sample["packets"]), None), sample["path"]
        if sample["seconds"] != "n/a":
            assert np.ptp(times) == pytest.approx(float(sample["seconds"]), abs=1e-6), sample["path"]
