"""Names and published figures of the paper's study, and what it needs. Importing this needs no extra."""

from importlib.util import find_spec
from pathlib import Path

from floodward.errors import FloodwardError
from floodward.learn.xss.lists import PAPER_DATA

WITH_REPEATS, WITHOUT_REPEATS = "XSS, all test rows", "XSS, without repeated rows"
FASTTEXT, WORD2VEC = "FastText + LSTM", "Word2Vec + LSTM"
NGRAMS, LIBINJECTION = "character n-grams", "libinjection"
REPEATS = 3
METHODS = {
    WITH_REPEATS: "The protocol of Mashuri and Surantha (2025): 60/20/20 splits of their 13,686 rows, with "
    "their best settings. Their figure is the best of 128 configurations, and ours a mean. Vectors "
    "are learnt from the training rows alone. libinjection learns nothing.",
    WITHOUT_REPEATS: "The same models, on the test rows that repeat neither a training row nor each other.",
}

# Mashuri and Surantha (2025), table 7.
PUBLISHED = {
    FASTTEXT: {"accuracy": 0.9989, "sensitivity": 0.9979, "precision": 1.0, "f1": 0.9989},
    WORD2VEC: {"accuracy": 0.9394, "sensitivity": 0.9499, "precision": 0.9371, "f1": 0.9435},
}
_EXTRA = ("faker", "gensim", "libinjection", "torch")


def require_extra() -> None:
    missing = [module for module in _EXTRA if find_spec(module) is None]
    if missing:
        raise FloodwardError(
            f"Training an XSS model needs {', '.join(missing)}. "
            "In Floodward's folder, run: scripts/build-gensim && .venv/bin/pip install '.[xss]'"
        )


def require_study(data: Path) -> None:
    require_extra()
    if not (data / PAPER_DATA).is_file():
        raise FloodwardError(f"{data} lacks {PAPER_DATA}. Run `floodward data fetch web`.")
