"""`floodward demo --watch`: a small site that keeps running, and is attacked now and then."""

import itertools
import time
from collections.abc import Sequence
from typing import NoReturn

from mininet.topo import Topo

from floodward import screen
from floodward.access.roster import roster
from floodward.lab import display, layout, ordinary
from floodward.lab.mischief import ATTACKS
from floodward.lab.network import Lab

# The host whose name sorts first is a subdomain's hub. With "-eth0", a name may have 15 characters.
_SITE = {
    "office": ["broker1", "camera1", "printer", "thermostat", "doorlock", "speaker"],
    "plant": ["broker2", "camera2", "pump", "valve", "meter", "conveyor", "furnace"],
    "depot": ["broker3", "camera3", "scanner", "freezer", "gate"],
}
_INFECTED = ["camera1", "scanner", "meter", "camera3", "printer", "camera2"]
_STRANGER = "laptop"
_FIRST_PAUSE_S, _PAUSE_S = 10, 30


def _topology() -> layout.Topology:
    topology = Topo()
    backbone = topology.addSwitch("backbone", dpid="1000", backbone=True)
    for number, (subdomain, hosts) in enumerate(_SITE.items(), 1):
        switch = topology.addSwitch(subdomain, dpid=str(number))
        for host in hosts:
            topology.addLink(topology.addHost(host), switch)
        topology.addLink(switch, backbone)
    topology.addLink(topology.addHost(_STRANGER), "office")
    return topology


def keep_running(controller_options: Sequence[str]) -> NoReturn:
    output = screen.console()
    with screen.progress("Starting Open vSwitch, the hosts and four controllers"):
        lab = Lab(_topology(), controller_options, strangers={_STRANGER})
    lab.start_chatter()
    lab.chatter.add(lab.devices[_STRANGER], lab.hubs[:1])
    output.print(display.lab_table(lab))
    output.print(f"\nOpen the dashboard: {lab.dashboard_link()}", soft_wrap=True)
    output.print("A stranger waits for approval, and devices attack now and then. Ctrl-C ends it.\n")

    time.sleep(_FIRST_PAUSE_S)
    turns = zip(itertools.cycle(_INFECTED), itertools.cycle(ATTACKS), itertools.cycle(lab.hubs))
    while True:
        lab.check_controllers()
        name, attack, hub = next(turns)
        if _is_blocked(lab, name):
            time.sleep(_PAUSE_S / len(_INFECTED))
            continue
        output.print(f"{time.strftime('%X')} {name} sends {attack} to {hub.name}")
        ATTACKS[attack](lab, lab.devices[name], hub)
        reaches = ordinary.exchange(lab.devices[name], hub, "ping")
        output.print(
            f"{time.strftime('%X')} {name} has stopped, and {'is still online' if reaches else 'is cut off'}"
        )
        time.sleep(_PAUSE_S)


def _is_blocked(lab: Lab, name: str) -> bool:
    entries = (entry for controller in lab.controllers for entry in roster(controller.folder))
    return any(entry.name == name and entry.status == "blocked" for entry in entries)
