from contextlib import closing
from unittest.mock import Mock

import pytest
from msgspec.structs import replace

from floodward import state
from floodward.access.roster import known_blocks
from floodward.federation.directory import Directory
from floodward.federation.messages import BUCKETS, Bucket, Changes, Order, Pulse, Want
from floodward.federation.office import BROADCASTS_AT_ONCE, Office
from floodward.federation.replica import Records
from floodward.state import FOREVER, Ban, Host, OutsideBan, Pardon, Request, Store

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


def test_a_stream_of_decisions_is_gathered_but_a_block_does_not_wait(tmp_path, monkeypatch):
    at_once = Mock(spawn=lambda job: job(), spawn_after=lambda delay, job: delay or due.append(job))
    monkeypatch.setattr("floodward.federation.office.hub", at_once)
    monkeypatch.setattr("time.monotonic", lambda: 1000.0)
    bus, due = Mock(), []
    ban = Ban(MAC, "a", "sender", "flood", "drop", MAC, {}, "10.0.0.1", None, 0.0, 1.0, FOREVER, 1)
    with closing(Store(tmp_path)) as store:
        office = Office(bus, Records(), Directory(store), Mock(), [])
        for number in range(200):
            office.receive("a", Changes([Host("a", f"02:00:00:00:01:{number:02x}", "lamp", (), True)], []))
            while due:
                due.pop()()
        assert bus.publish.call_count == BROADCASTS_AT_ONCE
        office.receive("a", Changes([Host("a", MAC, "cam", (), True, (ban,))], []))
    *gathered, blocked = bus.publish.call_args.args[1].records
    assert (len(gathered), blocked.bans) == (200 - BROADCASTS_AT_ONCE, (ban,))


@pytest.mark.parametrize("mac", [MAC, None])
def test_a_block_lifted_while_its_subdomain_is_away_does_not_come_back(tmp_path, monkeypatch, mac):
    monkeypatch.setattr("floodward.federation.office.hub", Mock())
    ban = Ban(mac or "key", "a", "sender", "flood", "drop", mac, {}, "10.0.0.1", None, 0.0, 1.0, FOREVER, 1)

    def hear_from_a(*bans):
        claims = [Host("a", MAC, "cam", (), True, bans)] if mac else list(map(OutsideBan, bans))
        office.receive("a", Changes(claims, [OutsideBan(ban).key]))

    def blocks_and_pardons():
        return known_blocks(tmp_path), [pardon.ban for pardon in state.read(tmp_path, Pardon)]

    def pulse():
        office.receive("a", Pulse("", office._peers["a"].claims.records.digests))

    def new_office():
        directory = Directory(store)
        return Office(Mock(), Records(directory), directory, Mock(), [])

    with closing(Store(tmp_path)) as store:
        office = new_office()
        hear_from_a(ban)
        office.receive("b", Order("b", Request("unblock", ids=("another",))))
        assert blocks_and_pardons() == ([ban], [])
        office.receive("b", Order("b", Request("unblock", ids=(ban.id,))))
        assert blocks_and_pardons() == ([], [ban])
        office = new_office()
        hear_from_a(ban)
        pulse()
        assert blocks_and_pardons() == ([], [ban])
        hear_from_a(later := replace(ban, since=2.0))
        pulse()
        assert blocks_and_pardons() == ([later], [])
