"""`floodward scan` and `floodward features`: capture files, without root."""

import json
import os
import sys
from collections import Counter
from collections.abc import Iterable
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import TYPE_CHECKING

import click

from floodward.web import ports

if TYPE_CHECKING:
    from rich.table import Table

    from floodward.detect.blocks import Block, Policy
    from floodward.scan import Report
    from floodward.web.findings import Finding

_BLOCKS_SHOWN = _FINDINGS_SHOWN = 50
_VALUE_SHOWN = 80

html_option = click.option(
    "--html",
    type=click.Path(dir_okay=False, writable=True, path_type=Path),
    help="Also write a report with a timeline, as one self-contained page.",
)


def address(text: str) -> IPv4Network | IPv6Network:
    return ip_network(text, strict=False)


def _block_table(blocks: "Iterable[Block]") -> "Table":
    from rich.table import Column, Table

    headings = ("Source", "Target", "Attack", "After", "Action", "Match")
    table = Table(*(Column(heading, overflow="fold") for heading in headings), box=None)
    for block in blocks:
        fields = (f"{name}={value}" for name, value in block.match.items())
        match = "all from the source" if block.scope == "sender" else "\n".join(fields)
        ends = (str(end or "many") for end in (block.source, block.target))
        table.add_row(*ends, block.attack, f"{block.after_s:.3f} s", block.action, match)
    return table


def _finding_table(findings: "Iterable[Finding]") -> "Table":
    from rich.table import Column, Table

    headings = ("Source", "Target", "Attack", "Request", "Parameter", "Value")
    table = Table(*(Column(heading, overflow="fold") for heading in headings), box=None)
    for one in findings:
        texts = (
            _printable(text[:_VALUE_SHOWN]) for text in (f"{one.method} {one.path}", one.parameter, one.value)
        )
        table.add_row(one.source, one.target, one.attack, *texts)
    return table


def _reasons(skipped: Counter[str]) -> str:
    return ", ".join(f"{count:,} {reason.replace('_', ' ')}" for reason, count in skipped.items())


def _summary(report: "Report") -> str:
    skipped = f" (skipped: {_reasons(report.skipped)})" if report.skipped else ""
    web = f", HTTP requests {report.http_requests:,}, attacks among them {report.http_attacks:,}"
    return (
        f"{report.file}: packets {report.packets:,}{skipped}, "
        f"connections {report.connections:,}, flagged {report.flagged:,}, blocks {len(report.blocks):,}"
        f"{web if report.http_requests or report.http_attacks else ''}"
    )


def show_report(report: "Report", as_json: bool, **more_keys: object) -> None:
    """Print the results, and on standard error what kept them from covering the whole file."""
    from rich.console import Console

    if as_json:
        click.echo(json.dumps(report.as_json() | more_keys))
    elif report.packets or not report.error:
        click.echo(_printable(_summary(report)))
        if report.blocks:
            Console(markup=False, emoji=False).print(_block_table(report.blocks[:_BLOCKS_SHOWN]))
        if len(report.blocks) > _BLOCKS_SHOWN:
            click.echo(f"These are the first {_BLOCKS_SHOWN} blocks; --json lists all.")
        if report.findings:
            Console(markup=False, emoji=False).print(_finding_table(report.findings[:_FINDINGS_SHOWN]))
        if len(report.findings) > _FINDINGS_SHOWN:
            click.echo(f"These are the first {_FINDINGS_SHOWN}; --json lists {len(report.findings):,}.")
    if report.error:
        click.echo(_printable(f"Error: {report.error}"), err=True)
    elif report.cut_off:
        click.echo(_printable(f"Warning: {report.file}: cut off after {report.packets:,} packets"), err=True)


@click.command()
@click.argument("files", metavar="FILE...", nargs=-1, required=True)
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON per file.")
@html_option
@click.option("--model", default="default", show_default=True, help="default, paper, or a model file.")
@click.option(
    "--policy",
    type=click.Choice(["evidence", "paper"]),
    default="evidence",
    show_default=True,
    help="Block on accumulated evidence, or drop every flagged connection at once.",
)
@click.option("--allow", type=address, multiple=True, help="Never block this address or network. Repeatable.")
@click.option("--web-ports", metavar="PORTS", default=ports.DEFAULT, show_default=True, help=ports.HELP)
def scan(
    files: tuple[str, ...],
    as_json: bool,
    html: Path | None,
    model: str,
    policy: "Policy",
    allow: tuple[IPv4Network | IPv6Network, ...],
    web_ports: str,
) -> None:
    """Show what Floodward would block in pcap or pcapng files.

    The exit status is 1 if a file could not be read to its end for any reason but being cut off.
    """
    from rich.console import Console
    from rich.progress import Progress

    from floodward.detect.model import load_model
    from floodward.engine import Engine
    from floodward.scan import scan_file

    inspected, ensemble = ports.read_ports(web_ports), load_model(model)
    recorder = None
    if html:
        from floodward.report.scanning import Recorder

        recorder = Recorder(html, files, ensemble)
    read = recorder.scan_file if recorder else scan_file
    failed = False
    for number, file in enumerate(files, 1):
        with Progress(
            console=Console(stderr=True), transient=True, disable=not sys.stderr.isatty()
        ) as progress:
            size = Path(file).stat().st_size if os.path.isfile(file) else None  # noqa: PTH113 (never raises)
            task = progress.add_task(f"Scanning {number} of {len(files)}", total=size)
            engine = Engine(ensemble, policy=policy, allowed=list(allow), captured=True)
            report = read(file, engine, lambda done: progress.update(task, completed=done), inspected)  # noqa: B023
        show_report(report, as_json)
        failed |= report.error is not None
    if recorder:
        recorder.write()
    sys.exit(int(failed))


def _printable(text: str) -> str:
    """A file's name may hold terminal escapes."""
    return "".join(character if character.isprintable() else repr(character)[1:-1] for character in text)


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@click.option(
    "--attacker",
    type=address,
    multiple=True,
    help="Add a label column: attack for connections that this address or network opened. Repeatable.",
)
def features(file: Path, attacker: tuple[IPv4Network | IPv6Network, ...]) -> None:
    """Print a capture's connections as CSV, in NSL-KDD's columns."""
    from floodward.errors import FloodwardError
    from floodward.flows.records import connection_records
    from floodward.packets.batch import in_networks
    from floodward.packets.capture import read_capture
    from floodward.scan import parsed_ahead, write_features

    capture = read_capture(file)
    skipped: Counter[str] = Counter()
    records = connection_records(parsed_ahead(capture, skipped))
    attacks = in_networks(records.openers, "src", attacker) if attacker else None
    write_features(records.rows, attacks, sys.stdout)
    if skipped:
        click.echo(f"Skipped: {_reasons(skipped)}", err=True)
    if attacks is not None and not attacks.any():
        click.echo(f"Warning: no connection was opened from {', '.join(map(str, attacker))}", err=True)
    if capture.damage:
        raise FloodwardError(f"{file}: {capture.problem}")
    if capture.cut_off:
        click.echo(_printable(f"Warning: {file}: {capture.problem}"), err=True)


COMMANDS = [scan, features]
