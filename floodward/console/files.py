"""The console's files in a state folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from floodward import home

EVE = "eve.json"
EVIDENCE = "evidence"
MISTAKES = "mistakes"
MAX_CAPTURES = 256  # of evidence; mistakes stay until they are deleted


def evidence_path(folder: Path, block_id: str) -> Path:
    return folder / EVIDENCE / f"{block_id}.pcap"


@contextmanager
def _private_draft(capture: Path) -> Iterator[Path]:
    """A capture may hold whatever the device sent in the clear. It gets its name once it is whole."""
    draft = capture.with_name(".draft")
    capture.parent.mkdir(0o700, exist_ok=True)
    draft.touch(0o600)
    yield draft
    for made in (capture.parent, draft):
        os.lchown(made, *home.owner_in(capture.parent.parent))
    draft.replace(capture)


@contextmanager
def new_evidence(capture: Path) -> Iterator[Path]:
    with _private_draft(capture) as draft:
        yield draft
    older = sorted(set(capture.parent.glob("*.pcap")) - {capture}, key=os.path.getmtime, reverse=True)
    for old in older[MAX_CAPTURES - 1 :]:
        old.unlink()


def keep_evidence(folder: Path, block_id: str, content: bytes) -> None:
    with new_evidence(evidence_path(folder, block_id)) as draft:
        draft.write_bytes(content)


def keep_mistake(folder: Path, block_id: str) -> None:
    content = evidence_path(folder, block_id).read_bytes()
    with _private_draft(folder / MISTAKES / f"{block_id}.pcap") as draft:
        draft.write_bytes(content)


def marked_mistakes(top: Path) -> list[Path]:
    """Of a lone controller and of named ones, even where a reset has removed the database."""
    return sorted([*top.glob(f"{MISTAKES}/*.pcap"), *top.glob(f"*/{MISTAKES}/*.pcap")])
