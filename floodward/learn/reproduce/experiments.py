"""Every experiment, as jobs that each fit a few learners on one split."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from floodward.detect.vote import vote_rows
from floodward.flows.columns import KDD_COLUMNS
from floodward.kernel import Array
from floodward.learn import recipes
from floodward.learn.backprop import BackpropNetwork
from floodward.learn.firefly import FireflyNetwork
from floodward.learn.ga_bpnn import GaBpnn
from floodward.learn.kdd import KddRecords, join_records
from floodward.learn.labels import NORMAL
from floodward.learn.networks import classes_of
from floodward.learn.paper import PaperEnsemble
from floodward.learn.peers import LabelledKMeans, PsoFln
from floodward.learn.reproduce.plan import DATA_SETS, TEST, TRAIN, TRAIN_20, Plan, sample, split, take
from floodward.learn.reproduce.trials import Exam, Job, Trial, timed
from floodward.learn.selection import FireflySelector, train_subsets
from floodward.learn.tuned import MEMBERS, TunedEnsemble

Data = Mapping[str, KddRecords]

# Names of experiments and learners, in the report and the JSON.
ANY_ATTACK, DOS = "70/30 splits, any attack", "90/10 folds, DoS"
UNSEEN = "KDDTest+"
SELECTION = "Feature selection, NSL-KDD"
VOTE, TREE, NETWORK, BAYES, PCA_SVM, KNN = (
    "paper",
    "CART alone",
    "network alone",
    "Bayes alone",
    "PCA + SVM",
    "kNN",
)
TUNED, TUNED_FOR_KNOWN = "tuned", "tuned --known-attacks"
TUNED_ON_ALL = f"{TUNED_FOR_KNOWN} --all-features"
RANDOM_START, SVM, K_MEANS = "random start, equal cost", "SVM", "k-means"
FIREFLY, RANDOM_SEARCH, PSO_FLN = "firefly", "random search, equal cost", "PSO-FLN"
GA_SIZES, FIREFLY_SIZES = (8, 12, 16, 20), (8, 20, 40)

# Repeats on KDDTest+, where only the seed varies.
_UNSEEN_REPEATS = {VOTE: 3, "ga-bpnn": 3, FIREFLY: 3, TUNED: 5, TUNED_FOR_KNOWN: 1}
# Without --known-attacks, tuned errs by its limit on false alarms, which a few splits show.
_SPLITS = {TUNED_ON_ALL: 10, TUNED_FOR_KNOWN: 10, TUNED: 3}
# Its training grows with the square of the rows.
SVM_ROWS = 10_000


def sized(learner: str, units: int) -> str:
    return f"{learner}, {units} units"


def _effort(plan: Plan, learner: Any, *settings: str) -> dict[str, Any]:
    """These settings of a learner, scaled from their defaults to the size of the run."""
    return {name: plan.scaled(getattr(learner(), name)) for name in settings}


def _recipe(name: str, plan: Plan) -> Callable[[KddRecords, int], recipes.Fit]:
    tuned = partial(recipes.fit_tuned, **_effort(plan, TunedEnsemble, "trees"))
    return {
        VOTE: partial(recipes.fit_paper, **_effort(plan, PaperEnsemble, "most_passes")),
        "ga-bpnn": partial(recipes.fit_ga_bpnn, **_effort(plan, GaBpnn, "steps", "generations")),
        FIREFLY: partial(recipes.fit_firefly, **_effort(plan, FireflyNetwork, "steps", "trial_steps")),
        TUNED: tuned,
        TUNED_FOR_KNOWN: partial(tuned, false_alarms=None),
        TUNED_ON_ALL: partial(tuned, false_alarms=None),
    }[name]


def _recipe_trial(
    experiment: str, name: str, training: KddRecords, test: KddRecords, plan: Plan, seed: int
) -> list[Trial]:
    """A recipe as `floodward train` runs it, and the time of its compiled vote."""
    columns = training.columns if name == TUNED_ON_ALL else KDD_COLUMNS
    fit, seconds = timed(_recipe(name, plan), join_records([training], columns), seed)
    trial = Exam(experiment, test, fit.encoding.apply(test), seed == plan.seed).mark(
        name, fit.learner, seconds
    )
    ensemble, rows = fit.model().ensemble(test.columns), test.rows.astype(np.float32)
    vote_rows(ensemble, rows[:1])
    trial.figures["compiled_us"] = timed(vote_rows, ensemble, rows)[1] / len(rows) * 1e6
    if isinstance(fit.learner, TunedEnsemble):
        trial.details["search_curve"] = fit.learner.search_curve_
        trial.details["weights"] = dict(zip(MEMBERS, fit.learner.weights_.tolist(), strict=True))
    return [trial]


def _vote_and_peers(
    experiment: str, training: KddRecords, test: KddRecords, plan: Plan, seed: int
) -> list[Trial]:
    (encoding, vote), seconds = timed(_recipe(VOTE, plan), training, seed)
    exam = Exam(experiment, test, encoding.apply(test), seed == plan.seed)
    lesson = encoding.apply(training), training.labels != NORMAL
    return [
        exam.mark(VOTE, vote, seconds),
        exam.mark(TREE, vote.tree_, None),
        exam.mark(NETWORK, vote.network_, None),
        exam._replace(inputs=exam.inputs.astype(np.float64)).mark(BAYES, vote.bayes_, None),
        exam.sit(PCA_SVM, make_pipeline(PCA(0.99), SVC()), *lesson),
        exam.sit(KNN, KNeighborsClassifier(), *lesson),
    ]


def _ensemble_jobs(data: Data, plan: Plan) -> Iterator[Job]:
    records = data[TRAIN_20]
    splits = {seed: split(records, 0.7, seed) for seed in plan.seeds(10)}
    for seed, parts in splits.items():
        yield partial(_vote_and_peers, ANY_ATTACK, *parts, plan, seed)
    for name, repeats in _SPLITS.items():
        for seed in plan.seeds(repeats):
            yield partial(_recipe_trial, ANY_ATTACK, name, *splits[seed], plan, seed)
    records = take(records, np.isin(records.families, (NORMAL, "dos")))
    folds = np.random.default_rng(plan.seed).permutation(len(records.rows)) % 10
    for fold, seed in enumerate(plan.seeds(10)):
        parts = take(records, folds != fold), take(records, folds == fold)
        yield partial(_vote_and_peers, DOS, *parts, plan, seed)
        yield partial(_recipe_trial, DOS, TUNED_FOR_KNOWN, *parts, plan, seed)


def _unseen_jobs(data: Data, plan: Plan) -> Iterator[Job]:
    for name, repeats in _UNSEEN_REPEATS.items():
        for seed in plan.seeds(repeats):
            yield partial(_recipe_trial, UNSEEN, name, data[TRAIN], data[TEST], plan, seed)


def _network_trial(exam: Exam, name: str, learner: Any, inputs: Array, labels: Array, wanted: Array) -> Trial:
    """`wanted` holds the test records' labels, in the learner's terms."""
    trial = exam.sit(name, learner, inputs, labels)
    trial.figures.update(
        training_rmse=learner.rmse(inputs, labels), test_rmse=learner.rmse(exam.inputs, wanted)
    )
    for key in ("error_curve", "fitness_curve", "search_curve", "settings"):
        if hasattr(learner, f"{key}_"):
            trial.details[key] = getattr(learner, f"{key}_")
    return trial


def _genetic(name: str, records: KddRecords, plan: Plan, seed: int) -> list[Trial]:
    training, test = split(records, 0.8, seed)
    encoding, few = recipes.reduced(training), sample(training, SVM_ROWS, seed)
    exam = Exam(f"GA-BPNN, {name}", test, encoding.apply(test), seed == plan.seed)
    lesson, wanted = (encoding.apply(training), recipes.two_classes(training)), recipes.two_classes(test)
    genetic = partial(GaBpnn, random_state=seed, **_effort(plan, GaBpnn, "steps", "generations"))
    trials = [
        _network_trial(exam, sized("ga-bpnn", size), genetic(hidden_units=size), *lesson, wanted)
        for size in GA_SIZES
    ]
    for trial in trials:
        trial.details["search_steps"] = genetic().search_steps
    plain = BackpropNetwork(steps=genetic().steps + genetic().search_steps, random_state=seed)
    return [
        *trials,
        _network_trial(exam, RANDOM_START, plain, *lesson, wanted),
        exam.sit(SVM, SVC(), encoding.apply(few), few.labels != NORMAL),
        exam.sit(K_MEANS, LabelledKMeans(random_state=seed), *lesson),
    ]


def _fireflies(name: str, records: KddRecords, plan: Plan, seed: int, with_sizes: bool) -> list[Trial]:
    training, test = split(records, 0.8, seed)
    encoding = recipes.min_max(training)
    exam = Exam(f"Firefly, {name}", test, encoding.apply(test), seed == plan.seed)
    fireflies = partial(
        FireflyNetwork, random_state=seed, **_effort(plan, FireflyNetwork, "steps", "trial_steps")
    )
    swarm = partial(PsoFln, random_state=seed, **_effort(plan, PsoFln, "generations"))
    learners = {FIREFLY: fireflies(), RANDOM_SEARCH: fireflies(search="random"), PSO_FLN: swarm()}
    for size in FIREFLY_SIZES if with_sizes else ():
        learners |= {
            sized(FIREFLY, size): fireflies(hidden_units=(size, size)),
            sized(PSO_FLN, size): swarm(hidden_units=size),
        }
    lesson = encoding.apply(training), training.families, test.families
    return [_network_trial(exam, label, learner, *lesson) for label, learner in learners.items()]


def _selection(records: KddRecords, plan: Plan, seed: int) -> list[Trial]:
    training, test = split(records, 0.8, seed)
    encoding = recipes.min_max(training)
    inputs, attacks = encoding.apply(training), training.labels != NORMAL
    exam = Exam(SELECTION, test, encoding.apply(test), False)
    selector = FireflySelector(random_state=seed, **_effort(plan, FireflySelector, "trial_steps"))
    _, searching_s = timed(selector.fit, inputs, attacks)
    subsets = np.array([subset.features for subset in selector.front_])
    steps = plan.scaled(BackpropNetwork().steps)
    answers = classes_of(train_subsets(subsets, inputs, attacks, steps, seed).outputs(exam.inputs))
    front = [
        {
            "features": np.array(records.columns)[subset.features].tolist(),
            "validation_accuracy": subset.accuracy,
            "test_accuracy": float(np.mean(named == (test.labels != NORMAL))),
        }
        for subset, named in zip(selector.front_, answers, strict=True)
    ]
    trials = []
    for name, kept in {"selected": selector.get_support(), "all": np.full(inputs.shape[1], True)}.items():
        network = BackpropNetwork(steps=steps, random_state=seed)
        narrowed = exam._replace(inputs=exam.inputs[:, kept])
        trials.append(narrowed.sit(f"{name} features", network, inputs[:, kept], attacks))
        trials[-1].figures["features"] = float(kept.sum())
    trials[0].figures["training_s"] += searching_s
    trials[0].details["front"] = front
    return trials


def _genetic_jobs(data: Data, plan: Plan) -> Iterator[Job]:
    for name, file in DATA_SETS.items():
        for seed in plan.seeds(5):
            yield partial(_genetic, name, data[file], plan, seed)


def _firefly_jobs(data: Data, plan: Plan) -> Iterator[Job]:
    for name, file in DATA_SETS.items():
        for repeat, seed in enumerate(plan.seeds(5)):
            yield partial(_fireflies, name, data[file], plan, seed, with_sizes=repeat < 3 and file == TRAIN)
    for seed in plan.seeds(3):
        yield partial(_selection, data[TRAIN], plan, seed)


class Study(NamedTuple):
    files: tuple[str, ...]
    jobs: Callable[[Data, Plan], Iterator[Job]]


STUDIES = {
    "paper": Study((TRAIN_20,), _ensemble_jobs),
    "unseen": Study((TRAIN, TEST), _unseen_jobs),
    "ga-bpnn": Study(tuple(DATA_SETS.values()), _genetic_jobs),
    "firefly": Study(tuple(DATA_SETS.values()), _firefly_jobs),
}
