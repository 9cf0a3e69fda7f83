"""Tables and progress bars. Rich takes a while to load, so commands import this lazily."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import Progress
from rich.table import Column, Table


def console(**options: Any) -> Console:
    """It prints brackets and colons as they are."""
    return Console(markup=False, emoji=False, highlight=False, **options)


def table(*headings: str, numbers: tuple[str, ...] = (), **options: Any) -> Table:
    columns = (
        Column(name, justify="right" if name in numbers else "left", overflow="fold") for name in headings
    )
    return Table(*columns, box=None, **options)


@contextmanager
def progress(description: str, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """A bar on standard error, if that is a terminal. What it yields takes the amount done."""
    status = console(stderr=True)
    with Progress(
        console=status,
        transient=True,
        refresh_per_second=4,
        redirect_stdout=sys.stdout.isatty(),  # or results meant for a file would join the bar
        disable=not status.is_terminal,
    ) as bar:
        task = bar.add_task(description, total=total)
        yield lambda done: bar.update(task, completed=done)
