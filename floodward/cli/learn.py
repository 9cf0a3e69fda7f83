"""`floodward train`, `evaluate` and `holdout`."""

import json
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import click

from floodward.cli.devices import state_dir_option
from floodward.cli.scan import address
from floodward.cli.xss import train_xss
from floodward.errors import FloodwardError

if TYPE_CHECKING:
    from floodward.detect.model import Model
    from floodward.learn.holdout import Tally
    from floodward.learn.kdd import KddRecords
    from floodward.learn.material import Material
    from floodward.learn.scores import Scores
    from floodward.packets.batch import Network

_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
SEED = click.option(
    "--seed", type=click.IntRange(0, 2**32 - 1), default=0, help="Seed of every random choice."
)
_SCENES = click.option(
    "--scenes",
    type=click.IntRange(50, 100_000),
    default=40_000,
    show_default=True,
    help="How many scenes the default recipe generates, or values of each kind the xss recipe.",
)
_ATTACKERS = click.option(
    "--attacker",
    "attackers",
    type=address,
    multiple=True,
    help="In captures, what this address or network opens is an attack; the rest is harmless. Repeatable.",
)


class Training(NamedTuple):
    """What `train` was asked for."""

    material: "Material"
    all_features: bool
    seed: int
    scenes: int
    select_features: bool
    known_attacks: bool
    state_dir: Path


def _records(training: Training) -> "KddRecords":
    from floodward.flows.columns import KDD_COLUMNS
    from floodward.learn.kdd import KDD_ALL
    from floodward.learn.recipes import check_trainable

    if not (training.material.record_files or training.material.captures):
        raise FloodwardError("This recipe needs a FILE to learn from.")
    records = training.material.records(KDD_ALL if training.all_features else KDD_COLUMNS)
    check_trainable(records)
    return records


def _paper(training: Training) -> "Model":
    from floodward.learn.recipes import fit_paper

    return fit_paper(_records(training), training.seed).model()


def _ga_bpnn(training: Training) -> "Model":
    from floodward.learn.recipes import fit_ga_bpnn

    return fit_ga_bpnn(_records(training), training.seed).model()


def _firefly(training: Training) -> "Model":
    from floodward.learn.recipes import fit_firefly, select_features

    records = _records(training)
    if training.select_features:
        records, trade_off = select_features(records, training.seed)
        for size, accuracy in trade_off.items():
            click.echo(f"{size:2} features: {accuracy:.2%} on validation records")
        click.echo(f"Kept {', '.join(records.columns)}.")
    return fit_firefly(records, training.seed).model()


def _tuned(training: Training) -> "Model":
    from floodward.learn.recipes import fit_tuned

    settings = {"false_alarms": None} if training.known_attacks else {}
    return fit_tuned(_records(training), training.seed, **settings).model()


def _default(training: Training) -> "Model":
    from floodward.learn.default import train_default
    from floodward.learn.material import marked_mistakes

    if training.all_features:
        raise FloodwardError("--all-features is not for the default recipe, which learns from packets.")
    if mistakes := marked_mistakes(training.state_dir):
        click.echo(f"Blocks marked as mistakes in {training.state_dir}, learned as harmless: {len(mistakes)}")
    return train_default(training.material._replace(mistakes=mistakes), training.seed, training.scenes)


RECIPES: dict[str, Callable[[Training], "Model"]] = {
    "default": _default,
    "paper": _paper,
    "ga-bpnn": _ga_bpnn,
    "firefly": _firefly,
    "tuned": _tuned,
}


def check_writable(out: Path) -> None:
    folder = next(parent for parent in out.resolve().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise FloodwardError(f"Cannot write {out}: {folder} is not a folder that you can write to.")


def _check_destination(out: Path, files: tuple[Path, ...]) -> None:
    """Refuse now what would otherwise fail, or do harm, after the training."""
    from floodward.detect.model import SHIPPED

    if str(out) in SHIPPED:
        raise FloodwardError(f"--model {out} means the shipped model. Use another name, such as {out}.npz.")
    if out.exists() and any(out.samefile(file) for file in files):
        raise FloodwardError(f"--out {out} would overwrite the training data.")
    check_writable(out)


@click.command()
@click.argument("files", metavar="[FILE]...", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--recipe",
    type=click.Choice([*RECIPES, "xss"]),
    help="Unless given: paper for record files alone, otherwise default.",
)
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
@click.option(
    "--select-features", is_flag=True, help="For firefly: let binary fireflies choose the features."
)
@click.option(
    "--known-attacks",
    is_flag=True,
    help="For tuned: make the fewest errors on traffic like FILE's, and catch fewer new attacks.",
)
@state_dir_option
@_ATTACKERS
@_SCENES
@SEED
def train(
    files: tuple[Path, ...],
    recipe: str | None,
    out: Path,
    all_features: bool,
    select_features: bool,
    known_attacks: bool,
    state_dir: Path,
    attackers: tuple["Network", ...],
    scenes: int,
    seed: int,
) -> None:
    """Train a model on KDD records, captures, or a folder of the public data."""
    from rich.console import Console

    from floodward.detect.model import save_model
    from floodward.learn.material import gather

    if select_features and recipe != "firefly":
        raise FloodwardError("--select-features needs --recipe firefly.")
    if known_attacks and recipe != "tuned":
        raise FloodwardError("--known-attacks needs --recipe tuned.")
    _check_destination(out, files)
    if recipe == "xss":
        if all_features or attackers:
            raise FloodwardError("--all-features and --attacker are not for the xss recipe.")
        train_xss(files, out, scenes, seed)
        return
    material = gather(files, attackers)
    are_records_alone = files and not material.captures and not any(file.is_dir() for file in files)
    recipe = recipe or ("paper" if are_records_alone else "default")
    with Console(stderr=True).status(f"Training the {recipe} recipe"):
        model = RECIPES[recipe](
            Training(material, all_features, seed, scenes, select_features, known_attacks, state_dir)
        )
    save_model(model, out)
    members = len(model.members) + len(model.forests)
    click.echo(
        f"Wrote {out}: {members} member{'s' * (members != 1)}, {len(model.columns)} features, "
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
    "--model", help="A model file, or a shipped model: default for a capture, paper for KDD records."
)
@_ATTACKERS
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def evaluate(file: Path, model: str | None, attackers: tuple["Network", ...], as_json: bool) -> None:
    """Score a model on KDD records, or on a capture's connections."""
    from floodward.detect.model import load_model
    from floodward.learn.kdd import read_kdd
    from floodward.learn.material import gather, score_capture
    from floodward.learn.scores import score_records

    captures = gather([file], attackers).captures
    model = model or ("default" if captures else "paper")
    loaded = load_model(model)
    scores = score_capture(loaded, captures[0]) if captures else score_records(loaded, read_kdd(file))
    if as_json:
        click.echo(json.dumps(scores))
    else:
        click.echo(f"Model {model} on {scores['records']:,} {'connections' if captures else 'records'}\n")
        _show(scores)


def _outcome(tally: "Tally") -> str:
    missed = f" (not {', '.join(tally.not_blocked)})" if tally.not_blocked else ""
    flagged = f"{tally.flagged:,} of {tally.connections:,} connections flagged"
    return f"{tally.blocked_files} blocked{missed}, {flagged}"


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@_SCENES
@SEED
def holdout(data: Path, scenes: int, seed: int) -> None:
    """Train the default recipe without each source of captures in turn, and scan that source's files."""
    from floodward.learn.holdout import hold_out_each_source

    for trial in hold_out_each_source(data, seed, scenes):
        click.echo(f"{trial.kind}/{trial.source}, files: {trial.files}")
        click.echo(f"  held out:    {_outcome(trial.held_out)}\n  paper model: {_outcome(trial.paper)}")


COMMANDS = [train, evaluate, holdout]
