"""Start to ready with a warm cache, and `floodward --help`."""

from collections.abc import Iterator
from statistics import median

from benchmarks.processes import controller_command, daemon, free_port, timed, warm_controller
from benchmarks.results import Options, Result, Target


def measure(options: Options) -> Iterator[Result]:
    warm_controller(options.folder)
    starts, helps = [], []
    for turn in range(options.size(5, 1)):
        command = controller_command(free_port(), options.folder / f"state{turn}")
        with daemon(*command, log=options.folder / "controller.log") as controller:
            starts.append(controller.startup_s)
        helps.append(timed("floodward", "--help").seconds)
    yield Result("ryu-manager, start to ready", "s", median(starts), target=Target("ours", "<=", 2))
    yield Result("floodward --help", "s", median(helps), target=Target("ours", "<=", 0.3))
