import json
import re
import stat
import subprocess
import sys
import time
from contextlib import closing

import pytest
from click.testing import CliRunner

from floodward import linux, state
from floodward.access.listings import Listings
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


def secret_in(result):
    return re.search(r'password="(\w{32})"', result.stdout)[1]


def test_an_added_device_is_listed_without_its_secret(floodward, tmp_path):
    secret = secret_in(floodward("devices", "add", "camera", "02-00-00-00-00-01", "10.0.0.7"))
    assert Listings(None, tmp_path / "a", "a").secrets() == {"02:00:00:00:00:01": secret}
    table = floodward("devices", "list").output
    assert re.search(r"camera .* 10\.0\.0\.7 +unauthenticated +802\.1X", table)
    assert secret not in table + floodward("devices", "list", "--json").output
    assert "once it authenticates" in floodward("devices", "approve", "camera").output


def test_add_names_the_package_that_is_missing(floodward, monkeypatch, tmp_path):
    monkeypatch.setattr(linux, "search_path", lambda: str(tmp_path))
    assert "apt install hostapd" in floodward("devices", "add", "[red]a").stderr


def test_a_secret_is_replaced_only_after_a_revocation(floodward):
    first = secret_in(floodward("devices", "add", "[red]a"))
    assert "has a secret" in floodward("devices", "add", "[red]a").output
    floodward("devices", "revoke", "[red]a")
    assert secret_in(floodward("devices", "add", "[red]a")) != first
    assert statuses(floodward) == ["unauthenticated", "waiting"]


@pytest.mark.parametrize(
    ("words", "fault"),
    [
        (["lamp"], "give the MAC"),
        (["lamp", "02:00:00:00:00:09"], "say which subdomain"),
        (["camera", "02:00:00:00:00:02"], "name is taken"),
        (["lamp", "02:00:00:00:00:02", "10.0.0.7"], "10.0.0.7 belongs to camera"),
        (["lamp", "02:00:00:00:00:02", "10.0.0.700"], "not an IP address"),
        (["lamp", "02:00:00"], "not the MAC"),
        (["lamp", "10.0.0.99"], "give the MAC"),
        (["lamp", "02:00:00:00:00:02", "--mac", "02:00:00:00:00:03"], "give one MAC"),
        (["caf\udce9", "02:00:00:00:00:02"], "printable characters"),
    ],
)
def test_a_bad_addition_changes_nothing(floodward, words, fault):
    floodward("devices", "add", "camera", "02:00:00:00:00:01", "10.0.0.7")
    result = floodward("devices", "add", *words)
    assert (result.exit_code, result.stdout) == (1, "")
    assert fault in result.output
    assert statuses(floodward) == ["unauthenticated", "waiting"]


def test_a_revocation_outlasts_approve_all_and_reset(floodward, tmp_path):
    floodward("devices", "revoke", "10.0.0.1")
    floodward("devices", "approve", "--all")
    assert statuses(floodward) == ["revoked", "admitted"]
    floodward("reset")
    assert statuses(floodward) == ["revoked"]
    floodward("devices", "approve", "[red]a")
    assert statuses(floodward) == ["admitted"]


def test_a_redirected_config_and_the_stored_secret_are_private(tmp_path):
    command = [sys.executable, "-m", "floodward", "devices", "add", 'a "b"', "020000000001"]
    with (tmp_path / "wpa.conf").open("w") as file:
        subprocess.run([*command, "--state-dir", tmp_path / "new"], stdout=file, check=True)
    assert "identity=6120226222\n" in (tmp_path / "wpa.conf").read_text()
    for name in ("wpa.conf", "new/inventory.json", "new/credential.key"):
        assert stat.S_IMODE((tmp_path / name).stat().st_mode) == 0o600


@pytest.mark.parametrize(
    ("words", "addresses"),
    [
        ("cam --mac 02:00:00:00:00:01", ()),
        ("cam --mac 02:00:00:00:00:01 --ip 10.0.0.5", ("10.0.0.5",)),
        ("cam 10.0.0.5 02:00:00:00:00:01", ("10.0.0.5",)),
        ("[red]a 10.0.0.5", ("10.0.0.5",)),
        ("cam 10.0.0.1", ("10.0.0.1",)),
    ],
)
def test_add_takes_the_forms_that_people_guess(floodward, tmp_path, words, addresses):
    assert floodward("devices", "add", *words.split()).exit_code == 0
    [one] = Listings(None, tmp_path / "a", "a").by_mac.values()
    assert (one.name, one.mac, one.addresses) == (words.split()[0], "02:00:00:00:00:01", addresses)


@pytest.mark.parametrize(("name", "address"), [("cam", "10.0.0.7"), ("cam", "10.0.0.8"), ("new", "10.0.0.7")])
def test_a_replaced_device_comes_back_only_once_its_replacement_is_revoked(floodward, name, address):
    old, new = "02:00:00:00:00:01", "02:00:00:00:00:02"
    floodward("devices", "add", "cam", old, "10.0.0.7")
    floodward("devices", "revoke", "cam")
    floodward("devices", "add", name, new, address)
    assert f"replaced by {name} ({new})" in floodward("devices", "approve", "cam").output
    assert statuses(floodward) == ["revoked", "unauthenticated"]
    floodward("devices", "revoke", new)
    assert floodward("devices", "approve", old, new).exit_code == 1
    floodward("devices", "approve", old)
    assert statuses(floodward) == ["unauthenticated", "revoked"]


@pytest.mark.parametrize("standby", [False, True])
def test_only_the_centre_in_office_lists_the_subdomains_strangers(tmp_path, standby):
    with closing(Store(tmp_path)) as store:
        store.put(state.Status, "status", state.Status("central", 1, in_touch=(), standby=standby))
        store.put(state.Stranger, "key", state.Stranger("a", "02:00:00:00:00:09", "new", (), None, True))
        listing, approval = (
            CliRunner().invoke(main, ["devices", *words, "--state-dir", str(tmp_path)])
            for words in (["list"], ["approve", "new"])
        )
    assert ("waiting" in listing.output) != standby
    assert approval.exit_code == 1 and ("no device" if standby else "not in touch") in approval.output
