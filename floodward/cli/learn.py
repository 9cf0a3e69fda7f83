"""`floodward train` and `floodward evaluate`."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import click

from floodward.errors import FloodwardError

if TYPE_CHECKING:
    from floodward.detect.model import Model
    from floodward.learn.scores import Scores

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


class Training(NamedTuple):
    """What `train` was asked for."""

    files: tuple[Path, ...]
    all_features: bool
    seed: int


def _paper(training: Training) -> "Model":
    from floodward.flows.columns import KDD_COLUMNS
    from floodward.learn.kdd import KDD_ALL, join_records, read_kdd
    from floodward.learn.paper import fit_paper

    columns = KDD_ALL if training.all_features else KDD_COLUMNS
    records = join_records([read_kdd(file) for file in training.files], columns)
    return fit_paper(records, training.seed).model()


RECIPES: dict[str, Callable[[Training], "Model"]] = {"paper": _paper}


def _check_destination(out: Path, files: tuple[Path, ...]) -> None:
    """Refuse now what would otherwise fail, or do harm, after the training."""
    from floodward.detect.model import SHIPPED

    if str(out) in SHIPPED:
        raise FloodwardError(f"--model {out} means the shipped model. Use another name, such as {out}.npz.")
    if out.exists() and any(out.samefile(file) for file in files):
        raise FloodwardError(f"--out {out} would overwrite the training data.")
    folder = next(parent for parent in out.resolve().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise FloodwardError(f"Cannot write {out}: {folder} is not a folder that you can write to.")


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=_FILE)
@click.option("--recipe", type=click.Choice(list(RECIPES)), default="paper", show_default=True)
@click.option(
    "--out",
    metavar="MODEL",
    required=True,
    type=click.Path(dir_okay=False, path_type=Path),
    help="File to write.",
)
@click.option(
    "--all-features",
    is_flag=True,
    help="Use all 41 KDD features, not the 28 from headers. Such a model cannot judge live traffic.",
)
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="Seed of every random choice.")
def train(files: tuple[Path, ...], recipe: str, out: Path, all_features: bool, seed: int) -> None:
    """Train a model on NSL-KDD or KDD Cup 99 records."""
    from rich.console import Console

    from floodward.detect.model import save_model

    _check_destination(out, files)
    with Console(stderr=True).status(f"Training the {recipe} recipe"):
        model = RECIPES[recipe](Training(files, all_features, seed))
    save_model(model, out)
    click.echo(
        f"Wrote {out}: {len(model.members)} members, {len(model.columns)} features, "
        f"{len(model.classes)} classes."
    )


def _percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.2%}"


def _show(scores: "Scores") -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    def numbers(*headings: str) -> list[Column]:
        return [Column(heading, justify="right") for heading in headings]

    console = Console(markup=False, emoji=False, highlight=False)
    console.print(f"Accuracy     {_percent(scores['accuracy']):>7}  normal against any attack")
    console.print(f"Sensitivity  {_percent(scores['sensitivity']):>7}  of attacks flagged")
    console.print(f"Specificity  {_percent(scores['specificity']):>7}  of normal records passed")

    confusion = Table("Truth", *numbers("Voted normal", "Voted attack"), box=box.SIMPLE)
    for truth, counts in zip(("normal", "attack"), scores["confusion_matrix"], strict=True):
        confusion.add_row(truth, *(f"{count:,}" for count in counts))
    classes = Table("Label", "Family", *numbers("Records", "Flagged", "Recall"), "Most often", box=box.SIMPLE)
    for row in scores["per_class"]:
        figures = f"{row['records']:,}", f"{row['flagged']:,}", _percent(row["recall"])
        classes.add_row(row["label"], row["family"], *figures, next(iter(row["named"])))
    console.print(confusion, classes)


@click.command()
@click.argument("file", type=_FILE)
@click.option(
    "--model", metavar="MODEL", default="paper", show_default=True, help="A model file, or a shipped model."
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def evaluate(file: Path, model: str, as_json: bool) -> None:
    """Score a model on NSL-KDD or KDD Cup 99 records."""
    from floodward.detect.model import load_model
    from floodward.learn.kdd import read_kdd
    from floodward.learn.scores import score_records

    scores = score_records(load_model(model), read_kdd(file))
    if as_json:
        click.echo(json.dumps(scores))
    else:
        click.echo(f"Model {model} on {scores['records']:,} records\n")
        _show(scores)


COMMANDS = [train, evaluate]
