from contextlib import closing

import pytest
from oslo_config import cfg

from floodward import config, home
from floodward.access import management
from floodward.access.listings import Listings
from floodward.access.takeover import take_over
from floodward.errors import FloodwardError
from floodward.state import Device, Store

MAC, OTHER = "02:00:00:00:00:01", "02:00:00:00:00:02"


@pytest.fixture
def secrets(tmp_path):
    folder, new = management.add(tmp_path, "cam", [MAC])
    management.announce(folder, [MAC])
    return {MAC: new.secret}


def held(folder):
    return Listings(None, folder, "").secrets()


def test_the_first_subdomain_takes_over_what_was_added_before(tmp_path, monkeypatch, secrets):
    monkeypatch.setattr(home, "state_dir", lambda: tmp_path)
    for name in "ab":
        options = cfg.ConfigOpts()
        options.register_cli_opts(config.OPTIONS)
        options(["--name", name, "--bus", "unix:///unused", "--backbone", "eth9"], default_config_files=[])
        settings = config.subdomain_settings(options)
        take_over(settings.top_dir, settings.state_dir)
    assert [held(tmp_path / name) for name in ("a", "b", "")] == [secrets, {}, {}]
    Store(tmp_path / "a").close()
    assert management.add(tmp_path, "lamp", [OTHER])[0] == tmp_path / "a"


def test_another_controllers_additions_stay_with_it(tmp_path, secrets):
    with closing(Store(tmp_path)) as store:
        store.put(Device, OTHER, Device(OTHER, "lamp", "enrolled", seen=1))
        take_over(tmp_path, tmp_path / "a")
    with pytest.raises(FloodwardError, match="Give --state-dir"):
        take_over(tmp_path, tmp_path / "a")
    assert (held(tmp_path), held(tmp_path / "a")) == (secrets, {})
