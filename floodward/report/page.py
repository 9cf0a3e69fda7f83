"""One HTML file that needs no other and runs no script."""

from collections.abc import Sequence
from importlib import metadata
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import jinja2

from floodward import home
from floodward.detect.blocks import match_words
from floodward.detect.explain import Explanation
from floodward.report.chart import Chart
from floodward.report.timeline import Timeline
from floodward.scan import Report
from floodward.state import Case

MOST_LISTED = 100  # of one file's blocks, and of its findings


class Section(NamedTuple):
    """What happened in one file."""

    report: Report
    timeline: Timeline
    reasons: Sequence[Explanation | Case | None] = ()  # for the first blocks, in their order
    scorecard: dict[str, Any] | None = None  # of a replay


def _figure(value: float | str) -> str:
    if isinstance(value, str):
        return value
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def _duration(seconds: float) -> str:
    return f"{_figure(1000 * seconds)} ms" if seconds < 1 else f"{_figure(seconds)} s"


def write_page(path: Path, command: str, sections: Sequence[Section]) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("floodward", "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(figure=_figure, duration=_duration, unquote=unquote, match_words=match_words)
    page = environment.get_template("report/page.html").render(
        command=command,
        sections=[(section, Chart(section.timeline)) for section in sections],
        most=MOST_LISTED,
        version=metadata.version("floodward"),
    )
    # A file's name need not be valid text.
    path.write_text(page, encoding="utf-8", errors="backslashreplace")
    home.give_to_caller(path)
