"""The way into a running lab from another terminal. A lab's directory lives and dies inside it."""

import json
import re
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from floodward import state
from floodward.errors import FloodwardError
from floodward.lab import sandbox

_DIRECTORY = sandbox.FOLDER / "lab.json"
_VERSION = 1


def publish(host_pids: dict[str, int]) -> None:
    _DIRECTORY.write_text(json.dumps({"version": _VERSION, "hosts": host_pids}))


class RunningLab(NamedTuple):
    pid: int  # the first process of its sandbox
    hosts: dict[str, int]
    has_controllers: bool  # of its own

    def entry(self, host: str | None) -> list[str]:
        """The prefix that runs a command in the lab, or on one of its hosts."""
        if host is None:
            return sandbox.entering(self.pid)
        if host not in self.hosts:
            raise FloodwardError(f"the lab has no host {host!r}; it has {', '.join(self.hosts)}")
        return [*sandbox.entering(self.pid), "nsenter", f"--net=/proc/{self.hosts[host]}/ns/net", "--"]


def _running_labs() -> list[RunningLab]:
    labs = []
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, json.JSONDecodeError):  # no lab, or one that is starting or ending
            if re.search(r"^NSpid:.*\t1$", (process / "status").read_text(errors="replace"), re.MULTILINE):
                file = process / "root" / _DIRECTORY.relative_to("/")
                directory, has_controllers = json.loads(file.read_text()), bool(state.folders(file.parent))
                if directory["version"] == _VERSION:
                    labs.append(RunningLab(int(process.name), directory["hosts"], has_controllers))
    return labs


def find(pid: int | None) -> RunningLab:
    """That lab, or the only one."""
    labs = _running_labs()
    if not labs:
        raise FloodwardError("no lab is running; start one with: sudo floodward lab start")
    meant = [lab for lab in labs if pid in (None, lab.pid)]
    if len(meant) != 1:
        choices = " or ".join(f"--lab {lab.pid} ({len(lab.hosts)} hosts)" for lab in sorted(labs))
        raise FloodwardError(f"choose a running lab with {choices}")
    return meant[0]
