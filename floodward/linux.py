"""The Linux calls that Python 3.10 lacks, and how programs are found."""

import ctypes
import os
import signal
import sys

NEW_MOUNTS, NEW_USERS, NEW_PIDS, NEW_NETWORK = 0x00020000, 0x10000000, 0x20000000, 0x40000000
_SET_PARENT_DEATH_SIGNAL = 1

_libc = ctypes.CDLL(None, use_errno=True)


def search_path() -> str:
    """The PATH, with the system folders that an ordinary user's lacks on Debian."""
    return os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/local/sbin", "/usr/sbin", "/sbin"])


def python_module(name: str) -> list[str]:
    # The current folder must not supply modules: it may well hold a checkout named floodward.
    flags = ["-P" if sys.version_info >= (3, 11) else "-I"] + ["-B"] * sys.dont_write_bytecode
    return [sys.executable, *flags, "-m", name]


def _check(result: int) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def unshare(kinds: int) -> None:
    _check(_libc.unshare(kinds))


def die_with_parent() -> None:
    _check(_libc.prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL))


def join_namespace(descriptor: int) -> None:
    _check(_libc.setns(descriptor, 0))
