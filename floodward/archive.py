"""The container of model files: NumPy arrays and a JSON description, so that reading one runs no code."""

import io
import json
import zipfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any
lazy from importlib.resources.abc import Traversable

import numpy as np
from numpy.typing import NDArray

from floodward import home
from floodward.errors import FloodwardError

Arrays = Mapping[str, NDArray[Any]]


def require(holds: object, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def write_archive(path: Path, description: Mapping[str, Any], arrays: Mapping[str, Any]) -> None:
    """A file already there is replaced only by a whole one."""
    archive = io.BytesIO()
    np.savez_compressed(archive, model=np.frombuffer(json.dumps(description).encode(), np.uint8), **arrays)
    path = path.resolve()
    if path.exists() and not path.is_file():
        raise FloodwardError(f"Cannot write a model to {path}: it is not an ordinary file.")
    partial = home.make_dir(path.parent) / f".{path.name}.partial"
    try:
        partial.write_bytes(archive.getvalue())
        home.give_to_caller(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read_archive[Content](
    source: Traversable, kind: str, max_bytes: int, build: Callable[[Any, Arrays], Content]
) -> Content:
    """What `build` makes of the description and the arrays. Whatever it raises is the file's fault."""
    with source.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                unpacked_bytes = sum(entry.file_size for entry in archive.infolist())
            require(unpacked_bytes <= max_bytes, f"it unpacks to more than {max_bytes >> 20} MB")
            file.seek(0)
            with np.load(file, allow_pickle=False) as arrays:
                return build(json.loads(arrays["model"].tobytes()), arrays)
        except KeyError as error:
            raise FloodwardError(f"{source} is not a usable {kind}: missing or unknown {error}.") from error
        # zipfile, its decompressors, NumPy and json each have errors of their own for damaged bytes.
        except Exception as error:
            raise FloodwardError(f"{source} is not a usable {kind}: {error}.") from error
