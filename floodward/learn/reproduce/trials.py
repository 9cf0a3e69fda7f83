"""One learner's result on one split, and the summary of its repeats."""

import time
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import roc_auc_score, roc_curve

from floodward.kernel import Array
from floodward.learn.kdd import KddRecords
from floodward.learn.labels import NORMAL
from floodward.learn.scores import score

# As in the JSON: experiment, then learner, then what `summarise` gives.
Summary = dict[str, Any]
Results = dict[str, dict[str, Summary]]

# The false-alarm rates at which ROC curves are kept.
ROC_RATES = np.geomspace(1e-4, 1, 81)


class Trial(NamedTuple):
    experiment: str
    learner: str
    # Averaged over the repeats.
    figures: dict[str, float]
    # Added up over the repeats: [[TN, FP], [FN, TP]].
    confusion_matrix: list[list[int]]
    # Kept for each repeat: curves, and the settings that a search chose.
    details: dict[str, Any]


Job = Callable[[], list[Trial]]


def timed[Returned](
    work: Callable[..., Returned], *arguments: Any, **settings: Any
) -> tuple[Returned, float]:
    """The result, and the seconds of processor time that it took, which other programs hardly change."""
    start = time.process_time()
    return work(*arguments, **settings), time.process_time() - start


def _attack_scores(learner: Any, inputs: Array) -> Any:
    if hasattr(learner, "attack_score"):
        return learner.attack_score(inputs)
    if hasattr(learner, "predict_proba"):
        return 1 - learner.predict_proba(inputs)[:, 0]
    return learner.decision_function(inputs)


class Exam(NamedTuple):
    """Test records, and what a learner sees of them."""

    experiment: str
    records: KddRecords
    inputs: Array
    # Scores cost as much again as answers, so one repeat gives the ROC curves.
    with_roc: bool

    def mark(self, name: str, learner: Any, training_s: float | None, **details: Any) -> Trial:
        """Score a fitted learner, whose normal class is "normal", 0 or False."""
        answers, predicting_s = timed(learner.predict, self.inputs)
        flagged = answers != (NORMAL if answers.dtype.kind == "U" else 0)
        scores = score(self.records.families, flagged.astype(np.intp), (NORMAL, "attack"))
        shares = {key: scores[key] for key in ("accuracy", "sensitivity", "specificity")}
        figures = {
            **shares,
            **{
                f"{row['label']}_recall": row["recall"]
                for row in scores["per_class"]
                if row["label"] != NORMAL
            },
            "training_s": training_s,
            "prediction_us": predicting_s / len(answers) * 1e6,
        }
        if self.with_roc:
            attacks, suspicion = self.records.labels != NORMAL, _attack_scores(learner, self.inputs)
            false_alarms, caught, _ = roc_curve(attacks, suspicion)
            details["roc"] = np.interp(ROC_RATES, false_alarms, caught).round(5).tolist()
            details["auc"] = float(roc_auc_score(attacks, suspicion))
        known = {key: value for key, value in figures.items() if isinstance(value, float)}
        return Trial(self.experiment, name, known, scores["confusion_matrix"], details)

    def sit(self, name: str, learner: Any, inputs: Array, labels: Array) -> Trial:
        """Fit a learner, and score it."""
        return self.mark(name, *timed(learner.fit, inputs, labels))


def _spread(values: list[float]) -> dict[str, Any]:
    deviation = float(np.std(values, ddof=1)) if len(values) > 1 else None
    return {"mean": float(np.mean(values)), "sd": deviation, "values": values}


def _summary(trials: list[Trial]) -> Summary:
    summary: Summary = {"repeats": len(trials)}
    for key in dict.fromkeys(key for trial in trials for key in trial.figures):
        summary[key] = _spread([trial.figures[key] for trial in trials if key in trial.figures])
    summary["confusion_matrix"] = np.sum([trial.confusion_matrix for trial in trials], 0).tolist()
    for key in dict.fromkeys(key for trial in trials for key in trial.details):
        summary[key] = [trial.details[key] for trial in trials if key in trial.details]
    return summary


def summarise(trials: Iterable[Trial]) -> Results:
    grouped: dict[str, dict[str, list[Trial]]] = {}
    for trial in trials:
        grouped.setdefault(trial.experiment, {}).setdefault(trial.learner, []).append(trial)
    return {
        experiment: {learner: _summary(repeats) for learner, repeats in learners.items()}
        for experiment, learners in grouped.items()
    }
