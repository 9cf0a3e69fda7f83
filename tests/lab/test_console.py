"""From a block to its explanation and back, on real switches."""

import json
import re
import sys
from pathlib import Path

import pytest

from floodward.console.address import read_token
from floodward.console.site import Site
from floodward.console.view import View

pytestmark = [pytest.mark.lab, pytest.mark.patient]

SCRIPTED_APP = Path(__file__).with_name("scripted_app.py")
SEND = """
import socket, sys, time
target, port, count = sys.argv[1:]
sender = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
for _ in range(int(count)):
    sender.sendto(b"x", (target, int(port)))
    time.sleep(0.001)
"""
BLOCK_SENDER, LIMIT_FLOW, FLOW = 7010, 7012, 9000


def send(net, host, target, port, count=1):
    net.run(host, [sys.executable, "-S", "-c", SEND, target, port, count])


def latest(folder):
    site = Site([folder])
    return site.explain(site.blocks[0]) if site.blocks else None


def curl(folder, path):
    token = f"Authorization: Bearer {read_token(folder)}"
    return ["curl", "-sS", "--noproxy", "*", "-H", token, f"{View(folder).controller.url}/api/v1{path}"]


def api(sandbox, folder, path, body=None):
    posting = [] if body is None else ["--json", json.dumps(body)]
    return json.loads(sandbox.run([*curl(folder, path), *posting]).stdout)


def alerts_in(folder):
    path = folder / "eve.json"
    return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []


def test_a_flood_is_explained_logged_and_lifted(sandbox, tmp_path, eventually):
    def floodward(*words):
        return sandbox.run(["floodward", *words, "--state-dir", tmp_path]).stdout

    def flood():
        net.run("h1", "hping3 -q -S -p 81 -i u500 -c 400 10.0.0.2", check=False)

    (tmp_path / "devices.csv").write_text(
        "".join(f"h{n},00:00:00:00:00:0{n},10.0.0.{n}\n" for n in (1, 2, 3))
    )
    flags = ["--state-dir", tmp_path, "--devices", tmp_path / "devices.csv"]
    controller = sandbox.ryu_manager("floodward.controller.subdomain", "examples/watcher.py", *flags)
    net = sandbox.mininet("--topo", "single,4", "--mac")
    assert net.ping("h1", "10.0.0.2", 10) and net.ping("h3", "10.0.0.2", 10)
    net.start("h4", "ping -c1 10.0.0.2")
    controller.expect("watcher: h1 is in, on s1-eth1")
    controller.expect("watcher: 00:00:00:00:00:04 is waiting")

    flood()
    block_id = controller.expect(r"watcher: block (\w+) stops h1: syn-flood")[1]
    eventually(lambda: (block := latest(tmp_path)).votes and block.dropped > 100)
    explained = json.loads(floodward("explain", block_id, "--json"))
    assert "syn-flood" in {vote["vote"] for vote in explained["votes"]}
    assert explained["features"][0]["value"] != explained["features"][0]["ordinary"]
    (counted,) = re.findall(r"n_packets=(\d+),.*dl_src=00:00:00:00:00:01 actions=drop", net.flows())
    eventually(lambda: latest(tmp_path).dropped >= int(counted))
    eventually(lambda: Site([tmp_path]).views[0].status.totals.dropped >= int(counted) / 2)
    packets = sandbox.run(["tcpdump", "-Zroot", "-nr", explained["evidence"]]).stdout
    assert len(packets.splitlines()) == explained["evidence_packets"]
    assert packets.count("> 10.0.0.2.81: Flags [S]") >= 10 and "10.0.0.3" not in packets
    (alert,) = eventually(lambda: alerts_in(tmp_path))
    flow = [alert[key] for key in ("src_ip", "dest_ip", "dest_port", "proto")]
    assert (flow, alert["alert"]["action"]) == (["10.0.0.1", "10.0.0.2", 81, "TCP"], "blocked")

    floodward("mistake", block_id)
    controller.expect(f"watcher: block {block_id} was lifted")
    assert net.ping("h1", "10.0.0.2", 10)
    assert (tmp_path / f"mistakes/{block_id}.pcap").read_bytes() == Path(explained["evidence"]).read_bytes()
    flood()
    assert eventually(lambda: (block := latest(tmp_path)).id != block_id and block).offences == 1

    floodward("allow", "h1")
    flood()
    assert net.ping("h1", "10.0.0.2", 10)
    assert json.loads(floodward("blocks", "--json")) == []
    assert not re.search("Traceback|rejected a message", controller.output)


def test_any_controller_lifts_a_block_and_the_centre_sees_and_does_all(sandbox, tmp_path_factory, eventually):
    top = tmp_path_factory.mktemp("bus")
    centre, rows = top / "central", [f"h{n},00:00:00:00:00:0{n},10.0.0.{n}\n" for n in (1, 2, 3)]
    started = [["floodward.controller.central", "--ofp-tcp-listen-port", 7003, "--state-dir", centre]]
    for number, (name, listed) in enumerate({"a": rows[:2], "b": rows[2:]}.items(), 1):
        (top / f"{name}.csv").write_text("".join(listed))
        started.append([SCRIPTED_APP, "--ofp-tcp-listen-port", 7000 + number, "--state-dir", top / name])
        started[-1] += ["--name", name, "--devices", top / f"{name}.csv", "--backbone", f"s{number}-eth3"]
        started[-1] += ["--bus", f"unix://{centre}/bus.sock"]
    controllers = [sandbox.start(["ryu-manager", *words]) for words in started]
    for controller in controllers:
        controller.expect(r"\bready\b", timeout=180)
    assert len({View(top / name).controller.url for name in ("central", "a", "b")}) == 3
    net = sandbox.mininet(
        "--custom", "tests/lab/backbone_topology.py", "--topo", "backbone", "--mac", wait=False
    )
    eventually(lambda: net.ping("h1", "10.0.0.3"), 30)

    def switches_that_stop(mac):
        return [one for one in ("s1", "s2", "s3") if re.search(f"table=2,.*dl_src={mac}", net.flows(one))]

    send(net, "h1", "10.0.0.3", BLOCK_SENDER)
    eventually(lambda: len(switches_that_stop("00:00:00:00:00:01")) == 3)
    sandbox.run(["floodward", "unblock", "h1", "--state-dir", top / "b"])
    controllers[1].expect("lifted block .* at the request of subdomain b")
    eventually(lambda: not switches_that_stop("00:00:00:00:00:01"))
    assert net.ping("h1", "10.0.0.3", 10)

    send(net, "h1", "10.0.0.3", LIMIT_FLOW)
    eventually(lambda: switches_that_stop("00:00:00:00:00:01"))
    send(net, "h1", "10.0.0.3", FLOW, 500)
    limit = eventually(lambda: (block := latest(centre)).dropped and block.evidence_packets and block)
    assert (limit.subdomain, limit.action, limit.dropped < 500) == ("a", "limit", True)
    eventually(lambda: any(second["dropped"] for second in api(sandbox, centre, "/traffic?subdomain=a")), 30)
    assert api(sandbox, centre, f"/blocks/{limit.id}/mistake", {})["blocks"][0]["state"] == "lifted"
    sandbox.run([*curl(centre, f"/blocks/{limit.id}/evidence"), "--fail", "-o", top / "fetched"])
    assert (top / "fetched").read_bytes() == (top / f"a/mistakes/{limit.id}.pcap").read_bytes()

    assert "until it is lifted" in api(sandbox, centre, "/block", {"who": "h3"})["message"]
    eventually(lambda: len(switches_that_stop("00:00:00:00:00:03")) == 3)
    assert len(api(sandbox, centre, "/allow", {"who": "10.0.0.3"})["blocks"]) == 1
    assert [one["subdomain"] for one in api(sandbox, centre, "/allowed")] == ["a", "b"]

    assert not net.ping("h4", "10.0.0.3", 1)
    eventually(lambda: [one for one in api(sandbox, centre, "/devices") if one["status"] == "waiting"])
    assert "waiting" in sandbox.run(["floodward", "devices", "list", "--state-dir", centre]).stdout
    approved = sandbox.run(["floodward", "devices", "approve", "10.0.0.4", "--state-dir", centre])
    assert "(00:00:00:00:00:04) in subdomain b" in approved.stdout
    eventually(lambda: net.ping("h4", "10.0.0.3"))
    subdomains = api(sandbox, centre, "/overview")["controller"]["subdomains"]
    assert [(one["name"], one["up"], one["switches"]) for one in subdomains] == [
        ("a", True, 1),
        ("b", True, 1),
    ]
    eventually(lambda: [alert["host"] for alert in alerts_in(centre)] == ["a", "a", "b"])

    send(net, "h1", "10.0.0.3", BLOCK_SENDER)
    eventually(lambda: len(switches_that_stop("00:00:00:00:00:01")) == 3)
    controllers[1].stop()
    eventually(lambda: Site([centre]).views[0].reach == ("b",))
    lifted = sandbox.run(["floodward", "unblock", "h1", "--state-dir", top / "b"])
    assert "Subdomain a is out of touch" in lifted.stdout
    eventually(lambda: switches_that_stop("00:00:00:00:00:01") == ["s1"])
    assert latest(centre).state == "lifted"
    controllers.append(sandbox.start(["ryu-manager", *started[1]]))
    controllers[-1].expect("lifted block .* at the request of the centre", timeout=180)
    eventually(lambda: not switches_that_stop("00:00:00:00:00:01"), 30)
    eventually(lambda: not Site([centre]).views[0].pardons)
    for controller in controllers:
        assert not re.search("Traceback|rejected a message|ignored", controller.output)
