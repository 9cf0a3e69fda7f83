"""The delay row with 200 hosts, for which there is no target."""

from collections.abc import Iterator

from benchmarks.results import Options, Result
from benchmarks.rows.delay import among


def measure(options: Options) -> Iterator[Result]:
    return among(200, options.size(2, 1), options.size(50, 20), has_targets=False)
