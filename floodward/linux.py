"""A Linux call that Python lacks, and how programs are found."""

import ctypes
import os
import signal
import sys

_SET_PARENT_DEATH_SIGNAL = 1

_libc = ctypes.CDLL(None, use_errno=True)


def search_path() -> str:
    """The PATH, with the system folders that an ordinary user's lacks on Debian."""
    return os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/local/sbin", "/usr/sbin", "/sbin"])


def python_module(name: str) -> list[str]:
    # The current folder must not supply modules: it may well hold a checkout named floodward.
    return [sys.executable, "-P", *["-B"] * sys.dont_write_bytecode, "-m", name]


def die_with_parent() -> None:
    if _libc.prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL) != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
