from contextlib import closing
from unittest.mock import Mock

import pytest

from floodward.federation.directory import Directory
from floodward.federation.messages import BUCKETS, Bucket, Want
from floodward.federation.office import Office
from floodward.federation.replica import Records
from floodward.state import Host, Store

MAC = "02:00:00:00:00:01"


@pytest.mark.parametrize("has_users", [True, False])
def test_a_secret_that_does_not_count_is_logged(tmp_path, caplog, monkeypatch, has_users):
    monkeypatch.setattr("floodward.federation.office.hub", Mock())
    bus = Mock(address=Mock(has_user=has_users))
    with closing(Store(tmp_path)) as store:
        office = Office(bus, Records(), Directory(store, "central"), Mock(), [])
        office._claimed("a", MAC, Host("a", MAC, "copy", (), True))
        office._claimed("b", MAC, Host("b", MAC, "cam", (), False, secured=True))
    assert ("b has its secret, but its home is a" in caplog.text) == has_users


def test_a_subdomain_that_keeps_asking_for_everything_is_answered_at_a_pace(tmp_path, monkeypatch):
    clock = Mock(return_value=1000.0)
    monkeypatch.setattr("time.monotonic", clock)
    bus, everything = Mock(), Want(list(range(BUCKETS)))

    def buckets_sent():
        return sum(isinstance(call.args[1], Bucket) for call in bus.publish.call_args_list)

    with closing(Store(tmp_path)) as store:
        office = Office(bus, Records(), Directory(store, "central"), Mock(), [])
        for _ in range(100):
            office.receive("a", everything)
        assert buckets_sent() == 4 * BUCKETS
        office.receive("b", everything)
        assert buckets_sent() == 5 * BUCKETS
        clock.return_value += 60
        office.tick()
        assert buckets_sent() == 6 * BUCKETS
