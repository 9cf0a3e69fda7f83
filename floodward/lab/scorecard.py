"""How a replay went, from what its receivers got.

A sender counts as cut off when its last packet was lost and is lost again when sent on a quiet network. So a
packet that an overloaded switch dropped neither stops an attack nor blocks a healthy device.
"""

from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from typing import Any, Literal

import numpy as np

from floodward.detect.blocks import Block
from floodward.kernel import Array
from floodward.lab.schedule import NOBODY, Attack, Schedule

# Sends frames again, and says which arrived.
Probe = Callable[[Sequence[bytes]], Array]

_TRIES = 2


@dataclass(frozen=True)
class Outcome:
    attack: str
    source: str | None  # None if there are several
    result: Literal["stopped", "limited", "got through"]
    sent: int
    leaked: int
    time_to_block_s: float | None  # from its first packet to the last that arrived
    in_headers: bool


@dataclass(frozen=True)
class Scorecard:
    attacks: list[Outcome] | None  # None if nobody said who attacks
    healthy_devices: int
    healthy_blocked: list[str]
    healthy_sent: int
    healthy_delivered: int

    @property
    def stopped(self) -> int:
        return sum(outcome.result != "got through" for outcome in self.attacks or ())

    @property
    def leaked(self) -> int:
        return sum(outcome.leaked for outcome in self.attacks or ())

    @property
    def passed(self) -> bool | None:
        if self.attacks is None:
            return None
        return self.stopped == len(self.attacks) and not self.healthy_blocked

    def as_json(self) -> dict[str, Any]:
        return asdict(self) | {"attacks_stopped": self.stopped, "leaked": self.leaked, "passed": self.passed}


class Judge:
    def __init__(
        self, schedule: Schedule, sent_at: Array, arrived: Array, blocks: list[Block], probe: Probe
    ) -> None:
        self._schedule, self._sent_at, self._arrived = schedule, sent_at, arrived
        self._blocks, self._probe = blocks, probe

    def scorecard(self) -> Scorecard:
        schedule = self._schedule
        attackers = {sender for attack in schedule.attacks or () for sender in attack.senders}
        sources = {block.source for block in self._blocks}
        on_record = {at for at, actor in enumerate(schedule.cast) if actor.known_as in sources}
        # Whether answers still reach an attacker is no measure of harm.
        healthy = np.isfinite(self._sent_at) & ~np.isin(schedule.senders, [NOBODY, *attackers])
        healthy &= ~np.isin(schedule.targets, [NOBODY, *attackers, *on_record])

        devices = {at for at, actor in enumerate(schedule.cast) if actor.subdomain is not None}
        positions = np.flatnonzero(healthy & np.isin(schedule.senders, list(devices)))
        last_packets = dict(zip(schedule.senders[positions].tolist(), positions.tolist(), strict=True))
        cut_off = schedule.senders[self._still_lost(list(last_packets.values()))].tolist()
        blocked = sorted(on_record - attackers | set(cut_off))
        return Scorecard(
            attacks=None if schedule.attacks is None else self._outcomes(schedule.attacks),
            healthy_devices=len((devices | on_record) - attackers),
            healthy_blocked=[str(schedule.cast[at].known_as) for at in blocked],
            healthy_sent=int(healthy.sum()),
            healthy_delivered=int(self._arrived[healthy].sum()),
        )

    def _still_lost(self, positions: list[int]) -> list[int]:
        for _ in range(_TRIES):
            arrived = self._probe([self._schedule.frames[position] for position in positions])
            positions = [position for position, came in zip(positions, arrived, strict=True) if not came]
        return positions

    def _streams(self, attack: Attack) -> list[Array]:
        """All its packets, and those to its main target, since a narrow rule leaves the others alone."""
        positions = np.flatnonzero(np.isin(self._schedule.senders, attack.senders))
        sent = positions[np.isfinite(self._sent_at[positions])]
        positions = sent if len(sent) else positions
        targets = self._schedule.targets[positions]
        if 2 * np.count_nonzero(targets == NOBODY) < len(targets):  # a controller may keep ARP to itself
            positions, targets = positions[targets != NOBODY], targets[targets != NOBODY]
        values, counts = np.unique(targets, return_counts=True)
        main = positions[targets == values[counts.argmax()]]
        return [positions, main] if len(positions) < 2 * len(main) < 2 * len(positions) else [positions]

    def _outcomes(self, attacks: list[Attack]) -> list[Outcome]:
        streams = [self._streams(attack) for attack in attacks]
        endings = {int(stream[-1]) for own in streams for stream in own if not self._arrived[stream[-1]]}
        cut = set(self._still_lost(sorted(endings)))
        return [self._outcome(attack, own, cut) for attack, own in zip(attacks, streams, strict=True)]

    def _outcome(self, attack: Attack, streams: list[Array], cut: set[int]) -> Outcome:
        stopped = [stream for stream in streams if stream[-1] in cut]
        stream = min(stopped, key=self._lasted) if stopped else streams[0]
        leaked = int(self._arrived[stream].sum())
        addresses = {self._schedule.cast[sender].known_as for sender in attack.senders}
        is_metered = any(b.action == "limit" and b.source in {None, *addresses} for b in self._blocks)
        is_limited = is_metered and 2 * leaked < len(stream)
        return Outcome(
            attack=attack.name,
            source=str(*addresses) if len(addresses) == 1 else None,
            result="stopped" if stopped else "limited" if is_limited else "got through",
            sent=len(stream),
            leaked=leaked,
            time_to_block_s=round(self._lasted(stream), 6) if stopped else None,
            in_headers=attack.in_headers,
        )

    def _lasted(self, stream: Array) -> float:
        delivered = stream[self._arrived[stream]]
        return float(self._sent_at[delivered[-1]] - self._sent_at[stream[0]]) if len(delivered) else 0.0
