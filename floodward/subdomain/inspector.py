"""The hot path: one switch's traffic through the engine, and its verdicts back to the switch."""

import logging
import time
from collections import deque
from dataclasses import replace
from ipaddress import ip_address

import numpy as np
from os_ken.lib import hub

from floodward.config import Settings
from floodward.detect.blocks import SETTLE, Block
from floodward.engine import Engine
from floodward.flows.meters import DEFER_S
from floodward.kernel import Array
from floodward.openflow import pipeline, wire
from floodward.openflow.channel import BUFFER_SIZE, MAX_BATCH
from floodward.openflow.fabric import Fabric
from floodward.openflow.flow_rules import Bounds, FlowRules, flow_match
from floodward.openflow.pacing import Notices
from floodward.openflow.switch import Switch
from floodward.packets import batch
from floodward.packets.batch import DEVICE, FRAME, PACKET, Frames
from floodward.packets.headers import parse
from floodward.state import Device
from floodward.subdomain.enforcer import Enforcer
from floodward.subdomain.replies import Replies
from floodward.subdomain.web_inspector import WebInspector

SETTLED = Bounds(each=512, total=8192, per_s=200)
FLAGGED = Bounds(each=256, total=4096, per_s=100)
EXEMPT = Bounds(each=256, total=1024, per_s=200)
FLAGGED_IDLE_S = 10
EXEMPT_IDLE_S = 60
MAX_DEFERRED_BYTES = 1 << 22

log = logging.getLogger(__name__)


class _SwitchRules:
    def __init__(self, switch: Switch) -> None:
        self.settled = FlowRules(switch, SETTLED)
        self.flagged = FlowRules(switch, FLAGGED)
        self.clients = FlowRules(switch, EXEMPT)


class Inspector:
    def __init__(
        self,
        settings: Settings,
        engine: Engine,
        fabric: Fabric,
        enforcer: Enforcer,
        replies: Replies,
        web: WebInspector,
    ) -> None:
        self._settings = settings
        self._engine = engine
        self._fabric = fabric
        self._enforcer = enforcer
        self._replies = replies
        self._web = web
        self._packets = np.zeros(MAX_BATCH, PACKET)
        self._prompt, self._later = np.empty((2, BUFFER_SIZE), np.uint8)
        self._prompt_bytes = self._prompt.data
        self._deferred: deque[tuple[float, Switch, bytes]] = deque()
        self._deferred_bytes = 0
        self._rules: dict[Switch, _SwitchRules] = {}
        self._notices = Notices(log)
        self._compile()

    def _compile(self) -> None:
        nothing, tickets = Frames(self._later, np.zeros(0, FRAME)), np.zeros(0, wire.TICKET)
        verdicts = self._engine.process(parse(nothing, self._packets)).verdicts
        wire.write_releases(*nothing, tickets, verdicts, self._prompt, 0, self._later, 0)

    def update_switches(self) -> None:
        switches = self._fabric.switches.values()
        self._rules = {switch: self._rules.get(switch) or _SwitchRules(switch) for switch in switches}

    def forget_flows(self) -> None:
        for rules in self._rules.values():
            for kind in (rules.settled, rules.flagged, rules.clients):
                kind.clear()

    def inspect(self, switch: Switch, frames: Frames, tickets: Array) -> None:
        packets = parse(frames, self._packets)
        outcome = self._engine.process(packets)
        verdicts = outcome.verdicts
        for block in outcome.blocks:
            if block.scope == "flow" and self._settings.policy == "paper":
                self._drop_connection(block)
            else:
                self._enforcer.impose(block)
                self._exempt_clients(block)
        self._replies.follow(outcome)
        self._web.divert(switch, frames, packets, tickets, verdicts)
        # Deferred packets go back through BLOCK, so the switch itself drops those that a new block covers.
        prompt_size, later_size, settled = wire.write_releases(
            *frames, tickets, verdicts, self._prompt, pipeline.FORWARD, self._later, pipeline.BLOCK
        )
        if prompt_size:
            switch.send_packets(self._prompt_bytes[:prompt_size])
        if later_size:
            self._defer(switch, self._later[:later_size].tobytes())
        if settled:
            self._settle(self._rules[switch].settled, packets, tickets, verdicts)

    def inspect_forgery(self, frame: bytes, sender: Device) -> None:
        """Hold a land or smurf packet against the device that forged it.

        Other forgeries are not judged. They may be a mistaken address, and since the switch drops them, they
        would look unanswered whatever they were.
        """
        packets = parse(batch.ethernet_frames([(time.monotonic(), frame)]))
        packets["origin"] = batch.FORGED
        (packet,) = packets
        is_land = packet[["src_high", "src_low"]].item() == packet[["dst_high", "dst_low"]].item()
        is_smurf = frame[0] & 1 and packet["message_type"] in (batch.ECHO_REQUEST, batch.ECHO_REQUEST6)
        for block in self._engine.process(packets).blocks if is_land or is_smurf else ():
            if block.scope == "sender":
                address = next(map(ip_address, sender.addresses), None)
                self._enforcer.impose(replace(block, origin=DEVICE, source=address, match={}))

    def _settle(self, rules: FlowRules, packets: Array, tickets: Array, verdicts: Array) -> None:
        positions = np.flatnonzero(verdicts == SETTLE)
        ports, macs = tickets["port"][positions].tolist(), packets["src_mac"][positions].tolist()
        from_device = (packets["origin"][positions] == DEVICE).tolist()
        for position, port, mac, is_device in zip(positions.tolist(), ports, macs, from_device, strict=True):
            lane = (port, mac) if is_device else port
            if rules.may_add(lane):
                rules.add(lane, pipeline.settled({"in_port": port, **flow_match(packets[position])}))

    def _drop_connection(self, block: Block) -> None:
        """The engine drops the held packets; this rule only keeps the rest of the connection out."""
        mac = block.source_mac if block.origin == DEVICE else None
        if self._notices.due(mac):
            verb = "would drop" if self._settings.monitor else "dropping"
            log.warning("%s flagged connections from %s: %s", verb, block.source, block.attack)
            self._enforcer.dropped_connection(block)
        for place in [] if self._settings.monitor else self._enforcer.places_for(mac):
            rules = self._rules[self._fabric.switches[place.switch]].flagged
            if rules.may_add(mac):
                rules.add(mac, pipeline.block({**block.match, "in_port": place.port}, idle_s=FLAGGED_IDLE_S))

    def _exempt_clients(self, block: Block) -> None:
        """The engine repeats a crowd's block while the flood lasts, which keeps these rules fresh."""
        for uplink in [] if self._settings.monitor else self._enforcer.places_for(None):
            rules = self._rules[self._fabric.switches[uplink.switch]].clients
            for client in block.spared:
                match = {**block.match, f"ipv{client.version}_src": str(client), "in_port": uplink.port}
                if rules.may_add(block.target):
                    rules.add(block.target, pipeline.client(match, EXEMPT_IDLE_S))

    def _defer(self, switch: Switch, packet_outs: bytes) -> None:
        if self._deferred_bytes > MAX_DEFERRED_BYTES:
            switch.send_packets(packet_outs)
            return
        if not self._deferred:
            hub.spawn(self._release_deferred)
        self._deferred.append((time.monotonic() + DEFER_S, switch, packet_outs))
        self._deferred_bytes += len(packet_outs)

    def _release_deferred(self) -> None:
        while self._deferred:
            due, switch, packet_outs = self._deferred[0]
            if (wait := due - time.monotonic()) > 0:
                hub.sleep(wait)
            self._deferred.popleft()
            self._deferred_bytes -= len(packet_outs)
            switch.send_packets(packet_outs)
