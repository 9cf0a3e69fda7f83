"""Random text from the rules in attacks.txt and harmless.txt.

A line `§ name` opens a rule, and each line below it is one alternative, `3† ` making it three times as
likely. `«name»` stands for a draw from that rule, and `«name|url»` for one passed through a filter. A rule
whose name begins with a capital is drawn once for each value. `·` is a space, `¶` a line end, `∅` nothing.
After `§ name: `, the alternatives are single words, any number to a line.
"""

import base64
import html
import json
import re
import string
from collections.abc import Callable, Mapping, Sequence
from importlib import resources
from random import Random
from urllib.parse import quote, quote_plus

_REFERENCE = re.compile(r"«(\w+)(?:\|(\w+))?»")
_WEIGHT = re.compile(r"(?:(\d+)† )?(.*)")
_SIGNS = str.maketrans({"·": " ", "¶": "\n", "∅": None})
_FILTERS: dict[str, Callable[[str], str]] = {
    "url": lambda text: quote_plus(text, errors="replace"),
    "path": lambda text: quote(text, errors="replace"),
    "json": json.dumps,
    "xml": html.escape,
    "base64": lambda text: base64.b64encode(text.encode(errors="replace")).decode(),
    "codes": lambda text: ",".join(str(ord(letter)) for letter in text),
}
# Rules that are runs of random characters: the alphabet, and the least and the most of them.
_RUNS = {
    "letters": (string.ascii_lowercase, 1, 9),
    "digits": (string.digits, 1, 5),
    "hex": ("0123456789abcdef", 4, 32),
    "token": (string.ascii_letters + string.digits + "-_", 6, 44),
    "password": (string.ascii_letters + string.digits + string.punctuation, 6, 32),
    "marks": (string.punctuation, 1, 4),
    "noise": ("".join(map(chr, range(1, 256))), 4, 60),
}
_STRAYS = string.punctuation + string.whitespace + "\x01"


def _read_rules() -> dict[str, list[str]]:
    rules: dict[str, list[str]] = {}
    for file in ("harmless.txt", "attacks.txt"):
        for section in (resources.files(__package__) / file).read_text("utf-8").split("§ ")[1:]:
            heading, *lines = filter(None, section.split("\n"))
            name, _, words = heading.partition(": ")
            rules[name] = words.split()
            for weight, alternative in (_WEIGHT.findall(line)[0] for line in lines):
                rules[name] += alternative.split() if words else [alternative] * int(weight or 1)
    return {name: [each.translate(_SIGNS) for each in alternatives] for name, alternatives in rules.items()}


class Grammar:
    def __init__(self, pools: Mapping[str, Sequence[str]], random: Random) -> None:
        """`pools` are further rules, whose alternatives are taken as they are."""
        self._rules, self._pools, self._random = _read_rules(), pools, random
        self._drawn_once: dict[str, str] = {}

    def draw(self, name: str) -> str:
        self._drawn_once.clear()
        return self._expand(name)

    def _expand(self, name: str) -> str:
        if name in self._pools:
            return self._random.choice(self._pools[name])
        if name in _RUNS:
            alphabet, least, most = _RUNS[name]
            return "".join(self._random.choices(alphabet, k=self._random.randint(least, most)))
        if name in self._drawn_once:
            return self._drawn_once[name]
        text = _REFERENCE.sub(self._replacement, self._random.choice(self._rules[name]))
        if name[0].isupper():
            self._drawn_once[name] = text
        return text

    def _fuzzed(self, text: str) -> str:
        """With a stray character between two tokens, as fuzzers find that some browser forgives."""
        place = self._random.choice([0, *(edge.start() for edge in re.finditer(r"\b", text))])
        return text[:place] + self._random.choice(_STRAYS) + text[place:]

    def _replacement(self, reference: re.Match[str]) -> str:
        text = self._expand(reference[1])
        if reference[2] == "fuzz":
            return self._fuzzed(text)
        return _FILTERS[reference[2]](text) if reference[2] else text
