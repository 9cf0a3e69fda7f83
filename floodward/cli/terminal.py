"""What commands share: finding a controller, completing names, and printing results and errors."""

import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import click
lazy import msgspec

from floodward import home
from floodward.errors import FloodwardError
lazy from floodward import screen
lazy from floodward.console.site import Site

Decorator = Callable[[Callable[..., None]], Callable[..., None]]
Completer = Callable[[click.Context, click.Parameter, str], list[str]]

# Set for what runs in a lab, so that commands there find its controllers.
LAB_STATE = "FLOODWARD_LAB_STATE"

json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def state_dir_option_with(exists: bool) -> Decorator:
    return click.option(
        "--state-dir",
        type=click.Path(exists=exists, file_okay=False, path_type=Path),
        envvar=LAB_STATE,
        callback=lambda context, parameter, folder: folder or home.state_dir(),
        help="The controller's state folder, if it was given one.",
    )


any_state_dir_option = state_dir_option_with(exists=False)


def site_at(state_dir: Path) -> Site:
    return Site.at(state_dir)


def completing(choices: Callable[[Site], Iterable[str | None]]) -> Completer:
    def complete(context: click.Context, parameter: click.Parameter, start: str) -> list[str]:
        try:
            words = set(choices(site_at(context.params.get("state_dir") or home.state_dir())))
        except FloodwardError, OSError:
            return []
        # A shell puts a completion on the command line as it is.
        return sorted(
            word for word in words if word and word.startswith(start) and re.fullmatch(r"[\w.:/@+-]+", word)
        )

    return complete


def as_line(text: str) -> str:
    """Names come from the network, and must not steer the terminal."""
    return "".join(one if one.isprintable() else ascii(one)[1:-1] for one in text)


def as_text(text: str) -> str:
    return "\n".join(map(as_line, text.split("\n")))


@contextmanager
def errors_as_messages() -> Iterator[None]:
    """What the user can put right becomes an error that click shows without a traceback."""
    try:
        yield
    except BrokenPipeError:
        raise  # click ends quietly on this one
    except FloodwardError as error:
        raise click.ClickException(as_text(str(error))) from error
    except OSError as error:
        parts = (error.filename, error.strerror or error)
        raise click.ClickException(as_line(": ".join(str(part) for part in parts if part))) from error


def say(text: str = "", err: bool = False) -> None:
    click.echo(as_text(text), err=err)


def print_json(value: object) -> None:
    click.echo(msgspec.json.encode(value))


def print_table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    table = screen.table(*headings, pad_edge=False, show_header=any(headings))
    for row in rows:
        table.add_row(*("-" if cell is None else as_text(str(cell)) for cell in row))
    # Wide enough that no MAC or address is ever broken over two lines.
    console = screen.console(width=240)
    with console.capture() as capture:
        console.print(table)
    click.echo("\n".join(line.rstrip() for line in capture.get().splitlines()))
