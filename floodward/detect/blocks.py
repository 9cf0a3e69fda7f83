"""What the engine decides: a verdict on each held packet, and blocks."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from floodward.packets.batch import Address

PASS = 0
DROP = 1
DEFER = 2  # send it after meters.DEFER_S, unless a block has come by then
SETTLE = 3  # send it, and leave this direction of its UDP or ICMP flow to the switch

Policy = Literal["evidence", "paper"]
Scope = Literal["sender", "flow", "crowd"]
Match = dict[str, int | str | tuple[int, int]]


@dataclass(frozen=True)
class Block:
    """Traffic to stop.

    `sender` stops all that the source sends, `flow` one kind of its traffic to one target, and `crowd` what a
    flood from many outside sources has in common.
    """

    scope: Scope
    attack: str
    action: Literal["drop", "limit"]
    source: Address | None  # None for a crowd
    source_mac: str  # of the packet that decided it
    origin: int  # of that packet
    target: Address | None  # None for a sweep
    match: Match  # OpenFlow fields, as OFPMatch takes them
    time: float
    after_s: float  # since the attack's first packet
    spared: tuple[Address, ...] = ()  # sources that a crowd's limit does not apply to
    # The features at the deciding vote, as float32 in COLUMNS order.
    row: bytes = field(default=b"", repr=False)


def match_words(match: Mapping[str, Any]) -> list[str]:
    """Each field as FIELD=VALUE, or FIELD=VALUE/MASK. The addresses' names already say the EtherType."""
    return [
        f"{name}={'/'.join(map(str, value)) if isinstance(value, tuple | list) else value}"
        for name, value in match.items()
        if name != "eth_type"
    ]
