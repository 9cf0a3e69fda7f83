"""One TCP stream through the switch, with Floodward and without, turn and turn about."""

import json
from collections.abc import Iterator
from statistics import median

from benchmarks.processes import daemon
from benchmarks.results import Options, Result, Target
from benchmarks.testbed import UNGUARDED, Testbed
from floodward.lab import system
from floodward.lab.ordinary import Device


def _on(device: Device) -> tuple[str, ...]:
    return "nsenter", f"--net=/proc/{device.pid}/ns/net"


def _megabits(testbed: Testbed, seconds: int) -> float:
    command = "iperf3", "--json", f"--client={testbed.server.ip}", f"--time={seconds}"
    report = json.loads(system.run("timeout", str(seconds + 20), *_on(testbed.clients[0]), *command))
    return float(report["end"]["sum_received"]["bits_per_second"]) / 1e6


def measure(options: Options) -> Iterator[Result]:
    testbed, seconds = Testbed(3), options.size(2, 1)
    ours, theirs = [], []
    server = *_on(testbed.server), "iperf3", "--server", "--forceflush"
    with daemon(*server, log=options.folder / "iperf3.log", ready="listening"):
        for _ in range(options.size(7, 1)):
            testbed.unguard()
            theirs.append(_megabits(testbed, seconds))
            testbed.guard()
            ours.append(_megabits(testbed, seconds))
    yield Result(
        "TCP throughput, median",
        "Mbit/s",
        median(ours),
        median(theirs),
        UNGUARDED,
        Target("ratio", ">=", 0.95),
        f"ours {min(ours):,.0f} to {max(ours):,.0f}, peer {min(theirs):,.0f} to {max(theirs):,.0f}",
        testbed.harm(),
    )
