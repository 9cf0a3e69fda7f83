"""What ryu-manager does once sockets are patched: read its flags, load the apps, listen, and stop."""

import gc
import importlib.util
import logging
import signal
import socket
import sys
from importlib.machinery import ModuleSpec, SourceFileLoader
from pathlib import Path
from types import ModuleType

from os_ken import utils
from os_ken.base.app_manager import AppManager
from os_ken.cfg import CONF

from floodward import home
from floodward.apps import ryu_names
from floodward.apps.app import ControllerApp
from floodward.apps.logs import logging_started
from floodward.apps.options import check_config_files, read_options
from floodward.errors import FloodwardError
from floodward.openflow.listener import Listener

HANDSHAKE_APP = "os_ken.controller.ofp_handler"

log = logging.getLogger(__name__)


def run(arguments: list[str]) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    ryu_names.install()
    utils.load_source = _load_source
    sys.path.append(str(Path.cwd()))  # last, so that a user's module is found but shadows nothing
    read_options(arguments)
    with logging_started():
        _run_apps()


def _run_apps() -> None:
    manager = AppManager.get_instance()
    _load_apps(manager)
    listener = Listener(CONF)
    listener.bind()
    if all(
        app.__module__ == HANDSHAKE_APP or issubclass(app, ControllerApp)
        for app in manager.applications_cls.values()
    ):
        check_config_files()  # before a state folder is touched; other apps may declare keys as they start
    try:
        manager.instantiate_apps(**manager.create_contexts())
        check_config_files()
        home.give_to_caller(home.cache_dir())  # now, since the caller may need the kernels while we run
        gc.freeze()  # or each full collection would walk every loaded library while SYNs wait
        stop_signals = _watch_signals()
        log.info("ready: listening for switches on %s", listener.listen())
        stop_signals.recv(1)
    finally:
        manager.close()
    log.info("stopped")


def _load_apps(manager: AppManager) -> None:
    names = [name for names in CONF.app_lists + CONF.app for name in names.split(",") if name]
    if not names:
        raise FloodwardError("name an app to run, such as floodward.controller.subdomain")
    for name in dict.fromkeys(names):
        if not Path(name).is_file() and not _is_module(name):
            ours = f"floodward.controller.{Path(name).stem}"
            advice = f". Outside the checkout, name it {ours}" if _is_module(ours) else ""
            raise FloodwardError(f"cannot find the app {name}: it is neither a file nor a module{advice}")
        try:
            manager.load_apps([name])
        except Exception as error:
            # After a syntax error OS-Ken tries the path as a module's name, and raises what that gives.
            cause = error.__context__ if isinstance(error.__context__, SyntaxError) else error
            if not isinstance(cause, ImportError | SyntaxError):
                raise
            raise FloodwardError(f"cannot load the app {name}: {cause}") from error
        if name not in manager.applications_cls and not manager.load_app(name):
            raise FloodwardError(f"{name} defines no RyuApp")
    manager.load_apps([HANDSHAKE_APP])


def _load_source(name: str, path: str) -> ModuleType:
    """In place of OS-Ken's, which calls a method that Python 3.15 has removed."""
    loader = SourceFileLoader(name, path)
    spec = ModuleSpec(name, loader, origin=path)
    spec.has_location = True
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    loader.exec_module(module)
    return module


def _is_module(name: str) -> bool:
    try:
        return importlib.util.find_spec(name) is not None
    except ImportError, ValueError:
        return False


def _watch_signals() -> socket.socket:
    """A socket that becomes readable on Ctrl-C or SIGTERM. An exception would land in any green thread."""
    readable, writable = socket.socketpair()
    signal.set_wakeup_fd(writable.detach())
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, frame: None)
    return readable
