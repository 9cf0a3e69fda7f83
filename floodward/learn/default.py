"""The default model: the paper's three kinds of member, trained on what the live extractor produces."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed
from sklearn.naive_bayes import GaussianNB
from sklearn.neural_network import MLPClassifier
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

from floodward.detect.inputs import Input, derive_inputs
from floodward.detect.model import Model
from floodward.errors import FloodwardError
from floodward.flows.columns import COLUMNS, KDD_COLUMNS
from floodward.kernel import Array
from floodward.learn.captures import LabelledCapture, capture_examples
from floodward.learn.detector import fit_perceptron
from floodward.learn.examples import Examples, generated_examples, join, kdd_examples, kdd_records
from floodward.learn.export import Voter, export_model, one_hot, scale_inputs
from floodward.learn.kdd import join_records, read_kdd
from floodward.learn.material import Material
from floodward.traffic.scenes import draw_scene, draw_scene_with_routine
from floodward.traffic.stage import CLASSES, NORMAL, UNNAMED

_SCENES_PER_KDD_RECORD = 250  # of each attack
_SCENES_PER_ROUTINE = 4  # for so many, one more is drawn in which the client has other traffic too
_SCENES_PER_JOB = 250

# Seven agreeing trees settle a vote, so the slower members are asked only about doubtful rows.
# Bayes sees an attack in almost anything unusual, so it may only break a tie.
_TREES, _TREE_WEIGHT, _NETWORK_WEIGHT, _BAYES_WEIGHT = 11, 1.0, 2.0, 0.5
# A false flag costs more than a late one, since an attack goes on and is voted on again.
_NORMAL_WEIGHT = 6.0
_SCOUTS, _SCOUTS_SEE_ONE_IN, _PLAIN_ROWS = 6, 40, 250_000
# A mistake is a few rows among many generated attacks that resemble them.
_CORRECTION_COPIES, _ROWS_PER_CORRECTION = 12, 200
# A port's name says which service is attacked, not whether it is.
_UNREAD = ("service",)


def _inputs() -> list[Input]:
    inputs = []
    for column in COLUMNS:
        if column in ("protocol_type", "flag", "opening", "application"):
            inputs += one_hot(column)
        elif column not in _UNREAD:
            is_share = column.endswith(("_share", "_rate")) and column != "flow_rate"
            inputs.append(Input(column, "linear" if is_share else "log"))
    return inputs


def synthetic_examples(record_files: Sequence[Path], seed: int, scenes: int) -> Examples:
    """Generated scenes, and packets derived from KDD records or, without any, from the shipped profiles."""
    kdd = join_records([read_kdd(file) for file in record_files], KDD_COLUMNS) if record_files else None
    records = list(kdd_records(kdd, scenes // _SCENES_PER_KDD_RECORD + 1, seed))
    jobs = [partial(kdd_examples, records, seed)]
    numbers = range(scenes + scenes // _SCENES_PER_ROUTINE)
    for draw, part in ((draw_scene, numbers[:scenes]), (draw_scene_with_routine, numbers[scenes:])):
        for first in range(0, len(part), _SCENES_PER_JOB):
            jobs.append(partial(generated_examples, seed, part[first:][:_SCENES_PER_JOB], draw))
    return join(Parallel(-1)(delayed(job)() for job in jobs))


def _fit_tree(inputs: Array, labels: Array, seed: int) -> Voter:
    rng = np.random.default_rng(seed)
    weights = (rng.random(len(labels)) < 0.45) * np.where(labels == NORMAL, _NORMAL_WEIGHT, 1.0)
    tree = DecisionTreeClassifier(
        criterion="entropy", max_features=0.3, max_depth=24, min_samples_leaf=4, random_state=seed
    )
    return Voter(tree.fit(inputs, labels, weights), _TREE_WEIGHT)


def _fit_network(inputs: Array, labels: Array, seed: int) -> Voter:
    network = MLPClassifier((48,), batch_size=512, learning_rate_init=0.004, max_iter=10, random_state=seed)
    with threadpool_limits(1):
        return Voter(fit_perceptron(network, inputs, labels), _NETWORK_WEIGHT)


def _fit_bayes(inputs: Array, labels: Array, _seed: int) -> Voter:
    every = max(len(labels) // 200_000, 1)
    return Voter(
        GaussianNB(var_smoothing=0.05).fit(inputs[::every].astype(np.float64), labels[::every]), _BAYES_WEIGHT
    )


def _mistakes_of_a_scout(examples: Examples, seed: int) -> Array:
    """Which rows a quick tree gets wrong that has seen only a few of them."""
    seen = np.random.default_rng(seed).choice(
        len(examples.labels), len(examples.labels) // _SCOUTS_SEE_ONE_IN
    )
    scout = DecisionTreeClassifier(criterion="entropy", max_features=0.3, random_state=seed)
    scout.fit(examples.rows[seen], examples.labels[seen])
    is_wrong: Array = scout.predict(examples.rows) != examples.labels
    return is_wrong


def _worth_learning(examples: Examples, seed: int) -> Examples:
    """The rows near a border between classes, and a sample of the many that are plain."""
    mistakes = Parallel(-1, prefer="threads")(
        delayed(_mistakes_of_a_scout)(examples, (seed + scout) % 2**32) for scout in range(_SCOUTS)
    )
    is_kept = np.random.default_rng(seed).random(len(examples.labels)) < _PLAIN_ROWS / len(examples.labels)
    is_kept |= np.any(mistakes, axis=0)
    return Examples(examples.rows[is_kept], examples.labels[is_kept])


def fit_default(examples: Examples, seed: int, corrections: Sequence[Examples] = ()) -> Model:
    rows, labels = join([_worth_learning(examples, seed), *list(corrections) * _CORRECTION_COPIES])
    inputs = scale_inputs(_inputs(), COLUMNS, rows)
    derived = derive_inputs(inputs, COLUMNS, rows)
    fits = [_fit_network, *[_fit_tree] * _TREES, _fit_bayes]
    voters = Parallel(-1, prefer="threads")(
        delayed(fit)(derived, labels, (seed + member) % 2**32) for member, fit in enumerate(fits)
    )
    return export_model(inputs, CLASSES, voters, finished_connections=False)


def train_default(material: Material, seed: int, scenes: int) -> Model:
    real = join(capture_examples(capture, seed) for capture in material.captures)
    has_attackers = any(capture.attackers and capture.attack == UNNAMED for capture in material.captures)
    if has_attackers and CLASSES.index(UNNAMED) not in real.labels:
        raise FloodwardError("The attackers send too little to learn from: it takes a few hundred packets.")
    corrections = [
        capture_examples(LabelledCapture(path), seed, _ROWS_PER_CORRECTION) for path in material.mistakes
    ]
    return fit_default(
        join([synthetic_examples(material.record_files, seed, scenes), real]), seed, corrections
    )
