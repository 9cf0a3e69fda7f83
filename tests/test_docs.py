"""The references name all that exists, and the pages' links lead somewhere."""

import re
from pathlib import Path

import click
import pytest

from floodward import config
from floodward.cli import main
from floodward.state.schema import TABLES

ROOT = Path(__file__).parent.parent
DOCS = ROOT / "docs"
PAGES = sorted([*ROOT.glob("*.md"), *DOCS.glob("*.md"), *ROOT.glob("models/*.md")])


def commands(command=main, name="floodward"):
    if not isinstance(command, click.Group):
        yield name, command
        return
    for word, inner in command.commands.items():
        yield from commands(inner, f"{name} {word}")


def prose(page):
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_every_command_and_option_is_listed():
    sections = dict(part.split("\n", 1) for part in (DOCS / "commands.md").read_text().split("\n## "))
    missing = [name for name, _ in commands() if name not in sections]
    for name, command in commands():
        listed = re.findall(r"--?[\w-]+", sections.get(name, ""))
        options = [one for one in command.params if isinstance(one, click.Option) and not one.hidden]
        missing += [f"{name} {flag}" for one in options for flag in one.opts if flag not in listed]
    assert missing == [], "run scripts/list-commands"


def test_every_setting_has_a_row():
    rows = re.findall(r"(?m)^\| (.*?) \|", (DOCS / "configuration.md").read_text())
    assert {option.name for option in config.OPTIONS} <= set(re.findall(r"`--([\w-]+)", " ".join(rows)))


def test_every_stored_table_is_described():
    assert set(TABLES.values()) <= set(re.findall(r"`(\w+)`", prose(DOCS / "state.md")))


def test_the_index_leads_to_every_page():
    index = (DOCS / "README.md").read_text()
    assert [page.name for page in DOCS.glob("*.md") if f"({page.name})" not in index] == ["README.md"]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    broken = []
    for path, anchor in re.findall(r"\]\((?!\w+:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            broken.append(f"{path}#{anchor}")
    assert broken == []
