from contextlib import closing
from unittest.mock import Mock

import pytest

from floodward.access import management
from floodward.access.claims import Claim, Outcome
from floodward.access.dot1x import verifier
from floodward.access.dot1x.authenticator import Phase, Station
from floodward.access.dot1x.queries import Answer
from floodward.access.dot1x.sessions import GRACE_S
from floodward.access.listings import Listings
from floodward.access.registry import Registry
from floodward.config import Settings
from floodward.state import Device, Host, Place, Store
from floodward.subdomain import port_access
from floodward.subdomain.port_access import PortAccess


@pytest.mark.parametrize(("identity", "stays"), [(b"alice", False), (b"anonymous", True)])
def test_only_a_rejection_of_its_own_identity_ends_a_session(tmp_path, identity, stays):
    registry, station = Registry([]), Station(Place(1, 1, "", "eth1"), "02:00:00:00:00:01")
    access = PortAccess(Settings(tmp_path), Listings(None, tmp_path, ""), Mock(), registry, Mock())
    assert access.accepted(station, Answer("accept", user=b"alice"))
    access.rejected(station, identity, "RADIUS rejected it")
    assert registry.devices[station.mac].present == stays


def test_a_device_gets_in_only_in_the_vlan_that_radius_names(tmp_path):
    registry, station = Registry([]), Station(Place(1, 1, "", "eth1"), "02:00:00:00:00:01")
    settings = Settings(tmp_path, vlans={"eth1": 10})
    access = PortAccess(settings, Listings(None, tmp_path, ""), Mock(), registry, Mock())
    for vlan, is_in in ((10, True), (99, False)):
        assert access.accepted(station, Answer("accept", user=b"alice", vlan=vlan)) == is_in
        assert registry.devices[station.mac].present == is_in


@pytest.mark.parametrize("elsewhere", [False, True])
@pytest.mark.parametrize(("identity", "stays"), [("alice", False), ("anonymous@site", True), ("@site", True)])
def test_a_revocation_ends_the_sessions_under_that_identity(
    tmp_path, monkeypatch, identity, stays, elsewhere
):
    monkeypatch.setattr(verifier, "site_server", lambda *_: Mock())
    registry, settings = Registry([]), Settings(tmp_path, radius="site", radius_secret_file=tmp_path)
    access = PortAccess(settings, Listings(None, tmp_path, ""), Mock(), registry, Mock())
    stolen, namesake, other = macs = [f"02:00:00:00:00:0{number}" for number in range(3)]
    for port, (mac, user) in list(enumerate(zip(macs, (identity, identity, "bob"), strict=True)))[elsewhere:]:
        assert access.accepted(Station(Place(1, port, "", "eth"), mac), Answer("accept", user=user.encode()))
    if elsewhere:
        host = Host("a", stolen, "pad", (), False, secured=True, revoked=True, identity=identity)
        peers = Mock(guardian={stolen: host}.get, revoked_as={identity: stolen}.get, are_trusted=True)
        access.visits.peers = peers
        access.host_changed(stolen)
    else:
        with closing(Store(tmp_path)) as store:
            store.put(Device, stolen, registry.devices[stolen])
        management.revoke(management.known_devices(tmp_path))
        access.reload()
    assert [registry.devices[mac].present for mac in (namesake, other)] == [stays, True]


def test_a_listed_mac_is_not_enough_while_another_subdomain_has_its_secret(tmp_path):
    registry, (place, mac) = Registry([]), (station := Station(Place(1, 1, "", "eth1"), "02:00:00:00:00:01"))
    (tmp_path / "devices.csv").write_text(f"camera,{mac}\n")
    listings = Listings(tmp_path / "devices.csv", tmp_path, "b")
    access = PortAccess(Settings(tmp_path, name="b"), listings, Mock(), registry, Mock())
    access.apply_inventory()
    access.visits.peers = Mock(guardian=lambda mac: None)
    claim = Claim(mac, place, None, proven=True)
    assert registry.sight(claim, 1) is Outcome.PASS

    access.visits.peers.guardian = lambda mac: Host("a", mac, "camera", (), False, secured=True)
    access.host_changed(mac)
    assert not registry.devices[mac].present
    assert registry.sight(claim, 2) is Outcome.BARRED
    assert access.accepted(station, Answer("accept", user=b"camera"))
    assert registry.sight(claim, 3) is Outcome.PASS

    access.visits.peers.guardian = lambda mac: None
    access.host_changed(mac)
    assert registry.sight(claim, 4) is Outcome.PASS


def test_a_session_outlasts_a_server_that_answers_late(tmp_path, monkeypatch):
    registry, station = Registry([]), Station(Place(1, 1, "", "eth1"), "02:00:00:00:00:01")
    network, clock = Mock(access_ports=lambda: [station.place]), Mock(time=lambda: now, monotonic=lambda: now)
    monkeypatch.setattr(port_access, "time", clock)
    access = PortAccess(Settings(tmp_path), Listings(None, tmp_path, ""), Mock(), registry, network)
    now = 0
    assert access.accepted(station, Answer("accept", user=b"alice", lifetime_s=4))
    access.ports_changed()
    present = []
    for now in range(30):
        access._authenticator = Mock(**{"phase.return_value": Phase.SERVER if now < 6 else Phase.DEVICE})
        access._renew_sessions()
        present.append(registry.devices[station.mac].present)
    assert present.index(False) == 4 + GRACE_S
