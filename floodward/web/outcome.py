"""What becomes of a batch of segments."""

from dataclasses import dataclass, field
from typing import NamedTuple

from floodward.web.findings import Finding
from floodward.web.segments import Segment


class Reset(NamedTuple):
    segment: Segment  # from the client
    for_client: bytes
    for_server: list[bytes]


@dataclass
class Outcome:
    """A waiting frame that is not named here is dropped, or is a fragment that waits for the others."""

    released: list[Segment] = field(default_factory=list)
    postponed: list[Segment] = field(default_factory=list)  # to be given again, before their client's others
    resets: list[Reset] = field(default_factory=list)
    findings: list[tuple[Finding, bool]] = field(default_factory=list)  # and whether it was stopped
    requests: int = 0
    past_limits: int = 0  # segments dropped and connections forgotten
