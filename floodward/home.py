"""Default folders and file ownership, the same with and without sudo."""

import os
import pwd
from pathlib import Path


def _sudo_caller() -> pwd.struct_passwd | None:
    if os.geteuid() == 0 and os.environ.get("SUDO_UID", "0") != "0":
        return pwd.getpwuid(int(os.environ["SUDO_UID"]))
    return None


def _home() -> Path:
    # The XDG variables are not consulted: sudo strips them, so the two would disagree.
    caller = _sudo_caller()
    return Path(caller.pw_dir) if caller else Path.home()


def state_dir() -> Path:
    return _home() / ".local/state/floodward"


def data_dir() -> Path:
    return _home() / ".local/share/floodward"


def cache_dir() -> Path:
    return _home() / ".cache/floodward"


def give_to_caller(path: Path) -> None:
    """Under sudo, hand a file or folder that we made, and all in it, to the user who called."""
    caller = _sudo_caller()
    if caller is None or not (path.is_file() or path.is_dir()):
        return
    for made in [path, *path.rglob("*")]:
        os.chown(made, caller.pw_uid, caller.pw_gid, follow_symlinks=False)


def owner_in(folder: Path) -> tuple[int, int]:
    """The user and group that a file made in a folder should have, so that root locks nobody out."""
    status, caller = folder.stat(), _sudo_caller()
    if os.geteuid() == 0 and status.st_uid != 0:
        return status.st_uid, status.st_gid
    return (caller.pw_uid, caller.pw_gid) if caller else (-1, -1)


def make_dir(path: Path) -> Path:
    """Create a folder and its missing parents, with the owner that `owner_in` names."""
    missing = [folder for folder in [path, *path.parents] if not folder.exists()]
    path.mkdir(parents=True, exist_ok=True)
    for folder in reversed(missing):
        os.lchown(folder, *owner_in(folder.parent))
    return path
