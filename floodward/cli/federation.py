"""floodward federation."""

import shlex
from pathlib import Path

import click

from floodward.cli.devices import state_dir_option
lazy from floodward.federation.credentials import CENTRE_PORT, SUBDOMAIN_PORT, write_credentials
lazy from floodward.federation.retirement import retire_subdomain


@click.group()
def federation() -> None:
    """Set up and look after several subdomains."""


@federation.command()
@click.argument("folder", type=click.Path(file_okay=False, path_type=Path))
@click.option("--subdomains", "count", type=click.IntRange(1, 256), help="This many, named s1, s2 and so on.")
@click.option("--subdomain", "names", multiple=True, metavar="NAME", help="One with this name. Repeatable.")
@click.option(
    "--redis",
    "hosts",
    multiple=True,
    required=True,
    metavar="HOST",
    help="Where Redis runs. Give three for a primary and two replicas, each with a Sentinel.",
)
@click.option(
    "--backbone",
    default="backbone",
    show_default=True,
    metavar="PORTNAME",
    help="The port by which each subdomain reaches the central switch.",
)
def init(
    folder: Path, count: int | None, names: tuple[str, ...], hosts: tuple[str, ...], backbone: str
) -> None:
    """Write keys, passwords and configuration: a folder for each controller and each Redis.

    Run it again with another list to add or remove subdomains. The others keep their files.
    """
    subdomains = [*(f"s{number + 1}" for number in range(count or 0)), *names]
    if not subdomains:
        raise click.UsageError("give --subdomains N or --subdomain NAME")
    for name in write_credentials(folder, subdomains, hosts, backbone):
        click.echo(f"{name} has lost its Redis user, once Redis is restarted with the new .acl files.")
    top = shlex.quote(str(folder.absolute()))
    sentinel = f"\n             redis-server {top}/redis-N/sentinel.conf --sentinel" * (len(hosts) > 1)
    click.echo(f"""\
Copy each folder in {top} to the same path on its own machine, and to no other. There, run:
  Redis      redis-server {top}/redis-N/redis.conf{sentinel}
  centre     ryu-manager floodward.controller.central --config-file {top}/central/controller.conf
  subdomain  ryu-manager floodward.controller.subdomain --config-file {top}/NAME/controller.conf
  switch     ovs-vsctl set-ssl {top}/NAME/{{switch.key,switch.crt,controller.crt}}
             floodward attach BRIDGE --controller ssl:HOST:{SUBDOMAIN_PORT} (centre: {CENTRE_PORT})""")


@federation.command()
@click.argument("name")
@state_dir_option
def retire(name: str, state_dir: Path) -> None:
    """Have the running centre forget a subdomain that is gone for good, with its devices and blocks."""
    retire_subdomain(state_dir, name)
    click.echo(f"Retired {name}.")


COMMANDS = [federation]
