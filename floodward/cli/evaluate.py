"""`floodward evaluate` and `holdout`."""

import json
from pathlib import Path

import click

from floodward.cli.options import EXISTING_FILE, Networks, labelling_option, seed_option
from floodward.cli.terminal import say
from floodward.cli.train import scenes_option
lazy from floodward import screen
lazy from floodward.detect.model import load_model
lazy from floodward.learn.holdout import Tally, hold_out_each_source
lazy from floodward.learn.kdd import read_kdd
lazy from floodward.learn.material import gather, score_capture
lazy from floodward.learn.scores import Scores, score_records


def _percent(share: float | None) -> str:
    return "n/a" if share is None else f"{share:.2%}"


def _show(scores: Scores) -> None:
    say(f"Accuracy     {_percent(scores['accuracy']):>7}  normal against any attack")
    say(f"Sensitivity  {_percent(scores['sensitivity']):>7}  of attacks flagged")
    say(f"Specificity  {_percent(scores['specificity']):>7}  of normal records passed")

    votes, figures = ("Voted normal", "Voted attack"), ("Records", "Flagged", "Recall")
    confusion = screen.table("Truth", *votes, numbers=votes, pad_edge=False)
    for truth, counts in zip(("normal", "attack"), scores["confusion_matrix"], strict=True):
        confusion.add_row(truth, *(f"{count:,}" for count in counts))
    classes = screen.table("Label", "Family", *figures, "Most often", numbers=figures, pad_edge=False)
    for row in scores["per_class"]:
        cells = f"{row['records']:,}", f"{row['flagged']:,}", _percent(row["recall"])
        classes.add_row(row["label"], row["family"], *cells, next(iter(row["named"])))
    screen.console().print("", confusion, "", classes)


@click.command()
@click.argument("file", type=EXISTING_FILE)
@click.option(
    "--model", help="A model file, or a shipped model: default for a capture, paper for KDD records."
)
@labelling_option
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
def evaluate(file: Path, model: str | None, attackers: Networks, as_json: bool) -> None:
    """Score a model on KDD records, or on a capture's connections."""
    captures = gather([file], attackers).captures
    model = model or ("default" if captures else "paper")
    loaded = load_model(model)
    scores = score_capture(loaded, captures[0]) if captures else score_records(loaded, read_kdd(file))
    if as_json:
        click.echo(json.dumps(scores))
        return
    say(f"Model {model} on {scores['records']:,} {'connections' if captures else 'records'}")
    if captures and not attackers:
        say("With no --attacker, all of them count as harmless.")
    say()
    _show(scores)


def _outcome(tally: Tally) -> str:
    missed = f" (not {', '.join(tally.not_blocked)})" if tally.not_blocked else ""
    flagged = f"{tally.flagged:,} of {tally.connections:,} connections flagged"
    return f"{tally.blocked_files} blocked{missed}, {flagged}"


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@scenes_option
@seed_option
def holdout(data: Path, scenes: int, seed: int) -> None:
    """Score the default recipe on captures that it has not seen.

    It is trained without each source in DATA/captures in turn, and then scans that source's files.
    """
    with screen.progress("Training without each source"):
        for trial in hold_out_each_source(data, seed, scenes):
            say(f"{trial.kind}/{trial.source}, files: {trial.files}")
            say(f"  held out:    {_outcome(trial.held_out)}\n  paper model: {_outcome(trial.paper)}")


COMMANDS = [evaluate, holdout]
