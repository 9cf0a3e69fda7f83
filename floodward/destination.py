"""Checks on a file that a command is to write, made before the work so that a slip costs no time or data."""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from floodward.errors import FloodwardError

_MARKED_WITHIN = 1024


class Kind(NamedTuple):
    noun: str
    suffix: str
    mark: bytes  # near the start of each file that Floodward writes
    makes_folders: bool = False


MODEL = Kind("a model", ".npz", b"model.npy", makes_folders=True)
REPORT = Kind("a report", ".html", b'content="Floodward')
PCAP = Kind("a pcap", ".pcap", bytes.fromhex("d4c3b2a1"))


def check_writable(path: Path) -> None:
    """Folders that are missing count as yet to be made."""
    if path.exists() and not os.access(path, os.W_OK):
        raise FloodwardError(f"Cannot write {path}: it is read-only to you.")
    if path.exists() and not path.is_file():
        return
    folder = next(parent for parent in path.resolve().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise FloodwardError(f"Cannot write {path}: {folder} is not a folder that you can write to.")


def check_destination(path: Path, kind: Kind, inputs: Iterable[str | Path]) -> None:
    """In `--out *.pcap`, the name that was forgotten must not cost the first file."""
    if path.is_file() and path.stat().st_size:
        if any(Path(file).exists() and path.samefile(file) for file in inputs):
            raise FloodwardError(f"That would overwrite {path}, which is an input.")
        with path.open("rb") as file:
            if path.suffix.lower() != kind.suffix and kind.mark not in file.read(_MARKED_WITHIN):
                raise FloodwardError(
                    f"That would overwrite {path}, which is not {kind.noun}. "
                    f"Give a name that is new, or ends in {kind.suffix}."
                )
    if not (kind.makes_folders or path.parent.is_dir()):
        raise FloodwardError(f"Cannot write {path}: there is no folder {path.parent}.")
    check_writable(path)
