"""Blocks and times, put into words."""

import time

from floodward.console.shapes import Block
from floodward.detect.blocks import match_words
from floodward.state import FOREVER


def clock(moment: float) -> str:
    then = time.localtime(moment)
    return time.strftime("%H:%M:%S" if then[:3] == time.localtime()[:3] else "%Y-%m-%d %H:%M:%S", then)


def sender_of(block: Block) -> str:
    if block.name:
        return f"{block.name} ({block.source or block.mac})"
    return block.source or block.mac or f"the crowd against {block.target}"


def ending(until: float | None) -> str:
    return f"until {clock(until)}" if until and until < FOREVER else "until it is lifted"


def extent(block: Block) -> str:
    """Which of the sender's packets the block stops."""
    if block.scope == "sender":
        return "everything"
    fields = ", ".join(match_words(block.match))
    return f"packets with {fields}" + " above a small rate" * (block.action == "limit")
