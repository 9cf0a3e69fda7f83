"""What the switches have forwarded and dropped, in all and for each block, by their own counters."""

import time
from collections import Counter, deque
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from os_ken.ofproto import ofproto_v1_3 as ofp
from os_ken.ofproto import ofproto_v1_3_parser as parser

from floodward.access.bans import Bans
from floodward.openflow import pipeline
from floodward.openflow.fabric import Fabric
from floodward.openflow.pacing import Every
from floodward.openflow.rules import BASE_PRIORITY, Rule
from floodward.openflow.switch import Switch
from floodward.state import Ban
from floodward.subdomain.enforcer import TAG_BAN, Enforcer

ROUND_S = 1
MAX_UNANSWERED = 256


class _Reading(NamedTuple):
    time: float
    offered: int  # packets that have come to BLOCK
    passed: int  # and gone on to GATE
    forwarded_per_s: float = 0
    dropped_per_s: float = 0


class Tally:
    """Each tick asks about one switch and one block at most, so that no answer takes long to read."""

    def __init__(
        self, fabric: Fabric, bans: Bans, enforcer: Enforcer, counted: Callable[[Ban, int], None]
    ) -> None:
        self.forwarded = self.dropped = 0
        self._fabric = fabric
        self._bans = bans
        self._enforcer = enforcer
        self._counted = counted
        self._readings: dict[Switch, _Reading] = {}
        self._by_block: dict[str, dict[tuple[int, int], int]] = {}  # drops, by ID and then by port
        self._metered: Counter[int] = Counter()  # by switch: drops that its tables have counted as passed
        self._asked: dict[tuple[int, int], Callable[[Any], None]] = {}
        self._due_switches: deque[Switch] = deque()
        self._due_bans: deque[Ban] = deque()
        self._round = Every(ROUND_S)

    @property
    def rates(self) -> tuple[float, float]:
        readings = self._readings.values()
        forwarded = sum(reading.forwarded_per_s for reading in readings)
        return round(forwarded, 1), round(sum(reading.dropped_per_s for reading in readings), 1)

    def tick(self) -> None:
        if self._round.is_due():
            switches = self._fabric.switches.values()
            self._readings = {one: self._readings[one] for one in switches if one in self._readings}
            self._due_switches = self._due_switches or deque(switches)
            self._due_bans = self._due_bans or deque(self._bans.in_force.values())
        if self._due_switches:
            self.read(self._due_switches.popleft())
        if self._due_bans:
            ban = self._due_bans.pop()
            for switch in self._fabric.switches.values():
                for rule in self._enforcer.rules(switch, ban):
                    if rule.tag:  # the others are for what the block spares
                        self._ask_about(switch, ban, rule)

    def read(self, switch: Switch) -> None:
        """Counting starts from the first reading, so call this as soon as a switch connects."""
        self._ask(switch, parser.OFPTableStatsRequest(switch.channel), partial(self._read_tables, switch))

    def hear(self, reply: Any) -> None:
        take = self._asked.get if reply.flags & ofp.OFPMPF_REPLY_MORE else self._asked.pop
        if read := take((reply.datapath.id, reply.xid), None):
            read(reply.body)

    def forget(self, ban: Ban) -> None:
        self._by_block.pop(ban.id, None)

    def _ask(self, switch: Switch, request: Any, read: Callable[[Any], None]) -> None:
        if len(self._asked) >= MAX_UNANSWERED:
            self._asked.clear()
        self._asked[switch.id, switch.channel.set_xid(request)] = read
        switch.channel.send_msg(request)

    def _ask_about(self, switch: Switch, ban: Ban, rule: Rule) -> None:
        # OS-Ken would put ip_frag where the switch refuses it. The answer is searched for it instead.
        match = parser.OFPMatch(**{field: value for field, value in rule.match.items() if field != "ip_frag"})
        request = parser.OFPFlowStatsRequest(
            switch.channel, 0, rule.table, ofp.OFPP_ANY, ofp.OFPG_ANY, rule.tag, TAG_BAN, match
        )
        self._ask(switch, request, partial(self._read_rules, switch, ban, rule))

    def _read_tables(self, switch: Switch, tables: list[Any]) -> None:
        lookups = Counter(
            {table.table_id: table.lookup_count for table in tables[: len(pipeline.TABLE_NAMES)]}
        )
        now = _Reading(time.monotonic(), lookups[pipeline.BLOCK], lookups[pipeline.GATE])
        if last := self._readings.get(switch):
            passed = max(now.passed - last.passed, 0)
            metered = min(self._metered[switch.id], passed)
            self._metered[switch.id] -= metered
            forwarded, dropped = passed - metered, max(now.offered - last.offered - passed, 0) + metered
            self.forwarded += forwarded
            self.dropped += dropped
            seconds = max(now.time - last.time, ROUND_S / 2)  # a stalled switch answers several at once
            now = now._replace(forwarded_per_s=forwarded / seconds, dropped_per_s=dropped / seconds)
        self._readings[switch] = now

    def _read_rules(self, switch: Switch, ban: Ban, rule: Rule, found: list[Any]) -> None:
        """The switch also lists the rules that are narrower than the one that it was asked about."""
        for one in found:
            if one.priority != BASE_PRIORITY + rule.priority or dict(one.match.items()).keys() != set(
                rule.match
            ):
                continue
            meters = [each.meter_id for each in one.instructions if each.type == ofp.OFPIT_METER]
            if meters:
                request = parser.OFPMeterStatsRequest(switch.channel, 0, meters[0])
                self._ask(switch, request, partial(self._read_meter, switch, ban, rule))
            else:
                self._note(switch, ban, rule, one.packet_count)

    def _read_meter(self, switch: Switch, ban: Ban, rule: Rule, meters: list[Any]) -> None:
        dropped = sum(band.packet_band_count for meter in meters for band in meter.band_stats)
        self._metered[switch.id] += self._note(switch, ban, rule, dropped)

    def _note(self, switch: Switch, ban: Ban, rule: Rule, dropped: int) -> int:
        """Returns how many are new."""
        if self._bans.in_force.get(ban.key) is not ban:
            return 0
        by_port, port = self._by_block.setdefault(ban.id, {}), (switch.id, rule.match["in_port"])
        new = max(dropped - by_port.get(port, 0), 0)
        by_port[port] = by_port.get(port, 0) + new
        self._counted(ban, sum(by_port.values()))
        return new
