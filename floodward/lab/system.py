"""What the lab needs from the machine, and the way into its hosts' networks."""

import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from floodward.errors import FloodwardError
from floodward.linux import search_path

_PACKAGE_OF_PROGRAM = {
    "ovs-vswitchd": "openvswitch-switch",
    "mnexec": "mininet",
    "redis-server": "redis-server",
    "hostapd": "hostapd",
    "wpa_supplicant": "wpasupplicant",
    "ethtool": "ethtool",
    "ip": "iproute2",
    "ifconfig": "net-tools",
    "ping": "iputils-ping",
    "nsenter": "util-linux",
}
_NEIGHBOUR_LIMITS = {"gc_thresh2": 8192, "gc_thresh3": 16384}  # those that stock Mininet sets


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


def run(*command: str, stdin: str = "") -> str:
    done = subprocess.run(command, input=stdin, capture_output=True, text=True)
    if done.returncode:
        raise FloodwardError(f"{command[0]} failed in the lab: {' '.join(done.stderr.split())}")
    return done.stdout


def disable_ipv6() -> None:
    """On the interfaces that this thread's network gets from now on."""
    setting = Path("/proc/sys/net/ipv6/conf/default/disable_ipv6")
    if setting.exists():
        setting.write_text("1")


def make_room_for_neighbours() -> None:
    """All namespaces share one table, of 1,024 by default: 33 hosts that ping each other overflow it."""
    for name, least in _NEIGHBOUR_LIMITS.items():
        for setting in Path("/proc/sys/net").glob(f"ipv[46]/neigh/default/{name}"):  # a container has none
            if int(setting.read_text()) < least and os.access(setting, os.W_OK):
                setting.write_text(str(least))


@contextmanager
def _returning() -> Iterator[None]:
    with Path("/proc/thread-self/ns/net").open("rb") as ours:
        try:
            yield
        finally:
            os.setns(ours.fileno())


@contextmanager
def network_of(pid: int) -> Iterator[None]:
    """Put this thread in a process's network. Sockets made meanwhile stay there."""
    with _returning(), Path(f"/proc/{pid}/ns/net").open("rb") as theirs:
        os.setns(theirs.fileno())
        yield


@contextmanager
def new_network() -> Iterator[None]:
    """Put this thread in an empty network, which lasts as long as a socket made in it."""
    with _returning():
        os.unshare(os.CLONE_NEWNET)
        yield
