"""ryu-manager's flags and config files."""

import argparse
import difflib
import importlib.metadata
import re
from collections.abc import Iterable
from pathlib import Path

from os_ken import utils
from os_ken.cfg import CONF
from os_ken.topology import switches  # noqa: F401 (declares --observe-links)
from oslo_config import cfg

from floodward import config
from floodward.errors import FloodwardError


def read_options(arguments: list[str]) -> None:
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


def check_config_files() -> None:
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
                    near = _nearest(key, known) or _nearest(key, ours, cutoff=0)
                    raise FloodwardError(f"{path}: unknown key {key}; did you mean {near}?")
                if section != "DEFAULT" and section not in known and key in known:
                    raise FloodwardError(f"{path}: {key} belongs under [DEFAULT], not [{section}]")
                if section != "DEFAULT" and section not in known and (near := _nearest(key, ours)):
                    raise FloodwardError(f"{path}: unknown key {key}; did you mean {near}, under [DEFAULT]?")


def _nearest(key: str, known: Iterable[str], cutoff: float = 0.6) -> str:
    return "".join(difflib.get_close_matches(key.lower(), known, 1, cutoff))
