"""What the lab needs from the machine, and the Linux calls that Python 3.10 lacks."""

import ctypes
import os
import shutil
import signal
from collections.abc import Iterator
from contextlib import contextmanager

from floodward.errors import FloodwardError

NEW_MOUNTS, NEW_PIDS, NEW_NETWORK = 0x00020000, 0x20000000, 0x40000000
_SET_PARENT_DEATH_SIGNAL = 1

_PACKAGE_OF_PROGRAM = {
    "ovs-vswitchd": "openvswitch-switch",
    "mnexec": "mininet",
    "redis-server": "redis-server",
    "ethtool": "ethtool",
    "ip": "iproute2",
    "ifconfig": "net-tools",
    "ping": "iputils-ping",
    "nsenter": "util-linux",
}

_libc = ctypes.CDLL(None, use_errno=True)


def search_path() -> str:
    """The PATH, with the system folders that an ordinary user's lacks on Debian."""
    return os.pathsep.join([os.environ.get("PATH", os.defpath), "/usr/local/sbin", "/usr/sbin", "/sbin"])


def require_lab() -> None:
    """Raise, in one line, everything that keeps a lab from starting."""
    problems = []
    missing = [
        package
        for program, package in _PACKAGE_OF_PROGRAM.items()
        if not shutil.which(program, path=search_path())
    ]
    if missing:
        problems.append(f"system packages that are missing (sudo apt install {' '.join(missing)})")
    if os.geteuid() != 0:
        problems.append("root (run the same command with sudo)")
    if problems:
        raise FloodwardError(f"the lab needs {' and '.join(problems)}")


def _check(result: int) -> None:
    if result != 0:
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))


def unshare(kinds: int) -> None:
    _check(_libc.unshare(kinds))


def die_with_parent() -> None:
    _check(_libc.prctl(_SET_PARENT_DEATH_SIGNAL, signal.SIGKILL))


def join_namespace(descriptor: int) -> None:
    _check(_libc.setns(descriptor, 0))


@contextmanager
def network_of(pid: int) -> Iterator[None]:
    """Put this thread in a process's network. Sockets made meanwhile stay there."""
    ours = os.open("/proc/thread-self/ns/net", os.O_RDONLY)
    theirs = os.open(f"/proc/{pid}/ns/net", os.O_RDONLY)
    try:
        join_namespace(theirs)
        yield
    finally:
        join_namespace(ours)
        os.close(ours)
        os.close(theirs)
