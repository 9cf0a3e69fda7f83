"""A model on sources that it never learnt from: `python -m floodward.learn.xss.exam LISTS`."""

from pathlib import Path

import click
import libinjection

from floodward.errors import FloodwardError
from floodward.learn.xss import lists
from floodward.xss.decoding import decode
from floodward.xss.fields import values_in
from floodward.xss.judge import Judge
from floodward.xss.tokens import tokenise


def libinjection_flags(value: bytes) -> bool:
    """libinjection does no decoding, so it gets ours as well as the value itself."""
    texts = (each.decode(errors="replace") for each in (value, decode(value).encode(errors="replace")))
    return any(libinjection.is_xss(text)["is_xss"] for text in texts)


def _share(flags: list[bool]) -> str:
    return f"{sum(flags):,} of {len(flags):,} ({sum(flags) / len(flags):.2%})" if flags else "none"


@click.command()
@click.argument("folder", metavar="LISTS", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option(
    "--part", type=click.Choice([lists.VALIDATION, lists.FIRST_TEST, lists.TEST]), default=lists.TEST
)
@click.option("--model", type=click.Path(dir_okay=False, path_type=Path), help="In place of the shipped one.")
@click.option("--data", type=click.Path(exists=True, path_type=Path), help="What else it was trained on.")
def exam(folder: Path, part: str, model: Path | None, data: Path | None) -> None:
    """Print how many lines of each list are flagged. Lists copy each other, so new attacks count apart."""
    if not (sources := list(lists.read_part(folder, part))):
        raise click.ClickException(
            f"{folder} holds no lists in {part}/{lists.ATTACKS} or {part}/{lists.HARMLESS}."
        )
    try:
        judge = Judge.load(model)
        training = [source for path in filter(None, (folder, data)) for source in lists.read_training(path)]
    except FloodwardError as error:
        raise click.ClickException(str(error)) from error
    known = {tokenise(decode(value)) for source in training if source.is_attack for value in source.values}
    click.echo(
        "| List | Flagged | Flagged, of those new to it | Flagged by libinjection |\n|---|---|---|---|"
    )
    for is_attack, kind in ((True, lists.ATTACKS), (False, lists.HARMLESS)):
        totals: list[list[bool]] = [[], [], []]
        for name, _, values in (source for source in sources if source.is_attack == is_attack):
            ours = {value: judge.score_line(value) >= judge.threshold for value in values}
            columns = (
                list(ours.values()),
                [flag for value, flag in ours.items() if is_attack and tokenise(decode(value)) not in known],
                [any(map(libinjection_flags, values_in(value))) for value in ours],
            )
            totals = [total + column for total, column in zip(totals, columns, strict=True)]
            click.echo(f"| {name} | {' | '.join(map(_share, columns))} |")
        click.echo(f"| **All {kind}** | {' | '.join(map(_share, totals))} |")


if __name__ == "__main__":
    exam()
