"""The way into a running lab from another terminal. A lab's directory lives and dies inside it."""

import json
import re
from contextlib import suppress
from pathlib import Path

from floodward.errors import FloodwardError
from floodward.lab import sandbox

_DIRECTORY = sandbox.FOLDER / "lab.json"
_VERSION = 1


def publish(host_pids: dict[str, int]) -> None:
    _DIRECTORY.write_text(json.dumps({"version": _VERSION, "hosts": host_pids}))


def _running_labs() -> dict[int, dict[str, int]]:
    """By the first process of its sandbox, each lab's hosts."""
    labs = {}
    for process in Path("/proc").glob("[0-9]*"):
        with suppress(OSError, json.JSONDecodeError):  # no lab, or one that is starting or ending
            if re.search(r"^NSpid:.*\t1$", (process / "status").read_text(errors="replace"), re.MULTILINE):
                directory = json.loads((process / "root" / _DIRECTORY.relative_to("/")).read_text())
                if directory["version"] == _VERSION:
                    labs[int(process.name)] = directory["hosts"]
    return labs


def entry(chosen: int | None, host: str | None) -> list[str]:
    """The prefix that runs a command in a lab, or on one of its hosts."""
    labs = _running_labs()
    if not labs:
        raise FloodwardError("no lab is running; start one with: sudo floodward lab start")
    if chosen is None and len(labs) == 1:
        (chosen,) = labs
    if chosen not in labs:
        choices = " or ".join(f"--lab {pid} ({len(hosts)} hosts)" for pid, hosts in sorted(labs.items()))
        raise FloodwardError(f"choose a running lab with {choices}")
    if host is None:
        return sandbox.entering(chosen)
    if host not in labs[chosen]:
        raise FloodwardError(f"the lab has no host {host!r}; it has {', '.join(labs[chosen])}")
    return [*sandbox.entering(chosen), "nsenter", f"--net=/proc/{labs[chosen][host]}/ns/net", "--"]
