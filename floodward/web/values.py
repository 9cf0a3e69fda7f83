"""Text, forms and JSON of any length to named values, a piece at a time.

A value longer than WINDOW is given in overlapping parts, so padding hides nothing and memory stays bounded.
"""

import json
import re
from typing import Protocol

from floodward.xss.fields import Field, split_form
from floodward.xss.plain import is_all_plain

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
# What can stretch an escape or a word to any length, and still mean the same: zeros, `%2525`, and blanks.
_FILLERS = (rb"0|%30", rb"25", rb"[\s+]|%0[9aAcCdD]|%20|\\[nrt]")
_PADDING = re.compile(b"|".join(rb"((?:%s){8})(?:%s)+" % (filler, filler) for filler in _FILLERS))
_COLON, _BACKSLASH = b":\\"


class Unreadable(Exception):
    """A request that no healthy client sends, and that a server might read otherwise than we can."""


class Reader(Protocol):
    @property
    def size(self) -> int:
        """The bytes that it holds."""

    def feed(self, data: bytes, ends: bool) -> list[Field]:
        """The values that are now complete. If the server may take this for the end, the unfinished one too.

        More may be fed even then.
        """


def is_legible(value: bytes) -> bool:
    """The model knows text. Shown enough random bytes, it would find an attack in them."""
    strays = len(_NOT_TEXT.findall(value.decode(errors="replace")))
    return strays <= len(value) // _TEXT_PER_STRAY or bool(_SIGNS_OF_TEXT.search(value))


def count_controls(data: bytes) -> int:
    return len(data) - len(data.translate(None, _CONTROLS))


def tail(value: bytes) -> bytes:
    """Its last OVERLAP bytes, from a tag's start if one is near: half a tag looks like a break-out."""
    if len(value) <= OVERLAP:
        return value
    value = _PADDING.sub(lambda run: run[run.lastindex or 0], value)
    starts = (value.rfind(mark, -2 * OVERLAP, -OVERLAP) for mark in (b"<", b"%3C"))
    return value[start:] if (start := max(starts)) >= 0 else value[-OVERLAP:]


def shortened_pair(pair: bytes) -> bytes:
    """What must be remembered of a name and value that have been judged, in case they go on."""
    if len(pair) <= OVERLAP:
        return pair
    name = FIELD_NAME.match(pair[:LONGEST_NAME])
    kept = name[0] if name else b""
    return kept + tail(pair[len(kept) :])


class _Buffered:
    _buffer = b""
    _left_over = 0

    @property
    def size(self) -> int:
        return len(self._buffer)

    def feed(self, data: bytes, ends: bool) -> list[Field]:
        self._buffer += data
        if not ends and len(self._buffer) < min(2 * self._left_over, WINDOW):
            return []  # searching a long value again at every segment would take quadratic time
        fields = self._take(1 if ends else WINDOW)
        self._left_over = len(self._buffer)
        return fields

    def _take(self, enough: int) -> list[Field]:
        """The complete values, and the unfinished one if it has `enough` bytes."""
        raise NotImplementedError


class Text(_Buffered):
    def __init__(self, name: bytes) -> None:
        self._name = name[:LONGEST_NAME]

    def _take(self, enough: int) -> list[Field]:
        if len(self._buffer) < enough:
            return []
        value = self._buffer.replace(b"\0", b"")  # which leaves the ASCII of UTF-16
        self._buffer = tail(value)
        return [(self._name, value)] if is_legible(value) else []


class Form(_Buffered):
    """Tools label any file as a form, and firmware holds web pages. So binary data is read warily."""

    _controls = 0
    _start = b""

    def feed(self, data: bytes, ends: bool) -> list[Field]:
        if self._controls < _CONTROLS_IN_A_FILE:
            self._controls += count_controls(data)
        if len(self._start) < LONGEST_NAME:
            self._start += data[:LONGEST_NAME]
        fields, last = _Buffered.feed(self, data, ends), self._buffer
        if ends and self._controls >= _CONTROLS_IN_A_FILE and FIELD_NAME.match(last) and last.isascii():
            fields += [] if count_controls(last) else split_form(last)
        return fields

    def _take(self, enough: int) -> list[Field]:
        form = self._buffer
        complete, _, self._buffer = form.rpartition(b"&")
        if len(self._buffer) < enough:
            return self._fields(complete)
        self._buffer = shortened_pair(self._buffer)
        return self._fields(form)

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

    def feed(self, data: bytes, ends: bool) -> list[Field]:
        if self._form:
            return self._form.feed(data, ends)
        fields = _Buffered.feed(self, data, ends)
        return fields + self._form.feed(b"", ends) if self._form else fields

    def _take(self, enough: int) -> list[Field]:
        fields, name, last = [], self._name, self._last
        for between, string, rest in _JSON_PIECE.findall(self._buffer):
            if _COLON in between:
                name = last
            if string:
                last = string[1:-1]
                if not (last.isalnum() or is_all_plain(last)):
                    fields.append((name, _unescaped(last) if _BACKSLASH in last else last))
            elif rest:
                break
        self._name, self._last, self._buffer = name[:LONGEST_NAME], last[:LONGEST_NAME], rest
        if rest and not rest.startswith(b'"'):
            self._form, self._buffer = Form(), b""
            fields += self._form.feed(between + rest, False)
        elif len(rest) >= enough:
            fields += self._unfinished(rest[1:])
        return fields

    def _unfinished(self, value: bytes) -> list[Field]:
        if len(value) > OVERLAP:
            self._buffer = b'"' + tail(value).lstrip(b'\\"')  # never from the middle of an escape
        return [(self._name, _unescaped(value))] if value and is_legible(value) else []


def _unescaped(string: bytes) -> bytes:
    try:
        text: str = json.loads(f'"{string.decode(errors="replace")}"', strict=False)
    except ValueError:
        return string
    return text.encode(errors="replace")
