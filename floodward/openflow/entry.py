"""The rules that let a sender's packets in: the ADMIT and CHECK tables of a subdomain's switch."""

import time
from collections.abc import Iterable, Iterator, Mapping

from floodward.access.addresses import is_ipv6
from floodward.openflow.pipeline import (
    ADMIT,
    ADMITTED,
    ARP,
    ARP_AND_DISCOVERY,
    BLOCK,
    CHECK,
    DHCP_ANSWER,
    DHCP_REQUEST,
    DHCPV6_ANSWER,
    EAPOL,
    FORWARD,
    IN_ICMPV6,
    IPV4,
    IPV6,
    SOLICITATION,
    Lane,
    Reason,
    ask,
    questions,
    second_try,
    send_up,
)
from floodward.openflow.rules import Action, Aside, Fields, Rule, in_vlan
from floodward.packets.batch import ARP_REQUEST, IGMP, NEIGHBOUR_ADVERTISEMENT

_ADVERTISEMENT = {**IN_ICMPV6, "icmpv6_type": NEIGHBOUR_ADVERTISEMENT}
# Without the code, older kernel datapaths cache a rule for all targets and MACs alike.
_VALID_SOLICITATION, _VALID_ADVERTISEMENT = (
    {**kind, "icmpv6_code": 0} for kind in (SOLICITATION, _ADVERTISEMENT)
)
_NO_MAC = "00:00:00:00:00:00"  # what the switch reads where neighbour discovery names none
_NO_IPV4, _NO_IPV6 = {**IPV4, "ipv4_src": "0.0.0.0"}, {**IPV6, "ipv6_src": "::"}
_LOOP_GUARD_S = 5
_GROUP_REPORTS_AND_ROUTER_SOLICITATION = (131, 132, 143, 133)
# DHCPv6 answers, router advertisements and redirects
_IPV6_SERVICE = [DHCPV6_ANSWER, *({**IN_ICMPV6, "icmpv6_type": kind} for kind in (134, 137))]


def base(monitor: bool) -> Iterator[Rule]:
    """The rules that do not depend on ports or devices."""
    yield from _checks(monitor)
    yield Rule(ADMIT, 70, EAPOL, ask(Reason.EAPOL))
    yield Rule(ADMIT, 0, {}, _refusal(Reason.UNKNOWN_SENDER, monitor))


def loop_guard() -> Rule:
    """Monitor mode forwards any sender, so a ring of switches would storm until its trunks are found."""
    return Rule(ADMIT, 1, {}, ask(Reason.POSSIBLE_LOOP), until=time.time() + _LOOP_GUARD_S)


def _refusal(reason: Reason | None, monitor: bool) -> tuple[Action, ...]:
    # The question comes last, or its meter would drop what monitor mode must forward.
    return (*([Aside(second_try(FORWARD))] if monitor else ()), *(ask(reason) if reason else ()))


def _passes(priority: int, match: Fields, report: Reason | None = None) -> Rule:
    return Rule(CHECK, priority, match, (ADMITTED, *(ask(report) if report else ())), goto=BLOCK)


def _checks(monitor: bool) -> Iterator[Rule]:
    """What a device may not say, even from its own address, and what it may say without one."""
    match: Fields
    yield _passes(0, {})
    for match in (_NO_IPV4, _NO_IPV6):
        yield Rule(CHECK, 10, match, _refusal(None, monitor))
    for match in (
        {**_NO_IPV4, **DHCP_REQUEST, "udp_src": 68},
        {**_NO_IPV4, "ip_proto": IGMP},
        *({**_NO_IPV6, **IN_ICMPV6, "icmpv6_type": kind} for kind in _GROUP_REPORTS_AND_ROUTER_SOLICITATION),
    ):
        yield _passes(20, match)
    for match in (DHCP_ANSWER, *_IPV6_SERVICE):
        yield Rule(CHECK, 30, match, _refusal(Reason.UNTRUSTED_SERVER, monitor))
    for match in (SOLICITATION, _ADVERTISEMENT):
        yield Rule(CHECK, 30, match, _refusal(Reason.UNKNOWN_SENDER, monitor))
    anonymous = {**_VALID_SOLICITATION, "ipv6_nd_sll": _NO_MAC}
    yield _passes(40, anonymous)
    yield _passes(50, {**anonymous, **_NO_IPV6}, Reason.DUPLICATE_CHECK)


def _sources(address: str) -> list[Fields]:
    if is_ipv6(address):
        return [{**IPV6, "ipv6_src": address}]
    return [{**IPV4, "ipv4_src": address}, {**ARP, "arp_spa": address}]


def device(lane: Lane, port: int, mac: str, addresses: Mapping[str, int], watched: bool) -> Iterator[Rule]:
    """`addresses` gives the VLAN tag that each is confined to, or 0."""
    yield from send_up(lane)
    sender = {"eth_src": mac}
    for address in filter(is_ipv6, addresses):
        yield _passes(40, {**sender, **_VALID_SOLICITATION, "ipv6_nd_sll": mac})
        for named in (mac, _NO_MAC):
            own = {"ipv6_nd_target": address, "ipv6_nd_tll": named}
            yield _passes(40, {**sender, **_VALID_ADVERTISEMENT, **own})
    if not lane.is_client:
        yield _passes(40, {**sender, **DHCP_ANSWER}, Reason.LEASE_ANSWER)
        for match in _IPV6_SERVICE:
            yield _passes(40, {**sender, **match})
    sources: list[Fields] = [_NO_IPV4, _NO_IPV6, {**ARP, "arp_spa": "0.0.0.0", "arp_op": ARP_REQUEST}]
    for address, vlan in addresses.items():
        sources += [{**source, **(in_vlan(vlan) if vlan else {})} for source in _sources(address)]
    actions = (lane.enter(), *(ask(Reason.SIGN_OF_LIFE) if watched else ()))
    for source in sources:
        inner = {"arp_sha": mac} if "arp_spa" in source else {}
        yield Rule(ADMIT, 50, {"in_port": port, **sender, **source, **inner}, actions, goto=CHECK)


def edge(lane: Lane, port: int, is_uplink: bool) -> Iterator[Rule]:
    """An uplink or the backbone."""
    yield from send_up(lane)
    if is_uplink:
        yield questions(15, port, DHCP_ANSWER)
        reported = [(match, Reason.OUTSIDE_NEIGHBOUR) for match in ARP_AND_DISCOVERY]
        for match, reason in [*reported, (DHCP_ANSWER, Reason.LEASE_ANSWER)]:
            yield Rule(ADMIT, 30, {"in_port": port, **match}, (lane.enter(), *ask(reason)), goto=BLOCK)
    for match in (IPV4, IPV6, ARP):
        yield Rule(ADMIT, 20, {"in_port": port, **match}, (lane.enter(),), goto=BLOCK)


def not_from(uplink: int, mac: str, addresses: Iterable[str], is_enrolled: bool) -> Iterator[Rule]:
    """Keep outsiders from posing as a device. One that was enrolled may itself pose as an outsider."""
    report = ask(Reason.OUTSIDE_NEIGHBOUR) if is_enrolled else ()
    yield Rule(ADMIT, 40, {"in_port": uplink, "eth_src": mac}, report)
    poses: list[Fields] = []
    for address in addresses:
        poses += _sources(address)
        if is_ipv6(address):
            poses.append({**_VALID_ADVERTISEMENT, "ipv6_nd_target": address})
    for pose in poses:
        yield Rule(ADMIT, 40, {"in_port": uplink, **pose})
