"""Arguments and options that several of the commands on captures, records and models take."""

from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path

import click

from floodward.cli.terminal import Decorator

Networks = tuple[IPv4Network | IPv6Network, ...]

EXISTING_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
NEW_FILE = click.Path(dir_okay=False, path_type=Path)


def address(text: str) -> IPv4Network | IPv6Network:
    return ip_network(text, strict=False)


def file(name: str) -> str:
    return "/dev/stdin" if name == "-" else name


def attackers_option(meaning: str) -> Decorator:
    return click.option("--attacker", "attackers", type=address, multiple=True, help=f"{meaning} Repeatable.")


labelling_option = attackers_option(
    "In captures, what this address or network opens is an attack; the rest is harmless."
)
seed_option = click.option(
    "--seed",
    type=click.IntRange(0, 2**32 - 1),
    default=0,
    show_default=True,
    help="Seed of every random choice.",
)
html_option = click.option(
    "--html", type=NEW_FILE, help="Also write a report with a timeline, as one self-contained page."
)
