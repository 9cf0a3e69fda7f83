"""For `mn --custom`: s1 and s2 with two hosts each, around s3. Switch sN connects to port 7000 + N."""

from mininet.node import OVSSwitch, RemoteController
from mininet.topo import Topo


class OwnControllerSwitch(OVSSwitch):
    def start(self, controllers):
        super().start([RemoteController(f"c{self.name}", ip="127.0.0.1", port=7000 + int(self.name[1]))])


class Backbone(Topo):
    def build(self):
        centre = self.addSwitch("s3")
        for number in (1, 2):
            switch = self.addSwitch(f"s{number}")
            for host in (2 * number - 1, 2 * number):
                self.addLink(self.addHost(f"h{host}"), switch)
            self.addLink(switch, centre)
        self.addLink(self.addHost("h5"), centre)


topos = {"backbone": Backbone}
switches = {"ovs": OwnControllerSwitch}
