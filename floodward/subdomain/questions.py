"""Packets that the switch asks about, and places where they can wait."""

import time
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from os_ken.lib import hub

from floodward.access.addresses import mac_bytes
from floodward.openflow import pipeline, probes
from floodward.openflow.pacing import Allowance
from floodward.openflow.switch import Switch
from floodward.packets import batch
from floodward.packets.headers import parse
from floodward.state import Place

_UDP_HEADER_SIZE = 8


class Question(NamedTuple):
    switch: Switch
    place: Place
    frame: bytes
    source_mac: str
    target_mac: str
    source: str
    target: str  # of a solicitation, the address that it asks for
    is_discovery: bool  # ARP or neighbour discovery
    advertised: str | None = None  # the target of a neighbour advertisement
    payload: bytes = b""  # of UDP

    @property
    def vlan(self) -> int:
        return probes.vlan_of(self.frame)

    def resume(self, table: int, target_mac: str | None = None) -> None:
        """Hand the packet back to the switch, which will not ask about it again."""
        frame = mac_bytes(target_mac) + self.frame[6:] if target_mac else self.frame
        self.switch.emit(frame, pipeline.second_try(table), self.place.port)


def read_question(switch: Switch, place: Place, frame: bytes) -> Question | None:
    """None unless the frame is well-formed IP or ARP."""
    packet = parse(batch.ethernet_frames([(0, frame)]))[0]
    if packet["kind"] not in (batch.IPV4, batch.IPV6, batch.ARP):
        return None
    icmpv6_type = int(packet["message_type"]) if packet["protocol"] == batch.ICMPV6 else None
    about = str(batch.address_from_halves(packet["about_high"], packet["about_low"]))
    is_udp = packet["protocol"] == batch.UDP and packet["transport_offset"]
    payload = frame[int(packet["transport_offset"]) + _UDP_HEADER_SIZE :][: packet["payload_size"]]
    target = "about" if icmpv6_type == batch.NEIGHBOUR_SOLICITATION else "dst"
    return Question(
        switch,
        place,
        frame,
        source_mac=frame[6:12].hex(":"),
        target_mac=frame[:6].hex(":"),
        source=str(batch.address_from_halves(packet["src_high"], packet["src_low"])),
        target=str(batch.address_from_halves(packet[f"{target}_high"], packet[f"{target}_low"])),
        is_discovery=bool(packet["kind"] == batch.ARP) or icmpv6_type in pipeline.NEIGHBOUR_DISCOVERY,
        advertised=about if icmpv6_type == batch.NEIGHBOUR_ADVERTISEMENT else None,
        payload=payload if is_udp else b"",
    )


class Turns:
    """A new sender costs as much as thousands of packets, so a port with many waits its turn."""

    AT_ONCE_PER_S, AT_ONCE_BURST = 20, 8
    MAX_WAITING = 512  # for each port

    def __init__(self, handle: Callable[[Question], None]) -> None:
        self._handle = handle
        self._paces: dict[tuple[int, int], Allowance] = {}
        self._lines: dict[tuple[int, int], deque[Question]] = {}
        self._is_serving = False

    def take(self, question: Question) -> None:
        port = question.place.switch, question.place.port
        pace = self._paces.setdefault(port, Allowance(self.AT_ONCE_PER_S, self.AT_ONCE_BURST))
        if port not in self._lines and pace.take():
            self._handle(question)
            return
        self._lines.setdefault(port, deque(maxlen=self.MAX_WAITING)).append(question)
        if not self._is_serving:
            self._is_serving = True
            hub.spawn(self._serve)

    def _serve(self) -> None:
        try:
            while self._lines:
                line = self._lines.pop(port := next(iter(self._lines)))
                question = line.popleft()
                if line:
                    self._lines[port] = line
                self._handle(question)
                hub.sleep(0)
        finally:
            self._is_serving = False


@dataclass
class _Bay:
    asked: float = float("-inf")
    questions: dict[bytes, tuple[float, Question]] = field(default_factory=dict)


class Parking:
    """Packets that wait, each for news of one MAC or address."""

    MAX_SUBJECTS = 1024
    MAX_PACKETS = 16  # for each subject
    WAIT_S = 1
    ASK_AGAIN_S = 0.2

    def __init__(self) -> None:
        self._bays: dict[str, _Bay] = {}

    def park(self, subject: str, question: Question) -> bool:
        """Returns whether it is time to ask about the subject."""
        now = time.monotonic()
        bay = self._bays[subject] = self._bays.pop(subject, _Bay())
        bay.questions[question.frame] = now, question  # two switches may ask about one frame
        if len(bay.questions) > self.MAX_PACKETS:
            del bay.questions[next(iter(bay.questions))]
        if len(self._bays) > self.MAX_SUBJECTS:
            del self._bays[next(iter(self._bays))]
        if now - bay.asked < self.ASK_AGAIN_S:
            return False
        bay.asked = now
        return True

    def collect(self, subject: str) -> list[Question]:
        if (bay := self._bays.pop(subject, None)) is None:
            return []
        oldest = time.monotonic() - self.WAIT_S
        return [question for parked, question in bay.questions.values() if parked > oldest]
