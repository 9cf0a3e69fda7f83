"""One connected switch, and the rules that it should hold."""

import logging
import secrets
from collections.abc import Callable, Hashable, Iterable
from typing import Any

from os_ken.ofproto import ofproto_v1_3 as ofp

from floodward.openflow import rules
from floodward.openflow.channel import CONGESTED_BYTES
from floodward.openflow.pacing import Notices
from floodward.openflow.rules import Action, Rule
from floodward.openflow.wire import COOKIE_MARK, TAG_LINGERS
from floodward.state import Place

_MARK, _MARK_MASK = COOKIE_MARK << 48, 0xFFFF << 48
_GENERATION_BITS = range(16, 48)
MAX_PORTS = 4000  # a broadcast's rule takes 16 bytes for each, and a message holds 65,535

log = logging.getLogger(__name__)


class Numbers:
    """Small numbers from 1 up, lent to keys and used again once given back."""

    def __init__(self) -> None:
        self._lent: dict[Hashable, int] = {}
        self._returned: list[int] = []
        self.keys: dict[int, Hashable] = {}

    def of(self, key: Hashable) -> int:
        if key not in self._lent:
            self._lent[key] = self._returned.pop() if self._returned else len(self._lent) + 1
            self.keys[self._lent[key]] = key
        return self._lent[key]

    def give_back(self, key: Hashable) -> None:
        if key in self._lent:
            self._returned.append(self._lent.pop(key))
            del self.keys[self._returned[-1]]


class Switch:
    """Callers say which rules a group should have; only the difference is sent."""

    def __init__(self, channel: Any) -> None:
        self.channel = channel
        self.shed_bytes = 0  # of held packets, never released because the switch was not reading
        self.id: int = channel.id
        self.lanes = Numbers()
        self.lack_changed: Callable[[Hashable], None] = lambda group: None
        self._cookie = _MARK | secrets.randbits(len(_GENERATION_BITS)) << _GENERATION_BITS.start
        self._groups: dict[Hashable, dict[Hashable, Rule]] = {}
        self._holders: dict[Hashable, Hashable] = {}  # a rule can pass from one group to another
        self._meters = Numbers()
        self._transactions = Numbers()
        self._refused: dict[Hashable, set[Hashable]] = {}  # by group
        self._refused_again: set[Hashable] | None = None  # while they are being tried
        self._is_damaged = False
        self._notices = Notices(log)
        self._barriers: dict[int, Callable[[], None]] = {}

    def live_ports(self) -> list[Place]:
        places = [
            Place(self.id, port.port_no, port.hw_addr, port.name.decode(errors="replace"))
            for port in self.channel.ports.values()
            if (port.port_no <= ofp.OFPP_MAX or port.port_no == ofp.OFPP_LOCAL)
            and not (port.state & ofp.OFPPS_LINK_DOWN or port.config & ofp.OFPPC_PORT_DOWN)
        ]
        if len(places) > MAX_PORTS:
            self._notices.warn(
                "ports", "switch %016x has over %d ports up: the highest get no service", self.id, MAX_PORTS
            )
            places.sort(key=lambda place: (place.port != ofp.OFPP_LOCAL, place.port))
        return places[:MAX_PORTS]

    def own_macs(self) -> set[str]:
        return {port.hw_addr for port in self.channel.ports.values()}

    def set_rules(self, group: Hashable, wanted: Iterable[Rule]) -> None:
        old = self._groups.pop(group, {})
        new = {rule.key: rule for rule in wanted}
        messages = []
        for key, rule in new.items():
            if old.get(key) != rule or self._holders.get(key) != group:
                self._holders[key] = group
                messages.append(self._addition(key, rule))
        for key, rule in old.items():
            if key not in new and self._holders.get(key) == group:
                del self._holders[key]
                self._meters.give_back(key)
                self._transactions.give_back(key)
                messages.append(rules.delete_rule(rule))
        if new:
            self._groups[group] = new
        if messages:
            self.channel.send(b"".join(messages))

    def _addition(self, key: Hashable, rule: Rule) -> bytes:
        meter_id = self._meters.of(key) if rule.meter else 0
        meter = rules.set_meter(meter_id, rule.meter) if rule.meter else b""
        return meter + rules.add_rule(rule, self._cookie, meter_id, self._transactions.of(key))

    def rule_removed(self, cookie: int, table: int, priority: int) -> None:
        """Only a table's last rule, which matches everything, reports its removal."""
        key = Rule(table, priority - rules.BASE_PRIORITY, {}).key
        is_ours = cookie >> _GENERATION_BITS.start == self._cookie >> _GENERATION_BITS.start
        if is_ours and key in self._holders and not self._is_damaged:
            self._is_damaged = True
            self.once_applied(self._restore)  # by then the other tables have reported too

    def _restore(self) -> None:
        self._is_damaged = False
        self._notices.warn("removed", "someone deleted the rules of switch %016x: they are put back", self.id)
        held = [(key, self._groups[group][key]) for key, group in self._holders.items()]
        held.sort(key=lambda pair: -pair[1].table)  # blocks before admission
        self.channel.send(b"".join(self._addition(key, rule) for key, rule in held))

    def no_room_for(self, transaction: int) -> None:
        """The switch has refused a rule. One that belongs to a group waits for room."""
        if (key := self._transactions.keys.get(transaction)) is None:
            return
        if self._refused_again is not None:
            self._refused_again.add(key)
        group = self._holders[key]
        is_news = not self.lacks(group)
        self._refused.setdefault(group, set()).add(key)
        if is_news:
            self.lack_changed(group)

    def lacks(self, group: Hashable) -> bool:
        return group in self._refused

    def retry_refused(self) -> None:
        if not self._refused or self._refused_again is not None:
            return
        self._refused_again = set()
        wanted = [
            (key, rule)
            for group, keys in self._refused.items()
            for key, rule in self._groups.get(group, {}).items()
            if key in keys and self._holders.get(key) == group
        ]
        self.channel.send(b"".join(self._addition(key, rule) for key, rule in wanted))
        self.once_applied(self._settle_refused)

    def _settle_refused(self) -> None:
        before, again, self._refused_again = self._refused, self._refused_again or set(), None
        self._refused = {group: keys & again for group, keys in before.items() if keys & again}
        for group in before.keys() - self._refused.keys():
            self.lack_changed(group)
        if not self._refused:
            log.info("switch %016x holds all its rules again", self.id)

    def add(self, rule: Rule) -> None:
        """Send a rule that times out by itself."""
        self.channel.send(rules.add_rule(rule, self._cookie))

    def delete(self, rule: Rule) -> None:
        self.channel.send(rules.delete_rule(rule))

    def sweep(self, lingering: bool) -> None:
        """Delete the rules of earlier connections: any other generation differs from ours in some bit."""
        mask = _MARK_MASK if lingering else _MARK_MASK | TAG_LINGERS
        bits = [1 << position for position in _GENERATION_BITS]
        self.channel.send(
            b"".join(rules.delete_by_cookie(_MARK | ~self._cookie & bit, mask | bit) for bit in bits)
        )

    def emit(self, frame: bytes, actions: Iterable[Action], in_port: int = ofp.OFPP_CONTROLLER) -> None:
        self.send_packets(rules.packet_out(frame, actions, in_port))

    def send_packets(self, packet_outs: bytes | memoryview) -> None:
        if self.channel.unsent < CONGESTED_BYTES:
            self.channel.send(packet_outs)
        else:
            self.shed_bytes += len(packet_outs)

    def once_applied(self, callback: Callable[[], None]) -> None:
        """Call back when the switch has applied all that was sent so far."""
        barrier = self.channel.ofproto_parser.OFPBarrierRequest(self.channel)
        self._barriers[self.channel.set_xid(barrier)] = callback
        self.channel.send_msg(barrier)

    def barrier_answered(self, transaction: int) -> None:
        if callback := self._barriers.pop(transaction, None):
            callback()
