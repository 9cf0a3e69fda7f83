"""Running the experiments on every core."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from joblib import Parallel, delayed

from floodward.learn.detector import one_thread
from floodward.learn.reproduce.experiments import STUDIES
from floodward.learn.reproduce.plan import Plan, read_data
from floodward.learn.reproduce.trials import Job, Trial
from floodward.learn.xss import study as xss_study


def plan_jobs(folder: Path, studies: Sequence[str], plan: Plan) -> list[Job]:
    on_records = [STUDIES[study] for study in studies if study != "xss"]
    files = dict.fromkeys(file for study in on_records for file in study.files)
    data = read_data(folder, list(files), plan)
    jobs = [job for study in on_records for job in study.jobs(data, plan)]
    return [*jobs, *(xss_study.jobs(folder, plan) if "xss" in studies else ())]


def _on_one_thread(job: Job) -> list[Trial]:
    with one_thread():
        return job()


def run_jobs(jobs: Sequence[Job]) -> Iterator[list[Trial]]:
    """Each job's trials, in the jobs' order. They do not depend on the number of cores."""
    yield from Parallel(-1, batch_size=1, return_as="generator")(delayed(_on_one_thread)(job) for job in jobs)
