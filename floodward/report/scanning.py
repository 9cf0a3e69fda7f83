"""Gathers the report of `floodward scan`."""

from collections.abc import Callable, Collection
from pathlib import Path

from floodward.detect.blocks import DROP
from floodward.detect.explain import Explainer
from floodward.detect.model import Model
from floodward.engine import Engine
from floodward.report.page import MOST_LISTED, Section, write_page
from floodward.report.timeline import Timeline
from floodward.scan import Report, scan_file


class Recorder:
    def __init__(self, page: Path, model: Model) -> None:
        self._page = page
        self._explainer = Explainer(model)
        self._sections: list[Section] = []

    def scan_file(
        self, file: str, engine: Engine, on_progress: Callable[[int], None], web_ports: Collection[int]
    ) -> Report:
        timeline = Timeline()
        report = scan_file(
            file,
            engine,
            on_progress,
            web_ports,
            lambda packets, verdicts: timeline.add(packets["time"], verdicts == DROP),
        )
        listed = report.blocks[:MOST_LISTED]
        reasons = [self._explainer.explain(block.row) if block.row else None for block in listed]
        self._sections.append(Section(report, timeline, reasons))
        return report

    def write(self) -> None:
        write_page(self._page, "scan", self._sections)
