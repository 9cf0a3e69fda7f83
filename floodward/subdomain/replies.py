"""Lets the answers to devices' own connections through the blocks at the uplinks.

An outsider's address can be forged. Without this, ten packets in the name of a resolver, a gateway or a
broker would cut every device off from it.
"""

import time
from collections.abc import Hashable
from dataclasses import replace
from ipaddress import ip_address
from itertools import islice

import numpy as np
from numpy.lib.recfunctions import repack_fields

from floodward.detect.blocks import DEFER, DROP
from floodward.engine import Engine, Outcome
from floodward.kernel import Array
from floodward.openflow import pipeline
from floodward.openflow.fabric import Fabric
from floodward.openflow.flow_rules import Bounds, FlowRules, flow_match
from floodward.openflow.switch import Switch
from floodward.packets.batch import ENDS, TCP, UDP, address_halves
from floodward.state import MANUAL, Ban
from floodward.subdomain.network import Network

BOUNDS = Bounds(each=256, total=8192, per_s=200)
SURVEY_EVERY_S = 5.0
SURVEYS_APART_S = 0.1
SURVEYS_SHARE = 0.05  # of the loop's time, at most
NEW_IDLE_S = 10  # by then a survey has found the connection
# Or a flood would keep the rule of an ended connection. By then a busy device's older flows have lapsed.
NEW_LONGEST_S = 70
CHANGES_PER_TICK = 64

Ends = bytes  # of a record of _PACKED_ENDS
_PACKED_ENDS = repack_fields(ENDS)


def _lows(addresses: dict[Hashable, int]) -> Array:
    return np.unique(np.fromiter(addresses.values(), np.int64))


def _within_bounds(flows: Array) -> Array:
    """Of flows by age, the oldest that each device may have."""
    by_device = np.argsort(flows["src_low"], kind="stable")
    devices = flows["src_low"][by_device]
    ranks = np.arange(len(flows)) - np.searchsorted(devices, devices)
    return flows[np.sort(by_device[ranks < BOUNDS.each])[: BOUNDS.total]]


def _distinct(flows: Array) -> set[Ends]:
    """All pings between two hosts share a rule, which must stay until the last has ended."""
    packed = flows.astype(_PACKED_ENDS)
    for port in ("src_port", "dst_port"):
        packed[port] *= np.isin(packed["protocol"], (TCP, UDP))
    return set(packed.view(f"V{packed.itemsize}").tolist())


class Replies:
    """A new connection gets a brief rule at once. Surveys keep a lasting one for each that is still open."""

    def __init__(self, engine: Engine, fabric: Fabric, network: Network) -> None:
        self._engine = engine
        self._fabric = fabric
        self._network = network
        self._victims: dict[Hashable, int] = {}  # of crowds: the low halves of their addresses
        self._outsiders: dict[Hashable, int] = {}
        self._watched: tuple[Array, Array] | None = None
        self._brief: dict[Switch, FlowRules] = {}
        self._lasting: set[Ends] = set()
        self._changes: dict[Ends, bool] = {}  # whether each is to have a rule
        self._earliest_survey = self._next_survey = 0.0
        self._outgoing(np.zeros(0, np.int32))  # its kernel is loaded now, not under a flood

    def watch(self, key: Hashable, ban: Ban | None) -> None:
        """Say which block stands at the uplinks under this key, if any."""
        if ban and ban.attack != MANUAL and (address := ban.source or ban.target):
            watched = self._outsiders if ban.source else self._victims
            watched[key] = address_halves(ip_address(address))[1]
        elif self._outsiders.pop(key, None) is None and self._victims.pop(key, None) is None:
            return
        self._watched = None
        self._next_survey = self._earliest_survey

    def ports_changed(self) -> None:
        switches = self._fabric.switches.values()
        self._brief = {switch: self._brief.get(switch) or FlowRules(switch, BOUNDS) for switch in switches}
        self._changes = dict.fromkeys(self._lasting, True) | self._changes

    def follow(self, outcome: Outcome) -> None:
        if not (self._outsiders or self._victims):
            return
        positions, flows = self._outgoing(outcome.opened)
        for position, flow in zip(positions.tolist(), flows, strict=True):
            if outcome.verdicts[position] == DROP:
                continue
            # The switch takes a moment to apply a rule, and a nearby server would answer sooner.
            outcome.verdicts[position] = DEFER
            device = int(flow["src_low"])
            for uplink in self._network.uplinks:
                rules = self._brief[self._fabric.switches[uplink.switch]]
                if rules.may_add(device):
                    match = {**flow_match(flow, reply=True), "in_port": uplink.port}
                    rule = pipeline.reply(match, NEW_IDLE_S)
                    rules.add(device, replace(rule, until=time.time() + NEW_LONGEST_S))

    def tick(self) -> None:
        now = time.monotonic()
        if now >= self._next_survey and (self._outsiders or self._victims or self._lasting):
            began = time.thread_time()
            self._survey()
            self._earliest_survey = now + max(SURVEYS_APART_S, (time.thread_time() - began) / SURVEYS_SHARE)
            self._next_survey = now + SURVEY_EVERY_S
        for ends in list(islice(self._changes, CHANGES_PER_TICK)):
            self._change(ends, self._changes.pop(ends))

    def _outgoing(self, slots: Array | None = None) -> tuple[Array, Array]:
        self._watched = self._watched or (_lows(self._victims), _lows(self._outsiders))
        return self._engine.outgoing(*self._watched, slots)

    def _survey(self) -> None:
        """Past a bound, the oldest connections are kept: the newest have their brief rules."""
        wanted = _distinct(_within_bounds(self._outgoing()[1]))
        waiting = {ends: True for ends in self._changes if ends in wanted}
        self._changes = dict.fromkeys(wanted - self._lasting, True) | waiting
        self._changes |= dict.fromkeys(self._lasting - wanted, False)

    def _change(self, ends: Ends, is_wanted: bool) -> None:
        (self._lasting.add if is_wanted else self._lasting.discard)(ends)
        match = flow_match(np.frombuffer(ends, _PACKED_ENDS)[0], reply=True)
        uplinks = self._network.uplinks if is_wanted else []
        for switch in self._fabric.switches.values():
            ports = [uplink.port for uplink in uplinks if uplink.switch == switch.id]
            switch.set_rules(("reply", ends), (pipeline.reply({**match, "in_port": port}) for port in ports))
