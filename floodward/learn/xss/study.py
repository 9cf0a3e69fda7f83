"""The protocol of Mashuri and Surantha (2025), beside its rivals, for `floodward reproduce`."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix, f1_score, precision_score
from sklearn.pipeline import make_pipeline

from floodward.errors import FloodwardError
from floodward.kernel import Array
from floodward.learn.reproduce.plan import Plan
from floodward.learn.reproduce.trials import Job, Trial, timed
from floodward.learn.xss import paper
from floodward.learn.xss.lists import PAPER_DATA, read_labelled
from floodward.xss.decoding import decode
from floodward.xss.tokens import WINDOW, readings, tokenise
lazy from floodward.learn.xss import lstm
lazy from floodward.learn.xss.exam import libinjection_flags

# Values go about in arrays of bytes objects.
Flagger = Callable[[Array], Array]
Learner = Callable[[Array, Array, Plan, int], Flagger]

_FEWEST_OF_A_KIND = 50


def _lstm(values: Array, labels: Array, plan: Plan, seed: int, **changes: int) -> Flagger:
    usual = lstm.Settings()
    effort = {"embedding_epochs": plan.scaled(usual.embedding_epochs), "epochs": plan.scaled(usual.epochs)}
    settings = usual._replace(**effort, **changes)  # type: ignore[arg-type]
    sentences = [tokenise(decode(value))[:WINDOW] for value in values]
    classifier = lstm.fit(lstm.fit_vectors(sentences, settings, seed), sentences, labels, settings, seed)

    def flag(unseen: Array) -> Array:
        windows = [sorted(readings(decode(value))) for value in unseen]
        scores = classifier.scores([window for each in windows for window in each])
        return np.maximum.reduceat(scores, np.cumsum([0, *map(len, windows[:-1])])) >= 0.5

    return flag


def _ngrams(values: Array, labels: Array, _: Plan, seed: int) -> Flagger:
    counts = TfidfVectorizer(analyzer="char", ngram_range=(1, 4), sublinear_tf=True)
    learner = make_pipeline(counts, LogisticRegression(alpha=0.01, max_iter=1000, random_state=seed))
    learner.fit(list(map(decode, values)), labels)
    return lambda unseen: learner.predict(list(map(decode, unseen)))


def _libinjection(*_: object) -> Flagger:
    return lambda unseen: np.array(list(map(libinjection_flags, unseen)))


_LEARNERS: dict[str, Learner] = {
    paper.FASTTEXT: _lstm,
    paper.WORD2VEC: partial(_lstm, buckets=0),
    paper.NGRAMS: _ngrams,
    paper.LIBINJECTION: _libinjection,
}


def _mark(experiment: str, name: str, truth: Array, flagged: Array, training_s: float) -> Trial:
    matrix = confusion_matrix(truth, flagged, labels=[False, True])
    specificity, sensitivity = matrix.diagonal() / np.maximum(matrix.sum(1), 1)
    figures = {
        "accuracy": np.mean(truth == flagged),
        "sensitivity": sensitivity,
        "specificity": specificity,
        "precision": precision_score(truth, flagged, zero_division=0),
        "f1": f1_score(truth, flagged, zero_division=0),
        "training_s": training_s,
    }
    return Trial(experiment, name, {key: float(value) for key, value in figures.items()}, matrix.tolist(), {})


def _trials(name: str, values: Array, labels: Array, plan: Plan, seed: int) -> list[Trial]:
    """The validation fifth stays unused: the settings are the paper's, so there is nothing to choose."""
    order = np.random.default_rng(seed).permutation(len(values))[: plan.most_records]
    training, test = order[: len(order) * 3 // 5], order[len(order) * 4 // 5 :]
    flag, seconds = timed(_LEARNERS[name], values[training], labels[training], plan, seed)
    flagged, seen = flag(values[test]), set(values[training])
    new = list({value: place for place, value in enumerate(values[test]) if value not in seen}.values())
    trials = [_mark(paper.WITH_REPEATS, name, labels[test], flagged, seconds)]
    return [*trials, _mark(paper.WITHOUT_REPEATS, name, labels[test][new], flagged[new], seconds)]


def jobs(folder: Path, plan: Plan) -> Iterator[Job]:
    harmless, attacks = (source.values for source in read_labelled(folder / PAPER_DATA))
    if min(len(set(harmless)), len(set(attacks))) < _FEWEST_OF_A_KIND:
        raise FloodwardError(
            f"{folder / PAPER_DATA} is too small to split: it needs {_FEWEST_OF_A_KIND} values of each kind."
        )
    values = np.array(harmless + attacks, object)
    labels = np.arange(len(values)) >= len(harmless)
    for name in _LEARNERS:
        for seed in plan.seeds(paper.REPEATS):
            yield partial(_trials, name, values, labels, plan, seed)
