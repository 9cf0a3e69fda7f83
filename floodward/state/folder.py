"""A state folder as the command line sees it, whether or not its controller runs."""

import fcntl
import os
import time
from pathlib import Path
from typing import IO

from msgspec import Struct

from floodward import home
from floodward.errors import FloodwardError
from floodward.state import database, journal
from floodward.state.database import DATABASE
from floodward.state.records import Device, Request
from floodward.state.reports import Allowed
from floodward.state.schema import REQUESTS, TABLES, Changes, as_json, from_json

LOCK = "controller.lock"
ANSWER_WITHIN_S = 5


class UnansweredError(FloodwardError):
    """A controller has not done in time what it was asked."""


def read[Stored: Struct](folder: Path, kind: type[Stored]) -> list[Stored]:
    if not (folder / DATABASE).exists():
        return []
    # The journal first: a change leaves it only once it is in the database.
    unsaved = {key: record for (table, key), record in journal.read(folder).items() if table == TABLES[kind]}
    with database.opened(folder, only_to_read=True) as connection:
        records = database.rows(connection, TABLES[kind]) | unsaved
        return [from_json(one, kind) for _, one in sorted(records.items()) if one is not None]


def folders(top: Path) -> list[Path]:
    """The state folders at `top`: itself, and those of named controllers inside it."""
    return [path.parent for pattern in (DATABASE, f"*/{DATABASE}") for path in sorted(top.glob(pattern))]


def lock(folder: Path, mode: int) -> IO[bytes] | None:
    file = (folder / LOCK).open("ab")
    os.lchown(folder / LOCK, *home.owner_in(folder))
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


def in_use(folder: Path) -> bool:
    held = lock(folder, fcntl.LOCK_SH)
    if held:
        held.close()
    return held is None


def submit(folder: Path, request: Request) -> None:
    """Have a request carried out: by the folder's controller, or here if none is running."""
    if held := lock(folder, fcntl.LOCK_SH):
        with held:
            _carry_out(folder, request)
        return
    with database.opened(folder) as connection:
        with connection:
            added = connection.execute(f"INSERT INTO {REQUESTS} (record) VALUES (?)", [as_json(request)])
        deadline = time.monotonic() + ANSWER_WITHIN_S
        while str(added.lastrowid) in database.rows(connection, REQUESTS):
            if time.monotonic() > deadline:
                raise UnansweredError(
                    f"the controller of {folder} has not answered; the request stays queued"
                )
            time.sleep(0.01)


def _carry_out(folder: Path, request: Request) -> None:
    if request.action == "reset":
        _reset(folder)
    elif request.action == "approve":
        _approve(folder, request.macs)


def _approve(folder: Path, macs: tuple[str, ...]) -> None:
    with database.opened(folder) as connection:
        # What a killed controller left goes in first, or its next start would undo this request.
        connection.execute("BEGIN IMMEDIATE")
        database.write(connection, journal.read(folder))
        journal.remove(folder)
        connection.execute("BEGIN IMMEDIATE")
        table = TABLES[Device]
        records = database.rows(connection, table)
        devices = [from_json(records[mac], Device) for mac in macs if mac in records]
        approved: Changes = {(table, one.mac): as_json(one) for one in devices if one.approve()}
        database.write(connection, approved)


def _reset(folder: Path) -> None:
    allowed = []
    try:
        database.check(folder)
        allowed = [one for one in read(folder, Allowed) if not one.by_flag]
    except FloodwardError:
        database.set_aside(folder)  # its owner could not see what it holds, and may yet want it
    journal.remove(folder)
    database.remove(folder)
    if allowed:
        database.create(folder)
        with database.opened(folder) as connection:
            database.write(connection, {(TABLES[Allowed], one.key): as_json(one) for one in allowed})
