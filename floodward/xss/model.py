"""The cross-site scripting model and its file."""

from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from floodward.archive import Arrays, read_archive, require, write_archive
from floodward.errors import FloodwardError
from floodward.kernel import Array

FORMAT, FORMAT_VERSION = "xss", 1
MAX_BYTES = 64 << 20
MAX_UNITS = 1024
# FastText's character n-grams, of a word between < and >.
SHORTEST_NGRAM, LONGEST_NGRAM = 3, 5
# The file holds half-precision numbers.
_LARGEST = float(np.finfo(np.float16).max)


class Weights(NamedTuple):
    """Matrices have a row for each input. Gates are in PyTorch's order: input, forget, cell, output."""

    word_vectors: Array
    ngram_vectors: Array
    input_gates: Array
    recurrent_gates: Array
    gate_bias: Array
    dense: Array
    dense_bias: Array
    output: Array
    output_bias: Array


@dataclass(frozen=True, eq=False)
class XssModel:
    """FastText vectors and an LSTM. One that exists has been checked, and is safe to hand to the kernel."""

    words: tuple[str, ...]
    weights: Weights
    threshold: float

    def __post_init__(self) -> None:
        require(all(isinstance(word, str) for word in self.words), "its words must be text")
        require(
            isinstance(self.threshold, float) and 0 < self.threshold < 1, "its threshold is not in (0, 1)"
        )
        (buckets, width), (units, dense) = self.weights.ngram_vectors.shape, self.weights.dense.shape
        require(max(width, units, dense) <= MAX_UNITS, f"a layer has more than {MAX_UNITS} units")
        require(len(self.words) * units <= MAX_BYTES // 4, "it has too many words for its units")
        gates = 4 * units
        shapes = (len(self.words), width), (buckets, width), (width, gates), (units, gates), (gates,)
        for name, array, shape in zip(
            Weights._fields, self.weights, (*shapes, (units, dense), (dense,), (dense,), (1,)), strict=True
        ):
            require(array.shape == shape and array.size, f"{name} has the shape {array.shape}, not {shape}")
            require(array.dtype == np.float32, f"{name} is not single precision")
            require(np.abs(array).max() <= _LARGEST, f"{name} holds a number out of range")


def save_model(model: XssModel, path: Path) -> None:
    description = {
        "format": FORMAT,
        "version": FORMAT_VERSION,
        "threshold": model.threshold,
        "words": model.words,
    }
    arrays = {name: array.astype(np.float16) for name, array in model.weights._asdict().items()}
    write_archive(path, description, arrays)


def _read_model(description: Any, arrays: Arrays) -> XssModel:
    require(description.get("format") == FORMAT, "it was not trained with --recipe xss")
    version = description["version"]
    require(version == FORMAT_VERSION, f"its format is version {version!r}, not {FORMAT_VERSION}")
    weights = Weights(*(np.ascontiguousarray(arrays[name], np.float32) for name in Weights._fields))
    return XssModel(tuple(description["words"]), weights, description["threshold"])


def load_model(path: str | Path | None = None) -> XssModel:
    """Load a model file, or the shipped model."""
    source = resources.files("floodward.models") / "xss.npz" if path is None else Path(path)
    if not source.is_file():
        raise FloodwardError(f"There is no model at {source}.")
    return read_archive(source, "XSS model", MAX_BYTES, _read_model)
