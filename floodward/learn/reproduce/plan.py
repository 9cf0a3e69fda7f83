"""How large a run is, and the data that it reads."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from floodward import home
from floodward.errors import FloodwardError
from floodward.kernel import Array
from floodward.learn.kdd import KddRecords, read_kdd
from floodward.learn.labels import NORMAL

TRAIN, TRAIN_20, TEST = "nsl-kdd/KDDTrain+.txt", "nsl-kdd/KDDTrain+_20Percent.txt", "nsl-kdd/KDDTest+.txt"
KDD_99 = "kdd99/kddcup.data_10_percent.gz"
# What the two network papers are tried on.
DATA_SETS = {"KDD Cup 99": KDD_99, "NSL-KDD": TRAIN}
_FEWEST_OF_A_FAMILY = 50


class Plan(NamedTuple):
    seed: int = 0
    # Caps on the repeats of any experiment, and on the records taken from any file.
    most_repeats: int = 10
    most_records: int | None = None
    # The share of the usual training that each learner gets.
    effort: float = 1.0

    def seeds(self, repeats: int) -> list[int]:
        return [(self.seed + repeat) % 2**32 for repeat in range(min(repeats, self.most_repeats))]

    def scaled(self, usual: int) -> int:
        return max(round(usual * self.effort), 2)


FULL = Plan()
QUICK = Plan(most_repeats=2, most_records=5000, effort=0.2)


def take(records: KddRecords, chosen: Array) -> KddRecords:
    return KddRecords(records.columns, records.rows[chosen], records.labels[chosen])


def sample(records: KddRecords, most: int | None, seed: int) -> KddRecords:
    if most is None or most >= len(records.rows):
        return records
    return take(records, np.random.default_rng(seed).permutation(len(records.rows))[:most])


def split(records: KddRecords, training_share: float, seed: int) -> tuple[KddRecords, KddRecords]:
    order = np.random.default_rng(seed).permutation(len(records.rows))
    cut = int(len(order) * training_share)
    return take(records, order[:cut]), take(records, order[cut:])


def _read(path: Path) -> KddRecords:
    records = read_kdd(path)
    families = records.families
    if min(np.count_nonzero(families == family) for family in (NORMAL, "dos")) < _FEWEST_OF_A_FAMILY:
        raise FloodwardError(
            f"{path} is too small to split: it needs {_FEWEST_OF_A_FAMILY} normal records and as many of DoS."
        )
    return records


def read_data(folder: Path, files: Sequence[str], plan: Plan) -> dict[str, KddRecords]:
    missing = [file for file in files if not (folder / file).is_file()]
    if missing:
        sets = " ".join(dict.fromkeys(Path(file).parent.name for file in missing))
        place = "" if folder == home.data_dir() else f" --dir {shlex.quote(str(folder))}"
        raise FloodwardError(
            f"{folder} lacks {', '.join(missing)}. Run `floodward data fetch {sets}{place}`, "
            "or name the folder that has them with --data."
        )
    return {file: sample(_read(folder / file), plan.most_records, plan.seed) for file in files}
