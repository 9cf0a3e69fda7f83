"""hping3 against a lone controller under stock Mininet."""

import re

import pytest

pytestmark = pytest.mark.lab

VICTIM, BYSTANDER = "10.0.0.1", "10.0.0.2"
PACKETS = 4000
FLOODS = {
    "syn": ("h3", "--syn -p 80", "tcp"),
    "udp": ("h4", "--udp -p 5000 -s 5001 --keep", "udp"),
    "icmp": ("h5", "--icmp", "icmp"),
}


@pytest.fixture(scope="module")
def net(module_sandbox, tmp_path_factory):
    state = tmp_path_factory.mktemp("state")
    module_sandbox.ryu_manager("controller/subdomain.py", "--enrol", 600, "--state-dir", state)
    return module_sandbox.mininet("--topo", "single,5")


@pytest.mark.parametrize("kind", FLOODS)
def test_a_flood_stops_within_a_second_while_others_talk(net, kind):
    attacker, options, protocol = FLOODS[kind]
    source = f"10.0.0.{attacker[1:]}"
    assert net.ping(attacker, VICTIM)
    watch = net.start(
        "h1",
        ["tcpdump", "-nqltt", "--immediate-mode", "-s96", "-i", "h1-eth0", f"{protocol} and src {source}"],
    )
    watch.expect("listening on")
    talk = net.start("h2", f"ping -c10 -i0.2 {VICTIM}")
    flood = net.run(attacker, f"hping3 -q -n {options} -i u500 -c {PACKETS} {VICTIM}", check=False)
    watch.stop()

    assert f"{PACKETS} packets transmitted" in flood.stdout + flood.stderr
    arrivals = [float(time) for time in re.findall(r"^(\d+\.\d+) IP", watch.output, re.MULTILINE)]
    assert 0 < len(arrivals) < PACKETS / 2
    assert arrivals[-1] - arrivals[0] < 1
    assert talk.expect(r"(\d+) received")[1] == "10"
    assert net.ping("h1", BYSTANDER)
