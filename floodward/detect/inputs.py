"""How a model's inputs come from the columns of a row. Training and voting share this code."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from floodward.errors import FloodwardError
from floodward.flows.services import VOCABULARIES
from floodward.kernel import Array, kernel, step

FORMS = ("linear", "log", "equals")
_LINEAR, _LOG, _EQUALS = range(3)
# The rows of a bound table. Each input is a column of it, so that one loop vectorises over inputs.
_FORM, _VALUE, _OFFSET, _SCALE = range(4)
_MOST_NAMED = 13  # in an error; enough for all of NSL-KDD's content features

_ONE = np.float32(1)
_ZERO = np.float32(0)
_BITS_OF_ONE = _ONE.view(np.int32)
_LAST_MANTISSA_BIT = np.float32(2.0**-23)


class Input(NamedTuple):
    """One number that the members see: (form(column) - offset) * scale."""

    column: str
    form: str = "linear"
    # For "equals": the word of the column's vocabulary that gives 1.
    value: str = ""
    offset: float = 0.0
    scale: float = 1.0


def bind_inputs(inputs: Sequence[Input], columns: Sequence[str]) -> tuple[Array, Array]:
    """The `sources` and `table` that `derive` needs for rows with these columns."""
    missing = list(dict.fromkeys(each.column for each in inputs if each.column not in columns))
    if missing:
        more = f" and {len(missing) - _MOST_NAMED} more" if len(missing) > _MOST_NAMED else ""
        names = ", ".join(missing[:_MOST_NAMED])
        raise FloodwardError(f"The model needs features that are not available here: {names}{more}.")
    sources = np.array([columns.index(each.column) for each in inputs], np.uint32)
    table = np.zeros((4, len(inputs)), np.float32)
    for position, each in enumerate(inputs):
        value = VOCABULARIES[each.column].index(each.value) if each.form == "equals" else 0
        table[:, position] = FORMS.index(each.form), value, each.offset, each.scale
    return sources, table


@step
def _rough_log2(x: np.float32) -> np.float32:
    """log2(1 + x), exact at powers of two and straight between them: the float's own bit pattern."""
    bits = np.float32(_ONE + max(x, _ZERO)).view(np.int32)
    return np.float32(np.int32(bits - _BITS_OF_ONE)) * _LAST_MANTISSA_BIT


@step
def derive(sources: Array, table: Array, row: Array, derived: Array) -> None:
    for i in range(len(sources)):
        derived[i] = row[sources[i]]
    for i in range(len(sources)):
        x = derived[i]
        compressed = _rough_log2(x)
        matches = _ONE if x == table[_VALUE, i] else _ZERO
        x = compressed if table[_FORM, i] == np.float32(_LOG) else x
        x = matches if table[_FORM, i] == np.float32(_EQUALS) else x
        derived[i] = (x - table[_OFFSET, i]) * table[_SCALE, i]


@kernel
def _derive_rows(sources: Array, table: Array, rows: Array, derived: Array) -> None:
    for i in range(len(rows)):
        derive(sources, table, rows[i], derived[i])


def as_rows(rows: Array, width: int) -> Array:
    """Rows as kernels take them. They check no bounds, so the width is checked here."""
    if rows.ndim != 2 or rows.shape[1] != width:
        raise ValueError(f"expected rows of {width} columns, got an array of shape {rows.shape}")
    return np.require(rows, np.float32, ["C", "W"])


def derive_inputs(inputs: Sequence[Input], columns: Sequence[str], rows: Array) -> Array:
    """What the members see of each row, bit for bit as when they vote: float32 [rows, inputs]."""
    derived = np.empty((len(rows), len(inputs)), np.float32)
    _derive_rows(*bind_inputs(inputs, columns), as_rows(rows, len(columns)), derived)
    return derived
