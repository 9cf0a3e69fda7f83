"""Packets that reach the victim from one second of an unthrottled flood."""

import socket
from collections.abc import Iterator
from statistics import median

from benchmarks.floods import KINDS, STREAM_PORT, STREAMS, Attacker, Outcome, Writer
from benchmarks.results import Options, Result, Target
from benchmarks.testbed import UNGUARDED, Testbed
from floodward.errors import FloodwardError
from floodward.lab import system
from floodward.openflow import pipeline

_SLOW_RATE, _SETTLING_S = 15, 8
_FLOOD_S = 1


def _settle(testbed: Testbed, attacker: Attacker) -> None:
    """Send slowly until the switch has a rule that forwards the flow by itself."""
    for _ in range(2 * _SETTLING_S):
        attacker.send(_SLOW_RATE, 0.5)
        if "actions=" in testbed.rules(f"table={pipeline.INSPECT},ip,nw_src={attacker.device.ip}"):
            return
    raise FloodwardError(f"a slow flow was not left to the switch within {_SETTLING_S} s")


def _flood(testbed: Testbed, write: Writer, settled: bool) -> Outcome:
    attacker = Attacker(testbed, write)
    if settled:
        _settle(testbed, attacker)
    return attacker.attack(None, _FLOOD_S)


def measure(options: Options) -> Iterator[Result]:
    repeats = options.size(3, 1)
    cases = [(f"new flows, {kind}", write, False) for kind, write in KINDS.items()]
    cases += [(f"forwarded {kind}", write, True) for kind, write in STREAMS.items()]
    testbed = Testbed(2 + (repeats + 1) * len(cases))
    with system.network_of(testbed.server.pid):
        recorder = socket.socket(type=socket.SOCK_DGRAM)
    with recorder:
        recorder.bind((testbed.server.ip, STREAM_PORT))
        guarded = [[_flood(testbed, write, settled) for _ in range(repeats)] for _, write, settled in cases]
        faults = testbed.harm()
        testbed.unguard()
        unguarded = [_flood(testbed, write, settled=False) for _, write, _ in cases]
    for (name, _, settled), ours, theirs in zip(cases, guarded, unguarded, strict=True):
        delivered = [outcome.delivered for outcome in ours]
        yield Result(
            f"Leaked: {name}, worst",
            "packets",
            max(delivered),
            theirs.delivered,
            UNGUARDED,
            Target("ours", "<=", 1000 if settled else 50),
            f"median {median(delivered):,.0f} of {median(one.sent for one in ours):,.0f} sent",
            faults,
        )
