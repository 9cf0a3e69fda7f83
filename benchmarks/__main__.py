"""scripts/bench: runs each row in a process of its own, and the live ones in a private namespace."""

import json
import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

import click
import msgspec
from rich.console import Console

from benchmarks import report
from benchmarks.processes import CHECKOUT
from benchmarks.results import Options, Result
from floodward import home, linux
from floodward.lab import sandbox

LIVE = ("flood", "leak", "throughput", "delay", "delay-200", "http-delay", "federation-8")
ROWS = (
    *LIVE,
    "packet-ins",
    "http",
    "scan",
    "windows",
    "votes",
    "start",
    "memory",
    "commands",
    "federation-64",
)
_SOAK = "soak"  # it takes 20 minutes, so it runs only when named
_PLOT = "plot"
_PIPED_WIDTH = 1000  # so that a Markdown row stays on one line


def _run(row: str, quick: bool, data: Path, plot: Path | None) -> list[Result]:
    is_live = row in (*LIVE, _SOAK, _PLOT)
    if is_live and os.geteuid() != 0:
        return [Result(row, note="not measured: needs root")]
    with tempfile.TemporaryDirectory(prefix="floodward-bench-") as scratch:
        options = Options(quick, str(data), scratch, str(plot) if plot else None)
        command = [sys.executable, "-m", "benchmarks.worker", row, msgspec.json.encode(options).decode()]
        if is_live:
            command = [*linux.python_module(sandbox.__name__), *command]
        done = subprocess.run(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, cwd=CHECKOUT)
    results = msgspec.json.Decoder(Result).decode_lines(done.stdout)
    if done.returncode:
        results.append(Result(row, faults=[f"the row stopped with status {done.returncode}"]))
    return results


@click.command(
    context_settings={"help_option_names": ["-h", "--help"]},
    epilog=f"Rows: {', '.join(ROWS)}; and only when named, {_SOAK}.",
)
@click.argument("rows", nargs=-1, type=click.Choice([*ROWS, _SOAK]), metavar="[ROW]...")
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object.")
@click.option("--quick", is_flag=True, help="Small inputs and few repeats: a check, not a figure.")
@click.option(
    "--plot",
    type=click.Path(dir_okay=False, resolve_path=True, path_type=Path),
    help="Draw a victim's traffic through an attack, as SVG or PNG. Then only named rows are run.",
)
@click.option(
    "--data",
    type=click.Path(file_okay=False, resolve_path=True, path_type=Path),
    default=home.data_dir(),
    envvar="FLOODWARD_DATA",
    help="The folder of the public data, if not where `floodward data fetch` puts it.",
)
def main(rows: tuple[str, ...], as_json: bool, quick: bool, plot: Path | None, data: Path) -> None:
    """Measure Floodward beside its peers: the named rows, or all.

    The exit status is 1 if a measurement is invalid. A missed target only shows in the results.
    """
    if plot and (plot.suffix.lower() not in (".svg", ".png") or not plot.parent.is_dir()):
        raise click.BadParameter("name an .svg or .png file in a folder that exists", param_hint="--plot")
    os.environ["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), linux.search_path()])
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that large captures are removed
    results = {}
    for row in dict.fromkeys((*rows, _PLOT) if plot else rows or ROWS):
        click.echo(f"bench: {row}", err=True)
        results[row] = _run(row, quick, data, plot)
    if as_json:
        click.echo(json.dumps(report.as_json(results, quick)))
    else:
        output = Console(markup=False, highlight=False, width=None if sys.stdout.isatty() else _PIPED_WIDTH)
        output.print(report.as_table(results))
        output.print(report.hardware() + (". Quick run: sizes are reduced." if quick else ""))
    sys.exit(any(result.faults for of_row in results.values() for result in of_row))


if __name__ == "__main__":
    main(prog_name="scripts/bench")
