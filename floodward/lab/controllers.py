"""The lab's own controllers: one ryu-manager for each subdomain, and one for the centre."""

import csv
import re
import subprocess
import time
from collections.abc import Sequence
from pathlib import Path

from floodward.errors import FloodwardError
from floodward.lab import sandbox
from floodward.lab.layout import Subdomain
from floodward.linux import python_module

UPLINK = "uplink"  # a port of the first subdomain, there while a replay needs it
_FIRST_PORT = 6653
_STARTUP_S = 600  # the first start compiles the kernels

Row = tuple[str, str, str, str]


class Controller:
    def __init__(self, app: str, name: str, port: int, arguments: Sequence[str]) -> None:
        self.name, self.port = name, port
        self.folder = sandbox.FOLDER / name
        self._log = sandbox.FOLDER / f"{name}.log"
        command = [*python_module("floodward.apps.launcher"), f"floodward.controller.{app}"]
        command += [f"--ofp-tcp-listen-port={port}", f"--state-dir={self.folder}", *arguments]
        with self._log.open("wb") as log:
            # In its own session, so that Ctrl-C at the prompt interrupts only what runs there.
            self._process = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
            )
        self.pid = self._process.pid

    def check(self) -> None:
        if self._process.poll() is not None:
            last_lines = self._log.read_text().splitlines() or [f"exit status {self._process.returncode}"]
            raise FloodwardError(f"the controller of {self.name} stopped: {last_lines[-1]}")

    def wait_until(self, condition: str) -> None:
        """Until its log says so."""
        deadline = time.monotonic() + _STARTUP_S
        while not re.search(rf"\b{condition}\b", self._log.read_text()):
            self.check()
            if time.monotonic() > deadline:
                raise FloodwardError(
                    f"the controller of {self.name} was not {condition} after {_STARTUP_S} s"
                )
            time.sleep(0.02)


def _http_flag(number: int) -> str:
    """Number 0 has the port that a sandbox can publish."""
    return f"--http=127.0.0.1:{sandbox.DASHBOARD_PORT + number}"


def start_central() -> Controller:
    return Controller("central", "central", _FIRST_PORT, [_http_flag(0)])


def start_subdomain(
    subdomain: Subdomain, position: int, devices: list[Row], options: Sequence[str]
) -> Controller:
    """`devices` are the rows of its inventory: name, MAC, address and secret."""
    inventory = sandbox.FOLDER / f"{subdomain.name}.csv"
    _write_inventory(inventory, devices)
    arguments = [f"--devices={inventory}", f"--name={subdomain.name}", *options]
    arguments.append(_http_flag(position + 1 if subdomain.backbone_port else 0))
    if position == 0:
        arguments.append(f"--uplink={UPLINK}")
    if subdomain.backbone_port:
        arguments += [
            f"--bus=unix://{sandbox.FOLDER}/central/bus.sock",
            f"--backbone={subdomain.backbone_port}",
        ]
    return Controller("subdomain", subdomain.name, _FIRST_PORT + 1 + position, arguments)


def _write_inventory(path: Path, devices: list[Row]) -> None:
    path.touch(0o600)
    with path.open("w", newline="") as file:
        csv.writer(file).writerows([("name", "mac", "ip", "secret"), *devices])
