"""A running controller's hold on its state folder."""

import fcntl
import logging
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import IO

import msgspec
from msgspec import Struct

from floodward import home
from floodward.errors import FloodwardError
from floodward.state import database, journal
from floodward.state.folder import lock
from floodward.state.records import Request
from floodward.state.schema import REQUESTS, TABLES, as_json

WRITE_EVERY_S = 0.04
RETRY_EVERY_S = 1

log = logging.getLogger(__name__)


class Store:
    """A change goes to the journal at once and to the database from a thread, so no call waits for a disk."""

    def __init__(self, folder: Path) -> None:
        self.folder = home.make_dir(folder)
        self._lock = self._take_lock()
        try:
            if not (folder / database.DATABASE).exists():
                journal.remove(folder)
                database.create(folder)
            database.check(folder)
            self._journal = journal.Journal(folder)
        except Exception:
            self._lock.close()
            raise
        self._changing = threading.Lock()
        self._requests: deque[tuple[int, Request]] = deque()
        self._last_request = 0
        self._failure = ""
        self._closing = threading.Event()
        self._writer = threading.Thread(target=self._write_until_closed, name="store", daemon=True)
        self._writer.start()

    def _take_lock(self) -> IO[bytes]:
        for _ in range(10):  # the command line holds it for a moment to see whether we run
            if held := lock(self.folder, fcntl.LOCK_EX):
                return held
            time.sleep(0.03)
        raise FloodwardError(f"another controller is using {self.folder}: give this one its own --state-dir")

    def put[Stored: Struct](self, kind: type[Stored], key: str, record: Stored | None) -> None:
        """Save a record, or delete it if it is None. Once this returns, a kill cannot undo it."""
        with self._changing:
            self._journal.add({(TABLES[kind], key): None if record is None else as_json(record)})

    def requests(self) -> Iterator[Request]:
        """New requests. Each is marked as done once the caller has dealt with it."""
        while self._requests:
            number, request = self._requests.popleft()
            yield request
            with self._changing:
                self._journal.add({(REQUESTS, str(number)): None})

    def close(self) -> None:
        self._closing.set()
        self._writer.join()
        if self._journal.unsaved:
            log.error("some changes are not on disk. The next start saves them, unless the machine restarts")
        self._journal.close()
        self._lock.close()

    def _write_until_closed(self) -> None:
        while True:
            last_try = self._closing.is_set()
            try:
                with database.opened(self.folder) as connection:
                    while not self._closing.wait(WRITE_EVERY_S):
                        self._write(connection)
                        self._fetch_requests(connection)
                    self._write(connection)
                    return
            except (FloodwardError, OSError) as error:
                if str(error) != self._failure:
                    log.error("%s; changes are kept in memory until they can be saved", error)
                self._failure = str(error)
                if last_try:
                    return
                self._closing.wait(RETRY_EVERY_S)

    def _write(self, connection: sqlite3.Connection) -> None:
        with self._changing:
            changes = self._journal.unsaved.copy()
        if not changes:
            return
        database.write(connection, changes)
        with self._changing:
            self._journal.mark_saved(changes)
        if self._failure:
            log.info("changes are being saved again")
            self._failure = ""

    def _fetch_requests(self, connection: sqlite3.Connection) -> None:
        rows = connection.execute(
            f"SELECT key, record FROM {REQUESTS} WHERE key > ? ORDER BY key", [self._last_request]
        )
        for number, record in rows.fetchall():
            self._last_request = number
            self._requests.append((number, msgspec.json.decode(record, type=Request)))
