"""`floodward demo` and `floodward lab`: the emulated network."""

import functools
import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import click

from floodward import home
from floodward.cli.terminal import LAB_STATE
lazy from floodward import linux, screen
lazy from floodward.cli.replay import replay_at_prompt
lazy from floodward.lab import display, doorway, sandbox, system
lazy from floodward.lab.demo import Demo
lazy from floodward.lab.layout import load_topology
lazy from floodward.lab.network import Lab
lazy from floodward.lab.prompt import Prompt
lazy from floodward.lab.replay import Replayer, new_pool
lazy from floodward.lab.watch import keep_running

Command = Callable[..., None]


def endpoint(text: str) -> tuple[str, int]:
    parts = urlsplit(f"//{text}")
    if not parts.hostname or not parts.port:
        raise ValueError(f"{text} is not HOST:PORT")
    return parts.hostname, parts.port


def own_controller_options(command: Command) -> Command:
    """Adds the flags of the lab's own controllers, and passes them on as one list, `flags`."""

    @click.option("--model", help="The model that votes: default, paper or a file.")
    @click.option(
        "--policy", type=click.Choice(["evidence", "paper"]), help="When to block.  [default: evidence]"
    )
    @click.option("--monitor", is_flag=True, help="Drop nothing, to see the attacks undefended.")
    @functools.wraps(command)
    def with_flags(model: str | None, policy: str | None, monitor: bool, **others: Any) -> None:
        flags = [f"--{name}={value}" for name, value in (("model", model), ("policy", policy)) if value]
        flags += ["--monitor"] * monitor
        if flags and others.get("controller"):
            raise click.UsageError(f"With --controller, give {flags[0]} to your own ryu-manager.")
        command(flags=flags, **others)

    return with_flags


def outside_controller_options(command: Command) -> Command:
    controller = click.option(
        "--controller",
        type=endpoint,
        metavar="HOST:PORT",
        help="Attach to a ryu-manager that you have started.",
    )
    state_dir = click.option(
        "--state-dir",
        type=click.Path(file_okay=False, path_type=Path),
        default=home.state_dir,
        help="That controller's state folder, from which replay reads its blocks.",
    )
    return controller(state_dir(command))


port_option = click.option(
    "--port", type=click.IntRange(1, 65535), help="The dashboard's port on 127.0.0.1.  [default: a free one]"
)


@click.command()
@click.option(
    "--watch", is_flag=True, help="Keep a lab running until Ctrl-C, and print its dashboard's address."
)
@port_option
@own_controller_options
def demo(watch: bool, port: int | None, flags: list[str]) -> None:
    """Watch three emulated subdomains refuse a stranger and stop attacks. Needs root.

    The exit status is 1 if an attack gets through or a healthy device is blocked.
    """
    if port and not watch:
        raise click.UsageError("--port is for --watch.")
    sandbox.move_inside(publish=(port or 0) if watch else None)
    if watch:
        with suppress(KeyboardInterrupt):
            keep_running(flags)
    else:
        sys.exit(0 if Demo(flags).run() else 1)


@click.group()
def lab() -> None:
    """Run an emulated network, or a command inside one. Needs root."""


@lab.command()
@click.argument("topology", default="three")
@click.option("--hosts", type=click.IntRange(1, 400), help="How many in all.")
@click.option("--subdomains", type=click.IntRange(1, 32), help="For clustered.")
@click.option("--seed", type=int, help="For clustered: where the hosts lie.")
@port_option
@outside_controller_options
@own_controller_options
def start(
    topology: str,
    port: int | None,
    controller: tuple[str, int] | None,
    state_dir: Path,
    flags: list[str],
    **sizes: int | None,
) -> None:
    """Start a lab and give its Mininet prompt.

    TOPOLOGY is single, three (the default), clustered, or a file written for mn --custom.
    """
    if port and controller:
        raise click.UsageError("With --controller, your own ryu-manager serves the dashboard.")
    sandbox.move_inside(controller, publish=None if controller else port or 0)
    description = load_topology(topology, **{name: size for name, size in sizes.items() if size is not None})
    with screen.progress("Starting the lab"):
        running = Lab(description, None if controller else flags)
    running.start_chatter()
    output = screen.console()
    output.print(display.lab_table(running))
    output.print("\nTry pingall, replay neptune, or help. Leave with exit or Ctrl-D.")
    switch = running.subdomains[0].name
    output.print(
        f"From another terminal: sudo floodward lab exec ovs-ofctl dump-flows {switch}", soft_wrap=True
    )
    if not controller:
        output.print(f"The dashboard: {running.dashboard_link()}", soft_wrap=True)
    _bring_commands(has_controllers=not controller)
    replayer = Replayer(running, new_pool(not controller), state_dir if controller else None)
    Prompt(running.net, functools.partial(replay_at_prompt, replayer))


@lab.command("exec", context_settings={"allow_interspersed_args": False})
@click.option("--lab", "chosen", type=int, metavar="PID", help="Which lab, when several are running.")
@click.option("--host", metavar="NAME", help="Run on this host, not beside the switches.")
@click.argument("command", nargs=-1, required=True)
def execute(chosen: int | None, host: str | None, command: tuple[str, ...]) -> None:
    """Run COMMAND inside the running lab: ovs-ofctl, tcpdump, floodward blocks, a shell."""
    system.require_lab()
    found = doorway.find(chosen)
    entry = found.entry(host)
    _bring_commands(found.has_controllers)
    os.execvp(entry[0], [*entry, *command])


def _bring_commands(has_controllers: bool) -> None:
    """Let `floodward` be found in the lab, and find the lab's own controllers."""
    os.environ["PATH"] = os.pathsep.join([linux.search_path(), str(Path(sys.executable).parent)])
    if has_controllers:
        os.environ[LAB_STATE] = str(sandbox.FOLDER)


COMMANDS = [demo, lab]
