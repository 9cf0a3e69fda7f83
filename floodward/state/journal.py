"""Changes on their way to the database, in shared memory, which outlives a process and needs no disk.

The journal holds the latest changes without a gap, so replaying one that is already saved does no harm.
"""

import fcntl
import logging
import os
import tempfile
import time
from contextlib import suppress
from io import FileIO
from pathlib import Path
from urllib.parse import quote, unquote_to_bytes

import msgspec

from floodward import home
from floodward.state.database import DamagedError, explained
from floodward.state.schema import READABLE, REQUESTS, TABLES, VERSION, Changes

LINK = "journal"
MEMORY = Path("/dev/shm")
SLACK_BYTES = 1 << 20
ABANDONED_AFTER_S = 60
ORPHANED_AFTER_S = 3600  # a folder that is missing may only be on its way to another place
_FOLDER = "folder"  # in place of a table, on the first line
_SKIPPED = (_FOLDER, "counts")  # the latter is a table of formats 1 to 3

_decode_line = msgspec.json.Decoder(tuple[int, str, str, str | None]).decode
_encode_lines = msgspec.json.Encoder().encode_lines

log = logging.getLogger(__name__)


def _prefix(folder: Path) -> str:
    return f"floodward-{folder.stat().st_ino}-"  # a copy of a folder must not share its journal


def _find(folder: Path) -> Path | None:
    link = folder / LINK
    if not (link.is_symlink() and link.exists()):
        return None
    path = link.readlink()
    # After a reboot the name is free, and anyone could put a file there.
    trusted = path.lstat().st_uid in (0, link.lstat().st_uid)
    return path if trusted and path.name.startswith(_prefix(folder)) else None


def read(folder: Path) -> Changes:
    try:
        path = _find(folder)
        content = path.read_bytes() if path else b""
    except FileNotFoundError:  # its controller has just stopped
        return {}
    changes: Changes = {}
    with explained(folder / LINK):
        for line in content.split(b"\n")[:-1]:  # a kill can cut the last line short
            version, table, key, record = _decode_line(line)
            if version not in READABLE or table not in (*TABLES.values(), REQUESTS, *_SKIPPED):
                raise DamagedError(folder / LINK, f"format {version}, table {table!r}")
            if table not in _SKIPPED:
                changes[table, key] = record
    return changes


def remove(folder: Path) -> None:
    if path := _find(folder):
        path.unlink(missing_ok=True)
    (folder / LINK).unlink(missing_ok=True)


def _sweep() -> None:
    """Delete the journals of killed controllers that no later one could want."""
    for path in MEMORY.glob("floodward-[0-9]*-*"):
        with (
            suppress(OSError, msgspec.DecodeError, UnicodeDecodeError),
            os.fdopen(os.open(path, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK), "rb") as file,
        ):
            age = time.time() - os.fstat(file.fileno()).st_mtime
            if age > ABANDONED_AFTER_S and _is_useless(path, file.readline(SLACK_BYTES), age):
                fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
                path.unlink()


def _is_useless(path: Path, first_line: bytes, age: float) -> bool:
    if not first_line:
        return True
    _, table, key, _ = _decode_line(first_line)
    return (
        table == _FOLDER
        and age > ORPHANED_AFTER_S
        and _find(Path(os.fsdecode(unquote_to_bytes(key)))) != path
    )


def _lines(changes: Changes) -> bytes:
    return _encode_lines([(VERSION, table, key, record) for (table, key), record in changes.items()])


class Journal:
    """`unsaved` and its copy in shared memory. For one thread at a time."""

    def __init__(self, folder: Path) -> None:
        _sweep()
        self.unsaved = read(folder)
        self._folder, self._prefix, self._owner = folder, _prefix(folder), home.owner_in(folder)
        self._heading = _lines({(_FOLDER, quote(os.fsencode(folder.resolve()))): None})
        self._size = self._compact_size = 0
        self._failing = False
        self._file, path = self._new_file()
        self._path = _find(folder) or path
        if self._path == path:
            (folder / LINK).unlink(missing_ok=True)
            (folder / LINK).symlink_to(path)
            os.lchown(folder / LINK, *self._owner)
        else:
            self._append(self.unsaved)
            path.replace(self._path)

    def add(self, changes: Changes) -> None:
        self.unsaved |= changes
        self._append(changes)
        if self._size > 2 * self._compact_size + SLACK_BYTES:
            self._compact()

    def mark_saved(self, changes: Changes) -> None:
        for key, record in changes.items():
            if self.unsaved[key] == record:
                del self.unsaved[key]
        if self._size and not self.unsaved:
            self._compact()

    def close(self) -> None:
        self._file.close()
        if not self.unsaved:
            remove(self._folder)

    def _new_file(self) -> tuple[FileIO, Path]:
        descriptor, name = tempfile.mkstemp(prefix=self._prefix, dir=MEMORY if MEMORY.is_dir() else None)
        os.fchown(descriptor, *self._owner)
        fcntl.flock(descriptor, fcntl.LOCK_SH)
        return FileIO(descriptor, "w"), Path(name)

    def _append(self, changes: Changes) -> None:
        lines = _lines(changes)
        if lines and not self._size:
            lines = self._heading + lines
        try:
            while lines:
                written = os.pwrite(self._file.fileno(), lines, self._size)
                lines, self._size = lines[written:], self._size + written
            self._failing &= not changes
        except OSError as error:
            self._size = self._file.truncate(0)  # or a record's older version would be replayed
            self._report(error)

    def _compact(self) -> None:
        # A new file, so that a reader or a kill meets either the old journal or the new one.
        try:
            file, path = self._new_file()
            self._file.close()
            self._file, self._size = file, 0
            self._append(self.unsaved)
            path.replace(self._path)
        except OSError as error:
            self._report(error)
        self._compact_size = self._size

    def _report(self, error: OSError) -> None:
        if not self._failing:
            log.error("cannot write %s (%s): a kill would lose what is not yet saved", self._path, error)
        self._failing = True
