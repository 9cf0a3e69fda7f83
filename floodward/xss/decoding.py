"""Undoing every encoding that a server or a browser might undo, however they are stacked."""

import base64
import html
import re
import unicodedata

# Repeats of one encoding go in a single round, so only a stack of different ones takes many.
MAX_ROUNDS = 12

_REPEATED_PERCENT = re.compile(r"%(?:25)+")
_REPEATED_AMPERSAND = re.compile(r"&(?:amp;|#0*38;|#x0*26;)+", re.IGNORECASE)
_PERCENT_RUN = re.compile(r"(?:%[0-9a-fA-F]{2})+")
# Python's decoder raises on thousands of digits, and browsers skip any number of zeros.
_ENTITY_DIGITS = re.compile(r"(&#)0*([0-9]{1,8})[0-9]*")
_ESCAPE = re.compile(
    r"""%[uU](?P<percent>[0-9a-fA-F]{4})
    | (?<!\\)\\+(?:
        [uU]\{0*(?P<braced>[0-9a-fA-F]{1,5})\}
        | [uU](?P<unicode>[0-9a-fA-F]{4})
        | [xX](?P<byte>[0-9a-fA-F]{2})
        | (?P<octal>0[4-7][0-7]|1[0-7]{2}|(?:7[46]|4[27]|5[01])(?!\ ?\\[2-7]))  # not amid CSS escapes
        | 0{0,4}(?P<css>[2-7][0-9a-fA-F])\ ?
        | (?P<slash>/)
        | (?P<space>[nrt])
    )""",
    re.VERBOSE,
)
_BASE64 = re.compile(r"(;\s{0,9}base64\s{0,9},)\s*([A-Za-z0-9+/]{8,})=*", re.IGNORECASE)
_BINARY_TYPE = re.compile(r"data:(?:image/(?!svg)|audio/|video/|font/|application/(?:pdf|zip|octet))[\w.-]*$")
_UTF_7 = re.compile(r"\+A[C-H][A-Za-z0-9]+-")
# What lenient decoders make of bytes that are not UTF-8: overlong forms, and ASCII with the top bit set.
_OVERLONG = re.compile(rb"(?:\xc0|\xe0\x80|\xf0\x80\x80)([\x80-\xbf])")
_STRAY_BYTES = {0xDC00 + byte: byte for byte in range(0x80, 0x100)} | {0xDCBC: ord("<"), 0xDCBE: ord(">")}
_INVISIBLE = re.compile("[\0\u00ad\u200b-\u200f\u202a-\u202e\u2060\ufeff]")
# Small and full-width forms, which some servers fold into ASCII.
_WIDE = re.compile("[\u017f\ufe50-\ufe6b\uff01-\uff5e]+")


def _text(raw: bytes) -> str:
    try:
        return raw.decode()
    except UnicodeDecodeError:
        shortest = _OVERLONG.sub(lambda found: bytes([found[1][0] & 0x3F]), raw)
        return shortest.decode(errors="surrogateescape").translate(_STRAY_BYTES)


def _unescaped(found: re.Match[str]) -> str:
    form = str(found.lastgroup)
    if form in ("slash", "space"):
        return "/" if form == "slash" else "\n"
    return chr(int(found[form], 8 if form == "octal" else 16))


def _from_base64(found: re.Match[str]) -> str:
    digits = found[2][:-1] if len(found[2]) % 4 == 1 else found[2]
    content = base64.b64decode(digits + "==")
    # Pictures and fonts stay as they are: their bytes would read as noise.
    media_type = found.string[max(found.start() - 40, 0) : found.start()].lower()
    # The end of the digits stays, since it may be no base64 at all, but `/onerror=`.
    return (
        found[0]
        if _BINARY_TYPE.search(media_type)
        else f",{_text(content)} {found[0][len(found[1]) :][-40:]}"
    )


def _from_utf_7(found: re.Match[str]) -> str:
    text = found[0].encode().decode("utf-7", "replace")
    return text if text.isascii() else found[0]


def _decode_once(text: str) -> str:
    if "%" in text:
        text = _REPEATED_PERCENT.sub("%", text)
        text = _PERCENT_RUN.sub(lambda run: _text(bytes.fromhex(run[0].replace("%", ""))), text)
    if "&" in text:
        text = html.unescape(_ENTITY_DIGITS.sub(r"\1\2", _REPEATED_AMPERSAND.sub("&", text)))
    if "\\" in text or "%" in text:
        text = _ESCAPE.sub(_unescaped, text)
    if "+A" in text:
        text = _UTF_7.sub(_from_utf_7, text)
    if ";" in text:
        text = _BASE64.sub(_from_base64, text)
    if "\0" in text or not text.isascii():
        text = _WIDE.sub(lambda run: unicodedata.normalize("NFKC", run[0]), _INVISIBLE.sub("", text))
    return text


def decode(value: bytes) -> str:
    """A value's text, in lower case. A plus becomes a space, since either may stand for the other."""
    text = _text(value)
    for _ in range(MAX_ROUNDS):
        text, before = _decode_once(text), text
        if text == before:
            break
    return text.lower().replace("+", " ")
