"""What every generated scene needs: hosts, a path between them, pacing, and the truth about each frame."""

import math
import random
from ipaddress import IPv4Address, IPv6Address, ip_address

from floodward.traffic.tape import BROADCAST_MAC, Host, Tape, host

ATTACKS = (
    "syn-flood", "ack-flood", "rst-flood", "udp-flood", "icmp-flood", "fragment-flood", "land", "smurf",
    "teardrop", "ping-of-death", "http-flood", "mqtt-flood", "slow-attack", "port-scan", "host-sweep",
)  # fmt: skip
UNNAMED = "attack"  # what a user's own capture holds
CLASSES = ("normal", *ATTACKS, UNNAMED)

# A frame's mark is a position in CLASSES, with IN_CROWD added where only the crowd gives it away.
NORMAL, UNSURE, IN_CROWD = 0, -1, 64

# Once a meter is dry, the engine sees nothing of a faster pace, so long scenes are thinned to this.
THINNED_RATE = 400.0
_PACKETS_BEFORE_THINNING = 1200


def mark(attack: str, progress: float = 1.0, in_crowd: bool = False) -> int:
    """`progress` reaches 1 when an attack has gone on long enough to tell it from healthy traffic."""
    if progress < 1:
        return NORMAL if progress < 0.5 else UNSURE
    return CLASSES.index(attack) + IN_CROWD * in_crowd


class Stage:
    """Devices are in 10.0.0.0/8 or fd00::/8, outsiders in the ranges set aside for tests."""

    def __init__(self, seed: int | str, ipv6: bool = False) -> None:
        self.rng = random.Random(seed)
        self.tape = Tape()
        self.ipv6 = ipv6
        self.start = 0.0
        self.round_trip = self.between(0.0001, 0.003) if self.chance(0.55) else self.between(0.003, 0.3)
        self.loss = 0.0 if self.chance(0.6) else self.between(0.001, 0.05)
        self._devices = 0
        self._port = self.rng.randrange(32768, 50000)

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def between(self, low: float, high: float) -> float:
        """Log-uniform."""
        return math.exp(self.rng.uniform(math.log(low), math.log(high)))

    def rate(self, low: float, high: float) -> float:
        """A healthy rate. The top of its range, where attacks begin, is drawn more often."""
        return self.between(max(low, high / 3) if self.chance(0.4) else low, high)

    def attack_rate(self, low: float, high: float) -> float:
        """The bottom of its range, where healthy traffic ends, is drawn more often."""
        return self.between(low, min(high, low * 2.5) if self.chance(0.4) else high)

    def count(self, low: int, high: int) -> int:
        return int(self.between(low, high + 1))

    def delay(self) -> float:
        return self.round_trip * self.rng.uniform(0.9, 1.2)

    def device(self) -> Host:
        self._devices += 1
        number = self._devices // 250 * 256 + self._devices % 250 + 1
        return host(IPv6Address("fd00::") + number if self.ipv6 else IPv4Address("10.0.0.0") + number)

    def outsider(self) -> Host:
        number = self.rng.randrange(512) * 256 + self.rng.randrange(1, 255)
        address = IPv6Address("2001:db8::") + number if self.ipv6 else IPv4Address("198.18.0.0") + number
        return host(address, b"\x02\xff\0\0\0\x01")

    def group(self) -> Host:
        if self.ipv6 or self.chance(0.5):
            return host(ip_address("ff02::1" if self.ipv6 else "239.255.255.250"))
        return host(ip_address("10.0.0.255"), BROADCAST_MAC)

    def port(self) -> int:
        """An ephemeral port that was not used lately."""
        self._port = self._port + 1 if self._port < 65000 else 32768
        return self._port

    def times(self, rate: float, count: int, thinned: bool = False) -> list[float]:
        """Evenly paced, at random, or in bursts."""
        pacing = self.rng.choice(["even", "even", "random", "bursts"])
        burst = self.count(2, max(min(int(rate / 30), 60), 2))
        time, times = self.start, []
        for sent in range(count):
            times.append(time)
            if thinned and sent == _PACKETS_BEFORE_THINNING:
                rate = min(rate, THINNED_RATE)
            if pacing == "even":
                time += self.rng.uniform(0.9, 1.1) / rate
            elif pacing == "random":
                time += self.rng.expovariate(rate)
            else:
                time += min(2e-5, 1 / rate) if (sent + 1) % burst else burst / rate
        return times
