"""Capture files: pcap and pcapng in, plain or gzipped, and pcap out."""

import gzip
import io
import struct
import zlib
from collections.abc import Buffer, Iterable, Iterator
from pathlib import Path

import numpy as np

from floodward import home
from floodward.errors import FloodwardError
from floodward.kernel import Array, kernel
from floodward.packets.batch import LINK_ETHERNET, Frames
from floodward.packets.capture_formats import MICROSECOND_MAGIC, PCAP_RECORD_SIZE, format_of

# Small enough that a batch is still in the processor's cache when it is parsed.
READ_SIZE = 1 << 20
_SNAP_LENGTH = 262144
_GZIP_ERRORS = (EOFError, gzip.BadGzipFile, zlib.error)


class _Gzip(gzip.GzipFile):
    def readinto1(self, buffer: Buffer) -> int:
        """GzipFile's loses what it has buffered if the next read fails, as at the end of a cut-off file."""
        return io.BufferedIOBase.readinto1(self, buffer)


def _unpacked(file: io.BufferedReader) -> io.BufferedIOBase:
    # A pipe promises only one byte to peek at, and no capture begins with gzip's first.
    return _Gzip(fileobj=file) if file.peek(1).startswith(b"\x1f") else file


class Capture:
    """The batches of one capture, and what reading has found so far.

    Iterating opens the file, and raises FloodwardError if it is no capture. A capture that is cut off or
    damaged gives every packet before that point and then sets `problem`.
    """

    def __init__(self, path: Path) -> None:
        self.path = path
        self.packets = 0
        self.bytes_read = 0  # of the file as it is stored; of what it unpacks to, for a pipe
        self.cut_off = False
        self.damage: str | None = None

    @property
    def problem(self) -> str | None:
        if self.damage:
            return f"damaged after {self.packets:,} packets: {self.damage}"
        return f"cut off after {self.packets:,} packets" if self.cut_off else None

    def __iter__(self) -> Iterator[Frames]:
        self.packets, self.bytes_read, self.cut_off, self.damage = 0, 0, False, None
        with self.path.open("rb") as file:
            for frames in self._batches(_unpacked(file)):
                self.packets += len(frames.records)
                if file.seekable():
                    self.bytes_read = file.tell()
                if len(frames.records):
                    yield frames

    def _batches(self, stream: io.BufferedIOBase) -> Iterator[Frames]:
        rest = self._extend(np.empty(0, np.uint8), stream, 4)
        layout = format_of(rest.tobytes())
        if layout is None:
            what = "is not a pcap or pcapng capture" if len(rest) else self.problem or "is empty"
            raise FloodwardError(f"{self.path}: {what}")
        while True:
            buffer = self._extend(rest, stream, READ_SIZE)
            at_end = len(buffer) < len(rest) + READ_SIZE
            records, used, damage, left_out = layout.find(buffer)
            yield Frames(buffer, records)
            rest = buffer[used:]
            if damage or at_end:
                self.damage = self.damage or damage
                self.cut_off = not self.damage and (self.cut_off or len(rest) > 0)
                self.damage = self.damage or left_out
                return

    def _extend(self, rest: Array, stream: io.BufferedIOBase, size: int) -> Array:
        """A new buffer with `rest` and the next `size` bytes, or as many as there are."""
        buffer = np.empty(len(rest) + size, np.uint8)
        buffer[: len(rest)] = rest
        filled = len(rest)
        try:
            # One read at a time, because gzip drops what it has unpacked in a call that fails.
            while filled < len(buffer) and (count := stream.readinto1(buffer.data[filled:])):
                filled += count
        except EOFError:
            self.cut_off = True
        except _GZIP_ERRORS as error:
            self.damage = f"the gzip data is corrupt ({error})"
        self.bytes_read += filled - len(rest)
        return buffer[:filled]


def read_capture(path: Path | str) -> Capture:
    """Read a file or pipe in batches of about a megabyte. Each batch owns its arrays."""
    return Capture(Path(path))


def is_capture(path: Path | str) -> bool:
    """Whether a file's content is a capture. False for a pipe, which a look would use up."""
    if not Path(path).is_file():
        return False
    with Path(path).open("rb") as file:
        try:
            return format_of(_unpacked(file).read(4)) is not None
        except _GZIP_ERRORS:
            return False


@kernel
def _interleave(headers: Array, buffer: Array, records: Array, output: Array) -> None:
    at = 0
    for position, record in enumerate(records):
        for byte in headers[position]:
            output[at] = byte
            at += 1
        for byte in buffer[record.start : record.start + record.size]:
            output[at] = byte
            at += 1


def _pcap_header(link: int) -> bytes:
    return struct.pack("<IHHiIII", MICROSECOND_MAGIC, 2, 4, 0, 0, _SNAP_LENGTH, link)


def _pcap_records(frames: Frames) -> Array:
    records = frames.records
    seconds, microseconds = np.divmod(np.rint(records["time"] * 1e6), 1e6)
    if not np.all((seconds >= 0) & (seconds < 2**32)):
        raise FloodwardError("a pcap file cannot hold a time before 1970 or after 2106")
    headers = np.column_stack([seconds, microseconds, records["size"], records["wire_size"]]).astype("<u4")
    output = np.empty(len(records) * PCAP_RECORD_SIZE + records["size"].sum(), np.uint8)
    _interleave(headers.view(np.uint8), frames.buffer, records, output)
    return output


def write_pcap(path: Path | str, batches: Iterable[Frames]) -> None:
    """Write frames of one link type, with times to the microsecond."""
    link = None
    with Path(path).open("wb") as file:
        home.give_to_caller(Path(path))
        for frames in batches:
            if not len(frames.records):
                continue
            if link is None:
                link = int(frames.records["link"][0])
                file.write(_pcap_header(link))
            if np.any(frames.records["link"] != link):
                raise FloodwardError(f"{path}: a pcap file cannot hold more than one link type")
            file.write(_pcap_records(frames).data)
        if link is None:
            file.write(_pcap_header(LINK_ETHERNET))
