import json
from dataclasses import replace
from ipaddress import IPv4Address
from random import Random
from urllib.parse import quote

import numpy as np
import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from floodward.cli import main
from floodward.detect.blocks import Block
from floodward.packets.batch import SYN, ethernet_frames
from floodward.packets.capture import write_pcap
from floodward.report.page import Section, write_page
from floodward.report.timeline import Timeline
from floodward.scan import Report
from floodward.traffic.tape import Tape, host
from tests.pages.browser import MARKUP, assert_no_markup_came_alive, fits_sideways
from tests.web.talk import Talk, get

ATTACKER, VICTIM, CLIENT = (host(IPv4Address(f"10.0.0.{number}")) for number in (66, 1, 2))
EPOCH = 1_700_000_000


@pytest.fixture
def flood(tmp_path):
    """A client looks up names for 20 s, a flood begins at 5 s, and a script comes last."""
    tape, random = Tape(), Random(0)
    for number in range(41):
        tape.udp(EPOCH + number / 2, CLIENT, VICTIM, 40000 + number, 53, bytes(30))
        tape.udp(EPOCH + number / 2 + 0.001, VICTIM, CLIENT, 53, 40000 + number, bytes(90))
    for number in range(3000):
        tape.tcp(EPOCH + 5 + number / 1000, ATTACKER, VICTIM, 2000 + number, 80, SYN, random.getrandbits(32))
    request = ethernet_frames(
        (EPOCH + 20.01, frame) for frame in Talk().whole(get(f"/?q={quote(MARKUP)}".encode()))
    )
    write_pcap(path := tmp_path / f"{MARKUP}.pcap", [tape.play()[0], request])
    return path


def run(*arguments):
    return CliRunner().invoke(main, list(map(str, arguments)), catch_exceptions=False)


def test_a_scan_writes_a_page_that_needs_nothing_else(flood, tmp_path, page):
    (broken := tmp_path / "broken.pcap").write_text("no capture")
    done = run("scan", flood, broken, "--json", "--html", tmp_path / "report.html")
    assert (done.exit_code, done.stdout) == (1, run("scan", flood, broken, "--json").stdout)
    line = json.loads(done.stdout.splitlines()[0])
    (block,) = line["blocks"]

    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto((tmp_path / "report.html").as_uri())
    assert asked == [page.url]
    expect(page.locator("h1")).to_have_text([str(flood), str(broken)])
    expect(page.locator("#file-2")).to_contain_text("is not a pcap")
    passed, dropped = (
        int(text.split()[0].replace(",", "")) for text in page.locator("figcaption span").all_inner_texts()
    )
    assert passed + dropped == line["packets"] and dropped > 2800

    mark = page.locator(".marks.bad circle")
    assert float(mark.get_attribute("cx")[:-1]) == pytest.approx(100 * (5 + block["after_s"]) / 20, abs=0.5)
    mark.click(force=True)
    explanation = page.locator(":target")
    expect(explanation).to_contain_text("10.0.0.66 to 10.0.0.1 syn-flood")
    assert explanation.locator(".votes .bad").count() > explanation.locator(".votes .calm").count()
    assert explanation.locator(".features code").count() > 0

    expect(page.locator(".payload")).to_have_text(MARKUP)
    assert_no_markup_came_alive(page)
    page.set_viewport_size({"width": 360, "height": 740})
    assert fits_sideways(page)


@pytest.mark.parametrize("command", ["scan", "replay"])
def test_a_report_never_replaces_a_capture(flood, tmp_path, command, monkeypatch):
    monkeypatch.setattr("floodward.lab.sandbox.move_inside", lambda controller: None)
    (other := tmp_path / "other.pcap").write_bytes(content := flood.read_bytes())
    assert "would overwrite" in run(command, "--html", flood, other).stderr
    assert flood.read_bytes() == content
    assert "there is no folder" in run(command, other, "--html", tmp_path / "absent/report.html").stderr


def test_a_page_does_not_grow_with_the_capture(tmp_path):
    block = Block("sender", "syn-flood", "drop", IPv4Address(1), "", 0, None, {}, 0, 0)
    timeline = Timeline()
    for day in range(10):
        timeline.add(86400 * (day + np.arange(100_000) / 100_000), np.arange(100_000) % 2 == 0)
    blocks = [replace(block, time=second) for second in range(20_000)]
    write_page(
        tmp_path / "report.html", "scan", [Section(Report("long", 1, blocks=blocks), timeline, [None] * 100)]
    )
    assert (tmp_path / "report.html").stat().st_size < 150_000
    assert "The first 100 of 20,000" in (tmp_path / "report.html").read_text()
    assert timeline.counts.sum(axis=0).tolist() == [500_000, 500_000]
    assert timeline.offset_of(123_456) == pytest.approx(123_456)


def test_a_clock_that_jumps_back_gives_one_line():
    timeline = Timeline()
    timeline.add(np.array([EPOCH, EPOCH + 10.0, 5, 15]), np.array([False, False, True, True]))
    assert timeline.seconds == 22  # the jump counts as a pause of 2 s
    assert [timeline.offset_of(time) for time in (EPOCH + 10, 5, 14)] == [10, 12, 21]
    assert timeline.counts.sum(axis=0).tolist() == [2, 2]
