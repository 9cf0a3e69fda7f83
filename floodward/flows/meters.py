"""How much of each sender's traffic the switch sends up. The real meters and their model share it."""

from typing import NamedTuple


class Meter(NamedTuple):
    packets_per_s: int
    burst: int


# Packets that wait for a verdict: SYNs, fragments, and UDP and ICMP flows that have not settled.
HELD = Meter(5000, 1000)
# Copies of packets that change a connection's state: SYN-ACK, FIN, RST, ICMP errors, address resolution.
SIGNALS = Meter(2500, 500)
# Copies of everything else.
SAMPLES = Meter(250, 250)
# What a `limit` block lets through.
LIMIT = Meter(50, 50)

# A settled flow's own rule goes after this long without a packet.
SETTLED_IDLE_S = 10
# How long a deferred packet waits, in case its sender is about to be blocked.
DEFER_S = 0.025
