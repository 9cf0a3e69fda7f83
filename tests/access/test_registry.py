import pytest
from hypothesis import given
from hypothesis import strategies as st

from floodward.access import bindings, outsiders
from floodward.access import registry as limits
from floodward.access.claims import Claim, Outcome
from floodward.access.registry import Registry
from floodward.state import Device, Place, Session

A, B, C = (f"02:00:00:00:00:0{n}" for n in "abc")
ONE, TWO = (Place(1, n, f"0a:00:00:00:00:0{n}", f"s1-eth{n}") for n in (1, 2))
NEXT_RUN = Place(1, 1, "0a:00:00:00:00:99", "s1-eth1")


def started(inventory=None, enrol=True, remembered=()):
    registry = Registry(remembered)
    registry.enrol_until = 1000 if enrol else 0
    registry.start(inventory)
    return registry


def speak(registry, mac, place, address, proven=True, now=1, **details):
    return registry.sight(Claim(mac, place, address, proven, **details), now)


def camera():
    return [Device(A, "camera", "listed", fixed=["10.0.0.1"])]


def test_enrolment_ends():
    registry = started()
    assert speak(registry, A, ONE, "10.0.0.1") is Outcome.PASS
    assert speak(registry, B, TWO, "10.0.0.2", now=1001) is Outcome.STRANGER
    assert registry.owner("10.0.0.2") is None
    registry.approve(B)
    assert registry.owner("10.0.0.2").mac == B


def test_an_address_is_learned_only_once_its_claimant_answers_for_it():
    registry = started()
    assert speak(registry, A, ONE, "10.0.0.2", proven=False) is Outcome.UNPROVEN
    assert speak(registry, B, TWO, "10.0.0.2") is Outcome.PASS


@pytest.mark.parametrize("address", ["10.0.0.2", "10.0.0.7", "fd00::2"])
def test_a_device_cannot_use_a_second_ipv4_address_or_anothers(address):
    registry = started()
    speak(registry, A, ONE, "10.0.0.1")
    for own in ("10.0.0.2", "fd00::2"):
        speak(registry, B, TWO, own)
    assert speak(registry, A, ONE, address) is Outcome.FORGED
    assert registry.devices[A].addresses == ["10.0.0.1"]


@pytest.mark.parametrize("address", ["224.0.0.1", "255.255.255.255", "127.0.0.1", "ff02::1", "::1"])
def test_special_addresses_are_never_learned(address):
    assert speak(started(), A, ONE, address) is Outcome.FORGED


def test_a_copied_mac_displaces_nobody_but_an_absent_device_may_move():
    registry = started()
    speak(registry, A, ONE, "10.0.0.1")
    assert speak(registry, A, TWO, "10.0.0.1") is Outcome.COPIED_MAC
    registry.ports_changed({TWO}, {1})
    assert speak(registry, A, TWO, "10.0.0.5") is Outcome.PASS
    assert (registry.devices[A].place, registry.devices[A].addresses) == (TWO, ["10.0.0.5"])


@pytest.mark.parametrize(("connected", "outcome"), [({1}, Outcome.PASS), (set(), Outcome.FORGED)])
def test_a_link_that_went_down_allows_one_new_address_and_a_lost_switch_none(connected, outcome):
    registry = started()
    speak(registry, A, ONE, "10.0.0.1")
    registry.ports_changed(set(), connected)
    registry.ports_changed({ONE}, {1})
    assert speak(registry, A, ONE, "10.0.0.5") is outcome
    assert speak(registry, A, ONE, "10.0.0.6") is Outcome.FORGED


def test_a_link_local_address_gives_way_to_another():
    registry = started()
    speak(registry, A, ONE, "169.254.7.7")
    assert speak(registry, A, ONE, "10.0.0.5") is Outcome.PASS
    assert speak(registry, A, ONE, "10.0.0.6") is Outcome.FORGED


def test_a_device_has_one_ipv4_address_in_each_vlan():
    registry = started()
    for vlan in (0, 10, 20):
        assert speak(registry, A, ONE, f"10.0.{vlan}.1", vlan=vlan) is Outcome.PASS
    assert speak(registry, A, ONE, "10.0.10.2", vlan=10) is Outcome.FORGED
    assert speak(registry, A, ONE, "10.0.10.1") is Outcome.FORGED


@pytest.mark.parametrize(("pattern", "free"), [("169.254.0.{}", 0), ("fd00::{}", bindings.MAX_ADDRESSES)])
def test_a_stream_of_addresses_causes_few_changes(pattern, free):
    registry = started()
    outcomes = [speak(registry, A, ONE, pattern.format(n)) for n in range(1, 200)]
    assert outcomes.count(Outcome.PASS) == free + bindings.CHANGE_BURST


@pytest.mark.parametrize(
    ("neighbour_at", "wakes", "outcome"),
    [(ONE, False, Outcome.PASS), (ONE, True, Outcome.FORGED), (TWO, False, Outcome.FORGED)],
)
def test_only_a_day_of_silence_on_a_shared_port_frees_an_address(neighbour_at, wakes, outcome):
    registry = started()
    speak(registry, A, ONE, "10.0.0.1")
    speak(registry, B, neighbour_at, None)
    for hour in range(1, 28):
        registry.call_roll(now := hour * 3600)
        registry.hear(registry.devices[B], now)
        if wakes and hour == 20:
            registry.hear(registry.devices[A], now)
        if hour <= 24:
            assert speak(registry, B, neighbour_at, "10.0.0.1", now=now) is Outcome.FORGED
    assert speak(registry, B, neighbour_at, "10.0.0.1", now=now) is outcome


def test_a_device_takes_its_mac_back_only_from_a_copy_that_has_earned_a_block():
    registry, third = started(), Place(1, 3, "0a:00:00:00:00:03", "s1-eth3")
    speak(registry, A, ONE, "10.0.0.1")
    registry.ports_changed({TWO}, {1})
    speak(registry, A, TWO, "10.0.0.1")
    assert speak(registry, A, ONE, "10.0.0.1") is Outcome.COPIED_MAC
    registry.blocked_at = lambda place: {A} if place == TWO else ()
    assert speak(registry, A, third, "10.0.0.1") is Outcome.COPIED_MAC
    assert speak(registry, A, ONE, "10.0.0.1") is Outcome.PASS
    assert registry.devices[A].moved_from is None
    registry.ports_changed({TWO}, {1})
    assert speak(registry, A, TWO, "10.0.0.1") is Outcome.COPIED_MAC


def test_a_link_that_comes_back_brings_back_a_sleeper_but_not_every_earlier_guest():
    registry = started()
    speak(registry, A, TWO, "10.0.0.1")
    guests = [f"02:00:00:00:01:{number:02x}" for number in range(10)]
    for guest in guests:
        speak(registry, guest, ONE, None)
        registry.ports_changed(set(), {1})
        registry.ports_changed({ONE, TWO}, {1})
    assert [device.mac for device in registry.at(ONE) + registry.at(TWO)] == [guests[-1], A]
    assert speak(registry, guests[0], ONE, None, now=2000) is Outcome.PASS


def test_a_device_roams_only_among_named_access_points():
    registry = started()
    speak(registry, A, ONE, "10.0.0.1")
    registry.is_wireless = lambda place: place == TWO
    assert speak(registry, A, TWO, "10.0.0.1", now=5) is Outcome.COPIED_MAC
    registry.is_wireless = lambda place: True
    assert speak(registry, A, TWO, "10.0.0.1", now=5) is Outcome.PASS
    assert speak(registry, A, ONE, "10.0.0.1", now=5.1) is Outcome.COPIED_MAC


def test_no_newcomer_causes_a_search_of_all_devices():
    class Unsearchable(dict):
        __iter__ = keys = values = items = None

    registry = started()
    registry.devices = Unsearchable()
    for n in range(limits.MAX_DEVICES + limits.MAX_WAITING + 10):
        place = Place(1, n // 8, "0a:00:00:00:00:01", f"p{n // 8}")
        speak(registry, f"02:00:00:01:{n >> 8:02x}:{n & 255:02x}", place, f"10.1.{n >> 8}.{n & 255}")
    assert len(registry.devices) == limits.MAX_DEVICES + limits.MAX_WAITING


@pytest.mark.parametrize("address", ["10.0.0.254", "fe80::1"])
def test_the_gateways_address_is_not_free_while_it_is_in_use(address):
    registry = started()
    registry.outsiders.note(address, C, 1)
    assert speak(registry, A, ONE, address) is Outcome.FORGED
    assert speak(registry, A, ONE, address, now=1 + outsiders.KEPT_S) is Outcome.PASS


def test_an_outsiders_address_is_free_once_its_uplink_has_gone():
    registry = started()
    registry.outsiders.note("10.0.0.3", C, 1)
    registry.outsiders.keep({C})
    assert speak(registry, A, ONE, "10.0.0.3") is Outcome.FORGED
    registry.outsiders.keep(())
    assert speak(registry, A, ONE, "10.0.0.3") is Outcome.PASS


def test_a_host_that_moves_in_from_an_uplink_keeps_its_address():
    registry = started()
    registry.outsiders.note("10.0.0.3", C, 1)
    assert speak(registry, C, ONE, "10.0.0.3", now=5) is Outcome.UNCHECKED
    assert speak(registry, C, ONE, "10.0.0.3", now=5, checked=True) is Outcome.PASS


def test_the_mac_of_an_outsider_that_still_answers_is_not_enrolled():
    registry = started()
    registry.outsiders.note("10.0.0.3", C, 5)
    assert speak(registry, C, ONE, None, now=5.1, checked=True) is Outcome.COPIED_MAC
    assert not registry.devices


@pytest.mark.parametrize(
    ("address", "now", "is_approved", "doubted"),
    [
        ("10.0.0.77", 2, False, True),
        ("10.0.0.77", 2, True, False),
        ("10.0.0.77", 2 + limits.CONTESTED_FOR_S, False, False),
        ("10.0.0.1", 2, False, False),
        ("10.0.0.3", 2, False, False),
        ("0.0.0.0", 2, False, False),
    ],
    ids=["a gateway", "approved", "long ago", "an echo", "a known outsider", "a probe"],
)
def test_only_an_unknown_outsider_puts_a_newly_enrolled_mac_in_doubt(address, now, is_approved, doubted):
    registry = started()
    speak(registry, A, ONE, "10.0.0.1")
    registry.outsiders.note("10.0.0.3", C, 1)
    if is_approved:
        registry.approve(A)
    assert registry.may_be_copy(registry.devices[A], address, now) == doubted


def test_an_absent_devices_address_is_given_again_with_a_clean_record():
    registry = started()
    speak(registry, A, ONE, "10.0.0.1")
    forgiven = []
    registry.changed_hands = forgiven.append
    registry.ports_changed({NEXT_RUN}, {1})
    assert speak(registry, B, NEXT_RUN, "10.0.0.1", now=2) is Outcome.PASS
    assert (registry.devices[A].addresses, forgiven) == ([], ["10.0.0.1"])


def test_an_inventory_address_takes_an_approval_and_returns_to_its_owner():
    registry = started(camera())
    assert speak(registry, B, TWO, "10.0.0.1") is Outcome.RESERVED
    registry.approve(B)
    assert speak(registry, B, TWO, "10.0.0.1") is Outcome.PASS
    assert speak(registry, A, ONE, "10.0.0.1") is Outcome.PASS
    assert speak(registry, B, TWO, "10.0.0.1") is Outcome.FORGED


def test_approving_the_strangers_of_two_runs_gives_the_address_to_the_present_one():
    for order in ([A, B], [B, A]):
        registry = started(enrol=False)
        speak(registry, A, ONE, "10.0.0.1")
        registry.ports_changed({NEXT_RUN}, {1})
        speak(registry, B, NEXT_RUN, "10.0.0.1", now=2)
        for mac in order:
            registry.approve(mac)
        assert registry.owner("10.0.0.1").mac == B


def test_a_device_taken_out_of_the_inventory_is_no_longer_admitted():
    remembered = started(camera()).devices.values()
    assert A in started(None, remembered=remembered).devices
    assert A not in started([], remembered=remembered).devices


def test_a_new_inventory_clears_no_record():
    registry, forgiven = started(), []
    speak(registry, B, TWO, "10.0.0.2")
    registry.changed_hands = forgiven.append
    registry.start(camera())
    assert (forgiven, registry.owner("10.0.0.2").mac) == ([], B)


def test_a_port_with_a_blocked_device_enrols_nobody():
    registry = started()
    speak(registry, A, ONE, "10.0.0.1")
    registry.is_blocked = lambda mac: mac == A
    assert speak(registry, B, ONE, "10.0.0.2") is Outcome.STRANGER
    assert speak(registry, C, TWO, "10.0.0.3") is Outcome.PASS


def test_made_up_macs_fill_only_their_own_port():
    registry = started(enrol=False)
    outcomes = [speak(registry, f"02:00:00:01:{n >> 8:02x}:{n & 255:02x}", ONE, None) for n in range(600)]
    assert outcomes.count(Outcome.STRANGER) == len(registry.devices) == limits.MAX_PER_PORT
    assert speak(registry, A, TWO, None) is Outcome.STRANGER


def test_the_oldest_ipv6_address_makes_room():
    registry = started()
    addresses = [f"fd00::{n:x}" for n in range(1, 40)]
    for number, address in enumerate(["fe80::1", *addresses]):
        speak(registry, A, ONE, address, now=number * bindings.CHANGE_EVERY_S)
    assert registry.devices[A].addresses == ["fe80::1", *addresses[1 - bindings.MAX_ADDRESSES :]]


def flap(registry):
    registry.ports_changed(set(), {1})
    registry.ports_changed({ONE, TWO}, {1})


@pytest.mark.parametrize(("answers", "addresses"), [(True, []), (False, ["10.0.0.254"])])
def test_a_waiting_devices_address_is_checked_at_the_uplinks(answers, addresses):
    registry = started(enrol=False)
    registry.outsiders.may_exist = True
    assert speak(registry, A, ONE, "10.0.0.254") is Outcome.UNCHECKED
    assert registry.devices[A].addresses == []
    if answers:
        registry.outsiders.note("10.0.0.254", C, 1)
    assert speak(registry, A, ONE, "10.0.0.254", checked=True) is Outcome.STRANGER
    registry.approve(A)
    assert registry.devices[A].addresses == addresses


@pytest.mark.parametrize("now", [2, 2000], ids=["enrolled", "approved"])
@pytest.mark.parametrize(
    ("case", "owner"), [("unheard", B), ("heard", A), ("session", A), ("other port", A), ("no flap", A)]
)
def test_a_new_mac_on_a_port_gets_the_address_of_one_that_did_not_come_back(now, case, owner):
    registry = started()
    speak(registry, A, ONE, "10.0.0.1")
    registry.ports_changed(set(), set() if case == "no flap" else {1})
    registry.ports_changed({ONE, TWO}, {1})
    assert registry.is_awaited(A)
    if case == "heard":
        speak(registry, A, ONE, "10.0.0.1")
        assert not registry.is_awaited(A)
    if case == "session":
        registry.devices[A].session = Session("a", 5000, 6000)
    speak(registry, B, TWO if case == "other port" else ONE, "10.0.0.1", now=now)
    if now > registry.enrol_until:
        registry.approve(B)
    assert registry.owner("10.0.0.1").mac == owner


def test_an_unheard_inventory_device_lends_its_address_only_on_approval_and_gets_it_back():
    registry = started(camera())
    speak(registry, A, ONE, "10.0.0.1")
    flap(registry)
    assert speak(registry, B, ONE, "10.0.0.1", now=2) is Outcome.RESERVED
    registry.approve(B)
    assert speak(registry, B, ONE, "10.0.0.1", now=2) is Outcome.PASS
    assert not registry.devices[A].present
    assert speak(registry, A, ONE, "10.0.0.1", now=3) is Outcome.PASS
    assert speak(registry, B, ONE, "10.0.0.1", now=3) is Outcome.FORGED


@pytest.mark.parametrize("place", [ONE, NEXT_RUN])
@pytest.mark.parametrize(("taken", "kept"), [(False, "10.0.0.1"), (True, "10.0.0.77")])
def test_a_device_returns_from_an_alias_to_its_address_if_that_is_free(place, taken, kept):
    registry = started()
    speak(registry, A, ONE, "10.0.0.1")
    registry.ports_changed(set(), {1})
    registry.ports_changed({place, TWO}, {1})
    assert speak(registry, A, place, "10.0.0.77", now=500) is Outcome.PASS
    if taken:
        speak(registry, B, TWO, "10.0.0.1", now=501)
    for address in ("10.0.0.1", "10.0.0.77"):
        speak(registry, A, place, address, now=502)
    assert registry.devices[A].addresses == [kept]


MACS, PLACES = st.sampled_from([A, B, C]), st.sampled_from([ONE, TWO, NEXT_RUN])
ADDRESSES = st.sampled_from([None, "10.0.0.1", "10.0.0.2", "fd00::1"])


@given(
    st.lists(st.tuples(MACS, PLACES, ADDRESSES) | st.sets(PLACES) | MACS | st.none(), max_size=40),
    st.booleans(),
)
def test_no_history_leaves_two_active_devices_with_one_address(history, enrol):
    registry = started(camera(), enrol)
    for now, event in enumerate(history):
        if isinstance(event, tuple):
            speak(registry, *event, now=now)
        elif isinstance(event, set):
            registry.ports_changed(event, {1})
        elif event:
            registry.approve(event)
        else:
            registry = started(camera(), enrol, registry.devices.values())
        for device in filter(registry.is_active, registry.devices.values()):
            assert all(registry.owner(address) is device for address in device.addresses)
        for place in (ONE, TWO, NEXT_RUN):
            present = {one.mac for one in registry.devices.values() if one.present and one.place == place}
            assert {device.mac for device in registry.at(place)} == present


def test_a_newcomers_mac_is_sought_at_the_usual_gateways_but_not_in_a_stream():
    outside = outsiders.Outsiders()
    own = "fe80::ff:fe00:a"
    assert outside.guesses(A, ["10.0.0.7", "0.0.0.0", "fd00::1"], 1) == {own, "10.0.0.1", "10.0.0.254"}
    assert outside.guesses(A, ["10.0.0.8"], 1.5) == {own}
