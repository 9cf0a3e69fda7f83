"""What the registry would otherwise search all devices for, with each newcomer."""

from collections import Counter

from floodward.state import Device, Place


class Index:
    def __init__(self) -> None:
        self.at: dict[Place, dict[str, Device]] = {}  # present devices
        self.waiting: dict[str, Device] = {}  # the longest silent first
        self.spare: dict[str, Device] = {}  # enrolled and absent, the longest absent first
        self.names: Counter[str] = Counter()
        self._filed: dict[str, tuple[Place | None, str]] = {}

    def put(self, device: Device) -> None:
        self.remove(device.mac)
        place = device.place if device.present else None
        self._filed[device.mac] = place, device.name
        self.names[device.name] += 1
        if place:
            self.at.setdefault(place, {})[device.mac] = device
        if not device.admitted:
            self.waiting[device.mac] = device
        elif device.standing == "enrolled" and not device.present:
            self.spare[device.mac] = device

    def touch(self, mac: str) -> None:
        if mac in self.waiting:
            self.waiting[mac] = self.waiting.pop(mac)

    def remove(self, mac: str) -> None:
        if mac not in self._filed:
            return
        place, name = self._filed.pop(mac)
        self.names[name] -= 1
        if not self.names[name]:
            del self.names[name]
        if place:
            del self.at[place][mac]
            if not self.at[place]:
                del self.at[place]
        self.waiting.pop(mac, None)
        self.spare.pop(mac, None)
