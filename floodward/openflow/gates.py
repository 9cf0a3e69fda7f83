"""The rules that send traffic to inspection. They expire unless renewed, so traffic goes on without us."""

import time
from collections.abc import Callable

from floodward.openflow.fabric import Fabric
from floodward.openflow.rules import Rule
from floodward.openflow.switch import Switch

RENEW_EVERY_S = 0.5

Gate = Callable[[], Rule]  # each call gives the rule a new lifetime


class Gates:
    def __init__(self, fabric: Fabric) -> None:
        self._fabric = fabric
        self._open: list[Gate] = []
        self._next_renewal = 0.0

    def is_open(self, gate: Gate) -> bool:
        return gate in self._open

    def open(self, gate: Gate) -> None:
        self._open.append(gate)
        self._renew_all()

    def close(self, gate: Gate) -> None:
        """At once, so that traffic need not wait for it to expire."""
        self._open.remove(gate)
        for switch in self._fabric.switches.values():
            switch.delete(gate())

    def renew(self, switch: Switch) -> None:
        for gate in self._open:
            switch.add(gate())

    def tick(self) -> None:
        if time.monotonic() >= self._next_renewal:
            self._renew_all()

    def stop(self) -> None:
        while self._open:
            self.close(self._open[-1])

    def _renew_all(self) -> None:
        self._next_renewal = time.monotonic() + RENEW_EVERY_S
        for switch in self._fabric.switches.values():
            self.renew(switch)
