"""`floodward xss`, and the xss recipe of `train`."""

import io
import json
from collections.abc import Iterator
from pathlib import Path

import click

from floodward.errors import FloodwardError

_SHOWN_BYTES = 100


def _lines(file: io.BufferedReader, longest: int) -> Iterator[bytes]:
    """Each line without its end. Bytes that are not text pass as they are, as they would on the wire."""
    from bs4.dammit import EncodingDetector

    start = file.peek(4)
    _, marked = EncodingDetector.strip_byte_order_mark(start)
    encoding = {None: "utf-8", "utf-8": "utf-8-sig"}.get(marked) or str(marked)[:-2]
    errors = "surrogateescape" if encoding.startswith("utf-8") else "replace"
    # Attacks hide behind a lone carriage return, so it ends a line only where nothing else does.
    line_end = "\r" if b"\r" in start[:-1] and b"\n" not in start else "\n"
    text = io.TextIOWrapper(file, encoding, errors, newline=line_end)
    while line := text.readline(longest + 2):
        yield line.rstrip("\r\n").encode(errors="surrogateescape")


def _shown(line: bytes) -> str:
    text = line[:_SHOWN_BYTES].decode(errors="backslashreplace")
    printable = "".join(each if each.isprintable() else ascii(each)[1:-1] for each in text)
    return printable + "..." * (len(line) > _SHOWN_BYTES)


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
    from floodward.xss.judge import MAX_VALUE_BYTES, Judge

    judge = Judge.load(model)
    for number, line in enumerate(_lines(io.BufferedReader(file), MAX_VALUE_BYTES), 1):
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
    from rich.console import Console

    from floodward.learn.xss.paper import require_extra
    from floodward.xss.model import save_model

    require_extra()
    with Console(stderr=True).status("Training the xss recipe"):
        from floodward.learn.xss.recipe import train

        model = train(files, generated, seed)
    save_model(model, out)
    click.echo(f"Wrote {out}: {len(model.words):,} words, threshold {model.threshold}.")


COMMANDS = [xss]
