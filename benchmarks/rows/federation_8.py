"""Eight subdomains with 200 hosts in Mininet, which talk across the backbone while some of them flood."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from mininet.topo import Topo

from benchmarks import spread
from benchmarks.floods import KINDS, RATE, Attacker
from benchmarks.processes import wait_for
from benchmarks.results import Options, Result, Target, failed
from benchmarks.testbed import Testbed
from floodward import state
from floodward.lab import ordinary
from floodward.lab.network import Lab
from floodward.lab.ordinary import Device

_LONGEST_FLOOD_S = 5
_AT_ONCE = 4  # pings


class _Star(Testbed):
    """Its server is in the first subdomain, and its attackers come from each of the others in turn."""

    def __init__(self, subdomains: int, hosts_each: int) -> None:
        topology = Topo()
        backbone = topology.addSwitch("s0", dpid="1000", backbone=True)
        for number in range(subdomains):
            switch = topology.addSwitch(f"s{number + 1}")
            for host in range(hosts_each):
                topology.addLink(topology.addHost(f"h{number * hosts_each + host + 1}"), switch)
            topology.addLink(switch, backbone)
        self.lab = self._lab = Lab(topology)
        self.server = self.lab.hubs[0]
        self.clients = [device for turn in zip(*self.lab.members[1:], strict=True) for device in turn]

    def crossing(self, devices: list[tuple[int, Device]]) -> int:
        """How many of these reach the hub of the subdomain after their own."""
        hubs = self.lab.hubs
        with ThreadPoolExecutor(_AT_ONCE) as pool:
            return sum(
                pool.map(
                    lambda one: ordinary.exchange(one[1], hubs[(one[0] + 1) % len(hubs)], "ping"), devices
                )
            )


def measure(options: Options) -> Iterator[Result]:
    subdomains, hosts_each, floods = options.size((8, 25, 21), (2, 3, 1))
    star = _Star(subdomains, hosts_each)
    lab, size = star.lab, f"{subdomains} subdomains, {subdomains * hosts_each} hosts"
    assert lab.central
    logs = [one.folder.with_suffix(".log") for one in (*lab.controllers, lab.central)]
    placed = [(position, device) for position, members in enumerate(lab.members) for device in members]
    crossed = star.crossing(placed)
    yield Result(
        f"Hosts that reach the next subdomain, {size}",
        ours=crossed,
        target=Target("ours", ">=", len(placed)),
        note=f"{lab.datapath} datapath",
    )

    milliseconds, attackers = [], set()
    for _ in range(floods):
        attacker = Attacker(star, KINDS["SYN"])
        source = attacker.device.ip
        home = next(position for position, device in placed if device == attacker.device)
        others = logs[:home] + logs[home + 1 :]
        attacker.attack(RATE, _LONGEST_FLOOD_S)
        wait_for(
            f"every controller to hear that {source} is blocked", partial(spread.have_heard, others, source)
        )
        milliseconds.append(spread.spread_ms(lab.controllers[home].folder, source, others))
        attackers.add(source)

    lab.check_controllers()
    healthy = [(position, device) for position, device in placed if device.ip not in attackers]
    blocked = {ban.source for one in lab.controllers for ban in state.read(one.folder, state.Ban)}
    cut_off = len(healthy) - star.crossing(healthy)
    faults = failed(
        {
            "a healthy host was blocked": blocked - attackers,
            f"{cut_off} healthy hosts no longer cross": cut_off,
        }
    )
    yield from spread.results(size, milliseconds, Target("ours", "<=", 20), faults)
