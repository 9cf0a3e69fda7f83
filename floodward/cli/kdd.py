"""`floodward kdd`: the profiles and the fidelity of NSL-KDD records as packets."""

import json
from collections.abc import Sequence
from pathlib import Path
from statistics import mean

import click
lazy import numpy as np

from floodward.cli.options import EXISTING_FILE, seed_option
lazy from floodward import screen
lazy from floodward.flows.columns import KDD_COLUMNS
lazy from floodward.lab.from_kdd import sample_records
lazy from floodward.learn.kdd import read_kdd
lazy from floodward.traffic.kdd_fidelity import TOLERANCE, measure_fidelity
lazy from floodward.traffic.kdd_profiles import derive_profiles
lazy from floodward.traffic.kdd_tactics import is_visible


@click.group()
def kdd() -> None:
    """NSL-KDD records as packets: profiles and fidelity."""


@kdd.command()
@click.argument("file", type=EXISTING_FILE)
@seed_option
def profiles(file: Path, seed: int) -> None:
    """Print the per-label statistics of FILE, which replay draws records from."""
    records = read_kdd(file)
    click.echo(derive_profiles(records.select(KDD_COLUMNS), records.labels, seed), nl=False)


@kdd.command()
@click.argument("file", type=EXISTING_FILE, required=False)
@click.option(
    "--records", "count", type=click.IntRange(1, 10_000), default=20, show_default=True, help="Per label."
)
@click.option("--json", "as_json", is_flag=True, help="Print one line per label, with every feature.")
@seed_option
def fidelity(file: Path | None, count: int, as_json: bool, seed: int) -> None:
    """Turn records into packets, extract their features again, and compare.

    Records come from FILE, or from the shipped profiles. Nothing is sent.
    """
    show_fidelity(file, (), count, seed, as_json)


def show_fidelity(file: Path | None, labels: Sequence[str], count: int, seed: int, as_json: bool) -> None:
    rng, results = np.random.default_rng(seed), {}
    samples = sample_records(file, labels, count, rng)
    with screen.progress("Measuring", len(samples)) as on_progress:
        for label, rows in samples.items():
            results[label] = measure_fidelity(rows, label, rng)
            on_progress(len(results))
    if as_json:
        for label, result in results.items():
            click.echo(json.dumps({"label": label, "in_headers": is_visible(label), **result._asdict()}))
        return
    headings = ("Label", "Records", "In headers", "Close", "Features close in under 80%")
    table = screen.table(*headings, numbers=("Records", "Close"), pad_edge=False)
    for label, result in results.items():
        weak = ", ".join(f"{name} {share:.0%}" for name, share in result.close.items() if share < 0.8)
        visible = "yes" if is_visible(label) else "no"
        table.add_row(label, str(result.records), visible, f"{mean(result.close.values()):.1%}", weak)
    screen.console().print(table)
    click.echo(f"\nClose: a name is equal, a rate within {TOLERANCE}, an amount within {TOLERANCE:.0%}.")


COMMANDS = [kdd]
