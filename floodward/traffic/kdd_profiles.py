"""Statistics of each NSL-KDD label, from which records are drawn where the data set is not at hand.

A label's records are split by protocol, state and main services, then clustered. Each cluster keeps its size,
its services and the quartiles of every numeric feature.
"""

import json
from collections import Counter
from collections.abc import Iterator
from functools import cache
from importlib import resources
from typing import Any

import numpy as np
from scipy.cluster.vq import kmeans, vq

from floodward.errors import FloodwardError
from floodward.flows.columns import KDD_COLUMNS
from floodward.flows.services import FLAGS, PROTOCOLS, SERVICES, VOCABULARIES
from floodward.kernel import Array

VERSION = 1
type Cluster = dict[str, Any]

_PROTOCOL, _SERVICE, _FLAG = (KDD_COLUMNS.index(name) for name in ("protocol_type", "service", "flag"))
_NUMERIC = [position for position, name in enumerate(KDD_COLUMNS) if name not in VOCABULARIES]
_IS_RATE = np.array([KDD_COLUMNS[position].endswith("rate") for position in _NUMERIC])
_QUARTILES = (0.25, 0.5, 0.75)
_MAIN_SERVICE_SHARE = 0.03
_RECORDS_PER_CLUSTER, _MAX_CLUSTERS = 150, 4
# The statistics of a single record would be that record.
_SMALLEST_CLUSTER, _SMALLEST_SHARE = 2, 0.002


def _clusters(rows: Array, rng: np.random.Generator) -> Iterator[Array]:
    is_main = np.bincount(rows[:, _SERVICE].astype(int)) >= max(_MAIN_SERVICE_SHARE * len(rows), 2)
    main_service = np.where(is_main[rows[:, _SERVICE].astype(int)], rows[:, _SERVICE], -1)
    kinds = np.column_stack([rows[:, _PROTOCOL], rows[:, _FLAG], main_service])
    for kind in np.unique(kinds, axis=0):
        group = rows[(kinds == kind).all(axis=1)]
        numbers = group[:, _NUMERIC]
        points = np.where(_IS_RATE, numbers, np.log1p(numbers) / np.log(512))
        count = min(len(group) // _RECORDS_PER_CLUSTER + 1, _MAX_CLUSTERS)
        nearest, _ = vq(points, kmeans(points, count, iter=3, rng=rng)[0])
        yield from (group[nearest == cluster] for cluster in np.unique(nearest))


def _describe(rows: Array) -> Cluster:
    quartiles = np.quantile(rows[:, _NUMERIC], _QUARTILES, axis=0).round(2).T.tolist()
    return {
        "records": len(rows),
        "protocol_type": PROTOCOLS[int(rows[0, _PROTOCOL])],
        "flag": FLAGS[int(rows[0, _FLAG])],
        "service": dict(Counter(SERVICES[int(code)] for code in rows[:, _SERVICE]).most_common()),
        "quartiles": {
            KDD_COLUMNS[at]: three for at, three in zip(_NUMERIC, quartiles, strict=True) if any(three)
        },
    }


def derive_profiles(rows: Array, labels: Array, seed: int) -> str:
    """The profiles of these records as JSON, one cluster to a line."""
    rng = np.random.default_rng(seed)
    lines = []
    for label in sorted(set(labels.tolist())):
        own = rows[labels == label]
        smallest = max(_SMALLEST_CLUSTER, _SMALLEST_SHARE * len(own))
        kept = (cluster for cluster in _clusters(own, rng) if len(cluster) >= smallest)
        lines += [
            json.dumps({"label": label} | _describe(cluster), separators=(",", ":")) for cluster in kept
        ]
    credit = "Statistics of NSL-KDD (Tavallaee, Bagheri, Lu and Ghorbani, University of New Brunswick, 2009)"
    clusters = ",\n".join(lines)
    return f'{{"version": {VERSION}, "about": "{credit}", "seed": {seed}, "clusters": [\n{clusters}\n]}}\n'


@cache
def _shipped() -> list[Cluster]:
    text = (resources.files("floodward.traffic") / "kdd_profiles.json").read_text()
    clusters: list[Cluster] = json.loads(text)["clusters"]
    return clusters


def profile_labels() -> list[str]:
    return sorted({cluster["label"] for cluster in _shipped()})


def _pick(weights: list[int], rng: np.random.Generator) -> int:
    return int(rng.choice(len(weights), p=np.divide(weights, sum(weights))))


def draw_records(label: str, count: int, rng: np.random.Generator) -> Array:
    """Rows of KDD_COLUMNS that are typical of a label."""
    clusters = [cluster for cluster in _shipped() if cluster["label"] == label]
    if not clusters:
        raise FloodwardError(f"There is no profile for {label!r}. Choose from {', '.join(profile_labels())}.")
    rows = np.zeros((count, len(KDD_COLUMNS)))
    for row in rows:
        cluster = clusters[_pick([cluster["records"] for cluster in clusters], rng)]
        row[_PROTOCOL] = PROTOCOLS.index(cluster["protocol_type"])
        row[_FLAG] = FLAGS.index(cluster["flag"])
        names, weights = zip(*cluster["service"].items(), strict=True)
        row[_SERVICE] = SERVICES.index(names[_pick(list(weights), rng)])
        # One rank for all features, so that counts which rise together still do.
        rank = rng.uniform(_QUARTILES[0], _QUARTILES[-1])
        for name, three in cluster["quartiles"].items():
            row[KDD_COLUMNS.index(name)] = round(
                np.interp(rank, _QUARTILES, three), 2 * name.endswith("rate")
            )
    return rows
