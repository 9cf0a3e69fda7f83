"""`floodward demo --watch`, through Chromium outside the lab."""

import re
import signal
import socket
import subprocess
import sys
import threading
from contextlib import contextmanager
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path
from urllib.parse import quote

import pytest
from playwright.sync_api import expect

from floodward.packets.capture import read_capture
from tests.pages.browser import MARKUP, assert_no_markup_came_alive, chromium, tab

pytestmark = pytest.mark.lab

FLOODWARD = [sys.executable, "-m", "floodward"]
# What a page of another origin can try. It returns how many answers it could read.
MEDDLING = """async ([url, paths]) => {
  const read = [fetch(`${url}/api/v1/overview`).then((answer) => answer.json())];
  for (const path of paths) {
    const post = (options) => fetch(`${url}/api/v1/${path}`, { method: "POST", ...options });
    await post({ mode: "no-cors", credentials: "include" }).catch(() => {});
    read.push(post({ headers: { Authorization: "Bearer guess" } }));
  }
  const frame = Object.assign(document.createElement("iframe"), { src: url });
  await new Promise((resolve) => document.body.append(Object.assign(frame, { onload: resolve })));
  return (await Promise.allSettled(read)).filter(({ status }) => status === "fulfilled").length;
}"""


@contextmanager
def other_site(folder):
    with HTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/"
        server.shutdown()


def test_an_operator_sees_a_flood_and_undoes_its_block(start, eventually, processes_in, tmp_path):
    demo = start([*FLOODWARD, "demo", "--watch"])
    link, url, port = demo.expect(r"((http://127\.0\.0\.1:(\d+))/#token=\S+)\n", timeout=240).groups()
    hub = demo.expect(r"broker1 (\S+)")[1]
    lab = subprocess.check_output(["ps", "-o", "pid=", "--ppid", str(demo.popen.pid)], text=True).strip()
    namespace = str(Path(f"/proc/{lab}/ns/pid").readlink())

    def inside(*command):
        return subprocess.run(
            [*FLOODWARD, "lab", "exec", "--lab", lab, *command], capture_output=True, text=True
        )

    def reaches_hub(host):
        return inside("--host", host, "ping", "-c1", "-w1", hub).returncode == 0

    listening = subprocess.check_output(["ss", "-Hltn", f"sport = {port}"], text=True)
    assert [line.split()[3] for line in listening.splitlines()] == [f"127.0.0.1:{port}"]
    routes = inside("ip", "route")
    assert (routes.returncode, routes.stdout) == (0, "")

    with chromium() as browser, tab(browser) as page:
        page.goto(link)
        expect(page.locator("#map .hub")).to_have_text(["centre", "depot", "office", "plant"])

        folder = "--state-dir=/run/floodward/depot"
        added = inside("floodward", "devices", "add", MARKUP, "--mac", "02:00:00:00:00:99", folder)
        assert added.returncode == 0, added.stderr
        inside("--host", "speaker", "curl", "-m1", f"http://{hub}/?q={quote(MARKUP)}")
        expect(page.locator("#devices")).to_contain_text(MARKUP)
        expect(page.locator("#alerts .payload").last).to_have_text(MARKUP)
        assert_no_markup_came_alive(page)

        block = page.locator("#blocks li", has_text="camera1")
        expect(block).to_contain_text(re.compile(r"syn-flood.*Until \d\d:"))
        expect(page.locator("#map").get_by_label(re.compile("camera1.*Blocked"))).to_be_visible()
        page.get_by_label("Why? camera1").click()
        dialog = page.get_by_role("dialog")
        expect(dialog.locator(".votes .bad").first).to_be_visible()
        expect(dialog.locator(".features tbody tr").first).to_be_visible()
        expect(dialog).to_contain_text(re.compile(r"Dropped\d,\d{3} packets"))
        with page.expect_download() as download:
            dialog.get_by_role("button", name="Download").click()
        packets = sum(len(frames.records) for frames in read_capture(download.value.path()))
        expect(dialog).to_contain_text(f"Download {packets} packets as pcap")
        dropped = page.locator("#traffic .bad > svg")
        expect(dropped).to_have_attribute("aria-label", re.compile(r"at most [\d,]{3,} packets"))
        demo.expect("camera1 has stopped, and is cut off")

        stranger = page.locator("#waiting li .soft").inner_text().split()[0]
        paths = [f"blocks/{dialog.locator('dd').last.inner_text()}/unblock", f"devices/{stranger}/approve"]
        with other_site(tmp_path) as address:
            other = browser.new_page()
            other.goto(address)
            assert other.evaluate(MEDDLING, [url, paths]) == 0
            assert other.frames[1].locator("#board").count() == 0
            other.close()
        assert not reaches_hub("camera1")
        assert not reaches_hub("laptop")

        dialog.get_by_role("button", name="Unblock").click()
        expect(dialog).to_contain_text("Lifted at")
        eventually(lambda: reaches_hub("camera1"))
        dialog.get_by_role("button", name="Mark as mistake").click()
        expect(dialog).to_contain_text("marked as a mistake")
        page.keyboard.press("Escape")
        expect(page.locator("#map").get_by_label(re.compile("camera1.*Online"))).to_be_visible()

        page.get_by_role("button", name="Approve").click()
        expect(page.locator("#waiting li")).to_have_count(0)
        eventually(lambda: reaches_hub("laptop"))

        assert demo.stop(signal.SIGINT) == 0
        expect(page.get_by_role("alert")).to_contain_text("The controller is unreachable")
    assert "Traceback" not in demo.output
    eventually(lambda: not processes_in(namespace))


def test_a_busy_port_is_named():
    with socket.create_server(("127.0.0.1", 0)) as busy:
        port = busy.getsockname()[1]
        done = subprocess.run(
            [*FLOODWARD, "demo", "--watch", f"--port={port}"], capture_output=True, text=True
        )
    assert (done.returncode, done.stderr) == (
        1,
        f"Error: port {port} cannot show the dashboard: Address already in use\n",
    )
