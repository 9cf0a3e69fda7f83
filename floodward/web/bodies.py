"""Request bodies. Small servers ignore the label on one, so its first bytes have a say in how it is read."""

import re
import zlib
from functools import lru_cache

from multipart import MultipartError, MultipartSegment, PushMultipartParser, parse_options_header

from floodward.web.values import (
    FIELD_NAME,
    OVERLAP,
    WINDOW,
    Form,
    Json,
    Reader,
    Text,
    Unreadable,
    count_controls,
)
from floodward.xss.fields import Field
from floodward.xss.plain import is_plain

# A compressed body may give the model this much to read, and this many times its own size.
UNPACKED_ALLOWANCE, UNPACKED_RATIO = 1 << 20, 32

_SNIFFED = 64
_FIELD_COST = 2  # in bytes of that allowance
_LEADING = b" \t\r\n&\xef\xbb\xbf"  # with UTF-8's byte order mark
_JSON = re.compile(rb'[\[\s]*(?:\{\s*|\[\s*)"')
_SMUGGLED_REQUEST = re.compile(rb"[A-Z]+ +/")
_COMPRESSION = re.compile(rb"gzip|deflate")
_GZIP_OR_ZLIB, _BARE_DEFLATE = 32 + zlib.MAX_WBITS, -zlib.MAX_WBITS
_ZLIB_STATE = 40_000


def is_packed(codings: bytes) -> bool:
    return bool(codings and _COMPRESSION.search(codings.lower()))


def body_reader(label: bytes, codings: bytes) -> Reader:
    """From the Content-Type, and the content and transfer codings."""
    layers = _COMPRESSION.findall(codings.lower()) if codings else []
    if len(layers) > 1:
        raise Unreadable("a body that is compressed twice")
    if not layers:
        return _Sniffed(label)
    formats = [_GZIP_OR_ZLIB] if layers == [b"gzip"] else [_GZIP_OR_ZLIB, _BARE_DEFLATE]
    # A server that does not unpack bodies reads the bytes as they are.
    return _EachOf([*(_Unpacked(one, _Sniffed(label)) for one in formats), Form()])


@lru_cache(64)
def _claims(label: bytes) -> tuple[bool, bool, bool]:
    """Whether a Content-Type says multipart, a form, and text."""
    kind = label.lower()
    is_text = b"json" in kind or b"text/plain" in kind or (b"xml" in kind and b"image/" not in kind)
    return (
        kind.startswith(b"multipart/") and b"urlencoded" not in kind,
        not kind or b"urlencoded" in kind,
        is_text,
    )


def _reader_for(label: bytes, start: bytes) -> Reader | None:
    """None for a file."""
    is_multipart, is_form, is_text = _claims(label)
    if is_multipart:
        boundary = parse_options_header(label.decode("latin-1"))[1].get("boundary", "").encode("latin-1")
        return _Multipart(boundary) if boundary and start.startswith(b"--" + boundary[:32]) else Form()
    if is_text and b"\0" in start and not FIELD_NAME.match(start):
        return Text(b"body")
    if not (is_text or (is_form and label)) and count_controls(start) > 1:
        return None
    if FIELD_NAME.match(start) or _SMUGGLED_REQUEST.match(start):
        return Form()
    if _JSON.match(start) or ((is_form or is_text) and start.startswith((b"{", b"[", b'"'))):
        return Json()
    if is_text or (is_form and start.startswith(b"<")):
        return Text(b"body")
    return Form() if is_form else None


class _Sniffed:
    def __init__(self, label: bytes) -> None:
        self._label = label
        self._start: bytes | None = b""  # until the reader is chosen
        self._reader: Reader | None = None

    @property
    def size(self) -> int:
        return self._reader.size if self._reader else 0

    def feed(self, data: bytes, ends: bool) -> list[Field]:
        if self._start is None:
            return self._reader.feed(data, ends) if self._reader else []
        start = self._start = (self._start + data).lstrip(_LEADING)
        is_sure = len(start) >= _SNIFFED
        reader = _reader_for(self._label, start[:_SNIFFED]) if is_sure or (ends and start) else None
        if is_sure:
            self._start, self._reader = None, reader
        return reader.feed(start, ends) if reader else []


class _EachOf:
    def __init__(self, readers: list[Reader]) -> None:
        self._readers = readers

    @property
    def size(self) -> int:
        return sum(reader.size for reader in self._readers)

    def feed(self, data: bytes, ends: bool) -> list[Field]:
        return [field for reader in self._readers for field in reader.feed(data, ends)]


class _Unpacked:
    def __init__(self, window_bits: int, reader: Reader) -> None:
        self._window_bits = window_bits
        self._reader = reader
        self._zlib = zlib.decompressobj(window_bits)
        self._is_broken = False
        self._allowance = UNPACKED_ALLOWANCE

    @property
    def size(self) -> int:
        return _ZLIB_STATE + self._reader.size

    def feed(self, data: bytes, ends: bool) -> list[Field]:
        fields = []
        self._allowance = min(self._allowance, UNPACKED_ALLOWANCE) + UNPACKED_RATIO * len(data)
        while not self._is_broken and ((piece := self._unpack(data)) or data):
            every = self._reader.feed(piece, False)
            found = [field for field in dict.fromkeys(every) if not is_plain(field[1])]
            self._allowance -= _FIELD_COST * len(every) + sum(len(value) for _, value in found)
            if self._allowance < 0:
                raise Unreadable("a compressed body that unpacks to too much text")
            fields += found
            data = self._zlib.unconsumed_tail
            if self._zlib.eof:  # gzip may go on with another member
                data, self._zlib = self._zlib.unused_data, zlib.decompressobj(self._window_bits)
        return fields + self._reader.feed(b"", True) if ends else fields

    def _unpack(self, data: bytes) -> bytes:
        before = self._zlib.copy()
        try:
            return self._zlib.decompress(data, WINDOW)
        except zlib.error:
            self._is_broken = True
        # A server may use what comes before the damage, which a failed call throws away.
        unpacked = bytearray()
        try:
            for at in range(len(data)):
                unpacked += before.decompress(data[at : at + 1])
        except zlib.error:
            pass
        return bytes(unpacked)


class _Multipart:
    """Text fields, and the names of files. From where it is malformed, the rest is a form."""

    def __init__(self, boundary: bytes) -> None:
        self._boundary = boundary
        self._parser: PushMultipartParser | None = PushMultipartParser(boundary, header_charset="latin-1")
        self._reader: Reader | None = None
        self._recent = b""
        self._end_of_part = b""

    @property
    def size(self) -> int:
        return WINDOW + (self._reader.size if self._reader else 0)

    def feed(self, data: bytes, ends: bool) -> list[Field]:
        fields: list[Field] = []
        if self._parser and data:
            try:
                for event in self._parser.parse(data):
                    fields += self._follow(event)
            except MultipartError:
                fields += self._end_part()
                self._parser, self._reader, data = None, Form(), self._recent + data
            self._recent = (self._recent + data)[-OVERLAP:]
        return fields + self._reader.feed(b"" if self._parser else data, ends) if self._reader else fields

    def _follow(self, event: MultipartSegment | bytes | bytearray | None) -> list[Field]:
        if isinstance(event, MultipartSegment):
            name, file_name, label = (
                (text or "").encode("latin-1", "replace")
                for text in (event.name, event.filename, event.content_type)
            )
            is_text = not label or label.startswith(b"text/")
            self._reader = None if file_name else Text(name) if is_text else _Sniffed(label)
            self._end_of_part = b""
            return [(name, name), (name, file_name)]
        if event is None:
            return self._end_part()
        seen = self._end_of_part + event
        if b"\n--" + self._boundary in seen:
            raise MultipartError("a boundary after a bare line feed, which some servers accept")
        self._end_of_part = seen[-len(self._boundary) - 2 :]
        return self._reader.feed(bytes(event), False) if self._reader else []

    def _end_part(self) -> list[Field]:
        reader, self._reader = self._reader, None
        return reader.feed(b"", True) if reader else []
