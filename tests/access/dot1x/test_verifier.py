import stat
from contextlib import closing
from unittest.mock import Mock

import pytest

from floodward import linux, state
from floodward.access import management
from floodward.access.dot1x import verifier
from floodward.access.dot1x.queries import Answer, Query
from floodward.access.dot1x.sessions import GRACE_S, Sessions
from floodward.access.listings import Listings
from floodward.access.registry import Registry
from floodward.access.roster import as_host
from floodward.config import Settings
from floodward.errors import FloodwardError
from floodward.federation.member import Member
from floodward.state import Device, Place, Store

CAMERA, UNLISTED = "02:00:00:00:00:01", "02:00:00:00:00:09"
PORT = Place(1, 1, "", "eth1")


def listings(folder, secret):
    (folder / "devices.csv").write_text(f"name,mac,secret\ncamera,{CAMERA},{secret}\n")
    return Listings(folder / "devices.csv", folder, "")


def with_session(folder):
    registry = Registry([])
    listings(folder, "first").register(registry)
    sessions = Sessions(registry, 100)
    sessions.grant(registry.devices[CAMERA], PORT, "camera", 0, now=0)
    return registry, sessions


@pytest.mark.parametrize(("secret", "stays"), [("first", True), ("second", False)])
def test_a_session_outlasts_a_restart_unless_the_secret_has_changed(tmp_path, secret, stays):
    registry = Registry(with_session(tmp_path)[0].devices.values())
    listings(tmp_path, secret).register(registry)
    assert bool(registry.devices[CAMERA].session) == stays
    assert not (tmp_path / "devices.csv").stat().st_mode & stat.S_IRWXO


def test_a_device_cannot_prolong_its_session_by_silencing_the_server(tmp_path):
    registry, sessions = with_session(tmp_path)
    for now in (100, 110):
        sessions.prolong(registry.devices[CAMERA], now, once=True)
    assert registry.devices[CAMERA].session.until == 100 + GRACE_S


def test_hostapd_is_needed_only_once_there_is_a_secret(tmp_path, monkeypatch):
    monkeypatch.setattr(linux, "search_path", lambda: str(tmp_path))
    idle = verifier.Verifier(Settings(tmp_path), listings(tmp_path, ""), Registry([]))
    idle.listings_changed()
    idle.poll()
    assert [path.name for path in tmp_path.iterdir()] == ["devices.csv"]
    with pytest.raises(FloodwardError, match="apt install hostapd"):
        verifier.Verifier(Settings(tmp_path), listings(tmp_path, "secret"), Registry([]))


@pytest.mark.parametrize(
    ("mac", "outer", "inner", "verdict"),
    [
        (CAMERA, b"camera", b"", "accept"),
        (CAMERA, b"anonymous", b"camera", "accept"),
        (CAMERA, b"camera", b"alice", "reject"),
        (CAMERA, b"alice", b"", "reject"),
        (UNLISTED, b"alice", b"", "accept"),
        (UNLISTED, b"camera", b"", "reject"),
    ],
)
def test_a_sites_accept_holds_only_for_the_macs_own_name(tmp_path, monkeypatch, mac, outer, inner, verdict):
    class Site:
        def ask(self, query, reply):
            reply(Answer("accept", user=inner))

    monkeypatch.setattr(verifier, "site_server", lambda *_: Site())
    inventory, registry, answers = listings(tmp_path, "radius"), Registry([]), []
    inventory.register(registry)
    judge = verifier.Verifier(
        Settings(tmp_path, radius="site", radius_secret_file=tmp_path), inventory, registry
    )
    judge.listings_changed()
    judge.ask(Query(mac, "eth1", outer, b""), answers.append)
    assert [answer.verdict for answer in answers] == [verdict]


@pytest.mark.parametrize("after_reset", [False, True])
@pytest.mark.parametrize("identity", ["alice", "too long for a name " * 4])
def test_a_revoked_identity_is_refused_under_a_new_mac(tmp_path, monkeypatch, identity, after_reset):
    site = Mock(ask=lambda query, reply: reply(Answer("accept")))
    monkeypatch.setattr(verifier, "site_server", lambda *_: site)
    sessions = Sessions(Registry([]), 100)
    device = sessions.record_for(CAMERA, PORT, identity, None)
    sessions.grant(device, PORT, identity, 0, now=0)
    with closing(Store(tmp_path)) as store:
        store.put(Device, CAMERA, device)
    management.revoke(management.known_devices(tmp_path))
    if after_reset:
        state.submit(tmp_path, state.Request("reset"))
    inventory, registry, answers = Listings(None, tmp_path, ""), Registry(state.read(tmp_path, Device)), []
    inventory.register(registry)
    judge = verifier.Verifier(
        Settings(tmp_path, radius="site", radius_secret_file=tmp_path), inventory, registry
    )
    for user in (identity, "bob"):
        judge.ask(Query(UNLISTED, "eth1", user.encode(), b""), answers.append)
    assert [answer.verdict for answer in answers] == ["reject", "accept"]


@pytest.mark.parametrize(("trusted", "known_one"), [(True, "reject"), (False, "accept")])
def test_an_identity_that_another_subdomain_has_revoked_is_refused(tmp_path, monkeypatch, trusted, known_one):
    site = Mock(ask=lambda query, reply: reply(Answer("accept")))
    monkeypatch.setattr(verifier, "site_server", lambda *_: site)
    revoked = Device(
        "02:00:00:00:00:05", "pad", "approved", "a", secured=True, revoked=True, identity="alice"
    )
    member = Member.__new__(Member)
    member.are_trusted = trusted
    member._name, member._directory = "b", Mock(hosts={revoked.mac: as_host(revoked, ())})
    registry, answers = Registry([Device(CAMERA, "cam", "enrolled", secured=True, identity="alice")]), []
    settings = Settings(tmp_path, radius="site", radius_secret_file=tmp_path)
    judge = verifier.Verifier(settings, Listings(None, tmp_path, "b"), registry)
    judge.visits.peers = member
    for mac, user in ((UNLISTED, b"alice"), (UNLISTED, b"bob"), (CAMERA, b"alice")):
        judge.ask(Query(mac, "eth1", user, b""), answers.append)
    assert [answer.verdict for answer in answers] == ["reject", "accept", known_one]
