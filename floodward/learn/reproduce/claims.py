"""What the papers claim, and whether the results bear it out."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

import numpy as np
from scipy import stats

from floodward.learn.reproduce import experiments as named
from floodward.learn.reproduce.plan import DATA_SETS
from floodward.learn.reproduce.trials import Results, Summary
from floodward.learn.xss import paper as xss

Verdict = Literal["holds", "does not hold", "not shown"]

# Rashidi, Mohammed and Salih (2022).
PUBLISHED = {
    named.VOTE: {"accuracy": 0.995885, "sensitivity": 0.997393, "specificity": 0.994564},
    named.PCA_SVM: {"accuracy": 0.976568},
    named.KNN: {"accuracy": 0.976581},
}
PUBLISHED_MATRIX = [[40_068, 219], [92, 35_201]]
# Krishna and Prakash: how much lower the fireflies' RMSE is than PSO-FLN's.
PUBLISHED_RMSE_GAINS = {"training": 0.0398, "test": 0.2734}
# Each with its figure, that figure's format, and 1 if it should rise with the size.
_CLAIMS_ON_SIZE = (
    ("are more accurate", "accuracy", "{:.2%}", 1),
    ("train sooner", "training_s", "{:.1f} s", -1),
    ("predict sooner", "prediction_us", "{:.2f} µs", -1),
)
FAMILIES = {"dos": "DoS", "probe": "Probe", "r2l": "R2L", "u2r": "U2R"}
_GA_BPNN = named.sized("ga-bpnn", 16)


class Claim(NamedTuple):
    source: str
    claim: str
    published: str
    measured: str
    verdict: Verdict


def _values(summary: Summary, key: str = "accuracy") -> np.typing.NDArray[np.float64]:
    return np.array(summary[key]["values"])


def _interval(values: np.typing.NDArray[np.float64]) -> tuple[float, float]:
    """The 95% confidence interval of the mean."""
    if len(values) < 2:
        return -np.inf, np.inf
    reach = stats.t.ppf(0.975, len(values) - 1) * stats.sem(values)
    return values.mean() - reach, values.mean() + reach


def above(gains: np.typing.NDArray[np.float64]) -> Verdict:
    """Whether gains, one for each repeat, are surely above zero, surely not, or too scattered to say."""
    lowest, highest = _interval(gains)
    return "holds" if lowest > 0 else "does not hold" if highest <= 0 else "not shown"


def reaches(values: np.typing.NDArray[np.float64], figure: float) -> Verdict:
    """A figure holds if our mean reaches it, and fails only if it lies beyond the scatter."""
    return "holds" if values.mean() >= figure else above(values - figure)


def _versus(
    learners: dict[str, Summary], ours: str, rival: str, key: str = "accuracy"
) -> tuple[str, Verdict]:
    first, second = _values(learners[ours], key), _values(learners[rival], key)
    if key == "accuracy":
        return f"{first.mean():.2%} against {second.mean():.2%}", above(first - second)
    return f"RMSE {first.mean():.4f} against {second.mean():.4f}", above(second - first)


def _ensemble(results: Results) -> Iterator[Claim]:
    source, figure = "Voting ensemble", PUBLISHED[named.VOTE]["accuracy"]
    for protocol in (named.ANY_ATTACK, named.DOS):
        values = _values(results[protocol][named.VOTE])
        measured = f"{values.mean():.2%}"
        yield Claim(source, f"Accuracy over {protocol}", f"{figure:.2%}", measured, reaches(values, figure))
    learners = results[named.ANY_ATTACK]
    for peer in (named.PCA_SVM, named.KNN):
        lead, leads = (
            figure - PUBLISHED[peer]["accuracy"],
            _values(learners[named.VOTE]) - _values(learners[peer]),
        )
        points = f"{100 * lead:.2f} points", f"{100 * leads.mean():.2f} points"
        yield Claim(source, f"Its lead over {peer}", *points, reaches(leads, lead))
    best = max(
        (named.TREE, named.NETWORK, named.BAYES), key=lambda member: learners[member]["accuracy"]["mean"]
    )
    yield Claim(source, f"Voting beats its best member, {best}", "", *_versus(learners, named.VOTE, best))


def _tuned(results: Results) -> Iterator[Claim]:
    """Our own targets are plain thresholds, with no allowance for scatter."""
    if named.ANY_ATTACK in results:
        for learner in (named.TUNED_ON_ALL, named.TUNED_FOR_KNOWN, named.TUNED):
            matrix = np.array(results[named.ANY_ATTACK][learner]["confusion_matrix"])
            records, right = matrix.sum(), matrix.trace()
            yield Claim(
                "Our targets",
                f"{learner} halves the paper's errors over 70/30 splits",
                "99.80%",
                f"{right / records:.2%}: {records - right:,} errors in {records:,}",
                "holds" if right / records >= 0.998 else "does not hold",
            )
    if named.UNSEEN in results:
        tuned = results[named.UNSEEN][named.TUNED]
        repeats = np.column_stack([_values(tuned), 1 - _values(tuned, "specificity")])
        for which, (accuracy, false_alarms) in (
            ("first seed", repeats[0]),
            ("mean of the seeds", repeats.mean(0)),
        ):
            yield Claim(
                "Our targets",
                f"tuned on KDDTest+, {which}: accuracy, at false alarms",
                "88% at 4%",
                f"{accuracy:.2%} at {false_alarms:.2%}",
                "holds" if accuracy >= 0.88 and false_alarms <= 0.04 else "does not hold",
            )


def _steps_to_catch_up(learners: dict[str, Summary]) -> np.typing.NDArray[np.float64]:
    """In each repeat, the steps that GA-BPNN (search included) and a random start take to one error."""
    genetic, steps = learners[_GA_BPNN], []
    for *curves, search in zip(
        genetic["error_curve"],
        learners[named.RANDOM_START]["error_curve"],
        genetic["search_steps"],
        strict=True,
    ):
        goal = max(min(error for _, error in curve) for curve in curves)
        after_search, plain = (next(step for step, error in curve if error <= goal) for curve in curves)
        steps.append((search + after_search, plain))
    return np.array(steps, float).T


def _genetic(name: str, learners: dict[str, Summary]) -> Iterator[Claim]:
    source = f"GA-BPNN, {name}"
    yield Claim(
        source, "Detects better than a random start", "", *_versus(learners, _GA_BPNN, named.RANDOM_START)
    )
    genetic, plain = _steps_to_catch_up(learners)
    measured = f"{genetic.mean():,.0f} steps against {plain.mean():,.0f}"
    yield Claim(source, "Trains sooner than a random start", "", measured, above(plain - genetic))
    for rival in (named.SVM, named.K_MEANS):
        yield Claim(source, f"Detects better than {rival}", "", *_versus(learners, _GA_BPNN, rival))
    others = [named.sized("ga-bpnn", size) for size in named.GA_SIZES if size != 16]
    best = min(others, key=lambda other: learners[other]["training_rmse"]["mean"])
    measured, verdict = _versus(learners, _GA_BPNN, best, "training_rmse")
    yield Claim(source, "16 hidden units fit best", "", f"{measured} with {best.split(', ')[1]}", verdict)
    recalls = {
        title: learners[_GA_BPNN][f"{family}_recall"]["mean"]
        for family, title in FAMILIES.items()
        if f"{family}_recall" in learners[_GA_BPNN]
    }
    ranked = sorted(recalls, key=lambda title: -recalls[title])
    measured = ", ".join(f"{title} {recalls[title]:.1%}" for title in ranked)
    as_published = (ranked[0], ranked[-1]) == ("DoS", "R2L")
    yield Claim(
        source, "DoS is found most, and R2L least", "", measured, "holds" if as_published else "does not hold"
    )


def _fireflies(name: str, learners: dict[str, Summary]) -> Iterator[Claim]:
    source = f"Firefly, {name}"
    for part, gain in PUBLISHED_RMSE_GAINS.items():
        ours, theirs = (_values(learners[each], f"{part}_rmse") for each in (named.FIREFLY, named.PSO_FLN))
        gains = 1 - ours / theirs
        measured = f"{abs(gains.mean()):.2%} {'lower' if gains.mean() >= 0 else 'higher'}"
        claim = f"RMSE on the {part} records, beside PSO-FLN's"
        yield Claim(source, claim, f"{gain:.2%} lower", measured, reaches(gains, gain))
    against_chance = _versus(learners, named.FIREFLY, named.RANDOM_SEARCH, "test_rmse")
    yield Claim(source, "Fireflies beat random search (our question)", "", *against_chance)
    small, large = (named.sized(named.FIREFLY, named.FIREFLY_SIZES[end]) for end in (0, -1))
    if small in learners:
        for claim, key, style, better in _CLAIMS_ON_SIZE:
            few, many = (_values(learners[each], key) for each in (small, large))
            measured = ", ".join(
                f"{style.format(values.mean())} with {each.split(', ')[1]}"
                for values, each in ((few, small), (many, large))
            )
            yield Claim(source, f"More hidden units {claim}", "", measured, above(better * (many - few)))


def _xss(results: Results) -> Iterator[Claim]:
    source, figure = "XSS, FastText and an LSTM", xss.PUBLISHED[xss.FASTTEXT]["accuracy"]
    for experiment, rows in ((xss.WITH_REPEATS, "all test rows"), (xss.WITHOUT_REPEATS, "unrepeated rows")):
        values = _values(results[experiment][xss.FASTTEXT])
        yield Claim(
            source, f"Accuracy on {rows}", f"{figure:.2%}", f"{values.mean():.2%}", reaches(values, figure)
        )
    learners = results[xss.WITH_REPEATS]
    stated = f"{figure:.2%} against {xss.PUBLISHED[xss.WORD2VEC]['accuracy']:.2%}"
    yield Claim(source, "FastText beats Word2Vec", stated, *_versus(learners, xss.FASTTEXT, xss.WORD2VEC))
    yield Claim(
        source, "It beats character n-grams (our question)", "", *_versus(learners, xss.FASTTEXT, xss.NGRAMS)
    )


def judge(results: Results) -> list[Claim]:
    """The claims that these experiments bear on."""
    claims = [*_tuned(results), *(_ensemble(results) if named.ANY_ATTACK in results else ())]
    for paper, judge_on in (("GA-BPNN", _genetic), ("Firefly", _fireflies)):
        for name in DATA_SETS:
            if f"{paper}, {name}" in results:
                claims += judge_on(name, results[f"{paper}, {name}"])
    return [*claims, *(_xss(results) if xss.WITH_REPEATS in results else ())]
