import pytest
from msgspec.structs import replace

from floodward.federation.ledger import Ledger
from floodward.state import Ban, Host, Place

MAC, OTHER = "02:00:00:00:00:01", "02:00:00:00:00:02"


def ban(subdomain, place=None):
    return Ban(MAC, subdomain, "sender", "flood", "drop", MAC, {}, None, None, 0.1, 0, 300, 1, place)


class Centre:
    def __init__(self, earlier=(), heard="abc", has_users=True):
        self.hosts = {host.mac: host for host in earlier}
        self.ledger = Ledger(earlier, self.hosts.__setitem__, has_users)
        for name in heard:
            self.ledger.set_standing(name, is_heard=True, has_lapsed=False)

    def claim(self, subdomain, present=True, mac=MAC, **fields):
        host = Host(subdomain, mac, f"lamp of {subdomain}", ("10.0.0.1",), present)
        self.ledger.claim(subdomain, mac, replace(host, **fields))

    @property
    def where(self):
        host = self.hosts[MAC]
        return host.subdomain if host and host.present else None


@pytest.fixture
def centre():
    return Centre()


@pytest.mark.parametrize("home", ["", "a"])
def test_a_device_is_handed_over_only_once_its_holder_lets_go(centre, home):
    centre.claim("a")
    centre.claim("b", home=home)
    assert centre.where == "a"
    centre.claim("a", present=False)
    assert (centre.where, centre.hosts[MAC].home, centre.hosts[MAC].name) == ("b", "a", "lamp of a")
    centre.claim("a")
    assert centre.where == "b"


def test_a_silent_subdomain_keeps_its_absent_devices(centre):
    centre.claim("a", present=False)
    centre.ledger.set_standing("a", is_heard=False, has_lapsed=False)
    centre.claim("b", home="a")
    assert centre.where is None
    centre.ledger.set_standing("a", is_heard=True, has_lapsed=False)
    assert centre.where == "b"


def test_a_lapsed_subdomain_gets_back_a_device_that_never_left(centre):
    centre.claim("a")
    centre.ledger.set_standing("a", is_heard=False, has_lapsed=True)
    assert centre.where is None
    centre.claim("b", home="a")
    assert centre.where == "b"
    centre.ledger.set_standing("a", is_heard=True, has_lapsed=False)
    assert centre.where == "a"


def test_a_secured_device_goes_only_where_its_home_says(centre):
    centre.claim("a", present=False, secured=True)
    centre.claim("b", visiting="b")
    assert centre.where is None
    centre.claim("c", home="a")
    for place in "cb":
        centre.claim("a", present=False, secured=True, visiting=place)
        assert centre.where == place


@pytest.mark.parametrize(("has_users", "where"), [(True, None), (False, "b")])
def test_a_second_inventory_with_the_secret_counts_only_where_all_are_trusted(has_users, where):
    centre = Centre(has_users=has_users)
    centre.claim("a", present=False, secured=True)
    centre.claim("b", secured=True)
    assert centre.where == where


def test_a_visitor_goes_when_its_home_revokes_or_forgets_it(centre):
    centre.claim("a", present=False)
    centre.claim("b", home="a")
    centre.claim("a", present=False, revoked=True)
    assert centre.where is None and centre.hosts[MAC].revoked
    centre.ledger.claim("a", MAC, None)
    assert centre.hosts[MAC] is None


def test_a_block_follows_and_only_its_issuer_lifts_it(centre):
    centre.claim("a", present=False, bans=(ban("a"),))
    centre.claim("b", home="a")
    centre.claim("c", present=False, home="a", bans=(ban("c"),))
    assert (centre.where, centre.hosts[MAC].bans) == ("b", (ban("a"),))
    centre.claim("a", present=False)
    assert centre.hosts[MAC].bans == ()


@pytest.mark.parametrize("place", [None, Place(1, 1, MAC, "eth1")])
def test_a_block_that_stays_with_a_port_does_not_go_home(centre, place):
    centre.claim("a", present=False)
    centre.claim("b", home="a", bans=(ban("b", place),))
    assert centre.hosts[MAC].bans == (ban("b", place),)
    centre.claim("b", present=False, home="a", bans=(ban("b", place),))
    centre.claim("a")
    assert centre.hosts[MAC].bans == (() if place else (ban("b"),))


@pytest.mark.parametrize("first", [{}, {"present": False, "fixed": ("10.0.0.1",)}])
def test_an_address_stays_with_its_owner_until_it_is_given_up(centre, first):
    centre.claim("a", **first)
    centre.claim("b", mac=OTHER)
    assert centre.hosts[OTHER].addresses == ()
    centre.claim("a", present=False)
    assert centre.hosts[OTHER].addresses == ("10.0.0.1",)


def test_a_withdrawn_claim_on_anothers_address_leaves_nothing_behind(centre):
    centre.claim("a")
    centre.claim("b", mac=OTHER)
    centre.ledger.claim("b", OTHER, None)
    assert not any(centre.ledger._refused.values())


def test_a_new_centre_decides_alike_before_it_has_heard_anyone(centre):
    centre.claim("a", present=False, bans=(ban("a"),))
    centre.claim("b", home="a")
    successor = Centre([centre.hosts[MAC]], heard="c")
    successor.claim("c")
    assert successor.hosts == centre.hosts


@pytest.mark.parametrize(
    ("has_users", "where", "name"), [(True, "a", "lamp of a"), (False, None, "lamp of b")]
)
def test_a_listing_with_a_secret_displaces_an_enrolled_copy_where_all_are_trusted(has_users, where, name):
    centre = Centre(has_users=has_users)
    centre.claim("a", bans=(ban("a"),))
    centre.claim("b", present=False, secured=True)
    assert (centre.where, centre.hosts[MAC].name) == (where, name)
    centre.claim("b", secured=True)
    assert (centre.where, bool(centre.hosts[MAC].bans)) == (where or "b", has_users)
