"""Files that hold secrets."""

import logging
import os
import stat
import tempfile
from pathlib import Path

from floodward.errors import FloodwardError

log = logging.getLogger(__name__)


def write_private(path: Path, content: bytes, lasting: bool = True) -> None:
    """Replace a file in one step. Only the owner of its folder, and root, can read it."""
    try:
        with tempfile.TemporaryDirectory(dir=path.parent, prefix=".new") as scratch:
            draft = Path(scratch) / path.name
            with draft.open("wb") as file:
                os.fchmod(file.fileno(), 0o600)
                if os.geteuid() == 0:
                    os.fchown(file.fileno(), path.parent.stat().st_uid, -1)
                file.write(content)
                if lasting:
                    file.flush()
                    os.fsync(file.fileno())
            draft.replace(path)
    except OSError as error:
        raise FloodwardError(f"cannot write {path}: {error.strerror}") from error


def keep_private(path: Path) -> None:
    """Close a user's file to everyone but its owner and group."""
    mode = path.stat().st_mode
    if not stat.S_ISREG(mode) or not mode & stat.S_IRWXO:
        return
    try:
        path.chmod(stat.S_IMODE(mode) & ~stat.S_IRWXO)
        log.warning("%s holds secrets, so it is no longer open to other users", path)
    except OSError as error:
        log.warning("%s holds secrets, is open to every user, and cannot be closed: %s", path, error.strerror)
