import gzip
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from floodward.errors import FloodwardError
from floodward.flows.columns import KDD_COLUMNS
from floodward.flows.services import FLAGS, SERVICES
from floodward.learn.kdd import KDD_ALL, read_kdd

WEB = "2,tcp,http,SF,300,9000" + ",0" * 16 + ",4,5" + ",0.25" * 7 + ",30,255" + ",0.50" * 8 + ",normal,21"
FLOOD = "0,tcp,private,S0" + ",0" * 18 + ",200,9" + ",1.00" * 7 + ",255,9" + ",0.04" * 8 + ",neptune,19"
HEADER = ",".join([*KDD_ALL, "label", "difficulty"])
CLEAN = f"{WEB}\n{FLOOD}\n"
ATTRIBUTES = "".join(f"@attribute '{name}' real\n" for name in [*KDD_ALL, "class"])


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("kdd") / "records.txt"

    def read_content(content):
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_kdd(path)

    return read_content


def each_line(text, change):
    return "".join(",".join(change(line.split(","))) + "\n" for line in text.splitlines())


def test_values_labels_and_families(read):
    records = read(CLEAN)
    assert records.columns == KDD_ALL
    assert records.select(["dst_bytes", "flag", "service", "dst_host_srv_rerror_rate"]).tolist() == [
        [9000, FLAGS.index("SF"), SERVICES.index("http"), 0.5],
        [0, FLAGS.index("S0"), SERVICES.index("private"), 0.04],
    ]
    assert (records.labels.tolist(), records.families.tolist()) == (["normal", "neptune"], ["normal", "dos"])


SAVED_AS = {
    "KDD Cup 99": gzip.compress(CLEAN.replace(",21", ".").replace(",19", ".").encode()),
    "ARFF": f"% notes\n@relation 'kdd'\n{ATTRIBUTES}@data\n{each_line(CLEAN, lambda cells: cells[:-1])}",
    "title and header": f"NSL-KDD, 2009\n\n{HEADER.upper().replace('_', ' ')}\n{CLEAN},,,\n",
    "another order": each_line(f"{HEADER}\n{CLEAN}", reversed),
    "joined files": f"{HEADER}\n{WEB}\n{HEADER}\n{FLOOD}",
    "decimal commas": CLEAN.replace(",", ";").replace(".", ",").encode("utf-16"),
    "quoted": each_line(CLEAN, lambda cells: [f'"{cell}"' for cell in cells]),
    "spaced and quoted": each_line(CLEAN, lambda cells: [f' "{cell}"' for cell in cells]),
    "spaced capitals": CLEAN.upper().replace(",", " , "),
    "pandas": f",{','.join(map(str, range(43)))}\n0,{WEB}\n1,{FLOOD}\n",
}


@pytest.mark.parametrize("form", SAVED_AS)
def test_other_forms_give_the_same_records(read, form):
    records, clean = read(SAVED_AS[form]), read(CLEAN)
    assert np.array_equal(records.rows, clean.rows) and np.array_equal(records.labels, clean.labels)


def test_a_header_may_leave_out_the_content_features(read):
    records = read(each_line(f"{HEADER}\n{CLEAN}", lambda cells: cells[:9] + cells[22:]))
    assert np.array_equal(records.rows, read(CLEAN).select(KDD_COLUMNS))
    with pytest.raises(FloodwardError, match="lack these features: hot, "):
        records.select(KDD_ALL)


def test_an_unseen_service_is_other(read):
    assert read(WEB.replace("http", "mqtt")).select(["service"]).item() == SERVICES.index("other")


@pytest.mark.parametrize("line", [1, 3, 9001])
@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        (WEB.replace("normal", "nromal"), "unknown label 'nromal'"),
        (WEB.replace("http", ""), "the service is empty"),
        (WEB.replace("SF", "XX"), "unknown flag 'XX'"),
        ("2,tcp,http", "only 3 cells"),
        (WEB.replace("300,", ""), "the row is short"),
        (WEB.replace("300", ""), "src_bytes is ''"),
        (WEB.replace("300", "nan"), "src_bytes is 'nan'"),
        (WEB.replace("300", "-1"), "src_bytes is '-1'"),
        (WEB.replace("300", "1.234"), "src_bytes is '1.234'"),
        (WEB.replace("0.25", "25"), "serror_rate is '25'"),
        (WEB.replace("http", '"http'), "a quote is never closed"),
    ],
    ids=lambda value: value[:20],
)
def test_a_fault_is_reported_with_its_line(read, line, bad, cause):
    with pytest.raises(FloodwardError, match=f"line {line}: {cause}"):
        read(f"{WEB}\n" * (line - 1) + f"{bad}\n{FLOOD}\n")


@pytest.mark.parametrize(
    ("text", "cause"), [("", "no NSL-KDD"), ("name,mac\ncam,1\n", "no NSL-KDD"), (HEADER, "no records")]
)
def test_a_file_without_records_is_refused(read, text, cause):
    with pytest.raises(FloodwardError, match=cause):
        read(text)


@given(start=st.integers(0, len(CLEAN)), length=st.integers(0, 9), text=st.text('01,;."\n\t e-²', max_size=4))
def test_damage_gives_sound_records_or_a_message(read, start, length, text):
    try:
        records = read(CLEAN[:start] + text + CLEAN[start + length :])
    except FloodwardError:
        return
    assert np.isfinite(records.rows).all() and set(records.labels) <= {"normal", "neptune"}


@pytest.mark.parametrize(
    ("name", "families"),
    [
        ("nsl-kdd/KDDTest+.txt", {"normal": 9711, "dos": 7458, "probe": 2421, "r2l": 2754, "u2r": 200}),
        ("nsl-kdd/KDDTrain+_20Percent.arff", {"normal": 13449, "attack": 11743}),
        (
            "kdd99/kddcup.data_10_percent.gz",
            {"normal": 97278, "dos": 391458, "probe": 4107, "r2l": 1126, "u2r": 52},
        ),
    ],
)
def test_the_public_files(data, name, families):
    assert Counter(read_kdd(data / name).families.tolist()) == families
