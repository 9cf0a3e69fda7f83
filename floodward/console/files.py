"""The console's files in a state folder."""

import os
from pathlib import Path

from floodward import home

EVE = "eve.json"
EVIDENCE = "evidence"
MISTAKES = "mistakes"


def evidence_path(folder: Path, block_id: str) -> Path:
    return folder / EVIDENCE / f"{block_id}.pcap"


def make_private(capture: Path) -> None:
    """A capture may hold whatever the device sent in the clear."""
    capture.parent.mkdir(0o700, exist_ok=True)
    capture.touch(0o600)
    for made in (capture.parent, capture):
        os.lchown(made, *home.owner_in(capture.parent.parent))


def keep_mistake(folder: Path, block_id: str) -> None:
    content, kept = evidence_path(folder, block_id).read_bytes(), folder / MISTAKES / f"{block_id}.pcap"
    make_private(kept)
    kept.write_bytes(content)
