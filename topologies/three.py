#!/usr/bin/env python3
"""The paper's network: three subdomains around a backbone switch.

sudo python3 topologies/three.py --hosts 12
sudo mn --custom topologies/three.py --topo three,hosts=12 --controller remote
"""

if __name__ == "__main__":
    import sys

    sys.dont_write_bytecode = True  # or root would own files in the checkout
    from handover import start_lab  # type: ignore[import-not-found]

    start_lab(__file__)

from mininet.topo import Topo


class Three(Topo):  # type: ignore[misc]
    def build(self, hosts: int = 9) -> None:
        if hosts < 3:
            raise ValueError(f"three subdomains need at least 3 hosts, not {hosts}")
        switches = [self.addSwitch(f"s{number}") for number in (1, 2, 3)]
        for position in range(hosts):
            self.addLink(self.addHost(f"h{position + 1}"), switches[position * 3 // hosts])
        backbone = self.addSwitch("s0", dpid="1000", backbone=True)
        for switch in switches:
            self.addLink(switch, backbone)


topos = {"three": Three}
