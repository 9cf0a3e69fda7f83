import sqlite3
import threading
import time
from contextlib import closing

import pytest

from floodward import state
from floodward.errors import FloodwardError
from floodward.state import Ban, Device, Place, Request, Store

MAC = "02:00:00:00:00:01"
DEVICE = Device(MAC, "it's; a --name", "waiting", learned=["10.0.0.1"], place=Place(2**64 - 1, 1, MAC, "p"))


def test_records_come_back_as_they_were_saved(tmp_path):
    ban = Ban(
        "k", "a", "crowd", "SYN flood", "limit", None, {"tcp_flags": (2, 18)}, None, "10.0.0.1", 0.1, 1, 2, 1
    )
    with closing(Store(tmp_path)) as store:
        store.put(Device, MAC, DEVICE)
        store.put(Ban, "k", ban)
        store.put(Ban, "gone", ban)
        store.put(Ban, "gone", None)
    assert (state.read(tmp_path, Device), state.read(tmp_path, Ban)) == ([DEVICE], [ban])


def test_a_folder_has_one_controller(tmp_path):
    with closing(Store(tmp_path)):
        assert state.in_use(tmp_path)
        with pytest.raises(FloodwardError, match="another controller"):
            Store(tmp_path)
    assert not state.in_use(tmp_path)


def test_a_request_returns_once_its_effect_is_saved(tmp_path):
    with closing(Store(tmp_path)) as store:
        asking = threading.Thread(target=state.submit, args=(tmp_path, Request("approve", (MAC,))))
        asking.start()
        while asking.is_alive():
            for request in store.requests():
                store.put(Device, request.macs[0], DEVICE)
            time.sleep(0.01)
        assert state.read(tmp_path, Device) == [DEVICE]


def test_a_later_format_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / state.DATABASE)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(FloodwardError, match="format 99"):
        Store(tmp_path)


def test_a_damaged_file_is_left_alone_until_a_reset(tmp_path):
    (tmp_path / state.DATABASE).write_bytes(b"not a database" * 100)
    with pytest.raises(FloodwardError, match="damaged"):
        state.read(tmp_path, Device)
    assert (tmp_path / state.DATABASE).read_bytes() == b"not a database" * 100
    state.submit(tmp_path, Request("reset"))
    assert state.read(tmp_path, Device) == []
