import json
import time
from contextlib import closing

import pytest
from click.testing import CliRunner

from floodward.cli import main
from floodward.state import Ban, Device, Store


@pytest.fixture
def floodward(tmp_path):
    """Runs a command on a folder that holds two named controllers, each with a stranger."""
    for number, subdomain in enumerate("ab", 1):
        with closing(Store(tmp_path / subdomain)) as store:
            mac = f"02:00:00:00:00:0{number}"
            store.put(
                Device,
                mac,
                Device(mac, f"[red]{subdomain}", "waiting", subdomain, learned=[f"10.0.0.{number}"]),
            )
    return lambda *words: CliRunner().invoke(main, [*words, "--state-dir", str(tmp_path)])


def statuses(floodward):
    return [entry["status"] for entry in json.loads(floodward("devices", "list", "--json").output)]


def test_the_table_shows_names_as_text(floodward):
    assert "[red]a  02:00:00:00:00:01  10.0.0.1" in floodward("devices", "list").output


@pytest.mark.parametrize("who", ["[red]b", "02-00-00-00-00-02", "10.0.0.2"])
def test_approving_one_device(floodward, who):
    assert floodward("devices", "approve", who).exit_code == 0
    assert statuses(floodward) == ["waiting", "admitted"]


def test_approving_a_blocked_device_says_that_it_stays_blocked(floodward, tmp_path):
    mac, now = "02:00:00:00:00:01", time.time()
    ban = Ban(mac, "a", "sender", "syn-flood", "drop", mac, {}, None, None, 0, now, now + 300, 1)
    with closing(Store(tmp_path / "a")) as store:
        store.put(Ban, mac, ban)
    assert "stays blocked" in floodward("devices", "approve", mac).output
    assert "stays blocked" not in floodward("devices", "approve", "10.0.0.2").output


def test_an_unknown_name_approves_nobody(floodward):
    result = floodward("devices", "approve", "[red]a", "nobody")
    assert result.exit_code == 1
    assert "no device 'nobody'" in result.output
    assert statuses(floodward) == ["waiting", "waiting"]


def test_approve_all_and_reset_reach_every_controller(floodward):
    floodward("devices", "approve", "--all")
    assert statuses(floodward) == ["admitted", "admitted"]
    floodward("reset")
    assert statuses(floodward) == []
