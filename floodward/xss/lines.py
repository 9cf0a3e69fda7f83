"""Files with a value on each line."""

import io
from collections.abc import Iterator

from bs4.dammit import EncodingDetector

from floodward.xss.judge import MAX_VALUE_BYTES


def read_lines(file: io.BufferedReader) -> Iterator[bytes]:
    """Each line without its end. Bytes that are not text pass as they are, as they would on the wire."""
    start = file.peek(4)
    _, marked = EncodingDetector.strip_byte_order_mark(start)
    encoding = {None: "utf-8", "utf-8": "utf-8-sig"}.get(marked) or str(marked)[:-2]
    errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
    # Attacks hide behind a lone carriage return, so it ends a line only where nothing else does.
    line_end = "\r" if b"\r" in start[:-1] and b"\n" not in start else "\n"
    text = io.TextIOWrapper(file, encoding, errors, newline=line_end)
    while line := text.readline(MAX_VALUE_BYTES + 2):
        yield line.rstrip("\r\n").encode(errors="surrogateescape")
