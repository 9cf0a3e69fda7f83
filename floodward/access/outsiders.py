"""Who has been heard behind the uplinks, such as the gateway. No device may pose as one of them."""

from collections.abc import Collection

MAX_OUTSIDERS = 1024
KEPT_S = 600
ANSWERED_WITHIN_S = 1


class Outsiders:
    def __init__(self) -> None:
        self.may_exist = False  # there is an uplink
        self._macs: dict[str, tuple[str, float]] = {}  # by address, with the time
        self._addresses: dict[str, tuple[str, float]] = {}  # by MAC: its latest

    def note(self, address: str, mac: str, now: float) -> None:
        for heard, key, value in ((self._macs, address, mac), (self._addresses, mac, address)):
            heard.pop(key, None)
            heard[key] = value, now
            if len(heard) > MAX_OUTSIDERS:
                del heard[next(iter(heard))]

    def keep(self, macs: Collection[str]) -> None:
        """Forget all others."""
        self._macs = {address: heard for address, heard in self._macs.items() if heard[0] in macs}
        self._addresses = {mac: heard for mac, heard in self._addresses.items() if mac in macs}

    def hold(self, address: str, against: str, now: float) -> bool:
        """Whether the address is in use outside, by another MAC than this one."""
        mac, heard = self._macs.get(address, (against, now))
        return mac != against and now - heard < KEPT_S

    def address_of(self, mac: str) -> str | None:
        return self._addresses[mac][0] if mac in self._addresses else None

    def just_heard(self, mac: str, now: float) -> bool:
        return mac in self._addresses and now - self._addresses[mac][1] < ANSWERED_WITHIN_S
