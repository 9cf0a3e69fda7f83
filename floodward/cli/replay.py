"""`floodward replay`: captures and NSL-KDD records, sent through a lab."""

import json
import math
from pathlib import Path

import click

from floodward.cli import options
from floodward.cli.kdd import show_fidelity
from floodward.cli.lab import outside_controller_options, own_controller_options
from floodward.cli.scan import show_problem, show_report
from floodward.cli.terminal import errors_as_messages
from floodward.destination import PCAP, REPORT, check_destination
from floodward.errors import FloodwardError
lazy from floodward import screen
lazy from floodward.lab import display, sandbox
lazy from floodward.lab.replay import Replayer, new_pool, start_replayer
lazy from floodward.lab.schedule import Schedule
lazy from floodward.lab.sources import Sources, is_packets, split_names
lazy from floodward.report.page import Section, write_page
lazy from floodward.report.timeline import Timeline
lazy from floodward.scan import Report


@click.command()
@click.argument("names", metavar="[FILE|LABEL]...", type=options.file, nargs=-1)
@options.attackers_option("An address or network that attacks in the capture. For the scorecard only.")
@click.option(
    "--records",
    type=click.IntRange(1, 10_000),
    default=8,
    show_default=True,
    help="NSL-KDD records per label.",
)
@options.seed_option
@click.option("--speed", type=click.FloatRange(0.001, 1e6), help="Run this many times as fast as recorded.")
@click.option("--rate", type=click.IntRange(1, 20_000), help="Send this many packets a second, evenly.")
@click.option("--write", type=options.NEW_FILE, help="Save the packets as a pcap too.")
@click.option("--dry-run", is_flag=True, help="Prepare the packets, but send nothing. Needs no root.")
@click.option(
    "--fidelity",
    "only_fidelity",
    is_flag=True,
    help="Report how close the packets' features come to the records'. Needs no root.",
)
@click.option("--json", "as_json", is_flag=True, help="Print one line of JSON per file.")
@options.html_option
@outside_controller_options
@own_controller_options
def replay(
    names: tuple[str, ...],
    attackers: options.Networks,
    records: int,
    seed: int,
    speed: float | None,
    rate: int | None,
    write: Path | None,
    dry_run: bool,
    only_fidelity: bool,
    as_json: bool,
    html: Path | None,
    controller: tuple[str, int] | None,
    state_dir: Path,
    flags: list[str],
) -> None:
    """Send traffic through an emulated lab, and score what arrives. Needs root.

    FILE is a pcap or pcapng capture, or holds NSL-KDD records. LABEL, such as neptune or smurf, picks records
    from that file, or from the shipped profiles. With neither, a mix of normal traffic, floods and probes.
    """
    context = click.get_current_context()
    replayer: Replayer | None = context.obj  # at a lab's prompt
    if speed and math.isnan(speed):  # which passes any range
        raise click.UsageError("--speed must be a number.")
    if speed and rate:
        raise click.UsageError("Give --speed or --rate, not both.")
    if html and (dry_run or only_fidelity):
        raise click.UsageError("--html reports what a replay sent, and this one would send nothing.")
    if write and only_fidelity:
        raise click.UsageError("--fidelity writes no packets. For those, give --write with --dry-run.")
    if html and write and html.resolve() == write.resolve():
        raise click.UsageError("Give --html and --write different files.")
    if replayer and (flags or controller):
        raise click.UsageError("This lab's controllers are running already; choose them when you start it.")
    if not (replayer or dry_run or only_fidelity):
        sandbox.move_inside(controller)

    sources = Sources(*split_names(names), records, seed, attackers)
    if only_fidelity:
        _report_fidelity(sources, as_json)
        return
    if write and len(sources.files) > 1:
        raise click.UsageError("--write takes the packets of one FILE.")
    for path, kind in ((write, PCAP), (html, REPORT)):
        if path:
            check_destination(path, kind, sources.files)

    subdomains = 3 if sources.has_records and not controller else 1
    pool = new_pool(not controller)
    if replayer:
        subdomains, pool = len(replayer.lab.subdomains), replayer.pool
    failed, sections = False, []
    for file in sources:
        try:
            with screen.progress("Preparing packets"):
                schedule = sources.schedule(file, pool, subdomains)
        except FloodwardError as error:
            sections.append(Section(Report(str(file), error=str(error)), Timeline()))
            show_report(sections[-1].report, as_json)
            failed = True
            continue
        schedule.pace(speed or 1, rate)
        failed |= bool(schedule.report.error)
        if write:
            schedule.write(write)
        if dry_run:
            _show_prepared(schedule, as_json)
            continue
        if replayer is None:
            with screen.progress("Starting the lab"):
                replayer = start_replayer(subdomains, pool, flags, state_dir if controller else None)
        with screen.progress("Replaying", len(schedule.frames)) as on_progress:
            result = replayer.replay(schedule, on_progress)
        show_report(result.report, as_json, **result.details())
        if not as_json:
            screen.console().print(display.result_view(result))
        if html:
            sections.append(replayer.section(result))
    if html:
        write_page(html, "replay", sections)
    context.exit(int(failed))


def _show_prepared(schedule: Schedule, as_json: bool) -> None:
    report, prepared = schedule.report.as_json(), len(schedule.frames)
    if as_json:  # without the keys that only a controller can fill
        known = {key: report[key] for key in ("file", "packets", "skipped", "cut_off", "error")}
        click.echo(json.dumps(known | {"prepared": prepared}))
    else:
        click.echo(f"Prepared {prepared:,} of {report['packets']:,} packets. Nothing was sent.")
    show_problem(schedule.report)


def _report_fidelity(sources: Sources, as_json: bool) -> None:
    if any(map(is_packets, sources.files)):
        raise click.UsageError("--fidelity is for NSL-KDD records, not captures.")
    for file in sources:
        show_fidelity(Path(file) if file else None, sources.labels, sources.records, sources.seed, as_json)


def replay_at_prompt(replayer: Replayer, arguments: list[str]) -> None:
    try:
        with errors_as_messages():
            replay.main(arguments, "replay", standalone_mode=False, obj=replayer)
    except click.Abort:
        raise KeyboardInterrupt from None
    except click.ClickException as error:
        error.show()


COMMANDS = [replay]
