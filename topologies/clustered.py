#!/usr/bin/env python3
"""Hosts scattered over a field and clustered into subdomains by position. Far hosts get slow links.

sudo python3 topologies/clustered.py --subdomains 5 --hosts 30 --seed 2
sudo mn --custom topologies/clustered.py --topo clustered,subdomains=5,hosts=30,seed=2 --controller remote
"""

if __name__ == "__main__":
    import sys

    sys.dont_write_bytecode = True  # or root would own files in the checkout
    from handover import start_lab  # type: ignore[import-not-found]

    start_lab(__file__)

import math
import random
from collections.abc import Sequence

from mininet.link import TCLink
from mininet.topo import Topo

Position = tuple[float, float]

FIELD_METRES = 200
QUEUE_MS = 100
# (metres from the switch, Mbit/s), in the steps of a radio link that slows with distance.
RATES = ((20, 54), (35, 36), (50, 18), (70, 11), (math.inf, 2))


def cluster(positions: Sequence[Position], count: int) -> dict[Position, list[int]]:
    """K-means from well-spread starts: each centre with its members. `mn` has no scikit-learn to call."""
    centres = [positions[0]]
    while len(centres) < count:
        centres.append(max(positions, key=lambda spot: min(math.dist(spot, c) for c in centres)))
    while True:
        clusters: dict[Position, list[int]] = {centre: [] for centre in centres}
        for member, spot in enumerate(positions):
            clusters[min(centres, key=lambda centre: math.dist(spot, centre))].append(member)
        moved = [
            _mean([positions[member] for member in members]) if members else centre
            for centre, members in clusters.items()
        ]
        if moved == centres:
            return clusters
        centres = moved


def _mean(spots: Sequence[Position]) -> Position:
    return sum(x for x, _ in spots) / len(spots), sum(y for _, y in spots) / len(spots)


class Clustered(Topo):  # type: ignore[misc]
    def build(
        self, subdomains: int = 4, hosts: int = 20, seed: int = 1, positions: Sequence[Position] = ()
    ) -> None:
        """`positions`, in metres, takes the place of `hosts` random ones."""
        draw = random.Random(seed).uniform
        spots = list(positions) or [(draw(0, FIELD_METRES), draw(0, FIELD_METRES)) for _ in range(hosts)]
        if not 1 <= subdomains <= len(set(spots)):
            raise ValueError(f"{len(set(spots))} hosts cannot make {subdomains} subdomains")
        backbone = self.addSwitch("s0", dpid="1000", backbone=True)
        for number, (centre, members) in enumerate(cluster(spots, subdomains).items(), 1):
            switch = self.addSwitch(f"s{number}")
            for member in members:
                host = self.addHost(f"h{member + 1}", position=spots[member])
                rate = next(rate for reach, rate in RATES if math.dist(spots[member], centre) <= reach)
                # With its default shaper, HTB, Mininet prints a kernel warning as an error for each link.
                self.addLink(host, switch, cls=TCLink, bw=rate, use_tbf=True, latency_ms=QUEUE_MS)
            self.addLink(switch, backbone)


topos = {"clustered": Clustered}
