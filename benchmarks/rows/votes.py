"""The default model's vote, beside the same members in scikit-learn."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from statistics import median

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.peers.scikit_learn import Committee
from benchmarks.results import Options, Result, Target, failed
from floodward.detect.inputs import derive_inputs
from floodward.detect.model import load_model
from floodward.detect.vote import NORMAL, vote_rows
from floodward.flows.columns import COLUMNS
from floodward.kernel import Array
from floodward.learn.examples import generated_examples

_SEED = 2024
_PEER = "scikit-learn, the same members"
_ROUNDING = 0.001  # the share of rows on which single and double precision may differ


def _seconds(vote: Callable[[Array], Array], rows: Array) -> float:
    started = time.perf_counter()
    vote(rows)
    return time.perf_counter() - started


def measure(options: Options) -> Iterator[Result]:
    model = load_model("default")
    examples = generated_examples(_SEED, range(options.size(60, 5))).rows
    rows = np.random.default_rng(_SEED).choice(examples, options.size(100_000, 2000))
    inputs = derive_inputs(model.inputs, COLUMNS, rows)
    ours, theirs = partial(vote_rows, model.ensemble(COLUMNS)), Committee(model).flags

    with threadpool_limits(1):
        flagged = ours(rows) != NORMAL
        differing = np.mean(flagged != theirs(inputs))
        batches = [(_seconds(ours, rows), _seconds(theirs, inputs)) for _ in range(options.size(3, 1))]
        # In turns of twenty, so that neither always finds the processor's caches filled by the other.
        turns = np.arange(options.size(400, 20)).reshape(-1, 20, 1)
        singles = [
            [
                median(_seconds(vote, table[row]) for row in turn)
                for vote, table in ((ours, rows), (theirs, inputs))
            ]
            for turn in turns
        ]
    faults = failed({f"the two disagree on {differing:.2%} of the rows": differing > _ROUNDING})
    our_rate, their_rate = (len(rows) / np.median(batches, axis=0)).tolist()
    our_time, their_time = (1e6 * np.median(singles, axis=0)).tolist()
    note = f"{flagged.mean():.0%} of the rows are flagged"
    yield Result("Votes, batched", "/s", our_rate, their_rate, _PEER, Target("ratio", ">=", 5), note, faults)
    yield Result("One vote", "us", our_time, their_time, _PEER, Target("ratio", "<=", 1 / 50), faults=faults)
