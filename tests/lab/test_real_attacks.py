"""Real attack tools on admitted devices, against the default model. Each case has a fresh attacker."""

import signal
import time

import pytest

from tests.lab.real_tools import Site, ip

pytestmark = pytest.mark.lab

VICTIM, CLIENT, ALLOWED = "h1", "h2", "h45"
HPING = "hping3 -q -n -c 20000"
NMAP = "nmap -n --max-retries 1"
SLOW = "slowhttptest -c 400 -r 200 -i 5 -l 20 -u http://10.0.0.1/"
CURL = "curl -s --noproxy * -Z --parallel-max 10"
FRAGMENTS = "python3 -S tests/lab/fragments.py 10.0.0.1"
ATTACKS = {
    "syn-100-open": ("syn-flood", f"{HPING} -i u10000 --syn -p 80 10.0.0.1"),
    "syn-100-closed": ("syn-flood", f"{HPING} -i u10000 --syn -p 81 10.0.0.1"),
    "syn-20000": ("syn-flood", f"{HPING} -i u50 --syn -p 1883 -d 120 10.0.0.1"),
    "ack-100": ("ack-flood", f"{HPING} -i u10000 --ack -p 80 10.0.0.1"),
    "ack-2000": ("ack-flood", f"{HPING} -i u500 --ack -p 81 10.0.0.1"),
    "rst-100": ("rst-flood", f"{HPING} -i u10000 --rst -p 80 10.0.0.1"),
    "udp-100": ("udp-flood", f"{HPING} -i u10000 --udp -p 53 -d 512 10.0.0.1"),
    "gre": ("udp-flood", f"{HPING} -i u1000 --rawip --ipproto 47 10.0.0.1"),
    "icmp-100": ("icmp-flood", f"{HPING} -i u10000 --icmp 10.0.0.1"),
    "ping-f": ("icmp-flood", "ping -q -f -i 0.002 -w 15 10.0.0.1"),
    "fragments-unfinished": ("fragment-flood", f"{FRAGMENTS} 17 0.01 0,408,1"),
    "fragments-whole": ("fragment-flood", f"{HPING} -i u5000 --udp -p 53 --frag -d 120 10.0.0.1"),
    "ping-of-death": ("ping-of-death", f"{FRAGMENTS} 1 0.05 65000,1008,0"),
    "teardrop": ("teardrop", f"{FRAGMENTS} 17 0.1 0,40,1 24,8,0"),
    "http": ("http-flood", f"{CURL} -H Connection:close http://10.0.0.1/?[1-20000]"),
    "http-kept-alive": ("http-flood", f"{CURL} http://10.0.0.1/?[1-50000]"),
    "mqtt": ("mqtt-flood", "mosquitto_pub -h 10.0.0.1 -t load -q 1 -m flood --repeat 100000"),
    "slow-headers": ("slow-attack", f"{SLOW} -H"),
    "slow-body": ("slow-attack", f"{SLOW} -B"),
    "syn-scan": ("port-scan", f"{NMAP} -sS 10.0.0.1"),
    "connect-scan": ("port-scan", f"{NMAP} -sT 10.0.0.1"),
    "xmas-scan": ("port-scan", f"{NMAP} -sX 10.0.0.1"),
    "udp-scan": ("port-scan", f"{NMAP} -sU --min-rate 200 10.0.0.1"),
    "arp-sweep": ("host-sweep", f"{NMAP} -sn 10.0.0.0/24"),
    "telnet-sweep": ("host-sweep", f"{NMAP} -Pn --disable-arp-ping --send-ip -sS -p 23 10.0.0.0/24"),
}


@pytest.fixture(scope="module")
def site(module_sandbox, tmp_path_factory):
    site = Site(module_sandbox, tmp_path_factory.mktemp("state"), 45, "--allow", ip(ALLOWED))
    site.serve_web(VICTIM)
    site.serve_mqtt(VICTIM)
    assert site.fetches(CLIENT, VICTIM)
    return site


@pytest.fixture
def launch(site):
    """Start a tool on a host. It is killed when the test ends."""
    tools = []
    yield lambda host, command: tools.append(site.net.start(host, command.split()))
    for tool in tools:
        tool.stop(signal.SIGKILL)


def assert_cut_off(site, eventually, attacker, name, since):
    assert site.fetches(CLIENT, VICTIM)
    eventually(lambda: any(block.scope == "sender" for block in site.blocks(since)), timeout=12)
    assert site.fetches(CLIENT, VICTIM)
    assert site.net.run(attacker, f"ping -c1 -W0.2 {ip(VICTIM)}", check=False).returncode
    assert {block.source for block in site.blocks(since)} == {ip(attacker)}
    assert {block.attack for block in site.blocks(since)} == {name}


@pytest.mark.parametrize("attack", ATTACKS)
def test_the_attacker_alone_is_cut_off_and_the_attack_named(site, launch, eventually, attack):
    (name, command), attacker, since = ATTACKS[attack], site.fresh(), time.time()
    launch(attacker, command)
    assert_cut_off(site, eventually, attacker, name, since)


@pytest.mark.parametrize(
    ("name", "options", "sign"),
    [
        ("land", "--syn -s 80 --keep -p 80 10.0.0.1", "tcp and src 10.0.0.1"),
        ("smurf", "--icmp 10.255.255.255", "icmp"),
    ],
)
def test_a_device_that_forges_the_victims_address(site, launch, eventually, name, options, sign):
    attacker, since = site.fresh(), time.time()
    site.net.run(CLIENT, "sysctl net.ipv4.icmp_echo_ignore_broadcasts=0")
    launch(attacker, f"{HPING} -i u5000 -I {attacker}-eth0 -a {ip(VICTIM)} {options}")
    assert site.arrivals(VICTIM, sign, seconds=1) == 0
    assert site.fetches(CLIENT, VICTIM)
    blocks = eventually(lambda: site.blocks(since), timeout=5)
    assert {block.attack for block in blocks} == {name}
    assert {block.source for block in blocks} <= {ip(attacker), None}


def test_an_allowed_device_may_flood(site):
    since = time.time()
    assert site.net.ping(ALLOWED, ip(VICTIM))
    site.net.run(ALLOWED, "hping3 -q -n -c 1000 -i u1000 --syn -p 81 10.0.0.1", check=False)
    assert site.fetches(ALLOWED, VICTIM)
    assert site.blocks(since) == []


def test_many_devices_that_each_send_little(site, launch, eventually):
    bots, since = [site.fresh() for _ in range(15)], time.time()
    for bot in bots:
        launch(bot, f"{HPING} -i u100000 --syn -p 80 10.0.0.1")
    eventually(lambda: {block.source for block in site.blocks(since)} >= set(map(ip, bots)), timeout=20)
    assert site.arrivals(VICTIM, "tcp[tcpflags] == tcp-syn") == 0
    assert site.fetches(CLIENT, VICTIM)
    assert {(block.source, block.attack) for block in site.blocks(since)} == {
        (ip(bot), "syn-flood") for bot in bots
    }
