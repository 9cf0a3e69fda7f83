"""What a row is given, and what it reports."""

from pathlib import Path
from typing import Literal

import msgspec


class Options(msgspec.Struct, frozen=True):
    quick: bool
    data: str  # the folder of the public data
    scratch: str  # an empty folder, removed after the row
    plot: str | None = None

    @property
    def folder(self) -> Path:
        return Path(self.scratch)

    def size[Size](self, full: Size, quick: Size) -> Size:
        return quick if self.quick else full


class Target(msgspec.Struct, frozen=True):
    of: Literal["ours", "ratio", "difference"]
    relation: Literal["<=", ">="]
    bound: float


class Result(msgspec.Struct, frozen=True):
    what: str
    unit: str = ""
    ours: float | None = None  # None if it could not be measured; the note says why
    peer: float | None = None
    peer_name: str = ""
    target: Target | None = None
    note: str = ""
    faults: list[str] = []  # checks that failed: the figure does not count

    @property
    def ratio(self) -> float | None:
        return self.ours / self.peer if self.ours is not None and self.peer else None

    @property
    def difference(self) -> float | None:
        return None if self.ours is None or self.peer is None else self.ours - self.peer

    @property
    def met(self) -> bool | None:
        if self.faults:
            return False
        if self.target is None or (value := getattr(self, self.target.of)) is None:
            return None
        return bool(
            value <= self.target.bound if self.target.relation == "<=" else value >= self.target.bound
        )


def failed(checks: dict[str, object]) -> list[str]:
    """The complaints whose condition holds."""
    return [complaint for complaint, holds in checks.items() if holds]
