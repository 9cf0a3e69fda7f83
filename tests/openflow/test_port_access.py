from unittest.mock import Mock

import pytest

from floodward.access.dot1x.authenticator import Station
from floodward.access.dot1x.queries import Answer
from floodward.access.listings import Listings
from floodward.access.registry import Registry
from floodward.config import Settings
from floodward.openflow.port_access import PortAccess
from floodward.state import Place


@pytest.mark.parametrize(("identity", "stays"), [(b"alice", False), (b"anonymous", True)])
def test_only_a_rejection_of_its_own_identity_ends_a_session(tmp_path, identity, stays):
    registry, station = Registry([]), Station(Place(1, 1, "", "eth1"), "02:00:00:00:00:01")
    access = PortAccess(Settings(tmp_path), Listings(None, tmp_path, ""), Mock(), registry, Mock())
    assert access.accepted(station, Answer("accept", user=b"alice"))
    access.rejected(station, identity, "RADIUS rejected it")
    assert registry.devices[station.mac].present == stays
