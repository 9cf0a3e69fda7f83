"""What a controller remembers, in SQLite. docs/state.md describes the format."""

import fcntl
import logging
import sqlite3
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import IO, Annotated, Literal, TypeVar

import msgspec

from floodward import home
from floodward.detect.blocks import Match, Scope
from floodward.errors import FloodwardError

VERSION = 1
DATABASE = "floodward.db"
LOCK = "controller.lock"
WRITE_EVERY_S = 0.04
ANSWER_WITHIN_S = 5

log = logging.getLogger(__name__)

Mac = Annotated[str, msgspec.Meta(pattern=r"^[0-9a-f]{2}(:[0-9a-f]{2}){5}\Z")]
Text = Annotated[str, msgspec.Meta(max_length=64, pattern=r"^[^\x00-\x1f\x7f-\x9f]*\Z")]


class Place(msgspec.Struct, frozen=True, order=True):
    """A switch port. Its own hardware address tells it from an earlier port with the same number."""

    switch: int
    port: int
    hardware: str
    name: str


class Device(msgspec.Struct):
    """A device of this subdomain, or a stranger that has been seen in it. Its key is its MAC."""

    mac: Mac
    name: str
    standing: Literal["waiting", "enrolled", "approved", "listed"]
    subdomain: str = ""
    fixed: list[str] = []  # addresses that the inventory gives it
    learned: list[str] = []
    place: Place | None = None
    present: bool = False
    may_readdress: bool = False  # its link has been down since it learned its IPv4 address
    seen: float = 0

    @property
    def admitted(self) -> bool:
        return self.standing != "waiting"

    @property
    def addresses(self) -> list[str]:
        return self.fixed + sorted(self.learned, key=lambda address: ":" in address)


class Ban(msgspec.Struct, frozen=True):
    """A block with its lifetime. It is kept after it ends, so that a repeat counts as one."""

    key: str  # the MAC, if it stops a whole device
    subdomain: Text
    scope: Scope
    attack: Text
    action: Literal["drop", "limit"]
    mac: Mac | None  # the device at whose port it applies; None for the uplinks
    match: Match
    source: Text | None
    target: Text | None
    after_s: float
    since: float
    until: float
    offences: int


class Host(msgspec.Struct, frozen=True):
    """What other controllers are told about a device. It is certified while it is present."""

    subdomain: Text
    mac: Mac
    name: Text
    addresses: Annotated[tuple[Text, ...], msgspec.Meta(max_length=64)]
    present: bool
    bans: tuple[Ban, ...] = ()  # those in force at its port

    @property
    def key(self) -> str:
        return f"{self.subdomain} {self.mac}"


class Trunk(msgspec.Struct, frozen=True, order=True):
    """A link between two switches of one controller."""

    near: Place
    far: Place


class Counts(msgspec.Struct, frozen=True):
    """What the engine has seen since the controller started."""

    packets: int
    connections: int
    flagged: int
    lost: int  # open connections that a full table pushed out
    shed_bytes: int  # of held packets that a congested switch was never sent


class Request(msgspec.Struct, frozen=True):
    """What the command line asks of the controller."""

    action: Literal["approve", "reset"]
    macs: tuple[Mac, ...] = ()


Stored = TypeVar("Stored", Device, Ban, Host, Trunk, Counts)
_TABLES: dict[type, str] = {
    Device: "devices",
    Ban: "blocks",
    Host: "hosts",
    Trunk: "trunks",
    Counts: "counts",
}


@contextmanager
def _database(folder: Path) -> Iterator[sqlite3.Connection]:
    path = folder / DATABASE
    try:
        with closing(sqlite3.connect(path, timeout=ANSWER_WITHIN_S)) as database:
            (version,) = database.execute("PRAGMA user_version").fetchone()
            if version == 0:
                _create(database, path)
            elif version != VERSION:
                raise FloodwardError(f"{path} has format {version}; this Floodward reads format {VERSION}")
            yield database
    except sqlite3.OperationalError as error:
        raise FloodwardError(f"cannot use {path}: {error}") from error
    except (sqlite3.DatabaseError, msgspec.DecodeError) as error:
        raise FloodwardError(
            f"{path} is damaged ({error}): restore it, or start again with `floodward reset`"
        ) from error


def _create(database: sqlite3.Connection, path: Path) -> None:
    home.give_to_caller(path)  # first, since SQLite gives its side files to this file's owner
    tables = "".join(
        f"CREATE TABLE IF NOT EXISTS {table} (key TEXT PRIMARY KEY, record TEXT NOT NULL);"
        for table in _TABLES.values()
    )
    database.executescript(
        f"PRAGMA journal_mode = WAL; BEGIN IMMEDIATE; {tables}"
        "CREATE TABLE IF NOT EXISTS requests (id INTEGER PRIMARY KEY AUTOINCREMENT, record TEXT NOT NULL);"
        f"PRAGMA user_version = {VERSION}; COMMIT;"
    )


def read(folder: Path, kind: type[Stored]) -> list[Stored]:
    with _database(folder) as database:
        rows = database.execute(f"SELECT record FROM {_TABLES[kind]} ORDER BY key")
        return [msgspec.json.decode(record, type=kind) for (record,) in rows]


def folders(top: Path) -> list[Path]:
    """The state folders at `top`: itself, and those of named controllers inside it."""
    return [path.parent for pattern in (DATABASE, f"*/{DATABASE}") for path in sorted(top.glob(pattern))]


def _lock(folder: Path, mode: int) -> IO[bytes] | None:
    file = (folder / LOCK).open("ab")
    home.give_to_caller(folder / LOCK)
    try:
        fcntl.flock(file, mode | fcntl.LOCK_NB)
    except BlockingIOError:
        file.close()
        return None
    return file


def in_use(folder: Path) -> bool:
    lock = _lock(folder, fcntl.LOCK_SH)
    if lock:
        lock.close()
    return lock is None


def submit(folder: Path, request: Request) -> None:
    """Have a request carried out: by the folder's controller, or here if none is running."""
    if lock := _lock(folder, fcntl.LOCK_SH):
        with lock:
            _carry_out(folder, request)
        return
    with _database(folder) as database:
        with database:
            number = database.execute("INSERT INTO requests (record) VALUES (?)", [_json(request)]).lastrowid
        deadline = time.monotonic() + ANSWER_WITHIN_S
        while database.execute("SELECT 1 FROM requests WHERE id = ?", [number]).fetchall():
            if time.monotonic() > deadline:
                raise FloodwardError(f"the controller of {folder} has not answered; the request stays queued")
            time.sleep(0.01)


def _carry_out(folder: Path, request: Request) -> None:
    if request.action == "reset":
        for suffix in ("", "-wal", "-shm"):
            (folder / f"{DATABASE}{suffix}").unlink(missing_ok=True)
        return
    with _database(folder) as database, database:
        database.executemany(
            "UPDATE devices SET record = json_set(record, '$.standing', 'approved')"
            " WHERE key = ? AND json_extract(record, '$.standing') != 'listed'",
            [(mac,) for mac in request.macs],
        )


def _json(record: msgspec.Struct) -> str:
    return msgspec.json.encode(record).decode()


class Store:
    """A running controller's hold on its folder. A thread does the writing, so no call waits for the disk."""

    def __init__(self, folder: Path) -> None:
        self.folder = home.make_dir(folder)
        self._lock = self._take_lock()
        with _database(folder) as database, database:
            database.execute("DELETE FROM hosts")  # the bus will say what is true now
        self._changes: dict[tuple[str, str | int], str | None] = {}
        self._changing = threading.Lock()
        self._requests: deque[tuple[int, Request]] = deque()
        self._last_request = 0
        self._closing = threading.Event()
        self._writer = threading.Thread(target=self._write_until_closed, name="store", daemon=True)
        self._writer.start()

    def _take_lock(self) -> IO[bytes]:
        for _ in range(10):  # the command line holds it for a moment to see whether we run
            if lock := _lock(self.folder, fcntl.LOCK_EX):
                return lock
            time.sleep(0.03)
        raise FloodwardError(f"another controller is using {self.folder}: give this one its own --state-dir")

    def put(self, kind: type[Stored], key: str, record: Stored | None) -> None:
        """Save a record, or delete it if it is None."""
        with self._changing:
            self._changes[_TABLES[kind], key] = None if record is None else _json(record)

    def requests(self) -> Iterator[Request]:
        """New requests. Each is marked as done once the caller has dealt with it."""
        while self._requests:
            number, request = self._requests.popleft()
            yield request
            with self._changing:
                self._changes["requests", number] = None

    def close(self) -> None:
        self._closing.set()
        self._writer.join()
        self._lock.close()

    def _write_until_closed(self) -> None:
        failing = False
        while True:
            try:
                with _database(self.folder) as database:
                    while not self._closing.wait(WRITE_EVERY_S):
                        self._write(database)
                        self._fetch_requests(database)
                        failing = False
                    self._write(database)
                    return
            except FloodwardError as error:
                if not failing:
                    log.error("%s; changes are kept in memory until they can be saved", error)
                failing = True
                if self._closing.wait(1):
                    return

    def _write(self, database: sqlite3.Connection) -> None:
        with self._changing:
            changes, self._changes = self._changes, {}
        try:
            with database:
                for (table, key), record in changes.items():
                    if record is None:
                        column = "id" if table == "requests" else "key"
                        database.execute(f"DELETE FROM {table} WHERE {column} = ?", [key])
                    else:
                        database.execute(f"REPLACE INTO {table} VALUES (?, ?)", [key, record])
        except sqlite3.Error:
            with self._changing:
                self._changes = changes | self._changes
            raise

    def _fetch_requests(self, database: sqlite3.Connection) -> None:
        rows = database.execute(
            "SELECT id, record FROM requests WHERE id > ? ORDER BY id", [self._last_request]
        )
        for number, record in rows.fetchall():
            self._last_request = number
            self._requests.append((number, msgspec.json.decode(record, type=Request)))
