"""Cross-site scripting against real web servers, two switches away from their clients."""

import gzip
import hashlib
import re
import signal
import sys
from pathlib import Path

import pytest

from floodward import state
from floodward.access.roster import known_blocks
from floodward.openflow import pipeline
from tests.lab.wiring import Wiring
from tests.web.talk import firmware

pytestmark = pytest.mark.lab

ENDS = [sys.executable, "-S", Path(__file__).with_name("web_ends.py")]
ATTACK = "%3Cscript%3Ealert(1)%3C/script%3E"
SERVER, SERVER6 = "10.0.0.1", "fd00::1"
RESET = {55, 56}  # curl's statuses for a failed send and a failed receive
WORKER = "floodward.subdomain.web_worker"


class Site(Wiring):
    def curl(self, url, *options, host=None):
        command = ["curl", "-sg", "--noproxy", "*", "-m", 20, *options, f"http://{url}"]
        return (host or self.client).run(command, check=False)

    def is_inspecting(self):
        gates = [self.flows(switch, f"table={pipeline.GATE}") for switch in ("s1", "s2")]
        return all(f"resubmit(,{pipeline.WEB})" in gate for gate in gates)

    def workers(self):
        table = self.run("ps -eo pid=,args=").stdout.splitlines()
        return [row.split()[0] for row in table if WORKER in row]

    def assert_unharmed(self):
        """The marker comes after all that the server was sent before."""
        start = len(self.server.output)
        assert self.curl(f"{SERVER}/next?q=hello").returncode == 0
        self.server.expect("handled /next", start=start)
        assert not re.search(r"handled (?!/passes).*script", self.server.output)
        assert known_blocks(self.folder) == []
        self.assert_quiet()


@pytest.fixture(scope="module")
def site(module_sandbox, tmp_path_factory, eventually):
    site = Site(module_sandbox, tmp_path_factory.mktemp("state"))
    site.control("--enrol", 600, "--allow", "10.0.0.3")
    site.controlled("s1", "s2")
    site.link("s1", "s2")
    site.camera, site.client = site.host(1, "s1", ipv6=True), site.host(2, "s2", ipv6=True)
    site.allowed = site.host(3, "s2")
    site.apply()
    for number, host in enumerate((site.camera, site.client), 1):
        host.run(f"ip addr add fd00::{number}/64 dev eth0 nodad")
    site.server = site.camera.start([*ENDS, "serve"])
    site.server.expect("serving")
    assert site.client.reaches(SERVER) and site.client.reaches(SERVER6) and site.allowed.reaches(SERVER)
    eventually(site.is_inspecting, timeout=120)
    return site


def test_inspection_begins_before_a_switch_can_connect(site):
    assert re.search(r"inspecting HTTP.*\bready\b", site.controller.output, re.DOTALL)


def test_the_attack_is_never_handled_and_the_next_request_is_served(site, eventually):
    (site.folder / "index.html").write_text("camera")
    busybox = site.camera.start(["busybox", "httpd", "-fvv", "-p", 8080, "-h", site.folder])
    eventually(lambda: site.curl(f"{SERVER}:8080/").stdout == "camera")
    assert site.curl(f"{SERVER}:8080/attack?name={ATTACK}").returncode in RESET
    assert site.curl(f"{SERVER}:8080/index.html?name=O%27Brien").stdout == "camera"
    busybox.expect("url:/index.html")
    assert "attack" not in busybox.output
    site.controller.expect("reset a request from 10.0.0.2 to 10.0.0.1 port 8080: xss in parameter 'name'")
    (alert,) = eventually(lambda: state.read(site.folder, state.XssAlert))
    assert (alert.field, alert.path, alert.blocked) == ("name", "/attack", True)
    site.assert_unharmed()


def test_attacks_in_any_part_of_a_request_reset_both_ends(site):
    packed, padded = site.folder / "packed", site.folder / "padded"
    packed.write_bytes(gzip.compress(f"q={ATTACK}".encode()))
    padded.write_text(f"pad={'x' * 500_000}&q={ATTACK}")
    ways = [
        ("-d", f"q={ATTACK}"),
        ("--json", '{"q": "\\u003cscript>alert(1)</script>"}'),
        ("--form-string", "q=<script>alert(1)</script>"),
        ("-b", f"id={ATTACK}"),
        ("-d", f"q={ATTACK}", "-H", "Transfer-Encoding: chunked"),
        ("-d", f"q={ATTACK}", "-H", "Expect: 100-continue"),
        ("--data-binary", f"@{packed}", "-H", "Content-Encoding: gzip"),
        ("--data-binary", f"@{padded}"),
    ]
    attacks = [(f"{SERVER}/script", *options) for options in ways]
    attacks += [(f"[{SERVER6}]/?q={ATTACK}",), (f"{SERVER}/?q={ATTACK}", f"http://{SERVER}/kept-alive")]
    for attack in attacks:
        start = len(site.server.output)
        assert site.curl(*attack).returncode in RESET, attack
        site.server.expect("ConnectionResetError", timeout=10, start=start)
    assert "handled /kept-alive" in site.server.output
    site.assert_unharmed()


def test_segments_and_fragments_do_not_get_round_it(site, eventually):
    ways = [(way, SERVER) for way in ("split", "reordered", "replaced", "fragmented")]
    for way, address in [*ways, ("fragmented", SERVER6)]:
        assert site.client.run([*ENDS, way, address, "hello"]).stdout == "HTTP/1.1 200\n", way
        assert site.client.run([*ENDS, way, address, ATTACK]).stdout == "reset\n", way
    eventually(lambda: "http-evasion" in {alert.attack for alert in state.read(site.folder, state.XssAlert)})
    site.assert_unharmed()


def test_a_browser_that_is_tricked_again_and_again_is_not_blocked(site):
    done = site.curl(f"{SERVER}/[1-60]?q={ATTACK}", "--no-globoff", "--rate", "40/s", "-w", "%{exitcode} ")
    assert done.stdout.split() == ["56"] * 60
    site.assert_unharmed()


def test_a_firmware_upload_completes(site):
    image = site.folder / "firmware.bin"
    image.write_bytes(firmware(16 << 20))
    options = ["--data-binary", f"@{image}", "-H", "Content-Type: application/octet-stream"]
    done = site.curl(f"{SERVER}/upload", *options)
    assert done.stdout == hashlib.sha256(image.read_bytes()).hexdigest()
    site.assert_unharmed()


def test_other_ports_stay_in_the_switch_and_an_allowed_sender_is_only_reported(site):
    assert site.curl(f"{SERVER}:81/passes?other={ATTACK}").returncode == 0
    assert site.curl(f"{SERVER}/passes?allowed={ATTACK}", host=site.allowed).returncode == 0
    site.controller.expect("let pass a request from 10.0.0.3 .* 'allowed'")
    assert "'other'" not in site.controller.output


def test_the_flood_engine_gets_one_copy_of_a_held_segment_as_of_any_other(site, eventually):
    def copies():
        rules = site.flows("s2", f"table={pipeline.SEND_UP}")
        return sum(map(int, re.findall(r"n_packets=(\d+).*metadata=0xc\w{4}/0x200cffff", rules)))

    site.run("ovs-appctl revalidator/wait; ovs-appctl revalidator/wait")
    before = copies()
    site.client.run(f"hping3 -q -n -c 4 -i u1000 --ack -d 20 -p 80 {SERVER}", check=False)
    eventually(lambda: copies() >= before + 4)
    site.run("ovs-appctl revalidator/wait")
    assert copies() == before + 4


def test_a_released_segment_must_pass_admission_and_blocks_again(site):
    def goes_on(source):
        ends = f"dl_src={site.client.mac},dl_dst={site.camera.mac},nw_src={source},nw_dst={SERVER}"
        trace = f"ofproto/trace-packet-out s2 in_port=p2,tcp,{ends},tp_dst=80 'resubmit(,{pipeline.WEB})'"
        return "output:" in site.run(f"ovs-appctl {trace}").stdout

    assert goes_on(site.client.ip) and not goes_on("10.0.0.99")
    block = f"table={pipeline.BLOCK},priority=40050,in_port=p2"
    site.run(f"ovs-ofctl -O OpenFlow13 add-flow s2 {block},actions=drop")
    assert not goes_on(site.client.ip)
    site.run(f"ovs-ofctl -O OpenFlow13 --strict del-flows s2 {block}")


def test_http_goes_on_without_its_worker_and_without_the_controller(site, eventually):
    def passes():
        return site.curl(f"{SERVER}/passes?q={ATTACK}", "-m", 5).returncode == 0

    (worker,) = site.workers()
    site.run(f"kill -STOP {worker}")
    assert passes()
    site.run(f"kill -KILL {worker}")
    site.controller.expect("the HTTP worker has ended")
    eventually(site.is_inspecting, timeout=60)
    assert not passes()
    site.assert_unharmed()
    site.controller.stop(signal.SIGKILL)
    assert passes()
    assert site.workers() == []
