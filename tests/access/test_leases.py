from ipaddress import IPv4Address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from floodward.access import bindings, dhcp
from floodward.access.claims import Outcome
from floodward.access.dhcp import Message, read_dhcp
from floodward.access.leases import IDENTIFIER_BURST, NEW_IDENTIFIER_EVERY_S, Leases
from floodward.state import Device
from tests.access.test_registry import ONE, TWO, A, B, speak, started

DISCOVER, REQUEST = 1, 3
ADDRESS = "10.0.0.50"


def payload(options, file=b""):
    fixed = b"\x01\x01\x06\x00abcd" + bytes(20) + bytes.fromhex(A.replace(":", ""))
    return fixed.ljust(108, b"\0") + file.ljust(128, b"\0") + bytes([99, 130, 83, 99]) + options


def test_options_are_found_behind_padding_and_in_the_file_field():
    wish = b"\x32\x04" + IPv4Address(ADDRESS).packed
    message = read_dhcp(payload(b"\x35\x01\x03\0\0\x34\x01\x01\x3d\x02id\xff", file=wish))
    assert message[:6] == (False, REQUEST, b"abcd", A, ADDRESS, b"id")


@given(st.binary(max_size=60), st.binary(max_size=128), st.integers(0, 320))
def test_any_bytes_are_read_or_refused(options, file, size):
    data = payload(b"\x34\x01\x03" + options, file)[:size]
    message = read_dhcp(data)
    assert (message is None) == (len(data) < 236)
    assert message is None or message.mac == A


class Network:
    def __init__(self, places=(ONE, TWO), inventory=None):
        self.registry = started(inventory)
        self.leases = Leases(self.registry)
        for mac, place in zip((A, B), places, strict=True):
            speak(self.registry, mac, place, None)

    def ask(self, mac, kind, address=None, client_id=None, now=2):
        message = Message(False, kind, b"xid1", mac, address, client_id, 0)
        return not self.leases.vet(self.registry.devices[mac], message, 0, now)

    def answer(self, mac, kind, address, now, transaction=b"xid1"):
        self.leases.answer(Message(True, kind, transaction, mac, address, None, 100), now)

    def lease(self, mac, address=ADDRESS, now=2, wish=False, client_id=None):
        self.ask(mac, DISCOVER, address if wish else None, client_id)
        self.answer(mac, dhcp.OFFER, address, now)
        self.ask(mac, REQUEST, address, client_id)
        self.answer(mac, dhcp.ACK, address, now)

    def holder(self, now):
        self.leases.tick(now)
        return getattr(self.registry.owner(ADDRESS), "mac", None)


def test_only_the_answer_to_a_request_binds():
    net = Network()
    net.answer(A, dhcp.ACK, ADDRESS, 2)
    net.ask(A, REQUEST, ADDRESS)
    net.answer(A, dhcp.ACK, ADDRESS, 2, transaction=b"else")
    assert net.holder(3) is None
    net.answer(A, dhcp.ACK, ADDRESS, 3)
    assert net.holder(3) == A


def test_made_up_identifiers_cannot_use_up_a_pool():
    net = Network()
    heard = [net.ask(A, DISCOVER, client_id=b"%d" % number) for number in range(300)]
    assert heard.count(True) == IDENTIFIER_BURST
    assert net.ask(A, REQUEST, client_id=b"0") and net.ask(B, DISCOVER, client_id=b"new")
    later = [net.ask(A, DISCOVER, client_id=one, now=2 + NEW_IDENTIFIER_EVERY_S) for one in (b"x", b"y")]
    assert later == [True, False]


def test_a_request_in_anothers_name_is_refused():
    net = Network()
    net.lease(A, client_id=b"lamp")
    assert not net.ask(B, REQUEST, client_id=b"lamp")
    assert net.leases.vet(net.registry.devices[B], Message(False, REQUEST, b"", A, None, None, 0), 0, 2)
    assert net.ask(B, REQUEST, client_id=b"camera")


@pytest.mark.parametrize(
    ("leased", "shared", "wish", "answers", "holder"),
    [
        (True, False, False, False, B),
        (False, True, False, False, B),
        (True, True, True, False, A),
        (True, True, False, True, A),
        (False, False, False, False, A),
        (False, True, True, False, A),
    ],
)
def test_only_a_servers_own_choice_displaces_a_silent_holder(leased, shared, wish, answers, holder):
    net = Network((ONE, ONE if shared else TWO))
    if leased:
        net.lease(A)
    speak(net.registry, A, ONE, ADDRESS, now=2)
    net.lease(B, now=10, wish=wish)
    if answers:
        net.registry.hear(net.registry.devices[A], 10.1)
    assert (net.holder(10.2), net.holder(11)) == (A, holder)


def test_a_server_cannot_give_away_an_inventory_address():
    net = Network(inventory=[Device(A, "camera", "listed", fixed=[ADDRESS])])
    net.registry.ports_changed({TWO}, {1})
    net.lease(B)
    assert net.holder(5) == A


def test_a_lease_is_kept_for_an_absent_device_until_it_ends():
    net = Network()
    net.lease(A)
    net.registry.ports_changed({TWO}, {1})
    assert speak(net.registry, B, TWO, ADDRESS, now=50) is Outcome.FORGED
    assert (net.holder(101), net.holder(102)) == (A, None)


@pytest.mark.parametrize(
    ("shared", "overlooked", "holder"), [(True, False, None), (True, True, A), (False, False, A)]
)
def test_an_ended_lease_frees_an_address_only_if_its_holder_may_have_left(shared, overlooked, holder):
    net = Network((ONE, ONE if shared else TWO))
    net.lease(A)
    if overlooked:
        net.registry.overlooked(ONE.switch)
    assert net.holder(200) == holder
    assert speak(net.registry, A, ONE, "169.254.1.1", now=200) is Outcome.PASS


def test_a_release_frees_the_address():
    net = Network()
    net.lease(A)
    net.leases.release(net.registry.devices[A], Message(False, dhcp.RELEASE, b"", A, ADDRESS, None, 0))
    assert net.holder(3) is None


def test_a_lease_past_the_pace_is_bound_late_and_not_lost():
    net = Network()
    for number in range(bindings.CHANGE_BURST):
        net.lease(A, f"10.0.0.{100 + number}")
    net.lease(A)
    assert (net.holder(3), net.holder(2 + bindings.CHANGE_EVERY_S)) == (None, A)


@pytest.mark.parametrize(("own", "kept"), [("10.0.0.2", ["10.0.0.2"]), ("169.254.0.2", [])])
def test_a_device_keeps_its_own_address_beside_its_latest_lease(own, kept):
    net = Network()
    speak(net.registry, A, ONE, own)
    net.lease(A, "10.0.0.49")
    net.lease(A)
    assert net.registry.devices[A].addresses == [*kept, ADDRESS]
    assert speak(net.registry, A, ONE, "10.0.0.3", now=3) is Outcome.FORGED


@pytest.mark.parametrize(("answers", "holder"), [(True, A), (False, B)])
def test_an_address_beside_a_lease_is_given_again_unless_its_holder_answers(answers, holder):
    net = Network()
    speak(net.registry, A, ONE, ADDRESS)
    net.lease(A, "10.0.0.49")
    net.lease(B, now=10)
    if answers:
        net.registry.hear(net.registry.devices[A], 10.1)
    assert net.holder(11) == holder
