"""Reading and hashing integers inside kernels. All are signed 64-bit, which Numba never turns into floats."""

import numpy as np

from floodward.kernel import Array, step

_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


@step
def number(data: Array, at: int, size: int) -> int:
    """The big-endian number in `size` bytes."""
    value = 0
    for offset in range(size):
        # An unsigned index spares the check for a negative one, which lets the reads merge into one.
        value = value << 8 | np.int64(data[np.uint64(at + offset)])  # type: ignore[assignment]
    return value


@step
def mix(digest: int, value: int) -> int:
    product = (np.uint64(digest) ^ np.uint64(value)) * _ODD_MULTIPLIER
    product = (product ^ product >> _HALF) * _ODD_MULTIPLIER
    return np.int64(product ^ product >> _HALF)  # type: ignore[return-value]
