"""A request's line and headers to named values.

httptools reads a head that arrives whole and well formed. Small servers act on much that it refuses, so any
other is taken a line at a time.
"""

import re

from httptools import HttpParserError, HttpParserUpgrade, HttpRequestParser

from floodward.web.values import LONGEST_NAME, OVERLAP, WINDOW, Unreadable, is_legible, shortened_pair, tail
from floodward.xss.fields import Field, split_form, split_url

LONGEST_FRAMING = 1024
_SHOWN = 256
_LINE_FEED = ord("\n")

_FRAMING = frozenset(
    [b"content-length", b"content-type", b"content-encoding", b"transfer-encoding", b"upgrade"]
)
_WANTED = _FRAMING | {b"cookie", b"referer", b"user-agent", b"host"}
_HEADER = re.compile(rb"([\w-]{1,%d})[ \t]*:" % LONGEST_NAME)
# Small servers read past any other semicolon, and scripts are full of them.
_NEXT_COOKIE = re.compile(rb";(?=[ \t]{0,8}[\w.%$:@\[\]-]{1,128}=)")
_VERSION = re.compile(rb"\sHTTP/[\d.]{1,3}\Z", re.IGNORECASE)


class Request:
    """What is known of one request. Its `on_` methods are httptools' callbacks."""

    __slots__ = ("fields", "framing", "host", "is_reported", "method", "target")
    # httptools takes longer to miss a callback than to read a header.
    on_message_begin = on_headers_complete = on_body = on_message_complete = None
    on_chunk_header = on_chunk_complete = None

    def __init__(self) -> None:
        self.method = self.target = self.host = b""
        self.framing: dict[bytes, bytes] = {}  # the headers that say how to read the body
        self.fields: list[Field] = []  # not judged yet
        self.is_reported = False

    @property
    def summary(self) -> tuple[bytes, bytes, bytes]:
        return self.method, self.host, self.target.partition(b"?")[0]

    def on_url(self, target: bytes) -> None:
        self.target = self.target or target[:_SHOWN]
        self.fields += split_url(target)

    def on_header(self, name: bytes, value: bytes) -> None:
        if (name := name.lower()) not in _WANTED:
            return
        if name == b"user-agent":
            self.fields.append((b"User-Agent", value))
        elif name == b"cookie":
            for key, part in split_form(_NEXT_COOKIE.sub(b"\n", value), _LINE_FEED):
                self.fields.append((b"Cookie " + key, part))
        elif name == b"host":
            self.host = value[:_SHOWN]
        elif name == b"referer":
            for _, part in split_url(value):
                self.fields.append((b"Referer", part))
        elif value := value.strip():
            if (known := self.framing.setdefault(name, value)) != value:
                known = self.framing[name] = known + b"," + value
            if len(known) > LONGEST_FRAMING:
                raise Unreadable(f"a {name.decode()} header of over {LONGEST_FRAMING} bytes")


def read_whole(head: bytes) -> Request | None:
    request = Request()
    parser = HttpRequestParser(request)
    try:
        parser.feed_data(head)
    except HttpParserUpgrade:
        pass
    except HttpParserError:
        return None
    request.method = parser.get_method()
    return request if request.target else None


class Lines:
    """A head that comes in pieces, or is malformed."""

    def __init__(self) -> None:
        self.request = Request()
        self._line = b""
        self._is_first = True
        self._previous = b""  # the header that a folded line would continue

    @property
    def size(self) -> int:
        return len(self._line) + len(self._previous)

    def feed(self, data: bytes) -> bytes | None:
        """What follows the head, once it has ended."""
        at = 0
        while end := data.find(b"\n", at) + 1:
            line, self._line, at = (self._line + data[at : end - 1]).rstrip(b"\r"), b"", end
            if not line:
                return data[at:]
            self._previous, self._is_first = self._read(line), False
        self._line += data[at:]
        if len(self._line) >= WINDOW:
            self.flush()
        return None

    def flush(self) -> None:
        if self._line.strip(b"\r"):
            shortened = self._read(self._line)
            self._line = shortened if len(self._line) > OVERLAP else self._line
        else:
            self._line = self._line[:1]

    def _read(self, line: bytes) -> bytes:
        """Gives as much of the line as its continuation would need."""
        if self._is_first:
            return self._read_request_line(line)
        if line[0] in b" \t" and _HEADER.match(self._previous):
            if _HEADER.match(line.lstrip()):  # to some servers it is a header of its own
                self._read_header(line.lstrip())
            line = self._previous + line
        for part in line.split(b"\r"):
            kept = self._read_header(part)
        return kept

    def _read_header(self, line: bytes) -> bytes:
        if not (header := _HEADER.match(line)):
            if is_legible(line):
                self.request.fields.append((b"header", line))
            return tail(line)
        value = line[header.end() :]
        self.request.on_header(header[1], value.strip())
        return header[1] + b":" + tail(value)

    def _read_request_line(self, line: bytes) -> bytes:
        method, target = [*line.split(None, 1), b"", b""][:2]
        self.request.method = method[:LONGEST_NAME]
        self.request.fields.append((b"method", method))
        self.request.on_url(_VERSION.sub(b"", target.rstrip()))
        _, has_query, query = target.partition(b"?")
        rest = b"?" + shortened_pair(query.rpartition(b"&")[2]) if has_query else tail(target)
        return method[-OVERLAP:] + b" " + rest
