"""What ryu-manager does once sockets are patched: read its flags, load the apps, listen, and stop."""

import argparse
import difflib
import importlib.metadata
import importlib.util
import logging
import re
import signal
import socket
import sys
from pathlib import Path

from os_ken import utils
from os_ken.base.app_manager import AppManager
from os_ken.cfg import CONF
from os_ken.topology import switches  # noqa: F401 (declares --observe-links)
from oslo_config import cfg

from floodward import config, home
from floodward.errors import FloodwardError
from floodward.openflow import ryu_names
from floodward.openflow.app import ControllerApp
from floodward.openflow.listener import Listener
from floodward.openflow.logs import logging_started

HANDSHAKE_APP = "os_ken.controller.ofp_handler"

log = logging.getLogger(__name__)


def run(arguments: list[str]) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    ryu_names.install()
    sys.path.append(str(Path.cwd()))  # last, so that a user's module is found but shadows nothing
    _read_options(arguments)
    with logging_started():
        _run_apps()


def _run_apps() -> None:
    manager = AppManager.get_instance()
    _load_apps(manager)
    listener = Listener(CONF)
    if all(
        app.__module__ == HANDSHAKE_APP or issubclass(app, ControllerApp)
        for app in manager.applications_cls.values()
    ):
        _check_config_files()  # before a state folder is touched; other apps may declare keys as they start
    try:
        manager.instantiate_apps(**manager.create_contexts())
        _check_config_files()
        home.give_to_caller(home.cache_dir())  # now, since the caller may need the kernels while we run
        stop_signals = _watch_signals()
        log.info("ready: listening for switches on %s", listener.listen())
        stop_signals.recv(1)
    finally:
        manager.close()
    log.info("stopped")


def _read_options(arguments: list[str]) -> None:
    early = argparse.ArgumentParser("ryu-manager", argparse.SUPPRESS, add_help=False, allow_abbrev=False)
    early.add_argument("--user-flags")
    if flags_file := early.parse_known_args(arguments)[0].user_flags:
        utils.load_source("user_flags", flags_file)
    CONF.register_cli_opts(
        [
            *config.OPTIONS,
            cfg.StrOpt("user-flags", metavar="FILE", help="A Python file that declares an app's own flags."),
            cfg.ListOpt("app-lists", default=[], help="More apps to run, separated by commas."),
            cfg.MultiStrOpt(
                "app", positional=True, required=False, default=[], help="An app's file or module."
            ),
        ]
    )
    CONF.set_default("ofp_listen_host", "127.0.0.1")
    try:
        CONF(
            _files_first(arguments),
            project="ryu",
            prog="ryu-manager",
            version=f"ryu-manager from Floodward {importlib.metadata.version('floodward')}",
            usage=argparse.SUPPRESS,
            description="ryu-manager [FLAG]... APP...: run Ryu apps, such as floodward.controller.subdomain.",
            use_env=False,
        )
        dict(CONF)  # values are checked only when read
    except (cfg.Error, UnicodeDecodeError) as error:
        raise FloodwardError(" ".join(str(error).split())) from error


def _files_first(arguments: list[str]) -> list[str]:
    """In oslo.config the later of a flag and a file wins, and the flag always should."""
    parser = argparse.ArgumentParser("ryu-manager", argparse.SUPPRESS, add_help=False, allow_abbrev=False)
    for flag in ("--config-file", "--config-dir"):
        parser.add_argument(flag, dest="files", action="append", default=[], type=f"{flag}={{}}".format)
    known, others = parser.parse_known_args(arguments)
    return [*known.files, *others]


def _check_config_files() -> None:
    """A misspelt key would otherwise be ignored in silence, and a comment be taken for part of a value."""
    known, ours = list(CONF), {option.dest for option in config.OPTIONS}
    in_folders = [path for folder in CONF.config_dirs for path in sorted(Path(folder).glob("*.conf"))]
    for path in [*CONF.config_file, *in_folders]:
        sections: dict[str, dict[str, list[str]]] = {}
        cfg.ConfigParser(str(Path(path).expanduser()), sections).parse()
        for section, keys in sections.items():
            for key, values in keys.items():
                if key in ours and any(re.search(r"\s[#;]", value) for value in values):
                    raise FloodwardError(f"{path}: put the comment after {key} on a line of its own")
                if section == "DEFAULT" and key not in known:
                    nearest = "".join(
                        f"; did you mean {near}?" for near in difflib.get_close_matches(key, known, 1)
                    )
                    raise FloodwardError(f"{path}: unknown key {key}{nearest}")
                if section != "DEFAULT" and section not in known and key in known:
                    raise FloodwardError(f"{path}: {key} belongs under [DEFAULT], not [{section}]")


def _load_apps(manager: AppManager) -> None:
    names = [name for names in CONF.app_lists + CONF.app for name in names.split(",") if name]
    if not names:
        raise FloodwardError("name an app to run, such as floodward.controller.subdomain")
    for name in dict.fromkeys(names):
        if not Path(name).is_file() and not _is_module(name):
            raise FloodwardError(f"cannot find the app {name}: it is neither a file nor a module")
        try:
            if Path(name).is_file():
                compile(Path(name).read_bytes(), name, "exec")  # OS-Ken would hide a syntax error
            manager.load_apps([name])
        except (ImportError, SyntaxError) as error:
            raise FloodwardError(f"cannot load the app {name}: {error}") from error
        if name not in manager.applications_cls and not manager.load_app(name):
            raise FloodwardError(f"{name} defines no RyuApp")
    manager.load_apps([HANDSHAKE_APP])


def _is_module(name: str) -> bool:
    try:
        return importlib.util.find_spec(name) is not None
    except (ImportError, ValueError):
        return False


def _watch_signals() -> socket.socket:
    """A socket that becomes readable on Ctrl-C or SIGTERM. An exception would land in any green thread."""
    readable, writable = socket.socketpair()
    signal.set_wakeup_fd(writable.detach())
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda number, frame: None)
    return readable
