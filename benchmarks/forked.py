"""Many controllers, each forked once the imports and kernels are loaded: python -m benchmarks.forked JOBS

JOBS is a JSON file that gives ryu-manager's command line by the name of its log. All end with this process.
"""

import gc
import json
import os
import signal
import sys
from pathlib import Path

from floodward.apps import green_hub


def _load() -> None:
    green_hub.install()
    from floodward.detect.model import load_model
    from floodward.engine import Engine

    Engine(load_model("default"), captured=False)
    gc.collect()
    gc.freeze()  # or each child's collector would copy every shared page


def _become_controller(log: str, command: list[str]) -> None:
    from eventlet.hubs import use_hub

    from floodward.apps import launcher
    from floodward.linux import die_with_parent

    die_with_parent()
    use_hub()  # the inherited one shares its epoll, so each child would wake for every other's sockets
    os.nice(10)  # or the centre and Redis would each get a sixty-fifth of the machine
    with Path(log).open("wb") as file:
        os.dup2(file.fileno(), sys.stderr.fileno())
    sys.argv = command
    launcher.main()


def main(jobs: str) -> None:
    _load()
    for log, command in json.loads(Path(jobs).read_text()).items():
        if os.fork() == 0:
            _become_controller(log, command)
            return
    print("ready", flush=True)
    signal.pause()


if __name__ == "__main__":
    main(*sys.argv[1:])
