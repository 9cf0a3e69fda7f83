"""Rules for single flows. They time out by themselves, and their number and pace are bounded."""

from collections.abc import Hashable
from typing import Any, NamedTuple

from floodward.kernel import Record
from floodward.openflow import pipeline
from floodward.openflow.pacing import Allowance
from floodward.openflow.rules import Rule
from floodward.openflow.switch import Switch
from floodward.packets import batch

_PORT_FIELDS = {batch.TCP: "tcp", batch.UDP: "udp"}
_ECHO_REPLIES = {batch.ICMP: batch.ECHO_REPLY, batch.ICMPV6: batch.ECHO_REPLY6}


def flow_match(packet: Record, reply: bool = False) -> dict[str, Any]:
    """The fields of a packet's flow: its own direction, or that of its replies."""
    network, fields = ("ipv4", pipeline.IPV4) if packet["kind"] == batch.IPV4 else ("ipv6", pipeline.IPV6)
    protocol = int(packet["protocol"])
    match: dict[str, Any] = {**fields, "ip_proto": protocol}
    for field, side in zip(("src", "dst"), ("dst", "src") if reply else ("src", "dst"), strict=True):
        address = batch.address_from_halves(packet[f"{side}_high"], packet[f"{side}_low"])
        mapped = network == "ipv6" and address.version == 4
        match[f"{network}_{field}"] = f"::ffff:{address}" if mapped else str(address)
        if protocol in _PORT_FIELDS:
            match[f"{_PORT_FIELDS[protocol]}_{field}"] = int(packet[f"{side}_port"])
    if type_field := batch.icmp_type_field(packet):
        match[type_field] = _ECHO_REPLIES[protocol] if reply else int(packet["message_type"])
    return match


class Bounds(NamedTuple):
    each: int  # rules for one owner
    total: int
    per_s: int  # new rules for one owner


class FlowRules:
    """One switch's rules of one kind. Past a bound, the oldest goes."""

    MAX_OWNERS = 8192

    def __init__(self, switch: Switch, bounds: Bounds) -> None:
        self._switch = switch
        self._bounds = bounds
        self._all: dict[Hashable, tuple[Hashable, Rule]] = {}
        self._owned: dict[Hashable, dict[Hashable, None]] = {}
        self._paces: dict[Hashable, Allowance] = {}

    def may_add(self, owner: Hashable) -> bool:
        """Ask before building a rule, which costs far more than a packet does."""
        if owner not in self._paces:
            if len(self._paces) >= self.MAX_OWNERS:
                self._paces.clear()
            self._paces[owner] = Allowance(self._bounds.per_s, self._bounds.each)
        return self._paces[owner].take()

    def add(self, owner: Hashable, rule: Rule) -> None:
        self._switch.add(rule)
        key = rule.key
        self._forget(key)
        self._all[key] = owner, rule
        owned = self._owned.setdefault(owner, {})
        owned[key] = None
        for keys, bound in ((owned, self._bounds.each), (self._all, self._bounds.total)):
            if len(keys) > bound and (oldest := self._forget(next(iter(keys)))):
                self._switch.delete(oldest)

    def clear(self) -> None:
        for key in list(self._all):
            if rule := self._forget(key):
                self._switch.delete(rule)

    def _forget(self, key: Hashable) -> Rule | None:
        if key not in self._all:
            return None
        owner, rule = self._all.pop(key)
        del self._owned[owner][key]
        if not self._owned[owner]:
            del self._owned[owner]
        return rule
