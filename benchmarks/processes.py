"""Commands that are timed, and daemons that end with their row."""

import os
import re
import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from floodward.errors import FloodwardError

CHECKOUT = Path(__file__).parent.parent
_COMPILING_S = 300


class Cost(NamedTuple):
    seconds: float
    peak_mb: float


def timed(*command: str | Path, output: Path = Path(os.devnull)) -> Cost:
    stopwatch = [sys.executable, "-IS", CHECKOUT / "benchmarks/stopwatch.py", *command]
    with output.open("wb") as file:
        done = subprocess.run(stopwatch, stdin=subprocess.DEVNULL, stdout=file, stderr=subprocess.PIPE)
    *complaints, figures = done.stderr.decode().splitlines()
    if done.returncode:
        raise FloodwardError(f"{' '.join(map(str, command))} failed: {' '.join(complaints) or figures}")
    seconds, kibibytes = map(float, figures.split())
    return Cost(seconds, kibibytes * 1024 / 1e6)


def wait_for(what: str, holds: Callable[[], object], seconds: float = 30) -> None:
    deadline = time.monotonic() + seconds
    while not holds():
        if time.monotonic() > deadline:
            raise FloodwardError(f"waited {seconds:g} s in vain for {what}")
        time.sleep(0.01)


def private_mb(pid: int) -> float:
    """Without mapped files, whose pages come and go with the machine's needs and would hide a leak."""
    status = Path(f"/proc/{pid}/status").read_text()
    return sum(map(int, re.findall(r"(?:RssAnon|VmSwap):\s+(\d+)", status))) * 1024 / 1e6


class Daemon(NamedTuple):
    pid: int
    startup_s: float

    def peak_mb(self) -> float:
        status = Path(f"/proc/{self.pid}/status").read_text()
        return int(status.partition("VmHWM:")[2].split()[0]) * 1024 / 1e6

    def children_mb(self) -> float:
        """Their private pages. The libraries that they map are those of their parent."""
        children = Path(f"/proc/{self.pid}/task/{self.pid}/children").read_text().split()
        return sum(private_mb(int(child)) for child in children)

    def cpu_s(self) -> float:
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        user, system = map(int, fields[11:13])
        return (user + system) / os.sysconf("SC_CLK_TCK")


@contextmanager
def daemon(*command: str | Path, log: Path, ready: str = r"\bready\b") -> Iterator[Daemon]:
    """Enters once the command's output matches `ready`."""
    started = time.perf_counter()
    with log.open("wb") as file:
        process = subprocess.Popen(
            ["setpriv", "--pdeathsig=KILL", *command], stdin=subprocess.DEVNULL, stdout=file, stderr=file
        )

    def is_ready() -> bool:
        if process.poll() is not None:
            raise FloodwardError(f"{log.stem} stopped: {log.read_text()[-1000:]}")
        return bool(re.search(ready, log.read_text()))

    try:
        wait_for(log.stem, is_ready, _COMPILING_S)
        yield Daemon(process.pid, time.perf_counter() - started)
    finally:
        process.kill()
        process.wait()


def free_port() -> int:
    with socket.create_server(("127.0.0.1", 0)) as server:
        return int(server.getsockname()[1])


def controller_command(port: int, state: Path) -> list[str]:
    app = str(CHECKOUT / "controller/subdomain.py")
    return ["ryu-manager", app, f"--ofp-tcp-listen-port={port}", f"--state-dir={state}"]


def warm_controller(folder: Path) -> None:
    """Fill the kernel cache: compiling would count towards the next controller's time and memory."""
    with daemon(*controller_command(free_port(), folder / "warming"), log=folder / "warming.log"):
        pass
