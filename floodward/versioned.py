"""JSON files that carry the version of their format."""

from pathlib import Path

import msgspec

from floodward.errors import FloodwardError


class Versioned(msgspec.Struct):
    version: int


def read_versioned[File: Versioned](path: Path, kind: type[File], version: int) -> File:
    """Raises OSError, ValueError for a damaged file, and FloodwardError for one of an unknown version."""
    content = path.read_bytes()
    if not 1 <= (found := msgspec.json.decode(content, type=Versioned).version) <= version:
        raise FloodwardError(f"{path} has format {found}; this Floodward reads format {version}")
    return msgspec.json.decode(content, type=kind)
