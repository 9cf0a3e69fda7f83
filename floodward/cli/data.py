"""`floodward data`."""

from pathlib import Path

import click

from floodward import home
from floodward.errors import FloodwardError
lazy from floodward import screen
lazy from floodward.learn import datasets


@click.group()
def data() -> None:
    """Manage the public data sets."""


@data.command()
@click.argument("sets", metavar="[SET]...", nargs=-1, type=click.Choice(["nsl-kdd", "kdd99", "web"]))
@click.option(
    "--dir",
    "folder",
    type=click.Path(file_okay=False, path_type=Path),
    default=home.data_dir,
    show_default="~/.local/share/floodward",
    help="Where to keep them.",
)
@click.option("--mirror", metavar="URL", help="An HTTP server with the same layout as that folder.")
def fetch(sets: tuple[str, ...], folder: Path, mirror: str | None) -> None:
    """Download the public data sets and check their hashes.

    A SET is nsl-kdd, kdd99 or web. With none named, all are fetched.
    """
    if mirror is not None and not mirror.lower().startswith(("http://", "https://")):
        raise click.BadParameter("it must begin with http:// or https://", param_hint="--mirror")
    wanted = [file for file in datasets.FILES if not sets or Path(file.path).parent.name in sets]
    failures = 0
    for file in wanted:
        try:
            with screen.progress(f"Fetching {file.path}"):
                path = datasets.fetch(file, folder, mirror)
        except FloodwardError as error:
            failures += 1
            click.echo(error, err=True)
        else:
            click.echo(path)
    if failures:
        raise FloodwardError(
            f"{failures} of {len(wanted)} files were not fetched. Run this again, or with --mirror URL."
        )


COMMANDS = [data]
