"""The switch's tables, and every rule in them. docs/pipeline.md follows a packet through."""

import time
from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import NamedTuple

from floodward.access.addresses import is_ipv6
from floodward.flows import meters
from floodward.flows.meters import Meter
from floodward.openflow import wire
from floodward.openflow.probes import CONTROLLER_MAC, PROBE_TYPE
from floodward.openflow.rules import TO_CONTROLLER, Action, Fields, Mark, Output, Rule, Visit
from floodward.packets.batch import (
    ACK,
    ARP_REQUEST,
    FIN,
    ICMP,
    ICMPV6,
    NEIGHBOUR_SOLICITATION,
    RST,
    SYN,
    TCP,
    UDP,
)

ADMIT, BLOCK, GATE, INSPECT, FORWARD, SEND_UP, ASK = range(7)

GATE_LIFETIME_S = 2
QUESTIONS = Meter(200, 200)  # from each port

# Metadata
_LANE = 0xFFFF
_IN_LANE = 1 << 16
_WAITS = 1 << 17  # this lane's held packets wait for their verdict
_HELD, _SIGNAL, _SAMPLE = (number << 18 for number in (1, 2, 3))
_CLASS = 3 << 18
_REASON_SHIFT = 20
_REASON = 7 << _REASON_SHIFT
_SECOND_TRY = 1 << 23  # the controller has seen this packet, so it must not be asked about again

ARP = {"eth_type": 0x0806}
IPV4 = {"eth_type": 0x0800}
IPV6 = {"eth_type": 0x86DD}
EAPOL = {"eth_type": 0x888E}
_ICMP = {**IPV4, "ip_proto": ICMP}
_ICMPV6 = {**IPV6, "ip_proto": ICMPV6}
_GROUP = {"eth_dst": ("01:00:00:00:00:00", "01:00:00:00:00:00")}
_ICMP_ERRORS = (3, 4, 5, 11, 12)
_ICMPV6_ERRORS = (1, 2, 3, 4)
NEIGHBOUR_DISCOVERY = range(133, 138)
_ARP_AND_DISCOVERY = [ARP, *({**_ICMPV6, "icmpv6_type": kind} for kind in NEIGHBOUR_DISCOVERY)]
_SOLICITATIONS = [{**ARP, "arp_op": ARP_REQUEST}, {**_ICMPV6, "icmpv6_type": NEIGHBOUR_SOLICITATION}]


class Reason(IntEnum):
    """Why the switch asks about a packet."""

    UNKNOWN_SENDER = 1
    UNKNOWN_TARGET = 2
    SOLICITATION = 3
    OUTSIDE_NEIGHBOUR = 4
    PROBE = 5
    LEASE_REQUEST = 6
    EAPOL = 7


def reason_in(metadata: int) -> Reason:
    return Reason((metadata & _REASON) >> _REASON_SHIFT)


def _ask(reason: Reason) -> tuple[Action, ...]:
    return Mark(reason << _REASON_SHIFT, _REASON), Visit(ASK)


def second_try(table: int) -> tuple[Action, ...]:
    return Mark(_SECOND_TRY, _SECOND_TRY), Visit(table)


class Lane(NamedTuple):
    """A sender with meters of its own: a device, an uplink or the backbone."""

    number: int
    origin: int
    waits: bool
    wide: bool = False

    def enter(self) -> Mark:
        return Mark(self.number | _IN_LANE | _WAITS * self.waits, (_SECOND_TRY << 1) - 1)


def asking() -> Iterator[Rule]:
    """What the switches of subdomains and of the centre have in common."""
    yield Rule(ADMIT, 90, {"eth_type": PROBE_TYPE}, _ask(Reason.PROBE))
    yield Rule(ASK, 20, {"metadata": (_SECOND_TRY, _SECOND_TRY)})
    yield Rule(ASK, 0, {})
    yield Rule(BLOCK, 0, {}, goto=GATE)
    yield Rule(GATE, 0, {}, goto=FORWARD)


def subdomain(monitor: bool) -> Iterator[Rule]:
    """The rules that do not depend on ports or devices, the last table first."""
    yield Rule(SEND_UP, 0, {})
    yield Rule(FORWARD, 90, {"metadata": (_HELD | _WAITS, _CLASS | _WAITS)}, goto=SEND_UP)
    yield Rule(FORWARD, 80, {"eth_dst": CONTROLLER_MAC})
    yield from _classes()
    yield from asking()
    yield Rule(ADMIT, 70, EAPOL, _ask(Reason.EAPOL))
    yield Rule(ADMIT, 0, {}, _refusal(monitor))


def backbone_switch() -> Iterator[Rule]:
    yield from asking()
    yield Rule(FORWARD, 0, {})
    yield Rule(ADMIT, 0, {})


def _refusal(monitor: bool) -> tuple[Action, ...]:
    return (Visit(FORWARD), *_ask(Reason.UNKNOWN_SENDER)) if monitor else _ask(Reason.UNKNOWN_SENDER)


def _classify(priority: int, match: Fields, kind: int, idle_s: int = 0) -> Rule:
    return Rule(INSPECT, priority, match, (Mark(kind, _CLASS),), goto=FORWARD, idle_s=idle_s)


def _classes() -> Iterator[Rule]:
    for network, icmp in ((IPV4, ICMP), (IPV6, ICMPV6)):
        tcp = {**network, "ip_proto": TCP}
        yield _classify(50, {**network, "ip_frag": (1, 1)}, _HELD)
        yield _classify(40, {**tcp, "tcp_flags": (SYN, SYN | ACK)}, _HELD)
        for flag in (SYN, FIN, RST):
            yield _classify(30, {**tcp, "tcp_flags": (flag, flag)}, _SIGNAL)
        for protocol in (UDP, icmp):
            yield _classify(10, {**network, "ip_proto": protocol}, _HELD)
    errors = [{**_ICMP, "icmpv4_type": kind} for kind in _ICMP_ERRORS]
    errors += [{**_ICMPV6, "icmpv6_type": kind} for kind in _ICMPV6_ERRORS]
    for match in errors + _ARP_AND_DISCOVERY:
        yield _classify(30, match, _SIGNAL)
    yield _classify(0, {}, _SAMPLE)


def settled(match: Fields) -> Rule:
    return _classify(20, match, _SAMPLE, meters.SETTLED_IDLE_S)


def gate() -> Rule:
    return Rule(
        GATE, 10, {"metadata": (_IN_LANE, _IN_LANE)}, goto=INSPECT, until=time.time() + GATE_LIFETIME_S
    )


def questions_from(port: int) -> Iterator[Rule]:
    # Probes have a meter of their own, or the storm in a loop would hide the probes that end it.
    for priority, match in ((15, {"eth_type": PROBE_TYPE}), (15, EAPOL), (10, {})):
        yield Rule(
            ASK,
            priority,
            {"in_port": port, **match},
            (TO_CONTROLLER,),
            meter=QUESTIONS,
            tag=wire.TAG_QUESTION,
        )


def _send_up(lane: Lane) -> Iterator[Rule]:
    held = wire.TAG_HELD | wire.TAG_WAITING * lane.waits
    for kind, meter, tag in (
        (_HELD, meters.HELD, held),
        (_SIGNAL, meters.SIGNALS, 0),
        (_SAMPLE, meters.SAMPLES, 0),
    ):
        yield Rule(
            SEND_UP,
            10,
            {"metadata": (lane.number | kind, _LANE | _CLASS)},
            (TO_CONTROLLER,),
            meter=Meter(2 * meter.packets_per_s, 4 * meter.burst) if lane.wide else meter,
            tag=wire.TAG_TRAFFIC | lane.origin | tag,
        )


def _sources(address: str) -> list[Fields]:
    if is_ipv6(address):
        return [{**IPV6, "ipv6_src": address}]
    return [{**IPV4, "ipv4_src": address}, {**ARP, "arp_spa": address}]


def device(lane: Lane, port: int, mac: str, addresses: Iterable[str]) -> Iterator[Rule]:
    yield from _send_up(lane)
    dhcp = {**IPV4, "ipv4_src": "0.0.0.0", "ip_proto": UDP, "udp_src": 68, "udp_dst": 67}
    actions = (lane.enter(), Visit(BLOCK), *_ask(Reason.LEASE_REQUEST))
    yield Rule(ADMIT, 50, {"in_port": port, "eth_src": mac, **dhcp}, actions)
    without_address = [
        {**ARP, "arp_spa": "0.0.0.0", "arp_op": ARP_REQUEST},
        {**_ICMPV6, "ipv6_src": "::", "icmpv6_type": NEIGHBOUR_SOLICITATION},
    ]
    for source in [*(source for address in addresses for source in _sources(address)), *without_address]:
        sender = {"arp_sha": mac} if "arp_spa" in source else {}
        yield Rule(
            ADMIT, 50, {"in_port": port, "eth_src": mac, **source, **sender}, (lane.enter(),), goto=BLOCK
        )


def edge(lane: Lane, port: int, learns_neighbours: bool) -> Iterator[Rule]:
    """An uplink or the backbone."""
    yield from _send_up(lane)
    for match in (IPV4, IPV6, ARP):
        yield Rule(ADMIT, 20, {"in_port": port, **match}, (lane.enter(),), goto=BLOCK)
    for match in _ARP_AND_DISCOVERY if learns_neighbours else ():
        actions = (lane.enter(), Visit(BLOCK), *_ask(Reason.OUTSIDE_NEIGHBOUR))
        yield Rule(ADMIT, 30, {"in_port": port, **match}, actions)


def not_from(uplink: int, mac: str, addresses: Iterable[str]) -> Iterator[Rule]:
    """Keep outsiders from posing as a device."""
    for source in [{"eth_src": mac}, *(source for address in addresses for source in _sources(address))]:
        yield Rule(ADMIT, 40, {"in_port": uplink, **source})


def trunk(port: int, in_tree: bool) -> Rule:
    return Rule(ADMIT, 80, {"in_port": port}, goto=FORWARD if in_tree else None, tag=wire.TAG_LINGERS)


def certified(port: int, mac: str) -> Rule:
    return Rule(ADMIT, 50, {"in_port": port, "eth_src": mac}, goto=BLOCK, tag=wire.TAG_LINGERS)


def block(match: Fields, until: float = 0, idle_s: int = 0) -> Rule:
    return Rule(BLOCK, 50, match, until=until, idle_s=idle_s)


def limit(match: Fields, until: float) -> Rule:
    return Rule(BLOCK, 40, match, goto=GATE, meter=meters.LIMIT, until=until)


def exemption(match: Fields, idle_s: int) -> Rule:
    return Rule(BLOCK, 30, match, goto=GATE, idle_s=idle_s)


def crowd(match: Fields, limited: bool, until: float) -> Rule:
    if limited:
        return Rule(BLOCK, 10, match, goto=GATE, meter=meters.LIMIT, until=until)
    return Rule(BLOCK, 20, match, until=until)


def route(mac: str, port: int, then: int | None = SEND_UP) -> Rule:
    return Rule(FORWARD, 50, {"eth_dst": mac}, (Output(port),), goto=then, tag=wire.TAG_LINGERS)


def flooding(
    everyone: Iterable[int], members: Iterable[int], default: Iterable[int], federated: bool
) -> Iterator[Rule]:
    """Where solicitations, other broadcast and multicast, and unicast to an unknown MAC go."""

    def outputs(ports: Iterable[int]) -> tuple[Action, ...]:
        return (*(Output(port) for port in sorted(ports)), Visit(SEND_UP))

    soliciting = outputs(everyone) + (_ask(Reason.SOLICITATION) if federated else ())
    for match in _SOLICITATIONS:
        yield Rule(FORWARD, 30, {**_GROUP, **match}, soliciting)
    yield Rule(FORWARD, 20, _GROUP, outputs(members))
    yield Rule(FORWARD, 0, {}, outputs(default) + _ask(Reason.UNKNOWN_TARGET))
