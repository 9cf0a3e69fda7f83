"""Mininet's prompt, with `replay`."""

import shlex
import sys
from collections.abc import Callable

from mininet.cli import CLI
from mininet.log import setLogLevel
from mininet.net import Mininet


class Prompt(CLI):  # type: ignore[misc]
    def __init__(self, net: Mininet, replay: Callable[[list[str]], None]) -> None:
        """Returns when the user leaves."""
        self._replay = replay
        setLogLevel("output")
        super().__init__(net)

    def do_replay(self, line: str) -> None:
        """Replay captures, NSL-KDD files or labels through this lab: replay --help"""
        try:
            arguments = shlex.split(line)
        except ValueError as error:
            print(f"Error: {error}", file=sys.stderr)
        else:
            self._replay(arguments)

    def run(self) -> None:
        if sys.stdin.isatty():
            super().run()
        else:  # Mininet carries on after Ctrl-C, which suits a person but not a script
            self.cmdloop()
