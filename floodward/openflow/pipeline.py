"""The switch's tables, and every rule in them. docs/pipeline.md follows a packet through."""

import time
from collections.abc import Iterable, Iterator, Mapping
from enum import IntEnum
from typing import NamedTuple

from floodward.access.addresses import is_ipv6
from floodward.flows import meters
from floodward.flows.meters import Meter
from floodward.openflow import wire
from floodward.openflow.probes import CONTROLLER_MAC, PROBE_TYPE
from floodward.openflow.rules import (
    TAGGED,
    TO_CONTROLLER,
    Action,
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
    NEIGHBOUR_ADVERTISEMENT,
    NEIGHBOUR_SOLICITATION,
    RST,
    SYN,
    TCP,
    UDP,
)

TABLE_NAMES = dict(enumerate(["ADMIT", "CHECK", "BLOCK", "GATE", "INSPECT", "FORWARD", "SEND_UP", "ASK"]))
ADMIT, CHECK, BLOCK, GATE, INSPECT, FORWARD, SEND_UP, ASK = TABLE_NAMES

GATE_LIFETIME_S = 2
QUESTIONS = Meter(200, 200)  # from each port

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
_SOLICITATION = {**_ICMPV6, "icmpv6_type": NEIGHBOUR_SOLICITATION}
_ADVERTISEMENT = {**_ICMPV6, "icmpv6_type": NEIGHBOUR_ADVERTISEMENT}
_NO_MAC = "00:00:00:00:00:00"  # what the switch reads where neighbour discovery names none
_NO_IPV4, _NO_IPV6 = {**IPV4, "ipv4_src": "0.0.0.0"}, {**IPV6, "ipv6_src": "::"}
_IGMP = 2
_GROUP_REPORTS_AND_ROUTER_SOLICITATION = (131, 132, 143, 133)
_DHCP_REQUEST = {**IPV4, "ip_proto": UDP, "udp_dst": 67}
_DHCP_ANSWER = {**IPV4, "ip_proto": UDP, "udp_dst": 68}
# DHCPv6 answers, router advertisements and redirects
_IPV6_SERVICE = [
    {**IPV6, "ip_proto": UDP, "udp_dst": 546},
    *({**_ICMPV6, "icmpv6_type": kind} for kind in (134, 137)),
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


def reason_in(metadata: int) -> Reason:
    return Reason((metadata & _REASON) >> _REASON_SHIFT)


def _ask(reason: Reason) -> tuple[Action, ...]:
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

    def enter(self) -> Mark:
        return Mark(self.number | _IN_LANE | _WAITS * self.waits | _CLIENT * self.is_client, _SECOND_TRY - 1)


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
    yield _lease_requests(monitor)
    yield from asking()
    yield from _checks(monitor)
    yield Rule(ADMIT, 70, EAPOL, _ask(Reason.EAPOL))
    yield Rule(ADMIT, 0, {}, _refusal(Reason.UNKNOWN_SENDER, monitor))


def backbone_switch() -> Iterator[Rule]:
    yield from asking()
    yield Rule(FORWARD, 0, {})
    yield Rule(ADMIT, 0, {})


def _refusal(reason: Reason | None, monitor: bool) -> tuple[Action, ...]:
    return (*(_ask(reason) if reason else ()), *([Visit(FORWARD)] if monitor else ()))


def _checks(monitor: bool) -> Iterator[Rule]:
    """What a device may not say, even from its own address, and what it may say without one."""
    match: Fields
    yield Rule(CHECK, 0, {}, goto=BLOCK)
    for match in (_NO_IPV4, _NO_IPV6):
        yield Rule(CHECK, 10, match, _refusal(None, monitor))
    for match in (
        {**_NO_IPV4, **_DHCP_REQUEST, "udp_src": 68},
        {**_NO_IPV4, "ip_proto": _IGMP},
        *({**_NO_IPV6, **_ICMPV6, "icmpv6_type": kind} for kind in _GROUP_REPORTS_AND_ROUTER_SOLICITATION),
    ):
        yield Rule(CHECK, 20, match, goto=BLOCK)
    for match in (_DHCP_ANSWER, *_IPV6_SERVICE):
        yield Rule(CHECK, 30, match, _refusal(Reason.UNTRUSTED_SERVER, monitor))
    for match in (_SOLICITATION, _ADVERTISEMENT):
        yield Rule(CHECK, 30, match, _refusal(Reason.UNKNOWN_SENDER, monitor))
    anonymous = {**_SOLICITATION, "ipv6_nd_sll": _NO_MAC}
    yield Rule(CHECK, 40, anonymous, goto=BLOCK)
    yield Rule(CHECK, 50, {**anonymous, **_NO_IPV6}, _ask(Reason.DUPLICATE_CHECK), goto=BLOCK)


def _lease_requests(monitor: bool) -> Rule:
    """Behind the gate, so that leases are still renewed while there is no controller."""
    match = {**_DHCP_REQUEST, "metadata": (_CLIENT, _CLIENT | _VETTED)}
    actions = (Mark(0, _SECOND_TRY), *_ask(Reason.LEASE_REQUEST), Mark(_HELD, _CLASS))
    return Rule(INSPECT, 45, match, actions, goto=FORWARD if monitor else None)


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


def _questions(priority: int, port: int, match: Fields) -> Rule:
    return Rule(
        ASK, priority, {"in_port": port, **match}, (TO_CONTROLLER,), meter=QUESTIONS, tag=wire.TAG_QUESTION
    )


def questions_from(port: int) -> Iterator[Rule]:
    # Probes have a meter of their own, or the storm in a loop would hide the probes that end it.
    for priority, match in ((15, {"eth_type": PROBE_TYPE}), (15, EAPOL), (10, {})):
        yield _questions(priority, port, match)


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


def device(lane: Lane, port: int, mac: str, addresses: Mapping[str, int], watched: bool) -> Iterator[Rule]:
    """`addresses` gives the VLAN tag that each is confined to, or 0."""
    yield from _send_up(lane)
    sender = {"eth_src": mac}
    for address in filter(is_ipv6, addresses):
        yield Rule(CHECK, 40, {**sender, **_SOLICITATION, "ipv6_nd_sll": mac}, goto=BLOCK)
        for named in (mac, _NO_MAC):
            own = {"ipv6_nd_target": address, "ipv6_nd_tll": named}
            yield Rule(CHECK, 40, {**sender, **_ADVERTISEMENT, **own}, goto=BLOCK)
    if not lane.is_client:
        yield Rule(CHECK, 40, {**sender, **_DHCP_ANSWER}, _ask(Reason.LEASE_ANSWER), goto=BLOCK)
        for match in _IPV6_SERVICE:
            yield Rule(CHECK, 40, {**sender, **match}, goto=BLOCK)
    sources: list[Fields] = [_NO_IPV4, _NO_IPV6, {**ARP, "arp_spa": "0.0.0.0", "arp_op": ARP_REQUEST}]
    for address, vlan in addresses.items():
        sources += [{**source, **(in_vlan(vlan) if vlan else {})} for source in _sources(address)]
    actions = (lane.enter(), *(_ask(Reason.SIGN_OF_LIFE) if watched else ()))
    for source in sources:
        inner = {"arp_sha": mac} if "arp_spa" in source else {}
        yield Rule(ADMIT, 50, {"in_port": port, **sender, **source, **inner}, actions, goto=CHECK)


def edge(lane: Lane, port: int, is_uplink: bool) -> Iterator[Rule]:
    """An uplink or the backbone."""
    yield from _send_up(lane)
    if is_uplink:
        yield _questions(15, port, _DHCP_ANSWER)
        reported = [(match, Reason.OUTSIDE_NEIGHBOUR) for match in _ARP_AND_DISCOVERY]
        for match, reason in [*reported, (_DHCP_ANSWER, Reason.LEASE_ANSWER)]:
            yield Rule(ADMIT, 30, {"in_port": port, **match}, (lane.enter(), *_ask(reason)), goto=BLOCK)
    for match in (IPV4, IPV6, ARP):
        yield Rule(ADMIT, 20, {"in_port": port, **match}, (lane.enter(),), goto=BLOCK)


def not_from(uplink: int, mac: str, addresses: Iterable[str]) -> Iterator[Rule]:
    """Keep outsiders from posing as a device."""
    poses: list[Fields] = [{"eth_src": mac}]
    for address in addresses:
        poses += _sources(address)
        if is_ipv6(address):
            poses.append({**_ADVERTISEMENT, "ipv6_nd_target": address})
    for pose in poses:
        yield Rule(ADMIT, 40, {"in_port": uplink, **pose})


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
    return Rule(BLOCK, 40, match, goto=GATE, meter=meters.LIMIT, until=until)


def exemption(match: Fields, idle_s: int) -> Rule:
    return Rule(BLOCK, 30, match, goto=GATE, idle_s=idle_s)


def crowd(match: Fields, limited: bool, until: float) -> Rule:
    if limited:
        return Rule(BLOCK, 10, match, goto=GATE, meter=meters.LIMIT, until=until)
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
    asked = _ask(Reason.SOLICITATION) if federated else ()
    kinds = [(30, {**_GROUP, **match}, everyone, asked) for match in _SOLICITATIONS]
    kinds += [(20, {**_GROUP}, members, ()), (0, {}, default, _ask(Reason.UNKNOWN_TARGET))]
    for priority, match, ports, question in kinds:
        actions = (*map(Output, sorted(ports - vlans.keys())), Visit(SEND_UP), *question)
        yield Rule(FORWARD, priority, match, actions)
        for vlan in set(vlans.values()):
            untagged = [Output(port) for port in sorted(ports) if vlans.get(port) == vlan]
            yield Rule(FORWARD, priority + 1, {**match, **in_vlan(vlan)}, (*actions, Untag(), *untagged))
