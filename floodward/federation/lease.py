"""Which central controller is in office: the one whose name stands in a Redis key that expires."""

import logging
import secrets
import time
from collections.abc import Callable

from os_ken.lib import hub

from floodward.federation.bus import FAULTS, Bus
from floodward.federation.channels import LAST_LEASE, LEASE
from floodward.openflow.pacing import Notices

LEASE_S = 1.25
RENEW_EVERY_S = 0.2

_LOST, _KEPT, _WON = range(3)
# The second key never expires. It tells a lease that merely ran out from one that another has held since.
_RENEW = f"""
local holder = redis.call('get', KEYS[1])
if holder and holder ~= ARGV[1] then return {_LOST} end
redis.call('set', KEYS[1], ARGV[1], 'px', ARGV[2])
if redis.call('get', KEYS[2]) == ARGV[1] then return {_KEPT} end
redis.call('set', KEYS[2], ARGV[1])
return {_WON}
"""

log = logging.getLogger(__name__)


class Lease:
    """Without Redis nothing is won or lost: only `is_sure` lapses."""

    def __init__(self, bus: Bus, won: Callable[[], None], lost: Callable[[], None]) -> None:
        self._bus = bus
        self._won = won
        self._lost = lost
        self._name = secrets.token_hex(8)
        self._is_held: bool | None = None
        self._until = 0.0
        self._due = hub.Event()
        self._notices = Notices(log)

    @property
    def is_sure(self) -> bool:
        return time.monotonic() < self._until

    def renew_now(self) -> None:
        self._due.set()

    def keep(self) -> None:
        while True:
            self._due.wait(RENEW_EVERY_S)
            self._due.clear()
            if client := self._bus.client:
                asked = time.monotonic()
                try:
                    answer = client.eval(_RENEW, 2, LEASE, LAST_LEASE, self._name, str(int(1000 * LEASE_S)))
                except Exception as error:  # the bus may close the connection under us
                    if self._bus.client is client and isinstance(error, FAULTS):
                        self._notices.warn("renew", "cannot renew the centre's lease: %s", error)
                else:
                    self._learn(answer != _LOST, answer == _WON, asked)

    def _learn(self, is_held: bool, is_new: bool, asked: float) -> None:
        was_held, self._is_held = self._is_held, is_held
        self._until = asked + LEASE_S if is_held else 0
        if is_new or (is_held and not was_held):
            self._won()
        elif not is_held and was_held is not False:
            self._lost()
