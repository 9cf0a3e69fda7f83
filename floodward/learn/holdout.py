"""How the default recipe does on captures from a source that it has never seen."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from floodward.detect.model import Model, load_model
from floodward.engine import Engine
from floodward.errors import FloodwardError
from floodward.learn.captures import LabelledCapture, capture_examples
from floodward.learn.default import fit_default, synthetic_examples
from floodward.learn.examples import join
from floodward.learn.material import gather
from floodward.scan import scan_file


class Tally(NamedTuple):
    blocked_files: int
    connections: int
    flagged: int
    not_blocked: list[str]  # file names, of attack captures only


class Trial(NamedTuple):
    kind: str  # benign or attacks
    source: str
    files: int
    held_out: Tally
    paper: Tally


def _tally(model: Model, kind: str, files: list[Path]) -> Tally:
    reports = [scan_file(str(file), Engine(model, captured=True)) for file in files]
    return Tally(
        blocked_files=sum(bool(report.blocks) for report in reports),
        connections=sum(report.connections for report in reports),
        flagged=sum(report.flagged for report in reports),
        not_blocked=[Path(report.file).name for report in reports if kind == "attacks" and not report.blocks],
    )


def hold_out_each_source(data: Path, seed: int, scenes: int) -> Iterator[Trial]:
    files: dict[tuple[str, str], list[Path]] = {}
    for kind in ("benign", "attacks"):
        for file in sorted((data / "captures" / kind).glob("*/**/*.pcap*")):
            files.setdefault((kind, LabelledCapture(file).source), []).append(file)
    if not files:
        raise FloodwardError(f"{data} has no captures in captures/benign/SOURCE or captures/attacks/SOURCE.")
    material = gather([data], [])
    synthetic = synthetic_examples(material.record_files, seed, scenes)
    real = [(capture.source, capture_examples(capture, seed)) for capture in material.captures]
    paper = load_model("paper")
    for source in dict.fromkeys(source for _, source in files):
        model = fit_default(join([synthetic, *(rows for each, rows in real if each != source)]), seed)
        for (kind, each), own in files.items():
            if each == source:
                yield Trial(kind, source, len(own), _tally(model, kind, own), _tally(paper, kind, own))
