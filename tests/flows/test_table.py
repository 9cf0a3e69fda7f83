import numba
from hypothesis import given
from hypothesis import strategies as st

from floodward.flows.table import claim, find, new_table, record_type

RECORD = record_type([("value", "i8")])
_claim = numba.njit(lambda table, key: claim(table, key))
_find = numba.njit(lambda table, key: find(table, key))


@given(st.lists(st.integers(1, 60), max_size=300))
def test_a_key_keeps_its_record_until_it_is_evicted(keys):
    table, values = new_table(RECORD, 3), {}
    for turn, key in enumerate(keys, 1):
        expected = values[key] if _find(table, key) else 0
        slot = _claim(table, key)
        assert (slot > 0, table.records["value"][slot]) == (True, expected)
        table.records["value"][slot] = values[key] = turn
        held = table.records["key"][table.records["key"] != 0].tolist()
        assert sorted(held) == [key for key in sorted(values) if _find(table, key)]


def test_a_record_in_use_outlives_a_flood_of_new_keys():
    table = new_table(RECORD, 4)
    table.records["value"][_claim(table, 7)] = 1
    for key in range(100, 1000):
        _claim(table, key)
        if key % 5 == 0:
            assert table.records["value"][_claim(table, 7)] == 1
