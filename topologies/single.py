#!/usr/bin/env python3
"""One subdomain: a switch and its hosts.

sudo python3 topologies/single.py --hosts 8
sudo mn --custom topologies/single.py --topo single,hosts=8 --controller remote
"""

if __name__ == "__main__":
    import sys

    sys.dont_write_bytecode = True  # or root would own files in the checkout
    from handover import start_lab  # type: ignore[import-not-found]

    start_lab(__file__)

from mininet.topo import Topo


class Single(Topo):  # type: ignore[misc]
    def build(self, hosts: int = 4) -> None:
        switch = self.addSwitch("s1")
        for number in range(1, hosts + 1):
            self.addLink(self.addHost(f"h{number}"), switch)


topos = {"single": Single}
