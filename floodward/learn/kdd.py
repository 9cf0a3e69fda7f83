"""NSL-KDD and KDD Cup 99 files: text or ARFF, gzipped or not, as published or re-saved."""

import re
from collections.abc import Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from floodward.errors import FloodwardError
from floodward.flows.columns import KDD_BASIC, KDD_COLUMNS, KDD_WINDOWS
from floodward.flows.services import VOCABULARIES
from floodward.kernel import Array
from floodward.learn.labels import FAMILIES
from floodward.tables import Table, read_table

# These need payloads and host logs, so the wire cannot give them.
# fmt: off
KDD_CONTENT = (
    "hot", "num_failed_logins", "logged_in", "num_compromised", "root_shell", "su_attempted", "num_root",
    "num_file_creations", "num_shells", "num_access_files", "num_outbound_cmds", "is_host_login",
    "is_guest_login",
)
# fmt: on
KDD_ALL = KDD_BASIC + KDD_CONTENT + KDD_WINDOWS

_LABEL = "label"
_LABEL_HEADINGS = (_LABEL, "labels", "class", "attack", "attack_type", "outcome", "target")
_WORDS = {**VOCABULARIES, _LABEL: tuple(FAMILIES)}
_COMMENT_MARKS = ("#", "%", "@")
_ATTRIBUTE = re.compile(r"@attribute\s+(\S+)", re.IGNORECASE)
_LARGEST_COUNT = 2.0**63
_LINES_AT_ONCE = 8192
_MOST_ROWS_ABOVE_RECORDS = 1000


class KddRecords(NamedTuple):
    # KDD_ALL, unless the file's header leaves content features out.
    columns: tuple[str, ...]
    # float64 [records, columns]; nominal columns hold positions in VOCABULARIES.
    rows: Array
    # Text, one for each record: "normal", "neptune" and so on.
    labels: Array

    @property
    def families(self) -> Array:
        """For each record: normal, dos, probe, r2l, u2r, or attack where the file does not say which."""
        names, positions = np.unique(self.labels, return_inverse=True)
        return np.array([FAMILIES[name] for name in names])[positions]

    def select(self, columns: Sequence[str]) -> Array:
        """The rows with these columns only, in this order."""
        missing = [name for name in columns if name not in self.columns]
        if missing:
            raise FloodwardError(f"The records lack these features: {', '.join(missing)}.")
        return self.rows.take([self.columns.index(name) for name in columns], axis=1)


def join_records(parts: Sequence[KddRecords], columns: Sequence[str]) -> KddRecords:
    """The records of several files as one set, with these columns."""
    rows = np.concatenate([part.select(columns) for part in parts])
    return KddRecords(tuple(columns), rows, np.concatenate([part.labels for part in parts]))


class _Layout(NamedTuple):
    first_line: int
    # The cell that holds each feature, in NSL-KDD's order, and then the label.
    cells: Mapping[str, int]
    header_line: str = ""


def _plain(word: str) -> str:
    return re.sub(r"[\s-]+", "_", word.strip().strip("'\".").lower())


def _named_cells(table: Table, number: int, names: list[str]) -> dict[str, int]:
    missing = [name for name in KDD_COLUMNS if name not in names]
    if missing:
        raise table.fault(number, f"the header lacks {', '.join(missing)}")
    cells = {name: names.index(name) for name in KDD_ALL if name in names}
    repeated = [name for name in cells if names.count(name) > 1]
    if repeated:
        raise table.fault(number, f"the header repeats {', '.join(repeated)}")
    labels = [names.index(heading) for heading in _LABEL_HEADINGS if heading in names]
    return {**cells, _LABEL: labels[0] if labels else max(cells.values()) + 1}


def _find_layout(table: Table) -> _Layout:
    """Read past titles and comments to the header, or to the first record if there is none."""
    attributes = []
    for number, cells in islice(table.rows(), _MOST_ROWS_ABOVE_RECORDS):
        line = table.lines[number - 1]
        if attribute := _ATTRIBUTE.match(line.strip()):
            attributes.append(_plain(attribute[1]))
            continue
        words = [_plain(cell.lstrip("#")) for cell in cells]
        if len(set(words) & set(KDD_ALL)) > len(KDD_BASIC):
            return _Layout(number + 1, _named_cells(table, number, words), line)
        # pandas writes 0, 1, 2... above columns that have no names.
        numbered = ",".join(words).lstrip(",").startswith("0,1,2,3,")
        if numbered or cells[0].startswith(_COMMENT_MARKS):
            continue
        protocols = [cell for cell, word in enumerate(words) if word in VOCABULARIES["protocol_type"]]
        if protocols or (words[0].isdigit() and any(words[1:])):
            if attributes:
                return _Layout(number, _named_cells(table, number - 1, attributes))
            # A column of row numbers, or an empty one, may come first.
            start = max(protocols[0] - 1, 0) if protocols else 0
            return _Layout(number, {name: cell for cell, name in enumerate((*KDD_ALL, _LABEL), start)})
    raise FloodwardError(f"{table.path} holds no NSL-KDD or KDD Cup 99 records.")


def _positions(name: str, words: Array) -> list[float]:
    """Each word's position in its vocabulary; NaN if it has none."""
    known = {word.lower(): float(position) for position, word in enumerate(_WORDS[name])}
    unseen = known["other"] if name == "service" else np.nan
    found = {word: known.get(_plain(word), unseen) if word.strip() else np.nan for word in set(words)}
    return [found[word] for word in words]


def _convert(lines: list[str], separator: str, cells: Mapping[str, int]) -> Array:
    """These cells of each line as numbers. Raises ValueError unless every one is a fit value."""
    if separator != ",":
        lines = [line.replace(",", ".") for line in lines]
    parsed = np.loadtxt(
        # It takes a quote for one only at the very start of a cell.
        [line.replace(' "', '"') for line in lines],
        dtype=[(name, object if name in _WORDS else float) for name in cells],
        usecols=list(cells.values()),
        delimiter=separator,
        quotechar='"',
        comments=None,
        ndmin=1,
    )
    values = np.array([_positions(name, parsed[name]) if name in _WORDS else parsed[name] for name in cells])
    rates = np.array([[name.endswith("_rate")] for name in cells])
    # Insisting on whole counts catches 1.234 or 1,234 written for 1234.
    fit = (values >= 0) & np.where(rates, values <= 1, (values < _LARGEST_COUNT) & (values == values.round()))
    if len(parsed) != len(lines) or not fit.all():
        raise ValueError
    return values.T


def _is_fit(lines: list[str], separator: str, cells: Mapping[str, int]) -> bool:
    try:
        _convert(lines, separator, cells)
    except ValueError:
        return False
    return True


def _explain(table: Table, cells: Mapping[str, int], numbers: list[int]) -> FloodwardError:
    """The fault in the first of these lines that has one."""
    while len(numbers) > 1:
        half = len(numbers) // 2
        lines = [table.lines[number - 1] for number in numbers[:half]]
        numbers = numbers[half:] if _is_fit(lines, table.separator, cells) else numbers[:half]
    number, line = numbers[0], table.lines[numbers[0] - 1]
    if line.count('"') % 2:
        return table.fault(number, "a quote is never closed")
    _, found = next(table.rows(number), (number, []))
    needed = max(cells.values()) + 1
    if len(found) == cells[_LABEL] == needed - 1:
        return table.fault(number, f"only {len(found)} cells, with no label after the features")
    if len(found) < needed:
        return table.fault(number, f"only {len(found)} cells, where the features and label need {needed}")
    for cell in set(cells.values()) - {cells[_LABEL]}:
        if _plain(found[cell]) in FAMILIES and cell < cells[_LABEL]:
            return table.fault(
                number, f"the row is short: its label is in cell {cell + 1}, not {cells[_LABEL] + 1}"
            )
    for name, cell in cells.items():
        if not _is_fit([line], table.separator, {name: cell}):
            value = repr(found[cell][:40])
            if name in _WORDS and not found[cell]:
                return table.fault(number, f"the {name} is empty")
            if name in _WORDS:
                choices = "normal, attack or one of NSL-KDD's" if name == _LABEL else ", ".join(_WORDS[name])
                return table.fault(number, f"unknown {name} {value}; it may be {choices}")
            wanted = "a share from 0 to 1" if name.endswith("_rate") else "a whole number in plain digits"
            return table.fault(number, f"{name} is {value}, and must be {wanted}")
    return table.fault(number, "this is not a record")


def read_kdd(path: Path) -> KddRecords:
    """Read labelled records. An unseen service counts as "other"; any other fault names its line."""
    table = read_table(path)
    layout = _find_layout(table)
    filler = f'{table.separator}" \t\xa0'
    numbers = [
        number
        for number, line in enumerate(table.lines[layout.first_line - 1 :], layout.first_line)
        if line != layout.header_line and line.lstrip(filler)[:1] not in ("", *_COMMENT_MARKS)
    ]
    if not numbers:
        raise FloodwardError(f"{path} has a header but no records.")
    values = np.empty((len(numbers), len(layout.cells)))
    for start in range(0, len(numbers), _LINES_AT_ONCE):
        batch = numbers[start : start + _LINES_AT_ONCE]
        # Most lines of KDD Cup 99 are repeats, and are converted once.
        distinct: dict[str, int] = {}
        places = [distinct.setdefault(table.lines[number - 1], len(distinct)) for number in batch]
        try:
            values[start : start + len(batch)] = _convert(list(distinct), table.separator, layout.cells)[
                places
            ]
        except ValueError:
            raise _explain(table, layout.cells, batch) from None
    labels = np.array(_WORDS[_LABEL])[values[:, -1].astype(np.intp)]
    return KddRecords(tuple(layout.cells)[:-1], values[:, :-1], labels)
