"""The `floodward` command. Its modules import lazily, so that --help is quick."""

import atexit
import gc
import importlib
from typing import Any

import click

from floodward.cli.terminal import errors_as_messages

# Named, because an upgrade from a checkout can leave a deleted module in this folder.
_MODULES = "blocks bridge data devices evaluate federation kdd lab replay reproduce scan status train xss"


class _Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        with errors_as_messages():
            return super().invoke(ctx)


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="floodward")
def main() -> None:
    """Stop floods from IoT devices at their own switch port.

    \b
    sudo floodward demo            # see it at work
    floodward scan capture.pcap    # what it would block
    ryu-manager --help             # the controller has a command of its own
    """
    # Searching the libraries' objects for cycles, as they load and again at exit, adds a fifth to a start.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)


for _name in _MODULES.split():
    for _command in importlib.import_module(f"{__name__}.{_name}").COMMANDS:
        main.add_command(_command)
