from contextlib import closing
from unittest.mock import Mock

import pytest

from floodward.federation.directory import Directory
from floodward.federation.office import Office
from floodward.federation.replica import Records
from floodward.state import Host, Store

MAC = "02:00:00:00:00:01"


@pytest.mark.parametrize("has_users", [True, False])
def test_a_secret_that_does_not_count_is_logged(tmp_path, caplog, monkeypatch, has_users):
    monkeypatch.setattr("floodward.federation.office.hub", Mock())
    bus = Mock(address=Mock(has_user=has_users))
    with closing(Store(tmp_path)) as store:
        office = Office(bus, Records(), Directory(store, "central"), Mock())
        office._claimed("a", MAC, Host("a", MAC, "copy", (), True))
        office._claimed("b", MAC, Host("b", MAC, "cam", (), False, secured=True))
    assert ("b has its secret, but its home is a" in caplog.text) == has_users
