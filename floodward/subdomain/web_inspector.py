"""HTTP inspection in the controller's loop: only the passing of frames to the worker and back."""

import logging
import time
from typing import Any

import numpy as np
from os_ken.lib import hub

from floodward.detect.blocks import DEFER, DROP, PASS
from floodward.flows.meters import DEFER_S
from floodward.kernel import Array, kernel
from floodward.openflow import pipeline, wire
from floodward.openflow.channel import BUFFER_SIZE, MAX_BATCH
from floodward.openflow.fabric import Fabric
from floodward.openflow.gates import Gates
from floodward.openflow.pacing import Notices
from floodward.openflow.switch import Switch
from floodward.packets.batch import FRAME, PACKET, TCP, Frames
from floodward.packets.headers import parse
from floodward.state import XssAlert
from floodward.subdomain.reporter import Reporter
from floodward.subdomain.web_process import WebProcess
from floodward.web.findings import XSS, Finding
from floodward.web.selection import AS_CLIENT, AS_SERVER, WAITING, Selector

log = logging.getLogger(__name__)


@kernel
def _cast(frames: Array, tickets: Array, verdicts: Array, roles: Array, ports: Array) -> None:
    """Of the engine's packets, servers' copies count, and the SYNs and fragments that it lets pass."""
    for position in range(len(frames)):
        ticket, ports[position] = tickets[position], tickets[position].port
        if not frames[position].held:
            roles[position] = AS_SERVER
        elif ticket.is_inspected and not (ticket.waiting and verdicts[position] == DROP):
            roles[position] = AS_CLIENT | WAITING * ticket.waiting
        else:
            roles[position] = 0


@kernel
def _presume(packets: Array, verdicts: Array) -> None:
    """The switch took these for TCP. One that we cannot read as such may be built to slip past."""
    for position in range(len(packets)):
        verdicts[position] = PASS if packets[position].protocol == TCP else DROP


@kernel
def _hand_over(roles: Array, verdicts: Array) -> bool:
    """Keep what the worker will release from being released here. Whether any of it was to be deferred."""
    is_deferred = False
    for position in range(len(verdicts)):
        if roles[position] & WAITING:
            is_deferred |= verdicts[position] == DEFER
            verdicts[position] = DROP
    return is_deferred


class WebInspector:
    def __init__(self, process: WebProcess, gates: Gates, fabric: Fabric, reporter: Reporter) -> None:
        self._reporter = reporter
        self._gates = gates
        self._fabric = fabric
        self._selector = Selector(process.ports)
        self._process = process
        process.on_report = self._hear
        self._packets = np.zeros(MAX_BATCH, PACKET)
        self._roles, self._in_ports = np.zeros(MAX_BATCH, np.uint8), np.zeros(MAX_BATCH, np.uint32)
        self._verdicts = np.zeros(MAX_BATCH, np.uint8)
        self._out = np.empty(BUFFER_SIZE, np.uint8)
        self._notices = Notices(log)
        if process.ports:
            self._compile()

    def _compile(self) -> None:
        nothing, packets = Frames(self._out, np.zeros(0, FRAME)), self._packets[:0]
        self._select(nothing, packets, np.zeros(0, wire.TICKET), self._verdicts)
        _presume(packets, self._verdicts)
        _hand_over(self._roles, self._verdicts[:0])

    def start(self) -> None:
        """Before any switch connects, so that the first request is judged too."""
        self._process.wait()
        self.tick()
        if self._process.ports and not self._is_open:
            log.warning("HTTP passes uninspected until its worker answers")

    def tick(self) -> None:
        self._process.supervise()
        if self._process.is_answering == self._is_open:
            return
        if self._is_open:
            log.warning("HTTP passes uninspected until its worker answers again")
            self._gates.close(pipeline.web_gate)
        else:
            log.info("inspecting HTTP requests to ports %s", ", ".join(map(str, self._process.ports)))
            self._gates.open(pipeline.web_gate)

    def stop(self) -> None:
        self._process.stop()

    @property
    def _is_open(self) -> bool:
        return self._gates.is_open(pipeline.web_gate)

    def divert(self, switch: Switch, frames: Frames, packets: Array, tickets: Array, verdicts: Array) -> None:
        """Take the worker's share of the engine's packets. It releases those whose verdict is now DROP."""
        if self._is_open and (picked := self._select(frames, packets, tickets, verdicts)):
            if _hand_over(self._roles, verdicts):
                hub.spawn_after(DEFER_S, self._submit, switch, picked)
            else:
                self._submit(switch, picked)

    def inspect(self, switch: Switch, frames: Frames, tickets: Array) -> None:
        """Segments to a web port. The switch cannot tell a bare ACK from data, so those go straight back."""
        packets, verdicts = parse(frames, self._packets), self._verdicts[: len(frames.records)]
        _presume(packets, verdicts)
        self.divert(switch, frames, packets, tickets, verdicts)
        out = self._out
        size, _, _ = wire.write_releases(*frames, tickets, verdicts, out, pipeline.FORWARD, out, 0)
        if size:
            switch.send_packets(out.data[:size])

    def _select(
        self, frames: Frames, packets: Array, tickets: Array, verdicts: Array
    ) -> tuple[bytes, bytes] | None:
        _cast(frames.records, tickets, verdicts, self._roles, self._in_ports)
        return self._selector.select(frames, packets, self._roles, self._in_ports)

    def _submit(self, switch: Switch, picked: tuple[bytes, bytes]) -> None:
        if not self._process.send(switch.id, *picked):
            self._notices.warn("behind", "the HTTP worker is behind, so segments are being dropped")

    def _hear(self, packet_outs: list[Any], findings: list[Any], requests: int, past_limits: int) -> None:
        for number, data in packet_outs:
            if switch := self._fabric.switches.get(number):
                switch.send_packets(data)
        self._reporter.totals.http_requests += requests
        self._reporter.totals.http_unjudged += past_limits
        for fields, was_stopped in findings:
            self._announce(Finding(*fields), was_stopped)

    def _announce(self, finding: Finding, was_stopped: bool) -> None:
        is_xss = finding.attack == XSS
        if self._notices.due((finding.source, finding.target, finding.parameter or finding.value)):
            log.warning(
                "%s a request from %s to %s port %d: %s",
                "reset" if was_stopped else "let pass",
                finding.source,
                finding.target,
                finding.target_port,
                f"xss in parameter {finding.parameter!r}" if is_xss else f"{finding.attack}, {finding.value}",
            )
        self._reporter.found_xss(
            XssAlert(
                time=time.time(),
                source=finding.source,
                source_port=finding.source_port,
                target=finding.target,
                target_port=finding.target_port,
                method=finding.method,
                host=finding.host,
                path=finding.path,
                attack=finding.attack,
                field=finding.parameter,
                value=finding.value,
                score=finding.score,
                blocked=was_stopped,
            )
        )
