"""How well a model's answers match the labels."""

from collections.abc import Sequence
from typing import TypedDict

import numpy as np

from floodward.detect.model import Model
from floodward.detect.vote import vote_rows
from floodward.errors import FloodwardError
from floodward.kernel import Array
from floodward.learn.kdd import KddRecords
from floodward.learn.labels import FAMILIES, NORMAL


class ClassScore(TypedDict):
    label: str
    family: str
    records: int
    # Voted some attack.
    flagged: int
    # The share on the right side of normal against attack.
    recall: float
    # How many were given each class's name.
    named: dict[str, int]


class Scores(TypedDict):
    """Normal against any attack. A share of no records is None."""

    records: int
    accuracy: float | None
    sensitivity: float | None
    specificity: float | None
    # Rows are the truth and columns the vote, normal first: [[TN, FP], [FN, TP]].
    confusion_matrix: list[list[int]]
    per_class: list[ClassScore]


def _share(part: int, whole: int) -> float | None:
    return part / whole if whole else None


def _score_class(label: str, answers: Array, classes: Sequence[str]) -> ClassScore:
    flagged = int(np.count_nonzero(answers))
    counts = np.bincount(answers)
    return ClassScore(
        label=label,
        family=FAMILIES.get(label, label),
        records=len(answers),
        flagged=flagged,
        recall=(len(answers) - flagged if label == NORMAL else flagged) / len(answers),
        named={classes[named]: int(counts[named]) for named in np.argsort(-counts).tolist() if counts[named]},
    )


def score(labels: Array, answers: Array, classes: Sequence[str]) -> Scores:
    """Compare labels, which are text, with answers, which are positions in `classes`."""
    matrix = np.bincount(2 * (labels != NORMAL) + (answers != 0), minlength=4).reshape(2, 2).tolist()
    (passed, false_alarms), (missed, caught) = matrix
    per_class = [_score_class(str(label), answers[labels == label], classes) for label in np.unique(labels)]
    return Scores(
        records=len(labels),
        accuracy=_share(passed + caught, len(labels)),
        sensitivity=_share(caught, caught + missed),
        specificity=_share(passed, passed + false_alarms),
        confusion_matrix=matrix,
        per_class=sorted(per_class, key=lambda row: (row["label"] != NORMAL, row["family"], -row["records"])),
    )


def score_records(model: Model, records: KddRecords) -> Scores:
    """Score the compiled vote on KDD records."""
    try:
        ensemble = model.ensemble(records.columns)
    except FloodwardError as error:
        raise FloodwardError(
            f"{error} These KDD records hold {len(records.columns)} features of finished connections. "
            "Use --model paper, or a model trained on records like these."
        ) from error
    return score(records.labels, vote_rows(ensemble, records.rows), model.classes)
