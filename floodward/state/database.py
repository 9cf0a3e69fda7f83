"""The SQLite file, and what to tell the user when it cannot be used."""

import os
import shutil
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import msgspec

from floodward import home
from floodward.errors import FloodwardError
from floodward.state.schema import READABLE, REQUESTS, TABLES, VERSION, Changes, from_json

DATABASE = "floodward.db"
DAMAGED = "damaged.db"
BUSY_FOR_S = 5
UNPUBLISHED = 0o660  # the mode of files that quote devices' requests
_SUFFIXES = ("", "-wal", "-shm")
_NEARLY_FULL_BYTES = 1 << 16


class DamagedError(FloodwardError):
    def __init__(self, path: Path, cause: object) -> None:
        super().__init__(
            f"{path} is damaged ({' '.join(str(cause).split())}), and is left as it is: "
            "restore a backup, or start again with `floodward reset`"
        )


@contextmanager
def explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.OperationalError as error:
        cause = "the disk is full" if _is_full(path) else error
        raise FloodwardError(f"cannot use {path}: {cause}") from error
    except (sqlite3.DatabaseError, msgspec.DecodeError, UnicodeDecodeError) as error:
        raise DamagedError(path, error) from error


def _is_full(path: Path) -> bool:
    return path.parent.exists() and shutil.disk_usage(path.parent).free < _NEARLY_FULL_BYTES


@contextmanager
def opened(folder: Path, only_to_read: bool = False) -> Iterator[sqlite3.Connection]:
    path = folder / DATABASE
    if path.exists() and not path.stat().st_size:  # SQLite would take it for new, and delete its log
        raise DamagedError(path, "it is empty")
    # Even a reader needs room for the log's index. With nothing in the log, it can do without both.
    log = folder / f"{DATABASE}-wal"
    alone = only_to_read and _is_full(path) and not (log.exists() and log.stat().st_size)
    address = f"{path.absolute().as_uri()}?{'immutable=1' if alone else 'mode=rw'}"
    with explained(path), closing(sqlite3.connect(address, timeout=BUSY_FOR_S, uri=True)) as database:
        (version,) = database.execute("PRAGMA user_version").fetchone()
        if version not in READABLE:
            raise FloodwardError(f"{path} has format {version}; this Floodward reads format {VERSION}")
        if version != VERSION:
            _add_tables(database)
        yield database


def _add_tables(database: sqlite3.Connection) -> None:
    tables = "".join(
        f"CREATE TABLE IF NOT EXISTS {table} (key TEXT PRIMARY KEY, record TEXT NOT NULL);"
        for table in TABLES.values()
    )
    database.executescript(
        f"BEGIN IMMEDIATE; {tables}"
        f"CREATE TABLE IF NOT EXISTS {REQUESTS} "
        "(key INTEGER PRIMARY KEY AUTOINCREMENT, record TEXT NOT NULL);"
        f"PRAGMA user_version = {VERSION}; COMMIT;"
    )


def create(folder: Path) -> None:
    """The file gets its name once it is whole, so an empty one is always a damaged one."""
    draft = folder / "draft.db"
    remove(folder)
    remove(folder, draft.name)
    draft.touch(UNPUBLISHED)
    with explained(folder / DATABASE), closing(sqlite3.connect(draft)) as database:
        _add_tables(database)
        database.execute("PRAGMA journal_mode = WAL")
    os.lchown(draft, *home.owner_in(folder))  # SQLite gives its side files to this file's owner
    draft.rename(folder / DATABASE)


def remove(folder: Path, name: str = DATABASE) -> None:
    for suffix in _SUFFIXES:
        (folder / f"{name}{suffix}").unlink(missing_ok=True)


def set_aside(folder: Path) -> None:
    remove(folder, DAMAGED)
    for suffix in _SUFFIXES:
        if (path := folder / f"{DATABASE}{suffix}").exists():
            path.rename(folder / f"{DAMAGED}{suffix}")


def check(folder: Path) -> None:
    """Find damage now, rather than when the page that has it is first needed."""
    with opened(folder, only_to_read=True) as database:
        (finding,) = database.execute("PRAGMA integrity_check(1)").fetchone()
        if finding != "ok":
            raise DamagedError(folder / DATABASE, finding)
        for kind, table in TABLES.items():
            for record in rows(database, table).values():
                from_json(record, kind)


def rows(database: sqlite3.Connection, table: str) -> dict[str, str]:
    # As bytes, since sqlite3 would report text that is not UTF-8 as a passing fault.
    found = database.execute(f"SELECT CAST(key AS BLOB), CAST(record AS BLOB) FROM {table}")
    return {(key or b"").decode(): (record or b"").decode() for key, record in found}


def write(database: sqlite3.Connection, changes: Changes) -> None:
    """Two statements for each table: after each one, this thread must win the interpreter back."""
    by_table: dict[str, dict[str, str | None]] = {}
    for (table, key), record in changes.items():
        by_table.setdefault(table, {})[key] = record
    with database:
        for table, records in by_table.items():
            given = [msgspec.json.encode(records).decode()]
            database.execute(
                f"DELETE FROM {table} WHERE key IN (SELECT key FROM json_each(?) WHERE value IS NULL)", given
            )
            database.execute(
                f"REPLACE INTO {table} SELECT key, value FROM json_each(?) WHERE value IS NOT NULL", given
            )
