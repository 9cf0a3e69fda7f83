"""What the operator's requests do to blocks and to the allow list, whether or not a controller runs."""

import time
from abc import ABC, abstractmethod
from collections.abc import Mapping

from floodward.access.allowlist import AllowList
from floodward.access.bans import Bans
from floodward.console.casebook import Casebook
from floodward.state import Allowed, Ban, Device, Request


class BlockOrders(ABC):
    def __init__(
        self, subdomain: str, devices: Mapping[str, Device], bans: Bans, book: Casebook, allowed: AllowList
    ) -> None:
        self._subdomain = subdomain
        self._devices = devices
        self._bans = bans
        self._book = book
        self._allowed = allowed
        self._apply_allowed()

    def carry_out(self, request: Request) -> list[Ban]:
        """Returns the blocks that a `block` has made, or that an `unblock` has lifted."""
        match request.action:
            case "block" if (request.macs or request.addresses) and not self._is_allowed(
                next(iter(request.macs), None), next(iter(request.addresses), None)
            ):
                return [self._bans.impose_by_hand(request, time.time())]
            case "unblock":
                return self._bans.pardon(request)
            case "mistake":
                for block_id in request.ids:
                    self._mark_mistake(block_id)
            case "allow" | "disallow":
                change = self._book.put if request.action == "allow" else self._book.remove
                change(Allowed(self._subdomain, request.text, by_flag=False))
                self._apply_allowed()
                self.lift_allowed()
        return []

    def lift_allowed(self) -> None:
        for ban in list(self._bans.in_force.values()):
            if self._is_allowed(ban.mac, ban.source):
                self._bans.lift(ban)

    def _is_allowed(self, mac: str | None, address: str | None) -> bool:
        device = self._devices.get(mac or "")
        return bool(
            (device and self._allowed.covers(device)) or (address and self._allowed.covers_address(address))
        )

    def _apply_allowed(self) -> None:
        self._allowed.replace(one.entry for one in self._book.allowed.values())

    @abstractmethod
    def _mark_mistake(self, block_id: str) -> None: ...
