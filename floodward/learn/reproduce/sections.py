"""The report's sections: for each experiment, its method, tables, charts and confusion matrices."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from floodward.learn.reproduce import charts
from floodward.learn.reproduce import experiments as named
from floodward.learn.reproduce.claims import FAMILIES, PUBLISHED, PUBLISHED_MATRIX
from floodward.learn.reproduce.plan import DATA_SETS
from floodward.learn.reproduce.trials import Results, Summary
from floodward.learn.xss import paper as xss

Learners = Mapping[str, Summary]


class Column(NamedTuple):
    heading: str
    key: str
    style: str = ".2f"
    # The cell shows offset + scale * figure.
    scale: float = 1.0
    offset: float = 0.0


class Table(NamedTuple):
    headings: list[str]
    # Each cell is its text, and the spread that follows it.
    rows: list[list[tuple[str, str]]]


class Section(NamedTuple):
    title: str
    method: str
    tables: list[Table]
    charts: list[charts.Chart]
    matrices: dict[str, list[list[int]]]


_SHARES = (
    Column("Accuracy, %", "accuracy", scale=100),
    Column("Missed attacks, %", "sensitivity", scale=-100, offset=100),
    Column("False alarms, %", "specificity", scale=-100, offset=100),
)
_TIMES = (
    Column("Training, s", "training_s", ".2f"),
    Column("Prediction, µs", "prediction_us", ".2f"),
    Column("Compiled, µs", "compiled_us", ".2f"),
)
_RECALLS = tuple(Column(f"{title} caught, %", f"{key}_recall", ".1f", 100) for key, title in FAMILIES.items())
_RMSES = Column("Training RMSE", "training_rmse", ".4f"), Column("Test RMSE", "test_rmse", ".4f")


def _cell(summary: Summary, column: Column) -> tuple[str, str]:
    if column.key not in summary:
        return "", ""
    mean, deviation = summary[column.key]["mean"], summary[column.key].get("sd")
    has_spread = deviation is not None and column not in _TIMES
    spread = f"± {abs(column.scale) * deviation:{column.style}}" if has_spread else ""
    return f"{column.offset + column.scale * mean:{column.style}}", spread


def _table(learners: Learners, *columns: Column) -> Table:
    shown = [column for column in columns if any(column.key in each for each in learners.values())]
    rows = [
        [(name, ""), (str(summary["repeats"]), ""), *(_cell(summary, column) for column in shown)]
        for name, summary in learners.items()
    ]
    return Table(["Learner", "Repeats", *(column.heading for column in shown)], rows)


def _only(learners: Learners, names: Sequence[str]) -> Learners:
    return {name: learners[name] for name in names if name in learners}


def _matrices(learners: Learners) -> dict[str, list[list[int]]]:
    return {name: summary["confusion_matrix"] for name, summary in learners.items()}


def _by_generation(learners: Learners, key: str, y_label: str, caption: str) -> charts.Chart:
    curves = {name: (range(1, len(each[key][0]) + 1), each[key]) for name, each in learners.items()}
    return charts.convergence(curves, "Generation", y_label, caption)


def _ensemble(title: str, method: str, learners: Learners) -> Section:
    beside: dict[str, Summary] = {}
    for name, summary in learners.items():
        beside[name] = summary
        if name in PUBLISHED:
            beside[f"{name}, as published"] = {key: {"mean": value} for key, value in PUBLISHED[name].items()}
            beside[f"{name}, as published"]["repeats"] = 10
    rivals = _only(
        learners, [named.VOTE, named.PCA_SVM, named.KNN, named.TUNED_ON_ALL, named.TUNED_FOR_KNOWN]
    )
    published = {name: figures["accuracy"] for name, figures in PUBLISHED.items()}
    return Section(
        f"Voting ensemble: {title}",
        method,
        [_table(beside, *_SHARES, *_TIMES)],
        [charts.accuracies(learners, published), charts.roc(rivals)],
        {
            **({"paper, as published": PUBLISHED_MATRIX} if title == named.ANY_ATTACK else {}),
            **_matrices(rivals),
        },
    )


def _unseen(learners: Learners) -> Section:
    tuned = _only(learners, [named.TUNED])
    caption = "Differential evolution finding the members' weights, on attacks left out of training."
    summary = tuned[named.TUNED]
    repeats = zip(
        summary["accuracy"]["values"], summary["specificity"]["values"], summary["weights"], strict=True
    )
    rows = [
        [
            (str(repeat), ""),
            *((f"{value:.2f}", "") for value in (100 * accuracy, 100 - 100 * passed, *weights.values())),
        ]
        for repeat, (accuracy, passed, weights) in enumerate(repeats, 1)
    ]
    weighed = [f"Weight of {member}" for member in summary["weights"][0]]
    return Section(
        "Unseen attacks: KDDTest+",
        "Each recipe as floodward train runs it: on KDDTrain+, with the 28 features that packet headers "
        "give. KDDTest+ holds 17 attacks that the training file lacks. Scaling, weights and thresholds come "
        "from the training file alone. Still, twelve configurations have been scored on this file in all, "
        "and tuned is the fourth design among them, so its figure is optimistic.",
        [
            _table(learners, *_SHARES, *_TIMES),
            _table(learners, *_RECALLS),
            Table(["Repeat of tuned", "Accuracy, %", "False alarms, %", *weighed], rows),
        ],
        [charts.roc(learners), _by_generation(tuned, "search_curve", "Share of an attack missed", caption)],
        _matrices(learners),
    )


def _genetic(name: str, learners: Learners) -> Section:
    sizes = {size: learners[named.sized("ga-bpnn", size)] for size in named.GA_SIZES}
    genetic = _only(learners, [named.sized("ga-bpnn", 16)])
    rivals = {**genetic, **_only(learners, [named.RANDOM_START, named.SVM, named.K_MEANS])}
    descents = {
        learner: (
            [each.get("search_steps", [0])[0] + step for step, _ in each["error_curve"][0]],
            [[error for _, error in curve] for curve in each["error_curve"]],
        )
        for learner, each in rivals.items()
        if "error_curve" in each
    }
    caption = "Back-propagation. GA-BPNN starts late, by the cost of its search."
    return Section(
        f"GA-BPNN: {name}",
        "Hu and He (2016) give no figures. These are over 80/20 splits, with 41 features. The random start "
        "is the same network of 16 units, with as many more steps as the genetic search costs. The SVM "
        f"learns from at most {named.SVM_ROWS:,} of the training records. Most records of KDD Cup 99 are "
        "repeats, so its test records are largely its training records.",
        [_table(learners, *_SHARES, *_TIMES), _table(learners, *_RECALLS, *_RMSES)],
        [
            charts.convergence(descents, "Cost, in steps of back-propagation", "Training RMSE", caption),
            _by_generation(genetic, "fitness_curve", "Least mean absolute error", "The genetic search."),
            charts.roc(rivals),
            charts.by_size({"ga-bpnn": sizes}, "training_rmse", "Training RMSE"),
        ],
        _matrices(rivals),
    )


def _fireflies(name: str, learners: Learners) -> Section:
    rivals = _only(learners, [named.FIREFLY, named.RANDOM_SEARCH, named.PSO_FLN])
    drawn = [
        _by_generation(rivals, "search_curve", "Least validation RMSE", "The searches."),
        charts.roc(rivals),
    ]
    if len(learners) > len(rivals):
        series = {
            learner: {size: learners[named.sized(learner, size)] for size in named.FIREFLY_SIZES}
            for learner in (named.FIREFLY, named.PSO_FLN)
        }
        drawn += [
            charts.by_size(series, "accuracy", "Accuracy"),
            charts.by_size(series, "training_s", "Seconds of training"),
            charts.by_size(series, "prediction_us", "Microseconds for a prediction"),
        ]
    chosen = [
        [(f"firefly, repeat {repeat}", ""), *((f"{value:.3g}", "") for value in settings.values())]
        for repeat, settings in enumerate(learners[named.FIREFLY]["settings"], 1)
    ]
    return Section(
        f"Firefly network: {name}",
        "The method of Krishna and Prakash, over 80/20 splits, with 41 features and an output for each "
        "family. Every search validates on a fifth of its sample of the training records, and tries as many "
        "candidates.",
        [
            _table(learners, *_SHARES, *_TIMES),
            _table(rivals, *_RECALLS, *_RMSES),
            Table(["Settings chosen", "Hidden units", "Learning rate", "Momentum"], chosen),
        ],
        drawn,
        _matrices(rivals),
    )


def _selection(learners: Learners) -> Section:
    fronts = learners["selected features"]["front"]
    rows = [
        [
            (", ".join(subset["features"]), ""),
            (str(len(subset["features"])), ""),
            *((f"{100 * subset[key]:.2f}", "") for key in ("validation_accuracy", "test_accuracy")),
        ]
        for subset in fronts[0]
    ]
    return Section(
        "Binary fireflies: feature selection",
        "The paper gives no method, so this one is ours. It keeps the fewest features whose validation "
        "accuracy is within half a point of the best, over 80/20 splits of KDDTrain+.",
        [
            _table(learners, Column("Features", "features", ".1f"), *_SHARES, *_TIMES),
            Table(["Subsets of the first repeat", "Features", "Validation, %", "Test, %"], rows),
        ],
        [charts.trade_off(fronts)],
        {},
    )


def _xss(results: Results) -> Iterator[Section]:
    published: dict[str, Summary] = {
        f"{name}, as published": {"repeats": 1, **{key: {"mean": value} for key, value in figures.items()}}
        for name, figures in xss.PUBLISHED.items()
    }
    columns = *_SHARES, Column("Precision, %", "precision", scale=100), Column("F1, %", "f1", scale=100)
    for title, method in xss.METHODS.items():
        learners = results[title]
        beside = {**learners, **published} if title == xss.WITH_REPEATS else learners
        yield Section(title, method, [_table(beside, *columns, *_TIMES)], [], _matrices(learners))


def sections(results: Results) -> Iterator[Section]:
    if named.ANY_ATTACK in results:
        yield _ensemble(
            named.ANY_ATTACK,
            "The confusion matrix of Rashidi, Mohammed and Salih (2022) sums to 75,580, ten times 30% of "
            "KDDTrain+_20Percent, so this is probably the protocol behind their figures. Its larger class "
            "has that file's share of normal records, and is shown as normal here. Their learners see 41 "
            "features. Our recipe, tuned, sees the 28 from headers unless given --all-features.",
            results[named.ANY_ATTACK],
        )
        method = "The protocol in the paper's text: ten folds of the same file's normal and DoS records."
        yield _ensemble(named.DOS, method, results[named.DOS])
    if named.UNSEEN in results:
        yield _unseen(results[named.UNSEEN])
    for paper, section in (("GA-BPNN", _genetic), ("Firefly", _fireflies)):
        for name in DATA_SETS:
            if f"{paper}, {name}" in results:
                yield section(name, results[f"{paper}, {name}"])
    if named.SELECTION in results:
        yield _selection(results[named.SELECTION])
    if xss.WITH_REPEATS in results:
        yield from _xss(results)
