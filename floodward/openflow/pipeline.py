"""The switch's tables, and their rules but those in entry.py. docs/pipeline.md follows a packet through."""

import time
from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from enum import IntEnum
from typing import NamedTuple

from floodward.flows import meters
from floodward.flows.meters import Meter
from floodward.openflow import wire
from floodward.openflow.probes import CONTROLLER_MAC, PROBE_TYPE
from floodward.openflow.rules import (
    TAGGED,
    TO_CONTROLLER,
    Action,
    Aside,
    BitMeter,
    Fields,
    Mark,
    Output,
    Rule,
    Tag,
    Untag,
    Visit,
    in_vlan,
)
from floodward.packets.batch import (
    ACK,
    ARP_REQUEST,
    FIN,
    ICMP,
    ICMPV6,
    IGMP,
    NEIGHBOUR_ADVERTISEMENT,
    NEIGHBOUR_SOLICITATION,
    RELAYED,
    RST,
    SYN,
    TCP,
    UDP,
    UNREACHABLE,
)

TABLE_NAMES = dict(
    enumerate(["ADMIT", "CHECK", "BLOCK", "GATE", "INSPECT", "FORWARD", "SEND_UP", "ASK", "WEB"])
)
ADMIT, CHECK, BLOCK, GATE, INSPECT, FORWARD, SEND_UP, ASK, WEB = TABLE_NAMES

GATE_LIFETIME_S = 2
QUESTIONS = Meter(200, 200)  # from each port
WEB_SEGMENTS = Meter(20_000, 4000)  # from each lane: about 230 Mbit/s, which leaves the switch time
_JUMBO_FRAME_BITS = 9216 * 8

# Metadata
_LANE = 0xFFFF
_IN_LANE = 1 << 16
_WAITS = 1 << 17  # this lane's held packets wait for their verdict
_HELD, _SIGNAL, _SAMPLE = (number << 18 for number in (1, 2, 3))
_CLASS = 3 << 18
_REASON_SHIFT = 20
_REASON = 15 << _REASON_SHIFT
_CLIENT = 1 << 24  # this lane's DHCP requests go to the controller first
_SECOND_TRY = 1 << 25  # the controller has seen this packet, so it must not be asked about again
_VETTED = 1 << 26  # a DHCP request that the controller has let go on
_TO_WEB = 1 << 27  # a segment to a web port, on its way to HTTP inspection
_JUDGED = 1 << 28  # and on its way back
_COUNTED = 1 << 29  # a sample that has passed its meter of packets
_UNJUDGED = {"metadata": (0, _JUDGED)}  # so that a limit counts no segment twice
ADMITTED = Mark(0, _SECOND_TRY)  # the switch may still ask about its target

ARP = {"eth_type": 0x0806}
IPV4 = {"eth_type": 0x0800}
IPV6 = {"eth_type": 0x86DD}
EAPOL = {"eth_type": 0x888E}
_ICMP = {**IPV4, "ip_proto": ICMP}
IN_ICMPV6 = {**IPV6, "ip_proto": ICMPV6}
_GROUP = {"eth_dst": ("01:00:00:00:00:00", "01:00:00:00:00:00")}
_ICMP_ERRORS = (3, 4, 5, 11, 12)
_ICMPV6_ERRORS = (1, 2, 3, 4)
NEIGHBOUR_DISCOVERY = range(133, 138)
ARP_AND_DISCOVERY = [ARP, *({**IN_ICMPV6, "icmpv6_type": kind} for kind in NEIGHBOUR_DISCOVERY)]
SOLICITATION = {**IN_ICMPV6, "icmpv6_type": NEIGHBOUR_SOLICITATION}
_SOLICITATIONS = [{**ARP, "arp_op": ARP_REQUEST}, SOLICITATION]
DHCP_REQUEST = {**IPV4, "ip_proto": UDP, "udp_dst": 67}
DHCP_ANSWER = {**IPV4, "ip_proto": UDP, "udp_dst": 68}
DHCPV6_ANSWER = {**IPV6, "ip_proto": UDP, "udp_dst": 546}
_TOO_BIG, _ROUTER_ADVERTISEMENT = 2, 134
_UPKEEP_TYPES = (_TOO_BIG, _ROUTER_ADVERTISEMENT, NEIGHBOUR_SOLICITATION, NEIGHBOUR_ADVERTISEMENT)
_LINK_UPKEEP = [
    {**DHCP_ANSWER, "udp_src": 67},
    {**DHCPV6_ANSWER, "udp_src": 547},
    {**_ICMP, "icmpv4_type": UNREACHABLE, "icmpv4_code": 4},  # fragmentation needed
    *({**IN_ICMPV6, "icmpv6_type": kind} for kind in _UPKEEP_TYPES),
]


class Reason(IntEnum):
    """Why the switch asks about a packet."""

    UNKNOWN_SENDER = 1
    UNKNOWN_TARGET = 2
    SOLICITATION = 3
    OUTSIDE_NEIGHBOUR = 4
    PROBE = 5
    LEASE_REQUEST = 6
    EAPOL = 7
    LEASE_ANSWER = 8
    UNTRUSTED_SERVER = 9
    DUPLICATE_CHECK = 10
    SIGN_OF_LIFE = 11
    POSSIBLE_LOOP = 12


def reason_in(metadata: int) -> Reason:
    return Reason((metadata & _REASON) >> _REASON_SHIFT)


def ask(reason: Reason) -> tuple[Action, ...]:
    return Mark(reason << _REASON_SHIFT, _REASON), Visit(ASK)


def second_try(table: int) -> tuple[Action, ...]:
    return Mark(_SECOND_TRY, _SECOND_TRY), Visit(table)


def vetted() -> tuple[Action, ...]:
    return Mark(_VETTED, _VETTED), Visit(ADMIT)


class Lane(NamedTuple):
    """A sender with meters of its own: a device, an uplink or the backbone."""

    number: int
    origin: int
    waits: bool
    wide: bool = False
    is_client: bool = False  # of DHCP, and not trusted to serve it

    @property
    def is_inspected(self) -> bool:
        """HTTP from the backbone has been judged in its own subdomain."""
        return not (self.wide and self.origin == RELAYED)

    def share(self, meter: Meter) -> Meter:
        return Meter(2 * meter.packets_per_s, 4 * meter.burst) if self.wide else meter

    def enter(self) -> Mark:
        return Mark(self.number | _IN_LANE | _WAITS * self.waits | _CLIENT * self.is_client, _SECOND_TRY - 1)


def asking() -> Iterator[Rule]:
    """What the switches of subdomains and of the centre have in common."""
    yield Rule(ADMIT, 90, {"eth_type": PROBE_TYPE}, ask(Reason.PROBE))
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
    yield _lease_requests(monitor)
    yield from asking()


def web(ports: Collection[int]) -> Iterator[Rule]:
    """Holding segments to web ports, and taking them back."""
    yield Rule(WEB, 0, {})
    # A segment that has been judged is admitted again, so that a block made meanwhile stops it.
    yield Rule(WEB, 30, {"metadata": (0, _IN_LANE)}, (Mark(_JUDGED, _JUDGED), Visit(ADMIT)))
    yield Rule(GATE, 30, {"metadata": (_JUDGED, _JUDGED)}, (Mark(0, _SECOND_TRY - 1),), goto=FORWARD)
    yield Rule(FORWARD, 89, {"metadata": (_TO_WEB | _WAITS, _TO_WEB | _WAITS)}, goto=SEND_UP)
    for network in (IPV4, IPV6):
        tcp = {**network, "ip_proto": TCP}
        # The engine holds these, and hands on what it lets pass. So with fragments, which match no port.
        yield Rule(WEB, 20, {**tcp, "tcp_flags": (SYN, SYN | ACK)})
        for port in ports:
            yield Rule(WEB, 10, {**tcp, "tcp_dst": port}, (Mark(_TO_WEB, _TO_WEB),))


def backbone_switch() -> Iterator[Rule]:
    yield from asking()
    yield Rule(FORWARD, 0, {})
    yield Rule(ADMIT, 0, {})


def _lease_requests(monitor: bool) -> Rule:
    """Behind the gate, so that leases are still renewed while there is no controller."""
    match = {**DHCP_REQUEST, "metadata": (_CLIENT, _CLIENT | _VETTED)}
    actions = (*ask(Reason.LEASE_REQUEST), Mark(_HELD, _CLASS))
    return Rule(INSPECT, 45, match, actions, goto=FORWARD if monitor else None)


def _classify(priority: int, match: Fields, kind: int, idle_s: int = 0) -> Rule:
    return Rule(INSPECT, priority, match, (Mark(kind, _CLASS),), goto=FORWARD, idle_s=idle_s)


def _classes() -> Iterator[Rule]:
    for network in (IPV4, IPV6):
        tcp = {**network, "ip_proto": TCP}
        yield _classify(50, {**network, "ip_frag": (1, 1)}, _HELD)
        yield _classify(40, {**tcp, "tcp_flags": (SYN, SYN | ACK)}, _HELD)
        for flag in (SYN, FIN, RST):
            yield _classify(30, {**tcp, "tcp_flags": (flag, flag)}, _SIGNAL)
        for protocol in (TCP, IGMP):
            yield _classify(15, {**network, "ip_proto": protocol}, _SAMPLE)
        yield _classify(10, network, _HELD)
    errors = [{**_ICMP, "icmpv4_type": kind} for kind in _ICMP_ERRORS]
    errors += [{**IN_ICMPV6, "icmpv6_type": kind} for kind in _ICMPV6_ERRORS]
    for match in errors + ARP_AND_DISCOVERY:
        yield _classify(30, match, _SIGNAL)
    yield _classify(0, {}, _SAMPLE)


def settled(match: Fields) -> Rule:
    return _classify(20, match, _SAMPLE, meters.SETTLED_IDLE_S)


def gate() -> Rule:
    return Rule(
        GATE, 10, {"metadata": (_IN_LANE, _IN_LANE)}, goto=INSPECT, until=time.time() + GATE_LIFETIME_S
    )


def web_gate() -> Rule:
    """Above the gate, for as long as the HTTP worker answers."""
    return replace(gate(), priority=20, actions=(Visit(WEB),))


def questions(priority: int, port: int, match: Fields) -> Rule:
    return Rule(
        ASK, priority, {"in_port": port, **match}, (TO_CONTROLLER,), meter=QUESTIONS, tag=wire.TAG_QUESTION
    )


def questions_from(port: int) -> Iterator[Rule]:
    # Probes have a meter of their own, or the storm in a loop would hide the probes that end it.
    for priority, match in ((15, {"eth_type": PROBE_TYPE}), (15, EAPOL), (10, {})):
        yield questions(priority, port, match)


def send_up(lane: Lane) -> Iterator[Rule]:
    held = wire.TAG_HELD | wire.TAG_WAITING * lane.waits | wire.TAG_INSPECTED * lane.is_inspected
    if lane.is_inspected:
        # A meter ends the path of what it drops, so the wide one comes first, and then the engine's.
        yield Rule(
            SEND_UP,
            20,
            {"metadata": (lane.number | _TO_WEB, _LANE | _TO_WEB)},
            (TO_CONTROLLER, Mark(0, _TO_WEB), Visit(SEND_UP)),
            meter=WEB_SEGMENTS,
            tag=held,
        )
    # The kernel meters an offloaded run of segments as one packet, and then sends up each of them.
    samples = lane.share(meters.SAMPLES)
    sample_bits = BitMeter(*(packets * _JUMBO_FRAME_BITS // 1000 for packets in samples))
    for kind, meter, actions, tag in (
        (_HELD, lane.share(meters.HELD), (TO_CONTROLLER,), held),
        (_SIGNAL, lane.share(meters.SIGNALS), (TO_CONTROLLER,), 0),
        (_SAMPLE | _COUNTED, sample_bits, (TO_CONTROLLER,), 0),
        (_SAMPLE, samples, (Mark(_COUNTED, _COUNTED), Visit(SEND_UP)), 0),
    ):
        match = {"metadata": (lane.number | kind, _LANE | _CLASS | _COUNTED)}
        yield Rule(SEND_UP, 10, match, actions, meter=meter, tag=wire.TAG_TRAFFIC | lane.origin | tag)


def vlan_port(port: int, vlan: int) -> Iterator[Rule]:
    """The tag goes on last, so that a held packet comes back as it arrived."""
    yield Rule(FORWARD, 85, {"in_port": port, **in_vlan(0)}, (Tag(vlan), Visit(FORWARD)))
    yield Rule(ADMIT, 65, {"in_port": port, **TAGGED})


def trunk(port: int, in_tree: bool) -> Rule:
    return Rule(ADMIT, 80, {"in_port": port}, goto=FORWARD if in_tree else None, tag=wire.TAG_LINGERS)


def certified(port: int, mac: str) -> Rule:
    return Rule(ADMIT, 50, {"in_port": port, "eth_src": mac}, goto=BLOCK, tag=wire.TAG_LINGERS)


def block(match: Fields, until: float = 0, idle_s: int = 0) -> Rule:
    return Rule(BLOCK, 50, match, until=until, idle_s=idle_s)


def limit(match: Fields, until: float) -> Rule:
    return Rule(BLOCK, 40, {**match, **_UNJUDGED}, goto=GATE, meter=meters.LIMIT, until=until)


def reply(match: Fields, idle_s: int = 0) -> Rule:
    """The answers in a connection that a device has opened. Its brief rule and its lasting one are two."""
    return Rule(BLOCK, 31 if idle_s else 30, match, goto=GATE, idle_s=idle_s)


def outsider(match: Fields, until: float) -> Iterator[Rule]:
    """A block on an address that may have been forged. Devices keep their leases and their router."""
    yield Rule(BLOCK, 25, match, until=until)
    for upkeep in _LINK_UPKEEP:
        if "ip_frag" not in match and all(match.get(field, one) == one for field, one in upkeep.items()):
            yield limit({**match, **upkeep}, until)


def client(match: Fields, idle_s: int) -> Rule:
    """A known client of a crowd's victim."""
    return Rule(BLOCK, 22, match, goto=GATE, idle_s=idle_s)


def crowd(match: Fields, limited: bool, until: float) -> Rule:
    if limited:
        return Rule(BLOCK, 10, {**match, **_UNJUDGED}, goto=GATE, meter=meters.LIMIT, until=until)
    return Rule(BLOCK, 20, match, until=until)


def route(mac: str, port: int, then: int | None = SEND_UP) -> Rule:
    return Rule(FORWARD, 50, {"eth_dst": mac}, (Output(port),), goto=then, tag=wire.TAG_LINGERS)


def vlan_route(mac: str, port: int, vlan: int) -> Iterator[Rule]:
    """To an untagged port."""
    match = {"eth_dst": mac, **in_vlan(vlan)}
    yield Rule(FORWARD, 55, match, (Untag(), Output(port)), goto=SEND_UP, tag=wire.TAG_LINGERS)
    yield Rule(FORWARD, 50, {"eth_dst": mac}, goto=SEND_UP, tag=wire.TAG_LINGERS)


def flooding(
    everyone: set[int], members: set[int], default: set[int], vlans: Mapping[int, int], federated: bool
) -> Iterator[Rule]:
    """Where solicitations, other broadcast and multicast, and unicast to an unknown MAC go.

    `vlans` gives the VLAN of each untagged port. All other ports carry every VLAN.
    """
    asked = ask(Reason.SOLICITATION) if federated else ()
    kinds = [(30, {**_GROUP, **match}, everyone, asked) for match in _SOLICITATIONS]
    kinds += [(20, {**_GROUP}, members, ()), (0, {}, default, ask(Reason.UNKNOWN_TARGET))]
    for priority, match, ports, question in kinds:
        tagged = [Output(port) for port in sorted(ports - vlans.keys())]
        metered = (Visit(SEND_UP), *question)  # after every output, which a meter would cut short
        yield Rule(FORWARD, priority, match, (*tagged, *metered))
        for vlan in set(vlans.values()):
            untagged = Aside((Untag(), *(Output(port) for port in sorted(ports) if vlans.get(port) == vlan)))
            yield Rule(FORWARD, priority + 1, {**match, **in_vlan(vlan)}, (*tagged, untagged, *metered))
