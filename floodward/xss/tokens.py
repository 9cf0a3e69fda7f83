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
_SPACES = re.compile(r"[\s\0-\x1f\x7f]+")
_HOST = re.compile(r"(?:\b(?:https?|ftps?|wss?|rtsp):)?//[a-z0-9-]+(?:\.[a-z0-9-]+)+(?::[0-9]+)?")
_FOREIGN_LETTERS = re.compile(r"[^\0-\x7f]+")
_NUMBER = re.compile(r"[0-9]+")
# Padding: only the ends of a long word, of a run of words, or of a repetition say anything.
_LONG_WORD = re.compile(r"(\w{12})\w{5,}(\w{4})", re.ASCII)
_RUN_OF_WORDS = re.compile(r"\b(\w+ \w+ )(?:\w+ )+(\w+ \w+)", re.ASCII)
_REPETITION = re.compile(r"(.{1,4}?)\1\1\1\1+")
_COMMENT = re.compile(r"/\*.*?(?:\*/|$)", re.DOTALL)
_FOREIGN_WORD = re.compile(r"\b(?=\w*X)\w+")
# A space between two words goes without saying; beside punctuation it tells prose from code.
_TOKEN = re.compile(r"\w+|</|//|/\*|\*/|[^\w ]|(?<!\w) | (?!\w)", re.ASCII)


def _ends(found: re.Match[str]) -> str:
    return found[1] + found[2]


def generalise(decoded: str) -> str:
    """ASCII in which hosts, numbers and words in other scripts all look alike, and padding is short."""
    text = _SCHEME.sub(lambda scheme: _BLANKS.sub("", scheme[0]), decoded) if ":" in decoded else decoded
    text = _SPACES.sub(" ", text)
    # Decoded text is in lower case, which leaves capitals free to stand for whole kinds of things.
    text = _HOST.sub("//DOMAIN", text) if "//" in text else text
    text = _NUMBER.sub("0", text if text.isascii() else _FOREIGN_LETTERS.sub("X", text))
    text = _RUN_OF_WORDS.sub(_ends, _LONG_WORD.sub(_ends, text))
    text = _REPETITION.sub(lambda found: 3 * found[1], text)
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
