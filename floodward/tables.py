"""Delimited text as people and spreadsheets save it."""

import csv
import gzip
import re
import zlib
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import NamedTuple

lazy from bs4 import UnicodeDammit

from floodward.errors import FloodwardError

MAX_BYTES = 1 << 30
# Tried in order where no byte-order mark decides. Statistical detectors misread files of one or two rows.
_ENCODINGS = ["utf-8", "windows-1252", "latin-1"]
_SEPARATORS = ",;\t|"
_EXCEL_HINT = re.compile(r'"?sep=.?"?', re.IGNORECASE)
_SAMPLED_LINES = 200


class Table(NamedTuple):
    """A file's lines, without their ends, and what separates its cells."""

    path: Path
    lines: list[str]
    separator: str

    def fault(self, number: int, cause: str) -> FloodwardError:
        return FloodwardError(f"{self.path}, line {number}: {cause}.")

    def rows(self, first: int = 1) -> Iterator[tuple[int, list[str]]]:
        """As `read_rows`, from the line with this number on."""
        lines = (f"{line}\n" for line in islice(self.lines, first - 1, None))
        reader = csv.reader(lines, delimiter=self.separator, skipinitialspace=True)
        number = first
        try:
            for row in reader:
                following = first + reader.line_num
                if following > len(self.lines) and row and row[-1].endswith("\n"):
                    raise self.fault(number, "a quote is never closed")
                cells = [cell.strip() for cell in row]
                if any(cells):
                    yield number, cells
                number = following
        except csv.Error as error:
            raise self.fault(number, str(error)) from error


def _read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            stream = gzip.GzipFile(fileobj=file) if file.peek(2).startswith(b"\x1f\x8b") else file
            content = stream.read(MAX_BYTES + 1)
    except (EOFError, zlib.error, gzip.BadGzipFile) as error:
        raise FloodwardError(f"{path} is a damaged gzip file: {error}.") from error
    except OSError as error:
        raise FloodwardError(f"Cannot read {path}: {error.strerror}.") from error
    if len(content) > MAX_BYTES:
        raise FloodwardError(f"{path} holds more than the limit of {MAX_BYTES >> 20} MB of text.")
    return content


def _read_text(path: Path) -> str:
    content = _read_bytes(path)
    text = UnicodeDammit(content, user_encodings=_ENCODINGS).unicode_markup if content else ""
    if text is None or "\0" in text:
        raise FloodwardError(f"{path} is not text. If it is a spreadsheet, save it as CSV in UTF-8.")
    return text


def _separator(lines: list[str]) -> str:
    """The one on most lines, then the commonest. csv.Sniffer gives up on a title or a short row."""

    def reach(separator: str) -> tuple[int, int]:
        counts = [line.count(separator) for line in unquoted]
        return sum(map(bool, counts)), sum(counts)

    unquoted = re.sub(r'"[^"]*"', "", "\n".join(lines[:_SAMPLED_LINES])).split("\n")
    return max(_SEPARATORS, key=reach)


def read_table(path: Path) -> Table:
    """For readers that convert many lines at once. Others use `read_rows`."""
    lines = _read_text(path).replace("\r\n", "\n").replace("\r", "\n").split("\n")
    if _EXCEL_HINT.fullmatch(lines[0]):
        lines[0] = ""
    return Table(path, lines, _separator(lines))


def read_rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Each row that is not empty: the number of its first line, and its stripped cells."""
    return read_table(path).rows()
