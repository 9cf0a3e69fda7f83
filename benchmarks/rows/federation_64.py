"""64 subdomains with 20,000 devices: real controllers and real Redis, on emulated switches."""

import json
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from ipaddress import IPv4Address
from pathlib import Path

import numpy as np

from benchmarks import processes, spread
from benchmarks.backbone import BACKBONE, Star
from benchmarks.fleet import _HELD, Fleet, _port_of
from benchmarks.frames import Ends, tcp
from benchmarks.results import Options, Result, failed
from benchmarks.switches import Switch, packet_ins
from floodward import state
from floodward.kernel import Array
from floodward.packets.batch import DEVICE, SYN

_NETWORK = int(IPv4Address("10.0.0.0"))
_JOIN_WITHIN_S = 900
_FLOOD = 200  # SYNs


class _Residents(Fleet):
    """The devices of one subdomain, all on one switch."""

    def __init__(self, subdomain: int, count: int) -> None:
        super().__init__(count)
        self._opened = {1: 0}
        self.own = _NETWORK + (subdomain << 16) + 1 + np.arange(count)

    def addresses(self, switch: int) -> Array:
        return self.own

    def flood(self, switch: Switch, victim: int) -> bytes:
        """From the last device."""
        same, seq = np.ones(_FLOOD, int), self._rng.integers(1 << 31, size=_FLOOD)
        ends = Ends(self.own[-1] * same, victim * same, 2000 + np.arange(_FLOOD), 80 * same)
        return packet_ins(
            switch.cookies[_HELD | DEVICE], _port_of(ends.src), tcp(ends, SYN, seq, 0 * seq)
        ).tobytes()


def _command(folder: Path, name: str, port: int, residents: _Residents) -> list[str]:
    inventory = folder / f"{name}.csv"
    inventory.write_text(residents.inventory())
    joining = [f"--name={name}", f"--backbone={BACKBONE}", f"--bus=unix://{folder}/central/bus.sock"]
    return [*processes.controller_command(port, folder / name), f"--devices={inventory}", *joining]


def _free_ports(count: int) -> set[int]:
    ports: set[int] = set()
    while len(ports) < count:
        ports.add(processes.free_port())
    return ports


def _is_ready(log: Path) -> bool:
    return log.exists() and "ready:" in log.read_text()


def _knows(folder: Path, devices: int) -> bool:
    return sum(host.present for host in state.read(folder, state.Host)) == devices


def measure(options: Options) -> Iterator[Result]:
    subdomains, devices, floods = options.size((64, 20_000, 16), (2, 40, 1))
    folder, size = options.folder, f"{subdomains} subdomains, {devices:,} devices"
    names = [f"s{number}" for number in range(subdomains)]
    fleets = [_Residents(number, len(range(number, devices, subdomains))) for number in range(subdomains)]
    logs = [folder / f"{name}.log" for name in (*names, "central")]
    processes.warm_controller(folder)
    centre_port, *ports = _free_ports(1 + subdomains)
    commands = {
        str(log): _command(folder, name, port, fleet)
        for log, name, port, fleet in zip(logs, names, ports, fleets, strict=False)
    }
    with ExitStack() as stack:
        app = processes.CHECKOUT / "controller/central.py"
        flags = [f"--ofp-tcp-listen-port={centre_port}", f"--state-dir={folder}/central"]
        centre = stack.enter_context(processes.daemon("ryu-manager", app, *flags, log=logs[-1]))
        first = stack.enter_context(processes.daemon(*commands.pop(str(logs[0])), log=logs[0]))
        # HTTP workers cannot share the loaded process, and 63 of them starting at once would starve the rest.
        jobs = {log: [*command, "--web-ports=none"] for log, command in commands.items()}
        (folder / "jobs.json").write_text(json.dumps(jobs))
        forking = [sys.executable, "-m", "benchmarks.forked", str(folder / "jobs.json")]
        stack.enter_context(processes.daemon(*forking, log=folder / "forked.log"))
        processes.wait_for("the controllers", lambda: all(map(_is_ready, logs)), _JOIN_WITHIN_S)
        star = Star(centre_port, ports)
        star.serve_until(
            "the centre's probes",
            lambda: logs[-1].read_text().count(" is behind ") >= subdomains,
            _JOIN_WITHIN_S,
        )

        started = time.perf_counter()
        for edge, fleet in zip(star.edges, fleets, strict=True):
            edge.queue(fleet.announcements(edge).tobytes())
        star.serve_until("the backbone's rules", lambda: star.core.routed() == devices, _JOIN_WITHIN_S)
        joined_s = time.perf_counter() - started
        for name in names:
            star.serve_until(
                f"{name} to know every device", partial(_knows, folder / name, devices), _JOIN_WITHIN_S
            )
        note = f"all speak at once; then each of the {subdomains} controllers was found to know them all"
        yield Result(f"Every device is admitted and has its backbone rules, {size}", "s", joined_s, note=note)

        milliseconds, attackers = [], set()
        for number in range(floods):
            source, others = str(IPv4Address(int(fleets[number].own[-1]))), logs[:number] + logs[number + 1 :]
            star.edges[number].queue(fleets[number].flood(star.edges[number], fleets[number + 1].own[0]))
            star.serve_until(
                f"all to hear that {source} is blocked", partial(spread.have_heard, others, source)
            )
            milliseconds.append(spread.spread_ms(folder / names[number], source, others))
            attackers.add(source)
        blocked = {ban.source for name in names for ban in state.read(folder / name, state.Ban)}
        faults = failed(
            {
                "a healthy device was blocked": blocked - attackers,
                "a controller met a fault": any("Traceback" in log.read_text() for log in logs),
            }
        )
        yield from spread.results(size, milliseconds, None, faults)
        yield Result(f"Peak memory of the centre, {size}", "MB", centre.peak_mb())
        yield Result(f"Peak memory of a subdomain's controller, {size}", "MB", first.peak_mb())
