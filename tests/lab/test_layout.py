import math

import pytest

from floodward.errors import FloodwardError
from floodward.lab.layout import Subdomain, load_topology, subdomains_of


def test_the_papers_topology_has_three_subdomains():
    assert subdomains_of(load_topology("three")) == [
        Subdomain(["s1"], ["h1", "h2", "h3"], "s1-eth4"),
        Subdomain(["s2"], ["h4", "h5", "h6"], "s2-eth4"),
        Subdomain(["s3"], ["h7", "h8", "h9"], "s3-eth4"),
    ]


def test_a_subdomain_may_have_several_switches():
    topology = load_topology("three")
    topology.addLink(topology.addSwitch("s9"), "s2")
    topology.addLink(topology.addHost("h10"), "s9")
    assert subdomains_of(topology)[1] == Subdomain(["s2", "s9"], ["h4", "h5", "h6", "h10"], "s2-eth4")


def test_a_shortcut_between_subdomains_is_refused():
    topology = load_topology("three")
    topology.addLink("s1", "s2")
    with pytest.raises(FloodwardError, match="linked once"):
        subdomains_of(topology)


@pytest.mark.parametrize("seed", range(5))
def test_each_host_joins_the_nearest_cluster_at_a_rate_that_falls_with_distance(seed):
    topology = load_topology("clustered", subdomains=5, hosts=40, seed=seed)
    spots = {host: topology.nodeInfo(host)["position"] for host in topology.hosts()}
    centres = {}
    for subdomain in subdomains_of(topology):
        xs, ys = zip(*(spots[host] for host in subdomain.hosts), strict=True)
        centres[subdomain.name] = (sum(xs) / len(xs), sum(ys) / len(ys))
    assert len(centres) == 5
    rates = {}
    for host, spot in spots.items():
        distance, nearest = min((math.dist(spot, centre), switch) for switch, centre in centres.items())
        rates[distance] = topology.linkInfo(host, nearest)["bw"]
    by_distance = [rates[distance] for distance in sorted(rates)]
    assert by_distance == sorted(by_distance, reverse=True)
    assert by_distance[0] > by_distance[-1]


@pytest.mark.parametrize(
    ("name", "sizes", "message"),
    [
        ("ring", {}, "neither a file nor one of single"),
        ("single", {"subdomains": 2}, "takes no --subdomains"),
        ("clustered", {"subdomains": 5, "hosts": 3}, "3 hosts cannot make 5 subdomains"),
        ("three", {"hosts": 2}, "at least 3 hosts"),
    ],
)
def test_impossible_topologies_are_explained(name, sizes, message):
    with pytest.raises(FloodwardError, match=message):
        load_topology(name, **sizes)


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("self.addHots('h1')", "line 4: AttributeError: .*addHots"),
        ("self.addLink(left, right)", "line 4: NameError"),
        ("self.addHost('h1'", r"SyntaxError: .*line 4"),
    ],
)
def test_a_slip_in_a_users_topology_is_named_with_its_line(tmp_path, line, message):
    (file := tmp_path / "mine.py").write_text(
        "from mininet.topo import Topo\nclass Mine(Topo):\n    def build(self):\n"
        f"        {line}\ntopos = {{'mine': Mine}}\n"
    )
    with pytest.raises(FloodwardError, match=f"mine.py.*{message}"):
        load_topology(str(file))
