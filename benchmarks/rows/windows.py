"""The engine's cost for a connection, with its time windows nearly empty and crowded."""

import time
from collections.abc import Iterator
from statistics import median

from benchmarks.capture import healthy_frames
from benchmarks.results import Options, Result, Target, failed
from floodward.detect.model import load_model
from floodward.engine import Engine
from floodward.packets.headers import parse

_SLOW, _FAST = 100, 20_000  # connections a second


def measure(options: Options) -> Iterator[Result]:
    connections, model = options.size(100_000, 10_000), load_model("default")
    traffic = {
        rate: [parse(frames) for frames in healthy_frames(connections, per_s=rate)] for rate in (_SLOW, _FAST)
    }
    costs: dict[int, list[float]] = {rate: [] for rate in traffic}
    blocks = 0
    for _ in range(options.size(3, 1)):
        for rate, batches in traffic.items():
            engine = Engine(model, captured=True)
            started = time.perf_counter()
            blocks += sum(len(engine.process(packets).blocks) for packets in batches)
            costs[rate].append(1e6 * (time.perf_counter() - started) / connections)
    yield Result(
        f"Engine's time for a connection, at {_FAST:,} a second",
        "us",
        median(costs[_FAST]),
        median(costs[_SLOW]),
        f"itself, at {_SLOW} a second",
        Target("ratio", "<=", 1.25),
        faults=failed({f"{blocks} blocks in healthy traffic": blocks}),
    )
