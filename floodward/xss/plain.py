"""Passing over values that hold neither syntax nor an encoding of it, as most do, before any is decoded.

The kernels call nothing outside this file, which keys their cache.
"""

import re
import string

import numpy as np

from floodward.kernel import Array, kernel, specialised, step

_WORD = (string.ascii_letters + string.digits).encode()
# Bytes of overlong, full-width and invisible characters, and `<` with its top bit set.
_DISGUISES = b"\xc0\xe0\xf0\xef\xe2\xad\xbc"
_PERCENT, _PLUS, _COLON, _EQUALS, _CAPITAL_A, _OPENING_BRACKET, _CLOSING_BRACKET = b"%+:=A[]"
_BASE64 = re.compile(rb"[\w/-]+={1,2}")


def _table(members: bytes) -> Array:
    return np.isin(np.arange(256), list(members))


_IS_PLAIN = _table(_WORD + b"_ .,/@!?~|^$#[]+-:" + bytes(range(128, 256)).translate(None, _DISGUISES))
_IS_IN_NAME = _table(_WORD + b"_.[]-")
_IS_BLANK = _table(string.whitespace.encode())
# Every scheme that runs script ends in one of these letters.
_ENDS_NO_SCHEME = _table(_WORD.translate(None, b"aAtT"))
_HEX_DIGIT = np.array([int(chr(byte), 16) if chr(byte) in string.hexdigits else -1 for byte in range(256)])


@step
def _unquoted(text: bytes, at: int, stop: int) -> tuple[int, int]:
    """The byte that stands or is percent-encoded here, and where the next one begins."""
    if text[at] == _PERCENT and at + 2 < stop:
        high, low = _HEX_DIGIT[text[at + 1]], _HEX_DIGIT[text[at + 2]]
        if high >= 0 and low >= 0:
            return 16 * high + low, at + 3
    return text[at], at + 1


@step
def _is_plain(text: bytes, at: int, stop: int) -> bool:
    previous = 0
    while at < stop:
        byte, at = _unquoted(text, at, stop)
        may_be_scheme = byte == _COLON and not _ENDS_NO_SCHEME[previous]
        may_be_utf_7 = byte == _CAPITAL_A and previous == _PLUS
        if may_be_scheme or may_be_utf_7 or not _IS_PLAIN[byte]:
            return False
        previous = byte
    return True


@step
def _end_of_name(form: bytes, at: int, stop: int) -> int:
    while at < stop and _IS_BLANK[form[at]]:
        at += 1
    while at < stop:
        byte, following = _unquoted(form, at, stop)
        if not (_IS_IN_NAME[form[at]] or byte in (_OPENING_BRACKET, _CLOSING_BRACKET)):
            break
        at = following
    return at


@kernel
def _is_all_plain(text: bytes) -> bool:
    return _is_plain(text, 0, len(text))


@kernel
def _next_suspect_pair(form: bytes, start: int, separator: int) -> tuple[int, int, bool]:
    """Where the next pair that is not plain starts and stops, and whether its name is. Zeros if none."""
    while start < len(form):
        stop = start
        while stop < len(form) and form[stop] != separator:
            stop += 1
        at = _end_of_name(form, start, stop)
        if at < stop and not (form[at] == _EQUALS and _is_plain(form, at + 1, stop)):
            return start, stop, form[at] == _EQUALS
        start = stop + 1
    return 0, 0, False


# Numba takes longer to work out the types than to read a value.
is_all_plain = specialised(_is_all_plain, b"")
next_suspect_pair = specialised(_next_suspect_pair, b"", 0, 0)


def is_plain(value: bytes) -> bool:
    """Whether a value, as on the wire, is cleared. Base64 is too: its `=` has nothing to assign."""
    return is_all_plain(value) or (value[-1] == _EQUALS and _BASE64.fullmatch(value) is not None)
