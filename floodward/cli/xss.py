"""`floodward xss`, and the xss recipe of `train`."""

import io
import json
from pathlib import Path

import click

from floodward.cli.terminal import as_line
from floodward.errors import FloodwardError
lazy from floodward import screen
lazy from floodward.learn.xss.paper import require_extra
lazy from floodward.learn.xss.recipe import train
lazy from floodward.xss.judge import Judge
lazy from floodward.xss.lines import read_lines
lazy from floodward.xss.model import save_model

_SHOWN_BYTES = 100


def _shown(line: bytes) -> str:
    text = line[:_SHOWN_BYTES].decode(errors="backslashreplace")
    return as_line(text) + "..." * (len(line) > _SHOWN_BYTES)


@click.command()
@click.argument("file", type=click.File("rb"))
@click.option("--json", "as_json", is_flag=True, help="Print a JSON object for each line.")
@click.option(
    "--model",
    type=click.Path(dir_okay=False, path_type=Path),
    help="A model from `train --recipe xss`, in place of the shipped one.",
)
def xss(file: io.BufferedReader, as_json: bool, model: Path | None) -> None:
    """Judge URLs, query strings or values for cross-site scripting.

    FILE holds one to a line, as sent on the wire; - is standard input. Every line gets a verdict.
    """
    judge = Judge.load(model)
    for number, line in enumerate(read_lines(io.BufferedReader(file)), 1):
        try:
            score = round(judge.score_line(line), 6)
        except FloodwardError as error:
            raise FloodwardError(f"Line {number}: {error}") from error
        is_attack = score >= judge.threshold
        if as_json:
            click.echo(json.dumps({"line": number, "xss": is_attack, "score": score}))
        else:
            click.echo(f"{'xss' if is_attack else 'clean':5}  {score:.3f}  {_shown(line)}")


def train_xss(files: tuple[Path, ...], out: Path, generated: int, seed: int) -> None:
    require_extra()
    with screen.progress("Training the xss recipe"):
        model = train(files, generated, seed, lambda line: click.echo(line, err=True))
    save_model(model, out)
    click.echo(f"Wrote {out}: {len(model.words):,} words, threshold {model.threshold}.")


COMMANDS = [xss]
