import os
import re

import pytest
from click.testing import CliRunner

from floodward.cli import main
from floodward.federation.address import Address


def init(folder, *arguments):
    return CliRunner().invoke(main, ["federation", "init", str(folder), *arguments])


def contents(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def url_in(config):
    return re.search(r"^bus = (.*)", config, re.MULTILINE)[1]


def test_each_secret_is_private_and_in_its_own_folder_alone(tmp_path):
    folder = tmp_path / "my site"
    done = init(folder, "--subdomains", "3", "--redis", "Bus.example")
    assert done.exit_code == 0, done.output
    assert not any(path.stat().st_mode & 0o077 for path in folder.rglob("*"))
    files = contents(folder)
    for name in ("central", "s1", "s2", "s3"):
        url = url_in(files[f"{name}/controller.conf"])
        assert str(Address(url)) == "rediss://bus.example:6379/0"
        password = re.search(rf"//{name}:(\w+)@", url)[1]
        holders = {path for path, text in files.items() if password in text}
        assert holders == {f"{name}/controller.conf", "federation.json"}
        assert password not in done.output
    keys = [text for path, text in files.items() if path.endswith(".key")]
    assert len(set(keys)) == len(keys) == 9


def test_a_second_run_adds_and_removes_users_and_changes_nothing_else(tmp_path):
    hosts = [word for host in ("10.1.0.1", "10.1.0.2", "fd00::3") for word in ("--redis", host)]
    init(tmp_path, "--subdomains", "2", *hosts)
    before = contents(tmp_path)
    done = init(tmp_path, "--subdomain", "s1", "--subdomain", "attic", *hosts)
    after = contents(tmp_path)
    assert "s2 has lost its Redis user" in done.output
    changed = {path.rpartition("/")[2] for path in before if before[path] != after[path]}
    assert changed == {"federation.json", "redis.acl", "sentinel.acl"}
    users = re.findall(r"^user (\S+) on", after["redis-3/redis.acl"], re.MULTILINE)
    assert users == ["_redis", "central", "s1", "attic"]
    assert "[fd00::3]:26379/floodward" in str(Address(url_in(after["attic/controller.conf"])))
    assert "for other hosts" in init(tmp_path, "--subdomains", "2", "--redis", "10.1.0.9").output
    assert contents(tmp_path) == after


@pytest.mark.lab
@pytest.mark.patient
def test_under_sudo_a_service_can_reach_its_folder_and_keeps_it(tmp_path, monkeypatch):
    caller, service = 1, 2
    monkeypatch.setenv("SUDO_UID", str(caller))
    folder = tmp_path / "federation"
    init(folder, "--subdomains", "1", "--redis", "bus")
    given = [folder / "redis-1", *folder.glob("redis-1/*")]
    for path in given:
        os.chown(path, service, service)
    assert init(folder, "--subdomains", "2", "--redis", "bus").exit_code == 0
    assert folder.stat().st_mode & 0o077 == 0o011
    for path in folder.rglob("*"):
        assert path.stat().st_uid == (service if path in given else caller), path


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--redis", "bus"], "give --subdomains"),
        (["--redis", "bus", "--subdomain", "../up"], "use up to 63"),
        (["--redis", "bus", "--subdomain", "default"], "reserved"),
        (["--redis", "bus", "--subdomain", "redis-1"], "reserved"),
        (["--redis", "bus", "--subdomain", "s1", "--subdomains", "1"], "s1 is given twice"),
        (["--redis", "bus:6379", "--subdomains", "1"], "without a port"),
        (["--redis", "bus\nport 1", "--subdomains", "1"], "name or address"),
        (["--redis", "one", "--redis", "two", "--subdomains", "1"], "majority"),
        (["--redis", "bus", "--subdomains", "1", "--backbone", "a\nenrol = 9"], "not a port's name"),
    ],
)
def test_bad_input_is_named_and_nothing_is_written(tmp_path, arguments, cause):
    done = init(tmp_path, *arguments)
    assert done.exit_code and cause in done.output
    assert not contents(tmp_path)


def test_a_folder_with_other_files_is_left_alone(tmp_path):
    (tmp_path / "notes").write_text("mine")
    assert "holds other files" in init(tmp_path, "--subdomains", "1", "--redis", "bus").output
    assert contents(tmp_path) == {"notes": "mine"}


def test_retire_needs_a_running_centre(tmp_path):
    done = CliRunner().invoke(main, ["federation", "retire", "s1", "--state-dir", str(tmp_path)])
    assert done.exit_code and "no centre" in done.output
