"""`floodward train`."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import click

from floodward import destination
from floodward.cli.options import NEW_FILE, Networks, labelling_option, seed_option
from floodward.cli.terminal import say, state_dir_option_with
from floodward.cli.xss import train_xss
from floodward.errors import FloodwardError
lazy from floodward import screen
lazy from floodward.console.files import marked_mistakes
lazy from floodward.detect.model import SHIPPED, Model, save_model
lazy from floodward.flows.columns import KDD_COLUMNS
lazy from floodward.learn.default import train_default
lazy from floodward.learn.kdd import KDD_ALL, KddRecords
lazy from floodward.learn.material import Material, gather
lazy from floodward.learn.recipes import (
    check_trainable,
    fit_firefly,
    fit_ga_bpnn,
    fit_paper,
    fit_tuned,
    select_features,
)

scenes_option = click.option(
    "--scenes",
    type=click.IntRange(50, 100_000),
    default=40_000,
    show_default=True,
    help="How many scenes the default recipe generates, or values of each kind the xss recipe.",
)


class Training(NamedTuple):
    """What `train` was asked for."""

    material: "Material"  # noqa: UP037 (a named tuple evaluates its annotations, which would import it)
    all_features: bool
    seed: int
    scenes: int
    select_features: bool
    known_attacks: bool
    state_dir: Path


def _records(training: Training) -> KddRecords:
    if not (training.material.record_files or training.material.captures):
        raise FloodwardError("This recipe needs a FILE to learn from.")
    records = training.material.records(KDD_ALL if training.all_features else KDD_COLUMNS)
    check_trainable(records)
    return records


def _paper(training: Training) -> Model:
    return fit_paper(_records(training), training.seed).model()


def _ga_bpnn(training: Training) -> Model:
    return fit_ga_bpnn(_records(training), training.seed).model()


def _firefly(training: Training) -> Model:
    records = _records(training)
    if training.select_features:
        records, trade_off = select_features(records, training.seed)
        for size, accuracy in trade_off.items():
            say(f"{accuracy:7.2%} on validation records with {size} of the features")
        say(f"Kept {', '.join(records.columns)}.")
    return fit_firefly(records, training.seed).model()


def _tuned(training: Training) -> Model:
    settings = {"false_alarms": None} if training.known_attacks else {}
    return fit_tuned(_records(training), training.seed, **settings).model()


def _default(training: Training) -> Model:
    if training.all_features:
        raise FloodwardError("--all-features is not for the default recipe, which learns from packets.")
    if mistakes := marked_mistakes(training.state_dir):
        say(f"Blocks marked as mistakes in {training.state_dir}, learned as harmless: {len(mistakes)}")
    return train_default(training.material._replace(mistakes=mistakes), training.seed, training.scenes)


RECIPES: dict[str, Callable[[Training], Model]] = {
    "default": _default,
    "paper": _paper,
    "ga-bpnn": _ga_bpnn,
    "firefly": _firefly,
    "tuned": _tuned,
}


@click.command()
@click.argument("files", metavar="[FILE]...", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option(
    "--recipe",
    type=click.Choice([*RECIPES, "xss"]),
    help="Unless given: paper for record files alone, otherwise default.",
)
@click.option("--out", metavar="MODEL", required=True, type=NEW_FILE, help="File to write.")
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
@state_dir_option_with(exists=True)
@labelling_option
@scenes_option
@seed_option
def train(
    files: tuple[Path, ...],
    recipe: str | None,
    out: Path,
    all_features: bool,
    select_features: bool,
    known_attacks: bool,
    state_dir: Path,
    attackers: Networks,
    scenes: int,
    seed: int,
) -> None:
    """Train a model on KDD records, captures, or a folder of the public data."""
    if select_features and recipe != "firefly":
        raise FloodwardError("--select-features needs --recipe firefly.")
    if known_attacks and recipe != "tuned":
        raise FloodwardError("--known-attacks needs --recipe tuned.")
    if str(out) in SHIPPED:
        raise FloodwardError(f"--model {out} means the shipped model. Use another name, such as {out}.npz.")
    destination.check_destination(out, destination.MODEL, files)
    if recipe == "xss":
        if all_features or attackers:
            raise FloodwardError("--all-features and --attacker are not for the xss recipe.")
        train_xss(files, out, scenes, seed)
        return
    material = gather(files, attackers)
    are_records_alone = files and not material.captures and not any(file.is_dir() for file in files)
    recipe = recipe or ("paper" if are_records_alone else "default")
    if not attackers and any(capture.path in files for capture in material.captures):
        say("With no --attacker, all traffic in the captures named is learned as harmless.")
    training = Training(material, all_features, seed, scenes, select_features, known_attacks, state_dir)
    with screen.progress(f"Training the {recipe} recipe"):
        model = RECIPES[recipe](training)
    save_model(model, out)
    members = len(model.members) + len(model.forests)
    say(
        f"Wrote {out}: {members} member{'s' * (members != 1)}, {len(model.columns)} features, "
        f"{len(model.classes)} classes."
    )


COMMANDS = [train]
