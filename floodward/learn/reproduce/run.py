"""Running the experiments on every core."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from joblib import Parallel, delayed

from floodward.learn.detector import one_thread
from floodward.learn.reproduce.experiments import STUDIES
from floodward.learn.reproduce.plan import Plan, read_data
from floodward.learn.reproduce.trials import Job, Trial


def plan_jobs(folder: Path, studies: Sequence[str], plan: Plan) -> list[Job]:
    files = dict.fromkeys(file for study in studies for file in STUDIES[study].files)
    data = read_data(folder, list(files), plan)
    return [job for study in studies for job in STUDIES[study].jobs(data, plan)]


def _on_one_thread(job: Job) -> list[Trial]:
    with one_thread():
        return job()


def run_jobs(jobs: Sequence[Job]) -> Iterator[list[Trial]]:
    """Each job's trials, in the jobs' order. They do not depend on the number of cores."""
    yield from Parallel(-1, batch_size=1, return_as="generator")(delayed(_on_one_thread)(job) for job in jobs)
