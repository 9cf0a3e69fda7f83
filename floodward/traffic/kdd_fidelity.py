"""How close the features extracted from a record's packets come to the record."""

from ipaddress import IPv4Address
from typing import NamedTuple

import numpy as np

from floodward.flows.columns import KDD_COLUMNS
from floodward.flows.records import connection_records
from floodward.flows.services import VOCABULARIES
from floodward.kernel import Array
from floodward.packets.headers import parse
from floodward.traffic.kdd import Cast, synthesize
from floodward.traffic.tape import host

# A rate is close within this much, and an amount within this share of the record's. Names must be equal.
TOLERANCE = 0.05
_IS_RATE = np.array([name.endswith("rate") for name in KDD_COLUMNS])
_IS_NOMINAL = np.array([name in VOCABULARIES for name in KDD_COLUMNS])

# As many hosts as a window can name.
_HOSTS = [host(IPv4Address("10.0.0.1") + number) for number in range(514)]
CAST = Cast(_HOSTS[0], _HOSTS[1], _HOSTS[2:258], _HOSTS[258:])


class Fidelity(NamedTuple):
    records: int
    close: dict[str, float]  # by feature: the share of records within the tolerance
    error: dict[str, float]  # by feature: the mean absolute error; for a name, the share that differ


def extracted(row: Array, label: str, rng: np.random.Generator) -> Array:
    """The row that the extractor makes of the record's own connection; NaN if it finds none."""
    scene = synthesize(row, label, CAST, rng)
    packets = parse(scene.frames)
    found = connection_records([packets])
    own = np.flatnonzero(found.openers["time"] >= packets["time"][scene.subject][0])
    return np.asarray(found.rows[own[0]]) if len(own) else np.full(len(KDD_COLUMNS), np.nan)


def measure_fidelity(rows: Array, label: str, rng: np.random.Generator) -> Fidelity:
    found = np.array([extracted(row, label, rng) for row in rows])
    error = np.where(_IS_NOMINAL, found != rows, np.abs(np.nan_to_num(found) - rows))
    allowed = np.where(_IS_NOMINAL, 0, np.where(_IS_RATE, TOLERANCE + 1e-9, TOLERANCE * rows))
    close = (error <= allowed) & ~np.isnan(found)
    by_feature = (
        dict(zip(KDD_COLUMNS, table.mean(axis=0).tolist(), strict=True)) for table in (close, error)
    )
    return Fidelity(len(rows), *by_feature)
