"""floodward devices, and floodward reset."""

import time
from pathlib import Path

import click

from floodward import home
from floodward.errors import FloodwardError

state_dir_option = click.option(
    "--state-dir",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    callback=lambda context, parameter, folder: folder or home.state_dir(),
    help="The controller's state folder, if it was given one.",
)


def _clock(moment: float) -> str:
    return time.strftime("%X", time.localtime(moment))


@click.group()
def devices() -> None:
    """See who is on the network, and admit those who wait."""


@devices.command("list")
@state_dir_option
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
def list_devices(state_dir: Path, as_json: bool) -> None:
    """List admitted, waiting and blocked devices."""
    import msgspec
    from rich.console import Console
    from rich.table import Column, Table

    from floodward.access.roster import roster

    entries = roster(state_dir)
    if as_json:
        click.echo(msgspec.json.encode(entries))
        return
    if not entries:
        click.echo(f"No devices are known in {state_dir}.")
        return
    headings = ("Name", "MAC", "Addresses", "Status", "Where")
    table = Table(*(Column(heading, overflow="fold") for heading in headings), box=None, pad_edge=False)
    for entry in entries:
        status: str = entry.status
        if entry.blocked_until:
            status += f" until {_clock(entry.blocked_until)}\n{entry.attack}"
        where = " ".join(filter(None, [entry.subdomain, entry.port, "" if entry.present else "(absent)"]))
        table.add_row(entry.name, entry.mac, "\n".join(entry.addresses), status, where)
    # Wide enough that no MAC or address is ever broken over two lines.
    Console(markup=False, emoji=False, highlight=False, width=240).print(table)


@devices.command()
@click.argument("names", metavar="[NAME]...", nargs=-1)
@click.option("--all", "everyone", is_flag=True, help="Admit every waiting device.")
@state_dir_option
def approve(names: tuple[str, ...], everyone: bool, state_dir: Path) -> None:
    """Admit waiting devices, given by name, MAC or address."""
    from floodward import state
    from floodward.access.addresses import canonical_mac
    from floodward.access.roster import roster

    if bool(names) == everyone:
        raise click.UsageError("give either the devices' names or --all")
    known = [(folder, one) for folder in state.folders(state_dir) for one in state.read(folder, state.Device)]
    chosen = [(folder, device) for folder, device in known if everyone and not device.admitted]
    for name in names:
        found = [
            (folder, device)
            for folder, device in known
            if name == device.name or canonical_mac(name) == device.mac or name in device.addresses
        ]
        if not found:
            raise FloodwardError(f"no device {name!r} is known in {state_dir}: see `floodward devices list`")
        found = [pair for pair in found if not pair[1].admitted] or found
        found = [pair for pair in found if pair[1].present] or found
        if len({device.mac for _, device in found}) > 1:
            choices = ", ".join(f"{device.name} ({device.mac})" for _, device in found)
            raise FloodwardError(f"{name!r} could be any of {choices}: give the MAC")
        chosen += found
    for folder in dict.fromkeys(folder for folder, _ in chosen):
        macs = tuple(device.mac for home_folder, device in chosen if home_folder == folder)
        state.submit(folder, state.Request("approve", macs))
    blocked_until = {entry.mac: entry.blocked_until for entry in roster(state_dir)}
    for _, device in chosen:
        click.echo(f"Admitted {device.name} ({device.mac}).")
        if until := blocked_until.get(device.mac):
            click.echo(f"It stays blocked until {_clock(until)}. `floodward reset` lifts every block.")
    if not chosen:
        click.echo(f"No device is waiting in {state_dir}. A device is listed once it has sent something.")


@click.command()
@state_dir_option
def reset(state_dir: Path) -> None:
    """Forget every device and block. A running controller keeps only its --devices file."""
    from floodward import state

    folders = state.folders(state_dir)
    for folder in folders:
        state.submit(folder, state.Request("reset"))
        click.echo(f"Forgot the devices and blocks in {folder}.")
    if not folders:
        click.echo(f"There is nothing to forget in {state_dir}.")


COMMANDS = [devices, reset]
