"""A client's byte stream to requests and their values. Whatever is not HTTP is passed over."""

import re

from httptools import HttpParserError, HttpRequestParser

from floodward.web.bodies import body_reader, is_packed
from floodward.web.heads import Lines, Request, read_whole
from floodward.web.values import OVERLAP, WINDOW, Reader, Unreadable
from floodward.xss.fields import Field

_METHODS = rb"(?:GET|POST|PUT|HEAD|DELETE|PATCH|OPTIONS)"
_BLANKS = bytes(range(33))
# Where a request is due, little is asked of it. Elsewhere it must not turn up in random bytes by chance.
_WHERE_DUE = re.compile(rb"%s\s|[a-z][\w-]{0,31}[ \t]+(?:/|https?://)" % _METHODS, re.IGNORECASE)
_TOO_SHORT_TO_TELL = re.compile(rb"[\w-]{0,32}(?:[ \t]{1,64}[\w:/]{0,7})?")
_METHOD_ANYWHERE = re.compile(rb"%s[ \t]+/" % _METHODS)
_VERSION_ANYWHERE = re.compile(rb"/(?<=[ \t][Hh][Tt][Tt][Pp]/)[01]\.")
_BLANK_LINE = re.compile(rb"(?:\A|\n)\r?\n")
_LONGEST_LENGTH = 19
_PACKED_AT_ONCE = 64  # bytes, which may unpack to a thousand times as many

Found = list[tuple[Request, list[Field]]]


class _Chunks:
    """httptools, set to read a chunked body. The `on_` methods are its callbacks."""

    def __init__(self, request: Request) -> None:
        self.on_header = request.on_header  # for trailers
        self.is_complete = False
        self._data: list[bytes] = []
        self._framing_size = 0

    def on_body(self, data: bytes) -> None:
        self._data.append(data)

    def on_message_complete(self) -> None:
        self.is_complete = True

    def parser(self) -> HttpRequestParser:
        parser = HttpRequestParser(self)
        parser.set_dangerous_leniencies(
            lenient_optional_cr_before_lf=True, lenient_spaces_after_chunk_size=True
        )
        parser.feed_data(b"POST / HTTP/1.1\r\nTransfer-Encoding: chunked\r\n\r\n")
        return parser

    def take(self, fed: int) -> bytes:
        data, self._data = b"".join(self._data), []
        self._framing_size = 0 if data else self._framing_size + fed
        if self._framing_size > WINDOW:
            raise Unreadable(f"over {WINDOW} bytes between two chunks")
        return data


class Requests:
    __slots__ = (
        "_body",
        "_chunks",
        "_found",
        "_is_due",
        "_is_packed",
        "_left",
        "_lines",
        "_pending",
        "_strays",
        "count",
        "is_midway",
        "request",
        "size",
        "unread",
    )

    def __init__(self) -> None:
        self.count = 0
        self.size = 0  # the bytes held
        self.is_midway = False
        self.unread = b""  # of the last feed, which reads only a little of a compressed body
        self.request: Request | None = None  # the latest
        self._found: Found = []
        self._is_due = True  # a request should begin here
        self._pending = b""  # in which one might
        self._lines: Lines | None = None
        self._body: Reader | None = None
        self._is_packed = False
        self._left = 0
        self._chunks: tuple[_Chunks, HttpRequestParser] | None = None
        # Bytes after a request that are not a request: to some servers they are more of its body.
        self._strays: tuple[Request, Reader] | None = None

    def feed(self, data: bytes) -> Found:
        """Raises Unreadable."""
        self.unread = b""
        if self._strays:
            self._read_strays(data)
        while data:
            if self._lines:
                data = self._read_lines(self._lines, data)
            elif not (self._body and self.request):
                data = self._seek(data)
            elif self._is_packed:
                rest = self._read_body(self.request, self._body, data[:_PACKED_AT_ONCE])
                data, self.unread = b"", rest + data[_PACKED_AT_ONCE:]
            else:
                data = self._read_body(self.request, self._body, data)
        return self._take()

    def flush(self) -> Found:
        """What is unfinished, since the client says that no more will come."""
        if self._lines:
            self._lines.flush()
        elif self._body and self.request:
            self.request.fields += self._body.feed(b"", True)
        return self._take()

    def _take(self) -> Found:
        part, strays = self._lines or self._body, self._strays
        if part or strays or self._pending:
            self.is_midway = bool(part or strays or self._is_due)
            self.size = len(self._pending) + (WINDOW if self._chunks else 0)
            self.size += (part.size if part else 0) + (strays[1].size if strays else 0)
        else:
            self.is_midway, self.size = False, 0
        self._set_aside()
        found, self._found = self._found, []
        return found

    def _set_aside(self) -> None:
        if (request := self.request) and request.fields:
            self._found.append((request, request.fields))
            request.fields = []

    def _begin(self, request: Request) -> None:
        if self.request:
            self._set_aside()
        self.request = request
        self.count += 1

    def _seek(self, data: bytes) -> bytes:
        data, self._pending = self._pending + data, b""
        if self._is_due:
            data = data.lstrip(_BLANKS)
        size = data.find(b"\r\n\r\n") + 4
        if size > 4 and (request := read_whole(data[:size])):
            self._begin(request)
            return self._end_head(request, data[size:])
        if self._is_due and not _WHERE_DUE.match(data):
            if _TOO_SHORT_TO_TELL.fullmatch(data):
                self._pending = data
                return b""
            self._is_due = False
            request = self.request
            if request and request.method != b"CONNECT" and b"upgrade" not in request.framing:
                self._begin_strays(request, data)
        if not self._is_due:
            if (start := _find_request(data)) is None:
                self._pending = data[data.rfind(b"\n") + 1 :][-OVERLAP:]
                return b""
            data = data[start:]
        self._lines = Lines()
        self._begin(self._lines.request)
        return data

    def _read_lines(self, lines: Lines, data: bytes) -> bytes:
        if (rest := lines.feed(data)) is None:
            return b""
        self._lines = None
        return self._end_head(lines.request, rest)

    def _end_head(self, request: Request, rest: bytes) -> bytes:
        self._is_due, self._strays = True, None
        if not (framing := request.framing):
            return rest
        codings, length = _codings(request), framing.get(b"content-length", b"0")
        self._is_packed = is_packed(codings)
        if codings and b"chunked" in framing.get(b"transfer-encoding", b"").lower():
            chunks = _Chunks(request)
            self._chunks, self._body = (chunks, chunks.parser()), _reader_of(request, codings)
            if b"content-length" in framing:  # by which some servers read the chunks as they are
                self._begin_strays(request, rest)
        elif not length.isdigit() or len(length) > _LONGEST_LENGTH:
            self._begin_strays(request, rest)
        elif left := int(length):
            self._left, self._body = left, _reader_of(request, codings)
        return rest

    def _read_body(self, request: Request, body: Reader, data: bytes) -> bytes:
        if self._chunks:
            chunks, parser = self._chunks
            # httptools does not say where a message ended, but it can only be at a blank line.
            size = blank.end() if (blank := _BLANK_LINE.search(data)) else len(data)
            try:
                parser.feed_data(data[:size])
            except HttpParserError:
                raise Unreadable("malformed chunks") from None
            content, is_complete = chunks.take(size), chunks.is_complete
        else:
            size = min(self._left, len(data))
            self._left -= size
            content, is_complete = data[:size], not self._left
        request.fields += body.feed(content, is_complete)
        if is_complete:
            self._body = self._chunks = None
        return data[size:]

    def _begin_strays(self, request: Request, data: bytes) -> None:
        if is_packed(codings := _codings(request)):
            raise Unreadable("a compressed body of unclear length")
        if not self._strays:
            self._strays = request, _reader_of(request, codings)
            self._read_strays(data)

    def _read_strays(self, data: bytes) -> None:
        if self._strays and data:
            request, reader = self._strays
            self._found.append((request, reader.feed(data, True)))


def _codings(request: Request) -> bytes:
    return request.framing.get(b"content-encoding", b"") + request.framing.get(b"transfer-encoding", b"")


def _reader_of(request: Request, codings: bytes) -> Reader:
    return body_reader(request.framing.get(b"content-type", b""), codings)


def _find_request(data: bytes) -> int | None:
    method, version = _METHOD_ANYWHERE.search(data), _VERSION_ANYWHERE.search(data)
    if version and not (method and method.start() < version.start()):
        return data.rfind(b"\n", 0, version.start()) + 1
    return method.start() if method else None
