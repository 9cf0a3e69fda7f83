"""`floodward scan` and `floodward features`: capture files, without root."""

import json
import os
import sys
from collections import Counter
from pathlib import Path

import click

from floodward.cli import options
from floodward.cli.terminal import as_line, print_table
from floodward.destination import REPORT, check_destination
from floodward.errors import FloodwardError
from floodward.web import ports
lazy from floodward import screen
lazy from floodward.detect.blocks import Block, Policy, match_words
lazy from floodward.detect.model import load_model
lazy from floodward.engine import Engine
lazy from floodward.flows.records import connection_records
lazy from floodward.packets.batch import in_networks
lazy from floodward.packets.capture import read_capture
lazy from floodward.report.scanning import Recorder
lazy from floodward.scan import Report, parsed_ahead, scan_file, write_features
lazy from floodward.web.findings import Finding

_ROWS_SHOWN = 50
_VALUE_SHOWN = 60


def _block_row(block: Block) -> tuple[object, ...]:
    match = "everything" if block.scope == "sender" else "\n".join(match_words(block.match))
    ends = (end or "many" for end in (block.source, block.target))
    return *ends, block.attack, f"{block.after_s:.3f} s", block.action, match


def _finding_row(finding: Finding) -> tuple[object, ...]:
    texts = (f"{finding.method} {finding.path}", finding.parameter, finding.value)
    return finding.source, finding.target, finding.attack, *(as_line(text[:_VALUE_SHOWN]) for text in texts)


def _show_first(headings: tuple[str, ...], rows: list[tuple[object, ...]]) -> None:
    if rows:
        print_table(("Source", "Target", "Attack", *headings), rows[:_ROWS_SHOWN])
    if len(rows) > _ROWS_SHOWN:
        click.echo(f"These are the first {_ROWS_SHOWN}; --json lists {len(rows):,}.")


def _reasons(skipped: Counter[str]) -> str:
    return ", ".join(f"{count:,} {reason.replace('_', ' ')}" for reason, count in skipped.items())


def _summary(report: Report) -> str:
    skipped = f" (skipped: {_reasons(report.skipped)})" if report.skipped else ""
    web = f", HTTP requests {report.http_requests:,}, attacks among them {report.http_attacks:,}"
    return (
        f"{report.file}: packets {report.packets:,}{skipped}, "
        f"connections {report.connections:,}, flagged {report.flagged:,}, blocks {len(report.blocks):,}"
        f"{web if report.http_requests or report.http_attacks else ''}"
    )


def show_report(report: Report, as_json: bool, **more_keys: object) -> None:
    """Print the results, and on standard error what kept them from covering the whole file."""
    if as_json:
        click.echo(json.dumps(report.as_json() | more_keys))
    elif report.packets or not report.error:
        click.echo(as_line(_summary(report)))
        _show_first(("After", "Action", "Match"), list(map(_block_row, report.blocks)))
        _show_first(("Request", "Parameter", "Value"), list(map(_finding_row, report.findings)))
    show_problem(report)


def show_problem(report: Report) -> None:
    if report.error:
        click.echo(as_line(f"Error: {report.error}"), err=True)
    elif report.cut_off:
        click.echo(as_line(f"Warning: {report.file}: cut off after {report.packets:,} packets"), err=True)


@click.command()
@click.argument("files", metavar="FILE...", type=options.file, nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON per file.")
@options.html_option
@click.option("--model", default="default", show_default=True, help="default, paper, or a model file.")
@click.option(
    "--policy",
    type=click.Choice(["evidence", "paper"]),
    default="evidence",
    show_default=True,
    help="Block on accumulated evidence, or drop every flagged connection at once.",
)
@click.option(
    "--allow", type=options.address, multiple=True, help="Never block this address or network. Repeatable."
)
@click.option("--web-ports", metavar="PORTS", default=ports.DEFAULT, show_default=True, help=ports.HELP)
def scan(
    files: tuple[str, ...],
    as_json: bool,
    html: Path | None,
    model: str,
    policy: Policy,
    allow: options.Networks,
    web_ports: str,
) -> None:
    """Show what Floodward would block in pcap or pcapng files.

    A FILE of - is standard input. The exit status is 1 if a file is unreadable or damaged, but not if it
    is only cut off.
    """
    inspected, ensemble = ports.read_ports(web_ports), load_model(model)
    recorder = None
    if html:
        check_destination(html, REPORT, files)
        recorder = Recorder(html, ensemble)
    read = recorder.scan_file if recorder else scan_file
    failed = False
    for number, file in enumerate(files, 1):
        size = Path(file).stat().st_size if os.path.isfile(file) else None  # noqa: PTH113 (never raises)
        with screen.progress(f"Scanning {number} of {len(files)}", size) as on_progress:
            engine = Engine(ensemble, policy=policy, allowed=list(allow), captured=True)
            report = read(file, engine, on_progress, inspected)
        show_report(report, as_json)
        failed |= report.error is not None
    if recorder:
        recorder.write()
    sys.exit(int(failed))


@click.command()
@click.argument("file", type=options.file)
@options.attackers_option("Add a label column: attack for connections that this address or network opened.")
def features(file: str, attackers: options.Networks) -> None:
    """Print a capture's connections as CSV, in NSL-KDD's columns.

    A FILE of - is standard input.
    """
    capture = read_capture(file)
    skipped: Counter[str] = Counter()
    records = connection_records(parsed_ahead(capture, skipped))
    attacks = in_networks(records.openers, "src", attackers) if attackers else None
    write_features(records.rows, attacks, sys.stdout)
    if skipped:
        click.echo(f"Skipped: {_reasons(skipped)}", err=True)
    if attacks is not None and not attacks.any():
        click.echo(f"Warning: no connection was opened from {', '.join(map(str, attackers))}", err=True)
    if capture.damage:
        raise FloodwardError(f"{file}: {capture.problem}")
    if capture.cut_off:
        click.echo(as_line(f"Warning: {file}: {capture.problem}"), err=True)


COMMANDS = [scan, features]
