"""The live engine over a capture file."""

import csv
from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from typing import Any, TextIO

import numpy as np

from floodward.detect.blocks import Block
from floodward.engine import Engine
from floodward.errors import FloodwardError
from floodward.flows.columns import KDD_COLUMNS
from floodward.flows.services import VOCABULARIES
from floodward.kernel import Array
from floodward.packets import batch
from floodward.packets.batch import Frames
from floodward.packets.capture import Capture, read_capture
from floodward.packets.headers import parse
from floodward.web.captures import CaptureInspector
from floodward.web.findings import Finding

_TRANSPORTS = [batch.TCP, batch.UDP, batch.ICMP, batch.ICMPV6]
_ROWS_AT_ONCE = 16384
_HUNDREDTHS = np.array([f"{hundredths / 100:.2f}" for hundredths in range(101)], object)


@dataclass
class Report:
    file: str
    packets: int = 0  # every record, skipped ones too
    connections: int = 0
    flagged: int = 0
    blocks: list[Block] = field(default_factory=list)
    http_requests: int = 0
    http_attacks: int = 0
    findings: list[Finding] = field(default_factory=list)  # the first of those attacks
    skipped: Counter[str] = field(default_factory=Counter)  # by reason
    cut_off: bool = False
    error: str | None = None  # why the file, or the rest of it, could not be read

    def as_json(self) -> dict[str, Any]:
        blocks, findings = list(map(_block_json, self.blocks)), list(map(vars, self.findings))
        return vars(self) | {"blocks": blocks, "findings": findings}


def _block_json(block: Block) -> dict[str, Any]:
    return {
        "source": None if block.source is None else str(block.source),
        "target": None if block.target is None else str(block.target),
        "attack": block.attack,
        "after_s": round(block.after_s, 6),
        "action": block.action,
        "match": block.match,
    }


def distinct(blocks: Iterable[Block]) -> list[Block]:
    """The first of each: an attack that outlasts its block is blocked again."""
    first: dict[object, Block] = {}
    for block in blocks:
        first.setdefault(
            (block.source, block.target, block.attack, block.action, *block.match.items()), block
        )
    return list(first.values())


def _parse_and_count(frames: Frames, skipped: Counter[str], web: CaptureInspector | None) -> Array:
    packets = parse(frames)
    codes = packets["kind"].astype(np.intp) << 8 | packets["protocol"]
    counts = np.bincount(codes, minlength=(batch.MALFORMED + 1) << 8).reshape(-1, 256)
    ip = counts[batch.IPV4] + counts[batch.IPV6]
    skipped += Counter(
        other_link_or_network=int(counts[batch.OTHER].sum()),
        other_transport=int(ip.sum() - ip[_TRANSPORTS].sum()),
        malformed=int(counts[batch.MALFORMED].sum()),
    )
    if web:
        web.inspect(frames, packets)
    return packets


def parsed_ahead(
    capture: Capture, skipped: Counter[str], web: CaptureInspector | None = None
) -> Iterator[Array]:
    """Batches of PACKET, with the records that nothing follows counted in `skipped`.

    A second thread reads the next batch, and shows it to `web`, while the caller works on this one.
    """
    batches = (_parse_and_count(frames, skipped, web) for frames in capture)
    packets = next(batches, None)  # in this thread, where Ctrl-C ends the wait for a silent pipe
    with ThreadPoolExecutor(1) as reader:
        while packets is not None:
            coming = reader.submit(next, batches, None)
            yield packets
            packets = coming.result()


def write_features(rows: Array, attacks: Array | None, file: TextIO) -> None:
    """CSV with a header. `attacks`, a flag for each row, becomes a last column of labels."""
    writer = csv.writer(file, lineterminator="\n")
    writer.writerow(KDD_COLUMNS if attacks is None else (*KDD_COLUMNS, "label"))
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        part = slice(start, start + _ROWS_AT_ONCE)
        columns = [_cells(name, values) for name, values in zip(KDD_COLUMNS, rows[part].T, strict=True)]
        if attacks is not None:
            columns.append(np.where(attacks[part], "attack", "normal").tolist())
        writer.writerows(zip(*columns, strict=True))


def _cells(name: str, values: Array) -> Any:
    if name.endswith("rate"):
        return _HUNDREDTHS[np.rint(values * 100).astype(int)].tolist()
    whole = values.astype(np.int64)
    return (np.array(VOCABULARIES[name], object)[whole] if name in VOCABULARIES else whole).tolist()


def scan_file(
    file: str,
    engine: Engine,
    on_progress: Callable[[int], None] = lambda _: None,
    web_ports: Collection[int] = (),
    on_verdicts: Callable[[Array, Array], None] = lambda packets, verdicts: None,
) -> Report:
    """Run a fresh engine over a capture. `on_progress` is told the bytes read so far."""
    report, capture = Report(file), read_capture(file)
    web = CaptureInspector(web_ports)
    try:
        for packets in parsed_ahead(capture, report.skipped, web):
            verdicts, blocks, _ = engine.process(packets)
            report.blocks += blocks
            on_verdicts(packets, verdicts)
            on_progress(capture.bytes_read)
    except FloodwardError as error:
        report.error = str(error)
    except OSError as error:
        report.error = f"{file}: {error.strerror}"
    if capture.damage and not report.error:
        report.error = f"{file}: {capture.problem}"
    report.packets, report.cut_off = capture.packets, capture.cut_off
    report.connections, report.flagged = int(engine.counts.connections), int(engine.counts.flagged)
    report.blocks = distinct(report.blocks)
    web.finish()
    report.http_requests, report.http_attacks, report.findings = web.requests, web.found, web.findings
    return report
