"""What the centre takes from a subdomain for its console, and which orders it passes on."""

import time
from contextlib import closing
from unittest.mock import Mock

import pytest
from msgspec.structs import replace

from floodward import state
from floodward.console.view import View
from floodward.federation import messages
from floodward.federation.channels import TO_ALL
from floodward.federation.directory import Directory
from floodward.federation.office import Office
from floodward.federation.replica import Records
from floodward.federation.reports import Reports, as_told
from floodward.state import Request, Status, Store, Stranger, XssAlert

STRANGER = Stranger("a", "02:00:00:00:00:01", "device", (), "s1-eth1", True)


@pytest.fixture
def bus(monkeypatch):
    monkeypatch.setattr("floodward.federation.office.hub", Mock())
    return Mock()


def office_on(bus, store):
    return Office(bus, Records(), Directory(store), Mock(), Reports(store, Mock()))


def test_a_subdomain_reports_only_on_itself(tmp_path, bus):
    told = as_told(STRANGER)
    with closing(Store(tmp_path)) as store:
        office = office_on(bus, store)
        office.receive("a", messages.Changes([told, as_told(Status("a", 1, url="http://elsewhere"))], []))
        with pytest.raises(ValueError, match="speaks for another"):
            office.receive("b", messages.Changes([told], []))
        forged = [replace(told, subdomain="b"), replace(told, subdomain="b", table="blocks")]
        office.receive("b", messages.Changes([*forged, replace(forged[0], name="x", body="{")], []))
        office.receive("b", messages.Changes([], [told.key]))
        office.receive("b", messages.Evidence("../unasked", b"frames"))
        office._reports._outlets.writer.start.assert_not_called()
    assert state.read(tmp_path, Stranger) == [STRANGER]
    assert state.read(tmp_path, Status) == [Status("a", 1)]
    bus.publish.assert_not_called()

    with closing(Store(tmp_path)) as store:  # a new centre learns what has gone meanwhile
        office = office_on(bus, store)
        for number in range(messages.BUCKETS):
            office.receive("a", messages.Bucket(number, []))
    assert state.read(tmp_path, Stranger) == []


def test_a_subdomain_may_only_ask_for_an_unblock_and_only_in_its_own_name(tmp_path, bus):
    order = messages.Order("b", Request("unblock", ids=("0a1b2c3d",)))
    for action in (b"approve", b"block", b"allow", b"mistake", b"fetch", b"load", b"reset"):
        with pytest.raises(ValueError, match="may not order"):
            messages.decode(messages.encode(order).replace(b"unblock", action))
    with closing(Store(tmp_path)) as store:
        office = office_on(bus, store)
        office.receive("b", messages.Order("central", Request("allow", text="10.0.0.0/8")))
        office.receive("a", order)
        office.receive("b", order)
    bus.publish.assert_called_once_with(TO_ALL, order)


def test_the_centre_lists_every_alert_and_announces_only_news(tmp_path):
    old = XssAlert(
        1e9, "10.0.0.1", 1, "10.0.0.2", 80, "GET", "hub", "/", "q", "<script>", 1, True, subdomain="a"
    )
    new, outlets = replace(old, time=time.time()), Mock()
    with closing(Store(tmp_path)) as store:
        reports = Reports(store, outlets)
        for told in map(as_told, (old, new, new)):
            reports.put(told.key, told)
    assert View(tmp_path).alerts == [new, old]
    outlets.announce.assert_called_once_with(new)
