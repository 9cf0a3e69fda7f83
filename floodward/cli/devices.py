"""floodward devices, and floodward reset."""

import os
import shutil
import stat
import sys
from contextlib import suppress
from pathlib import Path

import click

from floodward.cli.terminal import (
    any_state_dir_option,
    completing,
    json_option,
    print_json,
    print_table,
    say,
    state_dir_option_with,
)
from floodward.errors import FloodwardError
lazy from floodward import state
lazy from floodward.access import management
lazy from floodward.access.dot1x import hostapd
lazy from floodward.access.dot1x.supplicant import supplicant_config
lazy from floodward.access.roster import is_called, mac_among, roster
lazy from floodward.console.actions import admit
lazy from floodward.console.files import EVIDENCE
lazy from floodward.console.site import Site
lazy from floodward.console.words import ending

state_dir_option = state_dir_option_with(exists=True)
_complete_name = completing(lambda site: (entry.name for view in site.current for entry in view.devices))


@click.group()
def devices() -> None:
    """See who is on the network, and add, admit or revoke devices."""


@devices.command("list")
@state_dir_option
@json_option
def list_devices(state_dir: Path, as_json: bool) -> None:
    """List every known device, and how it gets in."""
    entries = roster(state_dir)
    if as_json:
        print_json(entries)
        return
    if not entries:
        click.echo(f"No devices are known in {state_dir}.")
        return
    rows = []
    for entry in entries:
        status: str = entry.status
        if entry.blocked_until:
            status += f" {ending(entry.blocked_until)}\n{entry.attack}"
        where = " ".join(filter(None, [entry.subdomain, entry.port, "" if entry.present else "(absent)"]))
        rows.append((entry.name, entry.mac, "\n".join(entry.addresses), status, entry.authentication, where))
    print_table(("Name", "MAC", "Addresses", "Status", "Authentication", "Where"), rows)


@devices.command()
@click.argument("name")
@click.argument("words", metavar="[MAC] [IP]...", nargs=-1)
@click.option("--mac", "macs", metavar="MAC", multiple=True, help="The same as the argument MAC.")
@click.option("--ip", "ips", metavar="IP", multiple=True, help="The same as an argument IP. Repeatable.")
@any_state_dir_option
def add(
    name: str, words: tuple[str, ...], macs: tuple[str, ...], ips: tuple[str, ...], state_dir: Path
) -> None:
    """Give a device a secret for 802.1X, and print its wpa_supplicant configuration.

    From then on its MAC alone does not admit it. A known device needs no MAC: its NAME or IP finds it.
    """
    folder, new = management.add(state_dir, name, [*macs, *words, *ips])
    with suppress(OSError):  # the shell makes the file of a redirection readable by everyone
        if stat.S_ISREG(os.fstat(sys.stdout.fileno()).st_mode):
            os.fchmod(sys.stdout.fileno(), 0o600)
    click.echo(supplicant_config(new.name, new.secret), nl=False)
    management.announce(folder, [new.mac])
    click.echo(
        f"# Added {new.name} ({new.mac}). Save this on it, and run: wpa_supplicant -D wired -i eth0 -c FILE",
        err=True,
    )
    try:
        hostapd.find_program()
    except FloodwardError as missing:  # no fault if the controller has a site's server
        click.echo(f"# Note: {missing}", err=True)


@devices.command()
@click.argument("names", metavar="NAME...", nargs=-1, required=True, shell_complete=_complete_name)
@state_dir_option
def revoke(names: tuple[str, ...], state_dir: Path) -> None:
    """Shut devices out, given by name, MAC or address, until they are approved or added again."""
    known = management.known_devices(state_dir)
    chosen = [one for name in names for one in management.find(state_dir, known, name, shut_out=False)]
    management.revoke(chosen)
    for device in {device.mac: device for _, device in chosen}.values():
        click.echo(f"Revoked {device.name} ({device.mac}).")


@devices.command()
@click.argument("names", metavar="[NAME]...", nargs=-1, shell_complete=_complete_name)
@click.option("--all", "everyone", is_flag=True, help="Admit every waiting device.")
@state_dir_option
def approve(names: tuple[str, ...], everyone: bool, state_dir: Path) -> None:
    """Admit waiting or revoked devices, given by name, MAC or address."""
    if bool(names) == everyone:
        raise click.UsageError("give either the devices' names or --all")
    known = management.known_devices(state_dir)
    chosen = [one for one in known if everyone and not one.device.admitted]
    site = Site(state.folders(state_dir))
    strangers = [one for one in roster(state_dir) if one.remote and one.status == "waiting"]
    in_touch = {name for view in site.running for name in view.reach}
    afar = [one for one in strangers if everyone and one.subdomain in in_touch]
    for name in names:
        fitting = [one for one in strangers if is_called(one, name)]
        if fitting and not any(is_called(device, name) for _, device in known):
            mac = mac_among(fitting, name)
            afar += [one for one in fitting if one.mac == mac]
            continue
        found = management.find(state_dir, known, name, shut_out=True)
        chosen += [one for one in found if one.device.revoked or not one.device.admitted] or found
    management.approve(known, chosen)
    blocked_until = {entry.mac: entry.blocked_until for entry in roster(state_dir)}
    for device in {device.mac: device for _, device in chosen}.values():
        who = f"{device.name} ({device.mac})"
        click.echo(
            f"{who} gets in once it authenticates by 802.1X." if device.secured else f"Admitted {who}."
        )
        if until := blocked_until.get(device.mac):
            click.echo(f"It stays blocked {ending(until)}. `floodward unblock {device.mac}` lifts that.")
    if afar:
        admit(site, afar)
    for stranger in afar:
        say(f"Admitted {stranger.name} ({stranger.mac}) in subdomain {stranger.subdomain}.")
    if not (chosen or afar):
        click.echo(f"No device is waiting in {state_dir}. A device is listed once it has sent something.")


@click.command()
@state_dir_option
def reset(state_dir: Path) -> None:
    """Forget every device and block. The inventory stays, with what was added, revoked and allowed."""
    folders = state.folders(state_dir)
    for folder in folders:
        state.submit(folder, state.Request("reset"))
        management.restore_amendments(folder)
        shutil.rmtree(folder / EVIDENCE, ignore_errors=True)
        click.echo(f"Forgot the devices and blocks in {folder}.")
    if not folders:
        click.echo(f"There is nothing to forget in {state_dir}.")


COMMANDS = [devices, reset]
