"""A hash table of fixed size for kernels, which evicts with a clock hand."""

from typing import Any, NamedTuple

import numpy as np

from floodward.kernel import Array, step

# Keys are 64-bit hashes under a secret seed, so nobody can aim for a collision or a long chain.
_BOOKKEEPING = [("key", "i8"), ("next", "i4"), ("lives", "u1"), ("in_use", "?")]
# A record loses a life each time that the search for a free slot passes it, and goes when it has none.
# Being used again gives one. Owners give these to records of quiet, real hosts, to outlast a flood's.
KEPT_LONGER = 4
_LONGEST_SEARCH = 1024
_HAND, _LOST = -1, -2


class Table(NamedTuple):
    heads: Array  # of the chains, then two more numbers
    records: Array  # slot 0 stays blank and stands for "none"


def record_type(fields: list[Any]) -> np.dtype[Any]:
    widest_first = sorted(fields, key=lambda field: -np.dtype(field[1]).alignment)  # so none needs padding
    return np.dtype(_BOOKKEEPING + widest_first, align=True)


def new_table(record: np.dtype[Any], size_bits: int) -> Table:
    return Table(np.zeros((2 << size_bits) + 2, np.int32), np.zeros(1 << size_bits, record))


def lost(table: Table) -> int:
    """How many records were evicted while their owner had them marked `in_use`."""
    return int(table.heads[_LOST])


@step
def find(table: Table, key: int) -> int:
    slot: int = table.heads[key & len(table.heads) - 3]
    while slot and table.records[slot].key != key:
        slot = table.records[slot].next
    return slot


@step
def claim(table: Table, key: int) -> int:
    """The key's slot, blank if the key is new."""
    slot = find(table, key)
    if slot:
        table.records[slot].lives = max(table.records[slot].lives, 1)
        return slot
    slot = _free_a_slot(table)
    chain = key & len(table.heads) - 3
    table.records[slot] = table.records[0]
    table.records[slot].key = key
    table.records[slot].next = table.heads[chain]
    table.heads[chain] = slot
    return slot


@step
def wipe(table: Table, slot: int) -> None:
    key, following = table.records[slot].key, table.records[slot].next
    table.records[slot] = table.records[0]
    table.records[slot].key = key
    table.records[slot].next = following


@step
def _free_a_slot(table: Table) -> int:
    records = table.records
    slot: int = table.heads[_HAND]
    for _ in range(_LONGEST_SEARCH):
        slot = slot + 1 if slot + 1 < len(records) else 1
        if not records[slot].lives:
            break
        records[slot].lives -= 1
    table.heads[_HAND] = slot
    table.heads[_LOST] += records[slot].in_use
    if records[slot].key:
        chain = records[slot].key & len(table.heads) - 3
        before = table.heads[chain]
        if before == slot:
            table.heads[chain] = records[slot].next
        else:
            while records[before].next != slot:
                before = records[before].next
            records[before].next = records[slot].next
    return slot
