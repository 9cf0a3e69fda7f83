"""Decoded text to the tokens that the model reads: generalising, tokenising and windows."""

import re
from collections.abc import Iterator

from floodward.xss.prefilter import SPACED_SCHEME

Tokens = tuple[str, ...]

# A quote and a bracket at the start of a value break out of something. Further on, they close its own tag.
START = "START"
WINDOW = 96
# Any run of WINDOW - STRIDE tokens lies whole in some window.
STRIDE = 64

_SCHEME = re.compile(SPACED_SCHEME)
_BLANKS = re.compile("[\0- ]+")
# Decoded text is in lower case, which leaves capitals free to stand for whole kinds of things.
_GENERALISATIONS = tuple(
    (re.compile(pattern), replacement)
    for pattern, replacement in (
        (r"[\s\0-\x1f\x7f]+", " "),
        (r"(?:\b(?:https?|ftps?|wss?|rtsp):)?//[a-z0-9-]+(?:\.[a-z0-9-]+)+(?::[0-9]+)?", "//DOMAIN"),
        (r"[^\0-\x7f]+", "X"),
        (r"[0-9]+", "0"),
        # Padding: only the ends of a long word, of a run of words, or of a repetition say anything.
        (r"(\w{12})\w{5,}(\w{4})", r"\1\2"),
        (r"\b(\w+ \w+ )(?:\w+ )+(\w+ \w+)", r"\1\2"),
        (r"(.{1,4}?)\1{4,}", r"\1\1\1"),
    )
)
_COMMENT = re.compile(r"/\*.*?(?:\*/|$)", re.DOTALL)
_FOREIGN_WORD = re.compile(r"\b(?=\w*X)\w+")
# A space between two words goes without saying; beside punctuation it tells prose from code.
_TOKEN = re.compile(r"\w+|</|//|/\*|\*/|[^\w ]|(?<!\w) | (?!\w)")


def generalise(decoded: str) -> str:
    """ASCII in which hosts, numbers and words in other scripts all look alike, and padding is short."""
    text = _SCHEME.sub(lambda scheme: _BLANKS.sub("", scheme[0]), decoded) if ":" in decoded else decoded
    for pattern, replacement in _GENERALISATIONS:
        text = pattern.sub(replacement, text)
    return (_FOREIGN_WORD.sub("X", text) if "X" in text else text).strip()


def tokenise(decoded: str) -> Tokens:
    return (START, *_TOKEN.findall(generalise(decoded)))


def windows(tokens: Tokens) -> Iterator[Tokens]:
    for start in range(0, max(len(tokens) - WINDOW + STRIDE, 1), STRIDE):
        yield tokens[start : start + WINDOW]


def readings(decoded: str) -> set[Tokens]:
    """Every window to be judged. Long comments can hold script apart, so it is read without them too."""
    tokens = tokenise(decoded)
    found = set(windows(tokens))
    if len(tokens) > WINDOW - STRIDE and "*/" in decoded:
        found.update(windows(tokenise(_COMMENT.sub("", decoded))))
    return found
