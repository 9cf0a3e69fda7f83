import numba
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from floodward.flows.clock import CLOCK, START, advance

_advance = numba.njit(lambda clock, timestamp: advance(clock[0], timestamp))


def elapsed(timestamps):
    clock = np.zeros(1, CLOCK)
    return [_advance(clock, float(timestamp)) - START for timestamp in timestamps]


@pytest.mark.parametrize(
    ("timestamps", "expected"),
    [
        ([100, 101, 131, 171, 172], [0, 1, 31, 71, 72]),
        ([5, 5.1, 5.05, 5.2], [0, 0.1, 0.1, 0.2]),
        ([5000, 5001, 10, 11], [0, 1, 3, 4]),
        ([10, 9, 8], [0, 1, 2]),
        ([0, 1000, 0.1, 1000.1, 0.2, 1000.2], [0, 1000, 1000, 1000.1, 1000.1, 1000.2]),
    ],
    ids=["pauses", "reordered", "set back", "reversed", "two clocks"],
)
def test_elapsed_time(timestamps, expected):
    assert elapsed(timestamps) == pytest.approx(expected)


@given(st.lists(st.floats(-1e18, 1e18)))
def test_time_never_runs_backwards(timestamps):
    times = elapsed(timestamps)
    assert times == sorted(times)
    assert np.isfinite(times).all()
