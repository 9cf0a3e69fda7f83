"""floodward blocks, explain, block, unblock, mistake and allow."""

import re
from collections.abc import Iterator
from pathlib import Path

import click

from floodward.cli.terminal import (
    any_state_dir_option,
    completing,
    json_option,
    print_json,
    print_table,
    say,
    site_at,
)
lazy from floodward.console import actions, allowing
lazy from floodward.console.shapes import Done, Explanation
lazy from floodward.console.site import Site
lazy from floodward.console.words import clock, ending, extent, sender_of

_SECONDS = {"": 1, "s": 1, "m": 60, "min": 60, "h": 3600, "d": 86400}


def _blocked(site: Site) -> Iterator[str | None]:
    for block in site.blocks:
        if block.is_current:
            yield from (block.id, block.name, block.source)


_complete_blocked = completing(_blocked)
_complete_id = completing(lambda site: (block.id for block in site.blocks))
_complete_device = completing(lambda site: (entry.name for view in site.current for entry in view.roster))
_complete_allowed = completing(lambda site: (one.entry for view in site.current for one in view.allowed))


def _duration(context: click.Context, parameter: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    parts = re.fullmatch(r"([0-9]{1,9}(?:\.[0-9]+)?) ?(|s|m|min|h|d)", text.strip().lower())
    if not parts or not float(parts[1]):
        raise click.BadParameter(f"{text!r} is no length of time: write 90s, 10m, 2h or 7d")
    return float(parts[1]) * _SECONDS[parts[2]]


def _report(done: Done, as_json: bool) -> None:
    if as_json:
        print_json(done)
    else:
        say(done.message)


def _warn_if_stopped(site: Site, state_dir: Path) -> None:
    if not site.running:
        say(f"No controller is running with {state_dir}: this is what the last one left.", err=True)


@click.command()
@click.option("--all", "ended_too", is_flag=True, help="List ended and lifted blocks too.")
@any_state_dir_option
@json_option
def blocks(ended_too: bool, state_dir: Path, as_json: bool) -> None:
    """List who is blocked, why, and until when."""
    site = site_at(state_dir)
    _warn_if_stopped(site, state_dir)
    chosen = [one for one in site.blocks if ended_too or one.is_current]
    if as_json:
        print_json(chosen)
        return
    if not chosen:
        say("Nothing is blocked." + " `--all` lists earlier blocks." * bool(site.blocks))
        return
    rows = [
        (
            one.id,
            sender_of(one),
            one.attack,
            one.target,
            "all" if one.scope == "sender" else "some",
            clock(one.since),
            clock(one.until) if one.until else "no end",
            None if one.dropped is None else f"{one.dropped:,}",
            one.state + ", a mistake" * one.mistake,
            " ".join(filter(None, [one.subdomain, one.port])) or None,
        )
        for one in chosen
    ]
    print_table(
        ("ID", "Sender", "Attack", "Target", "Stops", "Since", "Until", "Dropped", "State", "Where"), rows
    )
    say("\n`floodward explain ID` says why, and `floodward unblock ID` lifts one.")


@click.command()
@click.argument("block_id", metavar="ID", shell_complete=_complete_id)
@any_state_dir_option
@json_option
def explain(block_id: str, state_dir: Path, as_json: bool) -> None:
    """Say why a block was made. A name or address stands for that sender's latest block."""
    site = site_at(state_dir)
    _warn_if_stopped(site, state_dir)
    explained = site.explain(site.latest_block(block_id))
    if as_json:
        print_json(explained)
    else:
        _print_explanation(explained)


def _print_explanation(block: Explanation) -> None:
    is_manual = block.attack == "manual"
    against = f" against {block.target}" if block.target else ""
    evidence = block.evidence or (
        f"kept by subdomain {block.subdomain}" if block.subdomain else "no longer kept"
    )
    facts = {
        "Block": f"{block.id}, {block.state}" + ", marked as a mistake" * block.mistake,
        "Sender": sender_of(block) + (f" on {block.port}" if block.port else ""),
        "Subdomain": block.subdomain,
        "Attack": "none: it was blocked by hand" if is_manual else f"{block.attack}{against}",
        "Stops": extent(block),
        "Time": f"from {clock(block.since)} {ending(block.until)}",
        "Decided": not is_manual and f"{block.after_s:.3f} s after the attack's first packet",
        "Repeat": block.offences > 1 and f"number {block.offences} within a day",
        "Dropped": block.dropped is not None and f"{block.dropped:,} packets",
        "Evidence": block.evidence_packets and f"{block.evidence_packets:,} packets, {evidence}",
    }
    print_table(("", ""), [(label, fact) for label, fact in facts.items() if fact])
    if block.votes:
        say(f"\nThe votes of the model {block.model}:")
        print_table(
            ("Member", "Weight", "Vote"), [(one.member, f"{one.weight:.0%}", one.vote) for one in block.votes]
        )
    elif block.dropped is None and not is_manual:
        say(f"\nThe votes are known to subdomain {block.subdomain} and to the centre: give its --state-dir.")
    if block.features:
        say("\nWhat weighed most:")
        rows = [
            (one.name, one.value, one.ordinary, f"{one.weight:.0%}", one.meaning) for one in block.features
        ]
        print_table(("Feature", "Value", "Ordinary", "Weight", "Meaning"), rows)
    if block.is_current:
        wrong = f" If it was wrong: floodward mistake {block.id}" * bool(block.evidence_packets)
        say(f"\nTo lift it: floodward unblock {block.id}{'.' * bool(wrong)}{wrong}")


@click.command()
@click.argument("who", shell_complete=_complete_device)
@click.option(
    "--for",
    "seconds",
    metavar="TIME",
    callback=_duration,
    help="Such as 90s, 10m, 2h or 7d. Default: until lifted.",
)
@any_state_dir_option
@json_option
def block(who: str, seconds: float | None, state_dir: Path, as_json: bool) -> None:
    """Block a device, given by name, MAC or address, or an outside address."""
    _report(actions.block(site_at(state_dir), who, seconds), as_json)


@click.command()
@click.argument("who", metavar="ADDRESS-OR-NAME", shell_complete=_complete_blocked)
@any_state_dir_option
@json_option
def unblock(who: str, state_dir: Path, as_json: bool) -> None:
    """Lift a sender's blocks in every subdomain, and forget the evidence. A MAC or a block's ID works too."""
    _report(actions.unblock(site_at(state_dir), who), as_json)


@click.command()
@click.argument("block_id", metavar="ID", shell_complete=_complete_id)
@any_state_dir_option
@json_option
def mistake(block_id: str, state_dir: Path, as_json: bool) -> None:
    """Lift a wrong block, and save its evidence for the next training run."""
    site = site_at(state_dir)
    _report(actions.mistake(site, site.latest_block(block_id).id), as_json)


@click.command()
@click.argument("who", required=False, shell_complete=_complete_device)
@click.option("--remove", metavar="WHO", shell_complete=_complete_allowed, help="Take an entry off the list.")
@any_state_dir_option
@json_option
def allow(who: str | None, remove: str | None, state_dir: Path, as_json: bool) -> None:
    """Never block this name, MAC, address or network. Without WHO, list the entries.

    It lifts the blocks that it covers, and admits nobody.
    """
    if who is not None and remove is not None:
        raise click.UsageError("give either WHO or --remove WHO")
    site = site_at(state_dir)
    if who is not None or remove is not None:
        _report(
            allowing.allow(site, who) if who is not None else allowing.disallow(site, remove or ""), as_json
        )
        return
    _warn_if_stopped(site, state_dir)
    entries = list(dict.fromkeys(one for view in site.current for one in view.allowed))
    if as_json:
        print_json(entries)
    elif entries:
        rows = [
            (one.entry, "--allow" if one.by_flag else "command", one.subdomain or None) for one in entries
        ]
        print_table(("Never blocked", "Given by", "Subdomain"), rows)
    else:
        say("The list is empty: anyone may be blocked.")


COMMANDS = [blocks, explain, block, unblock, mistake, allow]
