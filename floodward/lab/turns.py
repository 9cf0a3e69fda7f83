"""Turn-taking in replayed conversations.

A recording knows nothing of the lab's delays and blocks. Sent by the clock alone, answers would overtake
their questions, and a victim would go on answering a flood that no longer reaches it, like an attacker.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np

from floodward.kernel import Array
from floodward.packets.batch import ARP, ethernet_frames
from floodward.packets.headers import parse

PATIENCE_S = 0.05  # how long a frame waits for the one before it
NONE = -1
_AT_ONCE = 8192


class Conversations(NamedTuple):
    """For each frame, positions of others in its conversation, or NONE."""

    previous: list[int]
    cue: list[int]  # the latest from the other side
    is_answer: list[bool]  # from the side that did not speak first

    @classmethod
    def unrelated(cls, count: int) -> Conversations:
        return cls([NONE] * count, [NONE] * count, [False] * count)


def _ends(packets: Array) -> list[tuple[int, tuple[int, ...], tuple[int, ...]]]:
    # An ICMP error speaks for the destination of the packet that it quotes.
    is_error = packets["about_protocol"] != 0
    pairs = [
        ("about_protocol", "protocol"),
        ("about_high", "src_high"),
        ("about_low", "src_low"),
        ("about_dst_port", "src_port"),
        ("dst_high", "dst_high"),
        ("dst_low", "dst_low"),
        ("about_src_port", "dst_port"),
    ]
    columns = [np.where(is_error, packets[quoted], packets[own]).tolist() for quoted, own in pairs]
    return [(row[0], row[1:4], row[4:]) for row in zip(*columns, strict=True)]


def conversations_of(frames: Sequence[bytes]) -> Conversations:
    found = Conversations.unrelated(len(frames))
    latest: dict[object, int] = {}  # by direction
    for first in range(0, len(frames), _AT_ONCE):
        packets = parse(ethernet_frames((0, frame) for frame in frames[first : first + _AT_ONCE]))
        for position, (protocol, source, target), is_arp in zip(
            range(first, len(frames)), _ends(packets), (packets["kind"] == ARP).tolist(), strict=False
        ):
            if is_arp or source == target:
                continue
            own, other = (
                latest.get((protocol, source, target), NONE),
                latest.get((protocol, target, source), NONE),
            )
            found.previous[position], found.cue[position] = max(own, other), other
            found.is_answer[position] = found.is_answer[own] if own != NONE else other != NONE
            latest[protocol, source, target] = position
    return found


class Turns:
    """Sends each frame once it is due and its cue has arrived.

    When its patience ends, a frame of the side that spoke first goes anyway. An answer steps aside, and
    goes only if its cue still arrives.
    """

    def __init__(self, conversations: Conversations, send: Callable[[int], None]) -> None:
        self._previous, self._cue, self._is_answer = conversations
        self._send = send
        self._waiting: dict[int, int] = {}  # by the frame before it
        self._aside: defaultdict[int, list[int]] = defaultdict(list)  # by cue
        # Each has one more entry than there are frames, which NONE reads.
        self._passed = [False] * len(self._cue) + [True]
        self._heard = self._passed.copy()
        self._unsent: set[int] = set()

    def due(self, position: int) -> None:
        self._waiting[self._previous[position]] = position
        self._advance(self._previous[position])

    def arrived(self, position: int) -> None:
        self._heard[position] = True
        for answer in self._aside.pop(position, ()):
            self._unsent.remove(answer)
            self._send(answer)
        self._advance(position)

    def overdue(self, position: int) -> None:
        """Call this for every frame, in order."""
        if not self._passed[position]:
            self._pass(self._waiting.pop(self._previous[position]))
            self._advance(position)

    def _advance(self, before: int) -> None:
        while before in self._waiting and self._passed[before]:
            cue = self._cue[self._waiting[before]]
            if cue == before and not (self._heard[cue] or cue in self._unsent):
                return
            before = self._waiting.pop(before)
            self._pass(before)

    def _pass(self, position: int) -> None:
        self._passed[position] = True
        cue = self._cue[position]
        if self._is_answer[position] and not self._heard[cue]:
            self._aside[cue].append(position)
            self._unsent.add(position)
        else:
            self._send(position)
