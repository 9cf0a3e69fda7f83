"""`floodward kdd`: the profiles and the fidelity of NSL-KDD records as packets."""

import json
from pathlib import Path
from statistics import mean

import click

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_seed = click.option("--seed", type=click.IntRange(0), default=0, show_default=True)


@click.group()
def kdd() -> None:
    """NSL-KDD records as packets: profiles and fidelity."""


@kdd.command()
@click.argument("file", type=_FILE)
@_seed
def profiles(file: Path, seed: int) -> None:
    """Print the per-label statistics of FILE, which replay draws records from."""
    from floodward.flows.columns import KDD_COLUMNS
    from floodward.learn.kdd import read_kdd
    from floodward.traffic.kdd_profiles import derive_profiles

    records = read_kdd(file)
    click.echo(derive_profiles(records.select(KDD_COLUMNS), records.labels, seed), nl=False)


@kdd.command()
@click.argument("file", type=_FILE, required=False)
@click.option(
    "--records", "count", type=click.IntRange(1, 10_000), default=20, show_default=True, help="Per label."
)
@click.option("--json", "as_json", is_flag=True, help="Print one line per label, with every feature.")
@_seed
def fidelity(file: Path | None, count: int, as_json: bool, seed: int) -> None:
    """Turn records into packets, extract their features again, and compare.

    Records come from FILE, or from the shipped profiles. Nothing is sent.
    """
    import numpy as np
    from rich.console import Console
    from rich.progress import track
    from rich.table import Table

    from floodward.flows.columns import KDD_COLUMNS
    from floodward.learn.kdd import read_kdd
    from floodward.traffic.kdd_fidelity import TOLERANCE, measure_fidelity
    from floodward.traffic.kdd_profiles import draw_records, profile_labels
    from floodward.traffic.kdd_tactics import is_visible

    rng = np.random.default_rng(seed)
    if file:
        records = read_kdd(file)
        rows, labels = records.select(KDD_COLUMNS), records.labels
        samples = {
            label: rng.permutation(rows[labels == label])[:count] for label in sorted(set(labels.tolist()))
        }
    else:
        samples = {label: draw_records(label, count, rng) for label in profile_labels()}

    caption = f"Close: a name is equal, a rate within {TOLERANCE}, an amount within {TOLERANCE:.0%}."
    table = Table("Label", "Records", "In headers", "Close", "Features close in under 80%", caption=caption)
    status = Console(stderr=True)
    for label in track(
        samples, "Measuring", console=status, transient=True, disable=as_json or not status.is_terminal
    ):
        result = measure_fidelity(samples[label], label, rng)
        if as_json:
            click.echo(json.dumps({"label": label, "in_headers": is_visible(label), **result._asdict()}))
        weak = ", ".join(f"{name} {share:.0%}" for name, share in result.close.items() if share < 0.8)
        visible = "yes" if is_visible(label) else "no"
        table.add_row(label, str(result.records), visible, f"{mean(result.close.values()):.1%}", weak)
    if not as_json:
        Console().print(table)


COMMANDS = [kdd]
