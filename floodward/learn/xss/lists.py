"""Labelled values from files: tables such as the paper's, and folders with a list for each source."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from floodward.errors import FloodwardError
from floodward.tables import read_table
from floodward.xss.lines import read_lines

PAPER_DATA = "web/XSS_dataset.csv"
# The first test's false alarms led to new rules in the generator, so other sources took its place.
TRAINING, VALIDATION, FIRST_TEST, TEST = "training", "validation", "first-test", "test"
ATTACKS, HARMLESS = "attacks", "harmless"

_VALUE_COLUMNS = ("sentence", "payload", "value")
_LABEL_COLUMNS = ("attack_type", "label")
_LABELS = {"1": True, "1.0": True, "xss": True, "0": False, "0.0": False, "norm": False}
# These are neither cross-site scripting nor harmless.
_OTHER_ATTACKS = ("sqli", "cmdi", "path-traversal")


class Source(NamedTuple):
    name: str
    is_attack: bool
    values: list[bytes]


def _column(header: list[str], names: tuple[str, ...]) -> int | None:
    cells = [cell.lower() for cell in header]
    return next((cells.index(name) for name in names if name in cells), None)


def read_labelled(path: Path) -> list[Source]:
    """A table's harmless values and its attacks."""
    table = read_table(path)
    rows = table.rows()
    for _, header in rows:
        value, label = _column(header, _VALUE_COLUMNS), _column(header, _LABEL_COLUMNS)
        if value is not None and label is not None:
            break
    else:
        raise FloodwardError(f"{path} needs a header with a Sentence, payload or value column, and a Label.")
    sources = [Source(path.name, False, []), Source(path.name, True, [])]
    for number, cells in rows:
        if cells == header:
            continue
        if len(cells) <= max(value, label):
            raise table.fault(number, f"it has {len(cells)} cells, and the header {len(header)}")
        if cells[label].lower() in _LABELS:
            sources[_LABELS[cells[label].lower()]].values.append(cells[value].encode())
        elif cells[label].lower() not in _OTHER_ATTACKS:
            raise table.fault(number, f"the label {cells[label][:40]!r} is not 1, 0, xss or norm")
    if not any(source.values for source in sources):
        raise FloodwardError(f"{path} holds no labelled values.")
    return sources


def read_part(folder: Path, part: str) -> Iterator[Source]:
    for kind in (ATTACKS, HARMLESS):
        for file in sorted((folder / part / kind).glob("*.txt")):
            with file.open("rb") as lines:
                yield Source(file.stem, kind == ATTACKS, list(filter(None, read_lines(lines))))


def read_training(path: Path) -> list[Source]:
    """From a table, from the folder of public data, or from a folder of lists."""
    if not path.is_dir():
        return read_labelled(path)
    tables = [file for file in (path / PAPER_DATA, path / Path(PAPER_DATA).name) if file.is_file()]
    sources = [*read_part(path, TRAINING), *(source for file in tables for source in read_labelled(file))]
    if not sources:
        raise FloodwardError(f"{path} holds neither {PAPER_DATA} nor lists in {TRAINING}/{ATTACKS}/*.txt.")
    return sources
