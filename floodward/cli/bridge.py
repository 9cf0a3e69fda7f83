"""floodward attach, and floodward detach."""

from pathlib import Path

import click

from floodward import home
lazy from floodward import bridge


@click.command()
@click.argument("name", metavar="BRIDGE")
@click.option(
    "--controller",
    "targets",
    multiple=True,
    default=["tcp:127.0.0.1:6653"],
    show_default=True,
    metavar="TARGET",
    help="Where the controller listens, as Open vSwitch writes it. Repeat it for a standby.",
)
@click.option(
    "--allow-plaintext",
    type=click.Choice(["openflow"]),
    help="Accept a controller on another machine without TLS.",
)
@click.option(
    "--state-dir",
    type=click.Path(file_okay=False, path_type=Path),
    help="Where to keep the bridge's earlier settings, if not in the default state folder.",
)
@click.option("--force", is_flag=True, help="Attach although ports have VLAN settings or bonds.")
def attach(
    name: str, targets: tuple[str, ...], allow_plaintext: str | None, state_dir: Path | None, force: bool
) -> None:
    """Put an Open vSwitch bridge under Floodward.

    Its settings and flows are saved for `floodward detach`. From now on it forwards only what the controller
    admits, so start that first.
    """
    saved = bridge.attach(name, targets, state_dir or home.state_dir(), bool(allow_plaintext), force)
    click.echo(f"Attached {name}: it forwards only what the controller at {' or '.join(targets)} admits.")
    click.echo(f"Its earlier settings and flows are in {saved}. To restore them: floodward detach {name}")


@click.command()
@click.argument("name", metavar="BRIDGE")
def detach(name: str) -> None:
    """Restore a bridge's settings and flows from before `attach`."""
    saved = bridge.detach(name)
    click.echo(f"Detached {name}. Its earlier settings are back, with {len(saved.flows)} flow(s).")


COMMANDS = [attach, detach]
