import csv
import gzip
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from floodward import tables
from floodward.errors import FloodwardError
from floodward.tables import read_rows


@pytest.fixture(scope="module")
def rows_of(tmp_path_factory):
    path = tmp_path_factory.mktemp("tables") / "table.csv"

    def read(content):
        path.write_bytes(content)
        return list(read_rows(path))

    return read


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("separator", ",;\t|")
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
def test_one_row_reads_the_same_however_it_was_saved(rows_of, encoding, separator, end):
    text = f"name{separator}mac{end}ÅÄÖ {separator} 02:00:00:00:00:01{end}"
    assert rows_of(text.encode(encoding)) == [(1, ["name", "mac"]), (2, ["ÅÄÖ", "02:00:00:00:00:01"])]


def test_line_numbers_count_empty_rows_hints_and_quoted_line_ends(rows_of):
    assert rows_of(b'sep=;\n\n;;\na;"b\nc"\n  \nd;e') == [(4, ["a", "b\nc"]), (7, ["d", "e"])]


def test_commas_in_a_title_do_not_choose_the_separator(rows_of):
    assert rows_of(b"Devices, floor 1, east, new\nname;mac\ncam;1\n")[-1] == (3, ["cam", "1"])


def test_gzip_is_known_by_its_content(rows_of):
    assert rows_of(gzip.compress(b"a,b\n")) == [(1, ["a", "b"])]


def test_an_empty_file_has_no_rows(rows_of):
    assert rows_of(b"") == []


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'a,b\n"c,d\ne,f\n', "line 2: a quote is never closed"),
        (b"PK\x03\x04\x14\x00\x00", "is not text"),
        (gzip.compress(b"a,b\n" * 100)[:-10], "damaged gzip"),
        (gzip.compress(b"a,b\n" * (1 << 19)), "limit of 1 MB"),
    ],
    ids=["quote", "binary", "cut gzip", "large"],
)
def test_refusals_name_the_cause(rows_of, monkeypatch, content, cause):
    monkeypatch.setattr(tables, "MAX_BYTES", 1 << 20)
    with pytest.raises(FloodwardError, match=cause):
        rows_of(content)


cells = st.text('aé摄 ,;"\n', min_size=1).map(str.strip).filter(bool)


@given(rows=st.lists(st.lists(cells, min_size=2, max_size=4), max_size=4), separator=st.sampled_from(",;\t"))
def test_what_csv_writes_reads_back(rows_of, rows, separator):
    rows = [["name", "mac"], *rows]
    text = io.StringIO()
    csv.writer(text, delimiter=separator, quoting=csv.QUOTE_ALL).writerows(rows)
    assert [row for _, row in rows_of(text.getvalue().encode())] == rows
