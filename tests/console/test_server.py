"""A real controller without a switch: its HTTP server, and the commands that talk to it."""

import json
import os
import re
import shutil
import signal
import socket
import stat
import subprocess
import sys
import time
from importlib import resources
from pathlib import Path
from urllib.parse import urlsplit

import pytest
import requests
from click.testing import CliRunner

from floodward.cli import main
from floodward.console.address import read_token
from floodward.console.view import View

CAMERA = "02:00:00:00:00:01"


def eventually(condition):
    deadline = time.monotonic() + 30
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.03)
    return result


class Controller:
    def __init__(self, top):
        self.folder, self.model, self.log = top / "state", top / "model.npz", top / "log"
        self.session = requests.Session()
        self.session.trust_env = False
        self.busy = socket.create_server(("127.0.0.1", 0))
        shutil.copy(resources.files("floodward.models") / "default.npz", self.model)
        (top / "devices.csv").write_text(f"camera,{CAMERA},10.0.0.1\nlamp,02:00:00:00:00:02,10.0.0.2\n")
        self.config = top / "floodward.conf"
        self.config.write_text(
            f"[DEFAULT]\nstate_dir = {self.folder}\ndevices = {top}/devices.csv\nmodel = {self.model}\n"
            f"allow = 192.0.2.9\nhttp = 127.0.0.1:{self.busy.getsockname()[1]}\n"
        )

    def start(self, *flags):
        with socket.create_server(("127.0.0.1", 0)) as spare:
            port = spare.getsockname()[1]
        command = [sys.executable, "-m", "floodward.apps.launcher", "floodward.controller.subdomain"]
        with self.log.open("w") as log:
            self.process = subprocess.Popen(
                [*command, f"--config-file={self.config}", f"--ofp-tcp-listen-port={port}", *flags],
                stderr=log,
            )
        self.while_starting = set()
        while "ready:" not in self.log.read_text():
            assert self.process.poll() is None, self.log.read_text()
            if "loading the detector" in self.log.read_text():
                self.while_starting.add(View(self.folder).controller.url)
            time.sleep(0.03)
        self.url, self.token = View(self.folder).controller.url, read_token(self.folder)
        self.address = "127.0.0.1", urlsplit(self.url).port

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        self.process.wait(30)
        assert "Traceback" not in self.log.read_text()

    def ask(self, path, method="GET", token=True, headers=(), **options):
        headers = {"Authorization": f"Bearer {self.token}" if token else None, **dict(headers)}
        return self.session.request(method, self.url + path, headers=headers, timeout=60, **options)

    def run(self, *words, status=0):
        result = CliRunner().invoke(
            main, [*map(str, words), "--state-dir", str(self.folder)], catch_exceptions=False
        )
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if "--json" in words else result.output


@pytest.fixture(scope="module")
def controller(tmp_path_factory):
    made = Controller(tmp_path_factory.mktemp("console"))
    with made.busy:
        made.start()
        yield made
        made.stop()


def test_a_busy_port_moves_the_server_and_status_says_where(controller):
    assert controller.address != controller.busy.getsockname()
    assert "is in use, so HTTP is on port" in controller.log.read_text()
    assert f"{controller.url}/#token={controller.token}" in controller.run("status")
    (described,) = controller.run("status", "--json")["controllers"]
    assert (described["url"], described["subdomains"][0]["devices"]) == (controller.url, 2)
    assert controller.ask("/healthz", token=False).json() == {"status": "ok"}


def test_the_api_needs_the_token(controller):
    assert stat.S_IMODE((controller.folder / "token").stat().st_mode) == 0o600
    assert controller.token not in controller.log.read_text()
    for given in (
        None,
        "Bearer ",
        f"Bearer {controller.token[:-1]}",
        "Bearer é",
        f"Basic {controller.token}",
    ):
        for method, path in (("GET", "/overview"), ("GET", "/blocks/0/evidence"), ("POST", "/block")):
            answer = controller.ask(
                f"/api/v1{path}", method, headers={"Authorization": given}, json={"who": "lamp"}
            )
            assert answer.status_code == 401
    overview = controller.ask("/api/v1/overview").json()
    assert ([one["name"] for one in overview["devices"]], overview["blocks"]) == (["camera", "lamp"], [])


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "rebound.example:8080"},
        {"Host": "127.0.0.1.rebound.example"},
        {"Origin": "http://other.example"},
        {"Origin": "http://127.0.0.1:1"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ],
)
def test_another_page_can_do_nothing(controller, headers):
    for method, path in (("POST", "/api/v1/block"), ("OPTIONS", "/api/v1/block"), ("GET", "/metrics")):
        answer = controller.ask(path, method, headers=headers, json={"who": "lamp"})
        assert answer.status_code == 403
        assert "frame-ancestors 'none'" in answer.headers["Content-Security-Policy"]
        assert not any(name.lower().startswith("access-control") for name in answer.headers)


def test_a_tunnel_from_another_port_is_served(controller):
    headers = {"Host": "localhost:9999", "Origin": "http://localhost:9999"}
    assert controller.ask("/api/v1/status", headers=headers).ok


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b"", 400, "must be JSON"),
        (b'{"who": "\xff"}', 400, "must be JSON"),
        (b'{"who": "lamp", "secs": 5}', 400, "secs"),
        (b'{"who": "lamp", "seconds": -1}', 400, "seconds"),
        (b'{"who": "camrea"}', 404, "did you mean camera?"),
        (b'{"who": "10.0.0.0/8"}', 400, "not one sender's address"),
        (b'{"who": "192.0.2.9"}', 400, "start without that --allow"),
        (b" " * 5000, 413, "exceeds"),
    ],
    ids=range(8),
)
def test_a_bad_request_is_told_why(controller, body, status, cause):
    answer = controller.ask("/api/v1/block", "POST", data=body)
    assert (answer.status_code, cause in answer.json()["error"]) == (status, True)


def test_metrics_pass_promtool_and_name_nobody(controller):
    controller.ask("/api/v1/block", "POST", json={"who": "camera"}).raise_for_status()
    text = controller.ask("/metrics", token=False).text
    subprocess.run(["promtool", "check", "metrics"], input=text, text=True, check=True)
    assert all(line.startswith(("floodward_", "# ")) for line in text.splitlines())
    assert 'floodward_active_blocks{subdomain=""} 1.0' in text
    documented = Path(__file__).parents[2].joinpath("docs/api.md").read_text()
    assert all(f"`{name}`" in documented for name in re.findall(r"^floodward_(\w+)", text, re.MULTILINE))
    assert not any(secret in text for secret in ("camera", "10.0.0.1", CAMERA))
    (lifted,) = controller.ask("/api/v1/unblock", "POST", json={"who": "10.0.0.1"}).json()["blocks"]
    assert (lifted["name"], lifted["state"]) == ("camera", "lifted")


def test_slow_clients_hold_up_nobody_and_a_dead_server_comes_back(controller):
    slow = [socket.create_connection(controller.address) for _ in range(200)]
    for client in slow:
        client.sendall(b"GET /metrics HTTP/1.1\r\nHost: 127.0.0.1\r\n")
    assert controller.ask("/healthz").ok
    for client in slow:
        client.close()
    listing = subprocess.check_output(
        ["ps", "-o", "pid=,args=", "--ppid", str(controller.process.pid)], text=True
    )
    (server,) = [int(line.split()[0]) for line in listing.splitlines() if "floodward.console" in line]
    os.kill(server, signal.SIGSTOP)
    try:
        assert "Blocked lamp" in controller.run("block", "lamp")
        assert "Unblocked lamp" in controller.run("unblock", "lamp")
    finally:
        (controller.folder / "token").write_text("")
        os.kill(server, signal.SIGKILL)
    controller.session.close()
    eventually(lambda: "the HTTP server has ended" in controller.log.read_text())
    assert controller.ask("/healthz").ok
    assert (
        controller.ask("/api/v1/status", token=False, headers={"Authorization": "Bearer"}).status_code == 401
    )
    controller.token = read_token(controller.folder)
    assert controller.ask("/api/v1/status").ok


def test_a_model_is_replaced_while_it_runs_and_a_bad_one_is_refused(controller):
    def in_use():
        return controller.run("status", "--json")["controllers"][0]["subdomains"][0]["model"]

    controller.model.write_bytes(controller.model.read_bytes()[:999])
    eventually(lambda: "refused a model, and kept the old one" in controller.log.read_text())
    shutil.copy(resources.files("floodward.models") / "paper.npz", controller.model)
    eventually(lambda: f"the model {controller.model} votes from now on" in controller.log.read_text())
    assert "is not a usable model" in controller.run("model", controller.config, status=1)
    assert in_use() == str(controller.model)
    controller.run("model", "default")
    assert in_use() == "default"


def test_config_check_finds_the_file_and_names_the_nearest_key(controller, tmp_path):
    def check(*words):
        command = [sys.executable, "-m", "floodward", "config", "check", *words]
        return subprocess.run(command, capture_output=True, text=True)

    assert f"{controller.config}: OK for a subdomain" in check("--state-dir", controller.folder).stdout
    (tmp_path / "typo.conf").write_text("[DEFAULT]\nuplnk = eth0\n")
    refused = check(tmp_path / "typo.conf")
    assert (refused.returncode, "unknown key uplnk; did you mean uplink?" in refused.stderr) == (1, True)


def test_blocks_and_the_allow_list_outlast_a_kill(controller):
    (camera,) = controller.run("block", "camera", "--json")["blocks"]
    (outside,) = controller.run("block", "2001:DB8::7", "--for", "2h", "--json")["blocks"]
    assert (camera["until"], outside["until"] - outside["since"]) == (None, pytest.approx(7200))
    controller.run("block", "lamp")
    assert "Lifted" in controller.run("allow", "10.0.0.2/32")
    token = controller.token
    controller.stop(signal.SIGKILL)
    assert "no controller is running" in controller.run("status", status=1)
    assert "No controller is running" in controller.run("unblock", outside["id"])
    controller.start()
    assert controller.token == token
    assert [one["id"] for one in controller.run("blocks", "--json")] == [camera["id"]]
    assert "allow --remove 10.0.0.2" in controller.run("block", "lamp", status=1)
    assert {one["entry"] for one in controller.run("allow", "--json")} == {"10.0.0.2", "192.0.2.9"}
    controller.run("allow", "--remove", "10.0.0.2")
    assert "--allow" in controller.run("allow", "--remove", "192.0.2.9", status=1)
    controller.run("block", "lamp")


def test_monitor_mode_keeps_blocks_made_by_hand_and_a_restart_keeps_the_model(controller):
    def standing():
        devices = controller.run("devices", "list", "--json")
        blocks = {one["source"]: one["state"] for one in controller.run("blocks", "--json")}
        model = controller.run("status", "--json")["controllers"][0]["subdomains"][0]["model"]
        return blocks.get("10.0.0.1"), blocks.get("192.0.2.77"), devices[0]["status"], model

    for words in ("block camera", "block 192.0.2.77", "model paper"):
        controller.run(*words.split())
    controller.stop()
    (controller.folder / "token").write_bytes(b"\xff" * 40)
    controller.start("--monitor")
    assert controller.while_starting <= {None, controller.url}
    assert controller.ask("/api/v1/status").ok
    assert standing() == ("monitored", "monitored", "admitted", "paper")
    controller.run("unblock", "192.0.2.77")
    controller.stop()
    controller.start("--model=default")
    assert standing() == ("active", None, "blocked", "default")
