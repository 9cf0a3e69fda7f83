"""New connections a second through the controller's socket, on one core."""

import os
from collections.abc import Iterator
from contextlib import ExitStack
from statistics import median

from benchmarks.fleet import COPIES, SWITCHES, Fleet, subdomain
from benchmarks.peers import stock_osken
from benchmarks.processes import free_port
from benchmarks.results import Options, Result, Target
from benchmarks.switches import Switches
from floodward.errors import FloodwardError


def _peer_rate(switches: Switches, fleet: Fleet, each: int, replies: bool) -> float:
    expected = SWITCHES * each * replies
    seconds, released = switches.deliver([fleet.openings(switch, each) for switch in switches.all], expected)
    if released != expected:
        raise FloodwardError(f"the peer sent {released:,} packet-outs, not {expected:,}")
    return SWITCHES * each / seconds


def measure(options: Options) -> Iterator[Result]:
    cores = sorted(os.sched_getaffinity(0))
    devices, each = options.size(250, 40), options.size(25_000, 100)
    peer_fleet = Fleet(devices)
    ours, parsing, voting = [], [], []
    with ExitStack() as stack:
        os.sched_setaffinity(0, cores[-1:])  # the controllers inherit this
        controller = stack.enter_context(subdomain(Fleet(devices), options.folder))
        peers = []
        for app in ("parsing_app", "voting_app"):
            stack.enter_context(stock_osken.running(app, port := free_port(), options.folder))
            peers.append(Switches(SWITCHES, port))
        os.sched_setaffinity(0, cores[:1])
        cpu_before = controller.process.cpu_s()
        for _ in range(options.size(3, 1)):
            ours.append(controller.serve(controller.prepare(each)))
            parsing.append(_peer_rate(peers[0], peer_fleet, options.size(1200, 100), replies=False))
            voting.append(_peer_rate(peers[1], peer_fleet, options.size(60, 5), replies=True))
        busy = (controller.process.cpu_s() - cpu_before) / sum(ours)
        faults, counts = controller.skipped_work(), controller.counts()

    rate = SWITCHES * each / median(ours)
    what, parser = "New connections, with features, vote and reply", "OS-Ken, parsing only"
    note = f"{counts.connections:,} counted, {counts.flagged:,} flagged; controller {busy:.0%} busy"
    yield Result(what, "/s", rate, median(parsing), parser, Target("ratio", ">=", 25), note, faults)
    yield Result(what, "/s", rate, median(voting), "OS-Ken with a scikit-learn vote", faults=faults)
    what = "All packet-ins of that run, with the copies of SYN-ACK and FIN"
    yield Result(what, "/s", rate * (1 + COPIES), median(parsing), parser, faults=faults)
