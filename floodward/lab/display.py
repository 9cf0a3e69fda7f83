"""The lab and its scorecards, for people."""

from rich.console import Group
from rich.table import Table
from rich.text import Text

from floodward.lab.network import Lab
from floodward.lab.replay import Result
from floodward.lab.scorecard import Outcome, Scorecard
from floodward.screen import table

_STYLE_OF_RESULT = {"stopped": "green", "limited": "yellow", "got through": "bold red"}


def verdict(good: bool, text: str) -> Text:
    return Text(text, "green" if good else "bold red")


def lab_table(lab: Lab) -> Table:
    rows = table("Subdomain", "Hub (MQTT, HTTP, DNS)", "Sensors")
    for subdomain, members in zip(lab.subdomains, lab.members, strict=True):
        hub = f"{members[0].name} {members[0].ip}" if members else ""
        rows.add_row(subdomain.name, hub, " ".join(device.name for device in members[1:]))
    return rows


def _attack_table(outcomes: list[Outcome]) -> Table:
    numbers = ("Time to block", "Sent", "Leaked")
    rows = table("Attack", "From", "Result", *numbers, numbers=numbers)
    for outcome in outcomes:
        result = Text(outcome.result, _STYLE_OF_RESULT[outcome.result])
        if not outcome.in_headers:
            result.append(" *", "dim")
        seconds = outcome.time_to_block_s
        delay = "" if seconds is None else f"{1000 * seconds:,.0f} ms" if outcome.leaked else "at once"
        rows.add_row(
            outcome.attack,
            outcome.source or "many",
            result,
            delay,
            f"{outcome.sent:,}",
            f"{outcome.leaked:,}",
        )
    if not all(outcome.in_headers for outcome in outcomes):
        rows.caption = "* This attack lies in the payload, which headers cannot express."
    return rows


def scorecard_view(card: Scorecard) -> Group:
    blocked = f"{len(card.healthy_blocked)} of {card.healthy_devices}"
    if card.healthy_blocked:
        blocked += f": {', '.join(card.healthy_blocked)}"
    delivered = f"{card.healthy_delivered:,} of {card.healthy_sent:,}"
    totals = Table.grid(padding=(0, 1), pad_edge=True)
    if card.attacks is None:
        totals.add_row("Devices blocked", blocked)
        totals.add_row("Packets delivered", delivered)
        return Group(totals, Text(" Name the attackers with --attacker ADDRESS to have this scored.", "dim"))
    stopped = verdict(card.stopped == len(card.attacks), f"{card.stopped} of {len(card.attacks)}")
    totals.add_row("Attacks stopped", stopped)
    totals.add_row("Attack packets leaked", f"{card.leaked:,} of {sum(one.sent for one in card.attacks):,}")
    totals.add_row("Healthy devices blocked", verdict(not card.healthy_blocked, blocked))
    totals.add_row("Healthy packets delivered", delivered)
    return Group(_attack_table(card.attacks), "", totals) if card.attacks else Group(totals)


def result_view(result: Result) -> Group:
    sent = (
        f"Sent {result.sent:,} packets in {result.seconds:.1f} s, none more than {result.late_s:.3f} s late."
    )
    if result.unasked:
        sent += f"\nAnswers left out, because their questions never arrived: {result.unasked:,}."
    return Group("", sent, "", scorecard_view(result.scorecard))
