"""`floodward reproduce`."""

import time
from pathlib import Path
from typing import Any

import click
lazy from rich import box
lazy from rich.table import Column, Table
lazy from rich.text import Text

from floodward import home
from floodward.cli.options import seed_option
from floodward.destination import check_writable
from floodward.errors import FloodwardError
lazy from floodward import screen
lazy from floodward.learn.reproduce import plan, report, run, trials
lazy from floodward.learn.xss.paper import require_study

_STUDIES = ("paper", "unseen", "ga-bpnn", "firefly", "xss")
_COLOURS = {"holds": "green", "does not hold": "red", "not shown": "yellow"}


def _show(claims: list[dict[str, Any]]) -> None:
    table = Table("Claim", "Stated", "Measured", Column("Verdict", no_wrap=True), box=box.SIMPLE)
    source = None
    for claim in claims:
        if claim["source"] != source:
            source = claim["source"]
            table.add_section()
            table.add_row(source, style="bold")
        verdict = Text(claim["verdict"], _COLOURS[claim["verdict"]])
        table.add_row(claim["claim"], claim["published"], claim["measured"], verdict)
    screen.console().print(table)


def _studies(only: tuple[str, ...], data: Path) -> list[str]:
    """The XSS study needs an optional extra. Unless it was asked for by name, the others run without it."""
    chosen = [study for study in _STUDIES if study in only or not only]
    try:
        if "xss" in chosen:
            require_study(data)
    except FloodwardError as error:
        if only:
            raise
        click.echo(f"Leaving out the XSS study. {error}", err=True)
        chosen.remove("xss")
    return chosen


@click.command()
@click.option("--quick", is_flag=True, help="Small samples, short training and two repeats.")
@click.option(
    "--data",
    type=click.Path(file_okay=False, path_type=Path),
    default=home.data_dir,
    envvar="FLOODWARD_DATA",
    show_default="$FLOODWARD_DATA, or ~/.local/share/floodward",
    help="The folder that `floodward data fetch` fills.",
)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    default="reproduction",
    show_default=True,
    help="The folder for report.html and results.json.",
)
@click.option("--only", type=click.Choice(_STUDIES), multiple=True, help="Run just this study. Repeatable.")
@seed_option
def reproduce(quick: bool, data: Path, out: Path, only: tuple[str, ...], seed: int) -> None:
    """Run the papers' experiments and ours, and write a report."""
    start, page, figures = time.monotonic(), out / "report.html", out / "results.json"
    for file in (page, figures):
        check_writable(file)

    with screen.progress("Reading the data"):
        size = (plan.QUICK if quick else plan.FULL)._replace(seed=seed)
        jobs = run.plan_jobs(data, _studies(only, data), size)
    done: list[trials.Trial] = []
    # A line for each job, so that a log shows the progress as well as a terminal does.
    for count, results in enumerate(run.run_jobs(jobs), 1):
        done += results
        minutes, seconds = divmod(round(time.monotonic() - start), 60)
        first = results[0]
        outcome = f"{first.experiment}: {first.learner} {first.figures['accuracy']:.2%}"
        click.echo(f"[{count}/{len(jobs)}] {minutes}:{seconds:02} {outcome}", err=True)
    described = report.describe(trials.summarise(done), size, time.monotonic() - start)
    home.make_dir(out)
    report.write_report(described, page, figures)
    _show(described["claims"])
    if quick:
        click.echo("A quick run is too small to judge the papers by.")
    click.echo(f"Wrote {page} and {figures}.")


COMMANDS = [reproduce]
