"""What the shipped recipe learns from: real values and generated ones, as the judge would read them."""

import re
from collections.abc import Callable, Iterable, Sequence
from random import Random

from faker import Faker

from floodward.learn.xss.grammar import Grammar
from floodward.learn.xss.lists import Source
from floodward.xss.decoding import decode
from floodward.xss.prefilter import may_carry_script
from floodward.xss.tokens import STRIDE, WINDOW, Tokens, tokenise, windows

_LOCALES = (
    *("en_US", "de_DE", "fr_FR", "es_ES", "it_IT", "pl_PL", "nl_NL", "ga_IE", "tr_TR", "vi_VN"),
    *("ru_RU", "el_GR", "ar_AA", "he_IL", "hi_IN", "th_TH", "zh_CN", "ja_JP", "ko_KR"),
)
_LONGEST_PHRASE = 70
_WINDOWS_OF_A_VALUE = 2
# An attack is learnt whole, since nothing says which of its windows holds the script.
_LONGEST_ATTACK = WINDOW + STRIDE // 2
_WORD = re.compile(r"\b[a-z]{2,14}\b")
_FOREIGN_WORD = re.compile(r"[^\W\0-\x7f]+")
# Parts of real attack lists are other attacks or plain links; parts of real pages are their own scripts.
_ACTIVE = re.compile(
    r"""<\W?(script|iframe|frame|object|embed|applet|base|link|meta|style|import|layer)\b|</script
    | [\s"'/]on[a-z]{3,}\W{0,20}=|script\s*:\S|\b(alert|prompt|confirm)[(`]|expression\(|fromcharcode
    | document\.(cookie|write|location|domain)|data:text/html|binding:|behaviou?r:\s*url|\.constructor\(""",
    re.VERBOSE,
)


def _decoded(text: str) -> str:
    return decode(text.encode(errors="replace"))


def _fitting(source: Source, tell: Callable[[str], None]) -> list[str]:
    """Without the values that evidently have the wrong label."""
    texts = dict.fromkeys(map(decode, source.values))
    kept = [text for text in texts if bool(_ACTIVE.search(text)) == source.is_attack]
    if dropped := len(texts) - len(kept):
        kind = "attacks show no" if source.is_attack else "harmless values show"
        tell(f"{source.name}: {dropped:,} of {len(texts):,} {kind} active content, and are left out.")
    return kept


def _pools(harmless: Sequence[str], seed: int) -> dict[str, Sequence[str]]:
    phrases, people = [], []
    for locale in _LOCALES:
        faker = Faker(locale)
        faker.seed_instance(seed)
        phrases += [each() for each in (faker.sentence, faker.address, faker.company) for _ in range(60)]
        people += [faker.name() for _ in range(60)]
    phrases += [text for text in harmless if len(text) <= _LONGEST_PHRASE and "<" not in text]
    words = [word for phrase in phrases for word in _WORD.findall(phrase.lower())]
    # Common words as often as they occur, and rare ones too. A word is never the name of an active tag.
    words = [word for word in [*words[::8], *dict.fromkeys(words)] if not _ACTIVE.search(f"<{word}(")]
    foreign = [word for phrase in phrases for word in _FOREIGN_WORD.findall(phrase)]
    words += Random(seed).choices(foreign, k=len(words) // 12)
    browsers = [faker.user_agent() for _ in range(300)]
    return {"word": words, "phrase": phrases, "person": people, "browser": browsers}


def _shape(text: str) -> Tokens:
    return tuple(token for token in tokenise(text) if not token.isalnum())


class Examples:
    """A seeded supply of windows of either kind. A call generates `count` values and adds real ones."""

    def __init__(self, sources: Sequence[Source], seed: int, tell: Callable[[str], None]) -> None:
        self._random = Random(seed)
        attacks = [text for source in sources if source.is_attack for text in _fitting(source, tell)]
        # One of each shape, since a few lists hold thousands of variations on one attack.
        self._attacks = list({_shape(text): text for text in attacks}.values())
        harmless = [_fitting(source, tell) for source in sources if not source.is_attack]
        self._harmless = [list(filter(may_carry_script, texts)) for texts in harmless]
        pools = _pools([text for texts in harmless for text in texts], seed)
        self._grammar = Grammar(pools | ({"known_attack": self._attacks} if attacks else {}), self._random)

    def _some[Item](self, items: Sequence[Item], most: int) -> list[Item]:
        return self._random.sample(items, min(len(items), most))

    def harmless(self, count: int) -> list[Tokens]:
        real = [text for texts in self._harmless for text in self._some(texts, count // 10)]
        generated = (_decoded(self._grammar.draw("harmless")) for _ in range(count))
        return self._windows([*real, *filter(may_carry_script, generated)])

    def passwords(self, count: int) -> list[Tokens]:
        generated = (_decoded(self._grammar.draw("password")) for _ in range(count))
        return self._windows(filter(may_carry_script, generated))

    def _windows(self, texts: Iterable[str]) -> list[Tokens]:
        values = (list(windows(tokenise(text))) for text in texts)
        return list(
            dict.fromkeys(window for each in values for window in self._some(each, _WINDOWS_OF_A_VALUE))
        )

    def _attack(self) -> Tokens:
        """An attack alone, or with other text round it and perhaps far into a value."""
        draw = self._grammar.draw
        if self._random.random() < 0.6:
            return tokenise(_decoded(draw("lone_attack")))
        before, attack = draw("before"), draw("attack")
        tokens = tokenise(_decoded(before + attack + draw("after")))
        lead = len(tokenise(_decoded(before)))
        is_later_window = lead > STRIDE or self._random.random() < 0.2
        skipped = self._random.randrange(max(lead - WINDOW + 8, 0), lead) if is_later_window else 0
        return tokens[skipped : max(skipped + WINDOW, lead + len(tokenise(_decoded(attack))))]

    def attacks(self, count: int) -> list[Tokens]:
        found = [*map(tokenise, self._attacks), *(self._attack() for _ in range(count))]
        return [tokens for tokens in dict.fromkeys(found) if len(tokens) <= _LONGEST_ATTACK]
