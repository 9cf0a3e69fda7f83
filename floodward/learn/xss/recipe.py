"""`floodward train --recipe xss`."""

import heapq
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path
from random import Random

import numpy as np

from floodward.learn.xss import lists, lstm
from floodward.learn.xss.examples import Examples
from floodward.xss.judge import Judge
from floodward.xss.model import XssModel
from floodward.xss.network import Network
from floodward.xss.tokens import Tokens

# Narrower than the paper's, to be quick inline and small on disk.
SETTINGS = lstm.Settings(
    dimensions=48,
    embedding_epochs=1,
    units=96,
    epochs=3,
    batch=128,
    rate=0.006,
    rarest_word=20,
    fine_tune=True,
)
# A small set is gone through more often, until this many windows have been seen.
_FEWEST_FOR_VECTORS, _FEWEST_FOR_LSTM = 20_000, 12_000
_FALSE_ALARMS = 0.0002
_LOWEST_THRESHOLD, _HIGHEST_THRESHOLD = 0.5, 0.9


def _threshold(model: XssModel, harmless: Sequence[bytes]) -> float:
    scores = list(map(Judge(model).score_line, harmless))
    return float(
        np.clip(np.quantile(scores, 1 - _FALSE_ALARMS), _LOWEST_THRESHOLD, _HIGHEST_THRESHOLD).round(4)
    )


def _fit(attacks: list[Tokens], harmless: list[Tokens], settings: lstm.Settings, seed: int) -> XssModel:
    # Where the two kinds meet in one window, it counts as harmless.
    shared = set(harmless)
    sentences = harmless + [tokens for tokens in attacks if tokens not in shared]
    labels = np.arange(len(sentences)) >= len(harmless)
    settings = settings._replace(
        embedding_epochs=max(settings.embedding_epochs, _FEWEST_FOR_VECTORS // len(sentences)),
        epochs=max(settings.epochs, _FEWEST_FOR_LSTM // len(sentences)),
    )
    vectors = lstm.fit_vectors(Random(seed).sample(sentences, len(sentences)), settings, seed)
    return lstm.fit(vectors, sentences, labels, settings, seed).model(_LOWEST_THRESHOLD)


def _hard_cases(examples: Examples, generated: int, seed: int) -> tuple[list[Tokens], list[Tokens]]:
    """The attacks and the harmless windows that a smaller model gets most wrong, out of many more."""
    few = generated // 3
    scout = Network(_fit(examples.attacks(few), examples.harmless(few), SETTINGS._replace(epochs=1), seed))
    attacks = heapq.nsmallest(generated // 25, examples.attacks(generated), key=scout.score)
    harmless = heapq.nlargest(generated // 10, examples.harmless(3 * generated), key=scout.score)
    # Random punctuation comes close to code so rarely that it takes a search of its own to find the cases.
    passwords = heapq.nlargest(generated // 5, examples.passwords(8 * generated), key=scout.score)
    return attacks, harmless + passwords


def train(paths: Sequence[Path], generated: int, seed: int, tell: Callable[[str], None]) -> XssModel:
    """Learn from files and generated values. Harmless validation lists, if any, set the threshold."""
    examples = Examples([source for path in paths for source in lists.read_training(path)], seed, tell)
    hard_attacks, hard_harmless = _hard_cases(examples, generated, seed)
    attacks, harmless = examples.attacks(generated), examples.harmless(generated)
    model = _fit(attacks + hard_attacks, harmless + 2 * hard_harmless, SETTINGS, seed)
    validation = [source for path in paths for source in lists.read_part(path, lists.VALIDATION)]
    lines = [value for source in validation if not source.is_attack for value in source.values]
    return replace(model, threshold=_threshold(model, lines)) if lines else model
