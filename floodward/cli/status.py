"""floodward status, model, config check and completion."""

import os
from contextlib import suppress
from pathlib import Path

import click
lazy from click.shell_completion import shell_complete

from floodward.cli.terminal import any_state_dir_option, json_option, print_json, print_table, say, site_at
from floodward.errors import FloodwardError
lazy from floodward import state
lazy from floodward.apps.options import check_config_files, read_options
lazy from floodward.console import actions
lazy from floodward.console.address import dashboard_link
lazy from floodward.console.shapes import Controller, Subdomain
lazy from floodward.console.site import Site, not_running
lazy from floodward.console.view import View
lazy from floodward.console.words import clock
lazy from floodward.detect.model import SHIPPED
lazy from floodward.federation.checkup import check_settings

_ROLES = {"subdomain": "The controller", "central": "The central controller", "standby": "The standby centre"}


@click.command()
@any_state_dir_option
@json_option
def status(state_dir: Path, as_json: bool) -> None:
    """Show whether the controller runs, what it has seen, and where its dashboard is."""
    site = Site(state.folders(state_dir))
    controllers = [view.controller for view in site.views]
    if as_json:
        print_json({"running": bool(site.running), "controllers": controllers})
    if not site.running:
        raise not_running(state_dir)
    if as_json:
        return
    for controller in controllers:
        _print_controller(controller)
    # A subdomain's own folder has the last word on it.
    subdomains = {one.name: one for view in reversed(site.running) for one in view.controller.subdomains}
    if subdomains:
        say()
        headings = (
            "Subdomain",
            "State",
            "Switches",
            "Devices",
            "Waiting",
            "Blocks",
            "Packets/s",
            "Dropped",
            "XSS",
            "Model",
        )
        print_table(headings, [_row(subdomains[name]) for name in sorted(subdomains)])
    if any(one.blocks for one in subdomains.values()):
        say("\n`floodward blocks` says who is blocked, why, and until when.")


def _print_controller(controller: Controller) -> None:
    name = f" of {controller.name}" if controller.name and controller.role == "subdomain" else ""
    if not controller.running:
        say(f"{_ROLES[controller.role]}{name} is not running ({controller.state_dir}).")
        return
    since = f"has been running since {clock(controller.started)}" if controller.started else "is starting"
    alone = " It is not in touch with the centre." * (controller.centre_in_touch is False)
    say(f"{_ROLES[controller.role]}{name} {since} ({controller.state_dir}).{alone}")
    if link := controller.url:
        with suppress(OSError):  # the token is another user's
            link = dashboard_link(link, Path(controller.state_dir))
        say(f"  Dashboard: {link}")


def _row(one: Subdomain) -> tuple[object, ...]:
    return (
        one.name or None,
        "out of touch" if not one.up else "monitoring" if one.monitor else "defending",
        one.switches,
        one.devices,
        one.waiting,
        one.blocks,
        f"{one.forwarded_per_s:,.0f}",
        f"{one.totals.dropped:,}",
        one.totals.xss,
        one.model,
    )


@click.command()
@click.argument("name", metavar="MODEL", type=click.Path(dir_okay=False))
@any_state_dir_option
@json_option
def model(name: str, state_dir: Path, as_json: bool) -> None:
    """Have the running controller vote with another model: a file, default or paper.

    A bad one is refused, and the old one stays.
    """
    done = actions.load_model(site_at(state_dir), name if name in SHIPPED else str(Path(name).absolute()))
    if as_json:
        print_json(done)
    else:
        say(done.message)


@click.group()
def config() -> None:
    """Work with a controller's config file."""


@config.command(context_settings={"ignore_unknown_options": True})
@click.argument("words", metavar="[FILE]... [FLAG]...", nargs=-1, type=click.Path())
@any_state_dir_option
@json_option
def check(words: tuple[str, ...], state_dir: Path, as_json: bool) -> None:
    """Check config files, and the inventory and model that they name, without starting a controller.

    FILE may be a folder of .conf files. Without one, it checks those that the controller was started with.
    Any of ryu-manager's flags may follow.
    """
    count = next((position for position, word in enumerate(words) if word.startswith("-")), len(words))
    files, flags = list(words[:count]), list(words[count:])
    try:
        if not words:
            files = _config_files(state_dir)
        read_options([f"--config-{'dir' if Path(one).is_dir() else 'file'}={one}" for one in files] + flags)
        check_config_files()
        role = check_settings()
    except FloodwardError as error:
        if as_json:
            print_json({"ok": False, "error": str(error)})
        raise
    if as_json:
        print_json({"ok": True, "role": role})
    else:
        say(f"{', '.join(files) or 'The configuration'}: OK for a {role} controller.")


def _config_files(state_dir: Path) -> list[str]:
    used = {view.status.config for view in map(View, state.folders(state_dir)) if view.status.config}
    if len(used) != 1:
        raise FloodwardError(
            f"give the config file: {'several' if used else 'none'} has been used with {state_dir}"
        )
    return list(used.pop())


@click.command()
@click.argument(
    "shell",
    type=click.Choice(["bash", "zsh", "fish"]),
    default=lambda: Path(os.environ.get("SHELL", "bash")).name,
)
@click.pass_context
def completion(context: click.Context, shell: str) -> None:
    """Print the script that completes commands, names and IDs.

    \b
    For bash, add this to ~/.bashrc:
      eval "$(floodward completion bash)"
    """
    shell_complete(context.find_root().command, {}, "floodward", "_FLOODWARD_COMPLETE", f"{shell}_source")


COMMANDS = [status, model, config, completion]
