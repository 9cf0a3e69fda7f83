"""Text, forms and JSON of any length to named values, a piece at a time.

A value longer than WINDOW is given in overlapping parts, so padding hides nothing and memory stays bounded.
"""

import json
import re
from typing import Protocol

from floodward.xss.fields import Field, split_form

WINDOW = 16384
OVERLAP = 1024
LONGEST_NAME = 128

FIELD_NAME = re.compile(rb"[\w.\[\]%+$:-]+=")
_CONTROLS = bytes(set(range(32)) - set(b"\t\n\f\r"))
_CONTROLS_IN_A_FILE = 16
_TEXT_PER_STRAY = 12
_ENCODED_PAIR = re.compile(rb"[\w.\[\]-]+=(?=.*%)[\w.%+()/*!~-]+")
# Random bytes show one of these about once in 50 GB.
_SIGNS_OF_TEXT = re.compile(rb"""[ -~]{28}|<script|script:|[\s"'/]on[a-z]{4,32}\s*=""", re.IGNORECASE)
_NOT_TEXT = re.compile("[\0-\x08\x0b\x0e-\x1f\ufffd]")
# Numbers and punctuation; then a whole string, or else all the rest.
_JSON_PIECE = re.compile(rb'([\w\s\[\]{},:.+-]*)(?:("[^"\\]*(?:\\.[^"\\]*)*")|(.*))', re.DOTALL)
_COLON, _BACKSLASH = b":\\"


class Unreadable(Exception):
    """A request that no healthy client sends, and that a server might read otherwise than we can."""


class Reader(Protocol):
    @property
    def size(self) -> int:
        """The bytes that it holds."""

    def feed(self, data: bytes) -> list[Field]:
        """The values that are now complete."""

    def flush(self) -> list[Field]:
        """The unfinished value too, since the server may take this for the end. More may still be fed."""


def is_legible(value: bytes) -> bool:
    """The model knows text. Shown enough random bytes, it would find an attack in them."""
    strays = len(_NOT_TEXT.findall(value.decode(errors="replace")))
    return strays <= len(value) // _TEXT_PER_STRAY or bool(_SIGNS_OF_TEXT.search(value))


def count_controls(data: bytes) -> int:
    return len(data) - len(data.translate(None, _CONTROLS))


def _tail(value: bytes) -> bytes:
    """Its last OVERLAP bytes, from a tag's start if one is near: half a tag looks like a break-out."""
    if len(value) <= OVERLAP:
        return value
    starts = (value.rfind(mark, -2 * OVERLAP, -OVERLAP) for mark in (b"<", b"%3C"))
    return value[start:] if (start := max(starts)) >= 0 else value[-OVERLAP:]


def shortened_pair(pair: bytes) -> bytes:
    """What must be remembered of a name and value that have been judged, in case they go on."""
    if len(pair) <= OVERLAP:
        return pair
    name = FIELD_NAME.match(pair[:LONGEST_NAME])
    kept = name[0] if name else b""
    return kept + _tail(pair[len(kept) :])


class _Buffered:
    _buffer = b""
    _left_over = 0

    @property
    def size(self) -> int:
        return len(self._buffer)

    def feed(self, data: bytes) -> list[Field]:
        self._buffer += data
        if len(self._buffer) < min(2 * self._left_over, WINDOW):
            return []  # searching a long value again at every segment would take quadratic time
        fields = self._take_complete()
        if len(self._buffer) >= WINDOW:
            fields += self._take_unfinished()
        self._left_over = len(self._buffer)
        return fields

    def flush(self) -> list[Field]:
        fields = self._take_complete() if len(self._buffer) > self._left_over else []
        if self._buffer:
            fields += self._take_unfinished()
        self._left_over = len(self._buffer)
        return fields

    def _take_complete(self) -> list[Field]:
        return []

    def _take_unfinished(self) -> list[Field]:
        raise NotImplementedError


class Text(_Buffered):
    def __init__(self, name: bytes) -> None:
        self._name = name[:LONGEST_NAME]

    def _take_unfinished(self) -> list[Field]:
        value = self._buffer.replace(b"\0", b"")  # which leaves the ASCII of UTF-16
        self._buffer = _tail(value)
        return [(self._name, value)] if is_legible(value) else []


class Form(_Buffered):
    """Tools label any file as a form, and firmware holds web pages. So binary data is read warily."""

    _controls = 0
    _start = b""

    def feed(self, data: bytes) -> list[Field]:
        if self._controls < _CONTROLS_IN_A_FILE:
            self._controls += count_controls(data)
        if len(self._start) < LONGEST_NAME:
            self._start += data[:LONGEST_NAME]
        return super().feed(data)

    def flush(self) -> list[Field]:
        fields, last = super().flush(), self._buffer
        if self._controls >= _CONTROLS_IN_A_FILE and FIELD_NAME.match(last) and last.isascii():
            fields += [] if count_controls(last) else split_form(last)
        return fields

    def _take_complete(self) -> list[Field]:
        complete, _, self._buffer = self._buffer.rpartition(b"&")
        return self._fields(complete) if complete else []

    def _take_unfinished(self) -> list[Field]:
        pair, self._buffer = self._buffer, shortened_pair(self._buffer)
        return self._fields(pair)

    def _fields(self, form: bytes) -> list[Field]:
        if not self._controls and form.isascii():
            return split_form(form)
        pairs = form.split(b"&")
        if self._controls < _CONTROLS_IN_A_FILE:
            pairs = [pair for pair in pairs if FIELD_NAME.match(pair) or is_legible(pair)]
        elif FIELD_NAME.match(self._start):
            pairs = [pair for pair in pairs if FIELD_NAME.match(pair) and is_legible(pair)]
        else:
            pairs = list(filter(_ENCODED_PAIR.fullmatch, pairs))
        return split_form(b"&".join(pairs))


class Json(_Buffered):
    """Every string, under the last key before it. From where it stops being JSON, the rest is a form."""

    _name = _last = b"body"
    _form: Form | None = None

    @property
    def size(self) -> int:
        return (self._form.size if self._form else 0) + len(self._buffer)

    def feed(self, data: bytes) -> list[Field]:
        return self._form.feed(data) if self._form else super().feed(data)

    def flush(self) -> list[Field]:
        return super().flush() + (self._form.flush() if self._form else [])

    def _take_complete(self) -> list[Field]:
        buffer, fields, name, last = self._buffer, [], self._name, self._last
        for between, string, rest in _JSON_PIECE.findall(buffer):
            if _COLON in between:
                name = last
            if string:
                last = string[1:-1]
                if not last.isalnum():
                    fields.append((name, _unescaped(last) if _BACKSLASH in last else last))
            elif rest:
                break
        self._name, self._last, self._buffer = name[:LONGEST_NAME], last[:LONGEST_NAME], rest
        if rest and not rest.startswith(b'"'):
            self._form, self._buffer = Form(), b""
            fields += self._form.feed(between + rest)
        return fields

    def _take_unfinished(self) -> list[Field]:
        value = self._buffer[1:]
        if len(value) > OVERLAP:
            self._buffer = b'"' + _tail(value).lstrip(b'\\"')  # never from the middle of an escape
        return [(self._name, _unescaped(value))] if value and is_legible(value) else []


def _unescaped(string: bytes) -> bytes:
    try:
        text: str = json.loads(f'"{string.decode(errors="replace")}"', strict=False)
    except ValueError:
        return string
    return text.encode(errors="replace")
