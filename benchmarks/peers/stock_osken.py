"""Runs an app on OS-Ken with its own server and receive loop. OS-Ken has no launcher."""

import sys
from contextlib import AbstractContextManager
from pathlib import Path

from benchmarks.processes import Daemon, daemon
from floodward.apps import green_hub


def running(app: str, port: int, folder: Path) -> AbstractContextManager[Daemon]:
    return daemon(sys.executable, "-m", __name__, app, str(port), log=folder / f"{app}.log")


def main(app: str, port: str) -> None:
    green_hub.install()  # as Ryu ran, and as Floodward does
    from os_ken.base.app_manager import AppManager
    from os_ken.cfg import CONF
    from os_ken.lib import hub

    CONF(["--ofp-listen-host=127.0.0.1", f"--ofp-tcp-listen-port={port}"], default_config_files=[])
    manager = AppManager.get_instance()
    manager.load_apps([f"benchmarks.peers.{app}", "os_ken.controller.ofp_handler"])
    threads = manager.instantiate_apps(**manager.create_contexts())
    hub.sleep(0.1)  # its server starts to listen
    print("ready", flush=True)
    hub.joinall(threads)


if __name__ == "__main__":
    main(*sys.argv[1:])
