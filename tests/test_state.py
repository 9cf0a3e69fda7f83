import json
import os
import shutil
import sqlite3
import subprocess
import sys
import threading
import time
from contextlib import closing

import pytest
from msgspec.structs import replace

from floodward import state
from floodward.errors import FloodwardError
from floodward.state import Ban, Device, Host, OutsideBan, Place, Request, Store, database, journal
from floodward.state.schema import as_json

MAC = "02:00:00:00:00:01"
DEVICE = Device(MAC, "it's; a --name", "waiting", learned=["10.0.0.1"], place=Place(2**64 - 1, 1, MAC, "p"))
BAN = Ban(
    "k", "a", "crowd", "SYN flood", "limit", None, {"tcp_flags": (2, 18)}, None, "10.0.0.1", 0.1, 1, 2, 1
)


def test_records_come_back_as_they_were_saved(tmp_path):
    with closing(Store(tmp_path)) as store:
        store.put(Device, MAC, DEVICE)
        store.put(Ban, "k", BAN)
        store.put(Ban, "gone", BAN)
        store.put(Ban, "gone", None)
    assert (state.read(tmp_path, Device), state.read(tmp_path, Ban)) == ([DEVICE], [BAN])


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


def test_format_1_is_opened_whole(tmp_path):
    with closing(sqlite3.connect(tmp_path / state.DATABASE)) as database, database:
        for table in ("devices", "blocks", "hosts", "outside_blocks", "attachments", "trunks", "counts"):
            database.execute(f"CREATE TABLE {table} (key TEXT PRIMARY KEY, record TEXT NOT NULL)")
        database.execute(
            "CREATE TABLE requests (key INTEGER PRIMARY KEY AUTOINCREMENT, record TEXT NOT NULL)"
        )
        database.execute("PRAGMA user_version = 1")
        database.execute("INSERT INTO devices VALUES (?, ?)", [DEVICE.mac, as_json(DEVICE)])
    assert (state.read(tmp_path, state.Case), state.read(tmp_path, Device)) == ([], [DEVICE])
    status = state.Status("a", 1)
    with closing(Store(tmp_path)) as store:
        store.put(state.Status, status.key, status)
    assert (state.read(tmp_path, state.Status), state.read(tmp_path, Device)) == ([status], [DEVICE])


def test_a_later_format_is_refused(tmp_path):
    with closing(sqlite3.connect(tmp_path / state.DATABASE)) as database:
        database.execute("PRAGMA user_version = 99")
    with pytest.raises(FloodwardError, match="format 99"):
        Store(tmp_path)


def killed_after(folder, changes):
    """Kill a store straight after these changes, while a lock keeps it from the database."""
    script = f"""
import os, sys, pathlib, sqlite3
from floodward.state import Ban, Device, Store
folder = pathlib.Path(sys.argv[1])
store = Store(folder)
lock = sqlite3.connect(folder / "floodward.db")
lock.execute("BEGIN EXCLUSIVE")
{changes}
os.kill(os.getpid(), 9)"""
    assert subprocess.run([sys.executable, "-c", script, folder], timeout=60).returncode == -9


def in_database(folder, table):
    with database.opened(folder) as connection:
        return list(database.rows(connection, table))


def test_a_kill_loses_nothing_while_the_database_is_locked(tmp_path):
    with closing(Store(tmp_path)) as store:
        store.put(Ban, "lifted", replace(BAN, key="lifted"))
    killed_after(
        tmp_path,
        f"store.put(Device, {MAC!r}, Device({MAC!r}, 'new', 'enrolled'))\n"
        f"store.put(Ban, 'k', {BAN!r})\n"
        "store.put(Ban, 'lifted', None)",
    )
    assert (in_database(tmp_path, "devices"), in_database(tmp_path, "blocks")) == ([], ["lifted"])
    with (tmp_path / journal.LINK).open("ab") as file:
        file.write(b'[1,"devices","cut sh')
    killed_after(tmp_path, "store.put(Device, 'none', None)")
    expected = [Device(MAC, "new", "enrolled")], [BAN]
    assert (state.read(tmp_path, Device), state.read(tmp_path, Ban)) == expected
    in_memory = (tmp_path / journal.LINK).resolve()
    Store(tmp_path).close()
    assert (state.read(tmp_path, Device), state.read(tmp_path, Ban)) == expected
    assert not in_memory.exists()


@pytest.mark.parametrize(("action", "standings"), [("approve", ["approved"]), ("reset", [])])
def test_a_request_after_a_kill_is_not_undone(tmp_path, action, standings):
    killed_after(tmp_path, f"store.put(Device, {MAC!r}, Device({MAC!r}, 'new', 'waiting'))")
    state.submit(tmp_path, Request(action, (MAC,)))
    with closing(Store(tmp_path)):
        assert [device.standing for device in state.read(tmp_path, Device)] == standings


def test_a_stuck_disk_holds_up_no_change_and_the_journal_stays_small(tmp_path, monkeypatch):
    stuck, freed, write = threading.Event(), threading.Event(), database.write
    monkeypatch.setattr(database, "write", lambda *what: (stuck.set(), freed.wait(60), write(*what)))
    with closing(Store(tmp_path)) as store:
        store.put(Device, MAC, DEVICE)
        assert stuck.wait(10)
        store.put(Ban, "k", BAN)
        for seen in range(10_000):
            store.put(Device, MAC, replace(DEVICE, seen=seen))
        assert (tmp_path / journal.LINK).stat().st_size < 1.1 * journal.SLACK_BYTES
        assert (state.read(tmp_path, Ban), in_database(tmp_path, "devices")) == ([BAN], [])
        freed.set()
    assert state.read(tmp_path, Device) == [replace(DEVICE, seen=9999)]


def test_a_copy_of_a_folder_leaves_the_original_its_journal(tmp_path):
    with closing(Store(tmp_path / "original")):
        shutil.copytree(tmp_path / "original", tmp_path / "copy", symlinks=True)
        Store(tmp_path / "copy").close()
        assert (tmp_path / "original" / journal.LINK).exists()


@pytest.mark.parametrize(
    "damage",
    [
        lambda content: b"not a database" * 100,
        lambda content: b"",
        lambda content: content[: len(content) // 2],
        lambda content: content[:8192] + bytes(4096) + content[12288:],
        lambda content: content.replace(b'"standing"', b'"stand\xff\xffg"'),
        lambda content: content.replace(b'"standing":', b'"standing"!'),
    ],
    ids=["overwritten", "emptied", "cut short", "a page lost", "not text", "not JSON"],
)
def test_a_damaged_file_is_refused_and_kept(tmp_path, damage):
    with closing(Store(tmp_path)) as store:
        store.put(Device, MAC, DEVICE)
    path = tmp_path / state.DATABASE
    path.write_bytes(damaged := damage(path.read_bytes()))
    with pytest.raises(FloodwardError, match=r"floodward\.db is damaged .* `floodward reset`"):
        Store(tmp_path)
    assert path.read_bytes() == damaged
    state.submit(tmp_path, Request("reset"))
    assert (tmp_path / database.DAMAGED).read_bytes() == damaged
    Store(tmp_path).close()
    assert state.read(tmp_path, Device) == []


@pytest.mark.parametrize(
    "record",
    [
        replace(DEVICE, learned=["10.0.0.q"]),
        replace(DEVICE, fixed=["10.0.0.q"]),
        replace(BAN, source="10.0.0.q"),
        replace(BAN, target="10.0.0.q"),
        OutsideBan(replace(BAN, source="10.0.0.q")),
        Host("a", MAC, "lamp", ("10.0.0.q",), True),
        Host("a", MAC, "lamp", (), True, (replace(BAN, source="10.0.0.q"),)),
    ],
)
def test_a_stored_address_that_is_none_is_damage(tmp_path, record):
    with closing(Store(tmp_path)) as store:
        store.put(type(record), MAC, record)
    for use in (Store, lambda folder: state.read(folder, type(record))):
        with pytest.raises(FloodwardError, match=r"floodward\.db is damaged .*10\.0\.0\.q"):
            use(tmp_path)


@pytest.mark.parametrize(
    ("standing", "after"), [("enrolled", ("approved", None)), ("listed", ("listed", DEVICE.place))]
)
def test_approval_without_a_controller_vouches_for_a_move_too(tmp_path, standing, after):
    with closing(Store(tmp_path)) as store:
        store.put(Device, MAC, replace(DEVICE, standing=standing, moved_from=DEVICE.place))
    state.submit(tmp_path, Request("approve", (MAC, "02:00:00:00:00:99")))
    assert [(device.standing, device.moved_from) for device in state.read(tmp_path, Device)] == [after]


@pytest.mark.parametrize(
    ("is_removed", "age_s", "stays"), [(False, 9e4, True), (True, 99, True), (True, 9e4, False)]
)
def test_a_journal_with_changes_is_deleted_only_long_after_its_folder(
    tmp_path, monkeypatch, is_removed, age_s, stays
):
    monkeypatch.setattr(journal, "MEMORY", tmp_path)
    (folder := tmp_path / "caf\udce9 100%").mkdir()
    killed = journal.Journal(folder)
    killed.add({("devices", MAC): None})
    killed.close()
    left = (folder / journal.LINK).resolve()
    os.utime(left, (0, time.time() - age_s))
    if is_removed:
        shutil.rmtree(folder)
    Store(tmp_path / "new").close()
    assert left.exists() == stays


def test_a_journal_of_format_3_is_read_without_its_counts(tmp_path):
    Store(tmp_path).close()
    (killed := journal.Journal(tmp_path)).add({("devices", "none"): None})
    killed.close()
    lines = [(3, "counts", "engine", "{}"), (3, "devices", MAC, as_json(DEVICE))]
    (tmp_path / journal.LINK).write_text("".join(f"{json.dumps(line)}\n" for line in lines))
    Store(tmp_path).close()
    assert (in_database(tmp_path, "devices"), state.read(tmp_path, Device)) == ([MAC], [DEVICE])


def test_any_key_can_be_saved_and_deleted(tmp_path):
    keys = ['["a", {"b": 1}]', "7", "caf\xe9\n\U0001f600", "$.x\\"]
    for record, expected in ((BAN, keys), (None, [])):
        with closing(Store(tmp_path)) as store:
            for key in keys:
                store.put(Ban, key, record)
        assert sorted(in_database(tmp_path, "blocks")) == sorted(expected)


def test_a_start_deletes_only_the_empty_journals_of_dead_controllers(tmp_path, monkeypatch):
    monkeypatch.setattr(journal, "MEMORY", tmp_path)
    monkeypatch.setattr(journal, "ABANDONED_AFTER_S", -1)
    empty, unsaved = tmp_path / "floodward-1-a", tmp_path / "floodward-2-b"
    with closing(Store(tmp_path / "running")):
        empty.touch()
        unsaved.write_text("a change")
        Store(tmp_path / "new").close()
        assert (tmp_path / "running" / journal.LINK).exists()
    assert (empty.exists(), unsaved.exists()) == (False, True)
