import pytest
from hypothesis import given
from hypothesis import strategies as st

from floodward.access.dot1x import eapol
from floodward.access.dot1x.authenticator import MAX_STRANGERS, Authenticator, Phase, Station
from floodward.access.dot1x.eapol import Eap, Frame, Kind
from floodward.access.dot1x.queries import SILENCE, Answer, refusal
from floodward.state import Place

PORT, OTHER_PORT = (Place(1, number, "", f"eth{number}") for number in (1, 2))
CAMERA, LAMP = "02:00:00:00:00:01", "02:00:00:00:00:02"
CHALLENGE = Answer("challenge", bytes(Eap(eapol.REQUEST, 9, b"4?")), b"state")
ACCEPT, REJECT = Answer("accept"), refusal("no")


def stranger(number):
    return f"06:00:00:00:{number >> 8:02x}:{number & 255:02x}"


class Bench:
    """An authenticator, its owner and its clock."""

    def __init__(self):
        self.authenticator = Authenticator(self)
        self.now = 1000.0
        self.verdict = lambda query: CHALLENGE
        self.sent, self.queries, self.events = [], [], []

    def send(self, station, eap):
        self.sent.append(eap)

    def ask(self, query, reply):
        self.queries.append(query)
        reply(self.verdict(query))

    def is_known(self, mac):
        return mac in (CAMERA, LAMP)

    def accepted(self, station, answer):
        self.events.append(("accepted", station.mac))
        return True

    def rejected(self, station, identity, why):
        self.events.append(("rejected", station.mac))

    def unconfirmed(self, station):
        self.events.append(("unconfirmed", station.mac))

    def unanswered(self, station, at_first_step):
        self.events.append(("unanswered", at_first_step))

    def logged_off(self, station):
        self.events.append(("logged off", station.mac))

    def wait(self, seconds):
        for _ in range(round(seconds / 0.05)):
            self.now += 0.05
            self.authenticator.tick(self.now)

    def say(self, mac, eap=None, kind=Kind.PACKET, place=PORT):
        self.authenticator.receive(place, Frame(mac, kind, eap), self.now)
        self.wait(0.05)

    def identify(self, mac, identity=b"name", place=PORT):
        self.say(mac, eapol.identity_response(1, identity), place=place)


@pytest.fixture
def bench():
    return Bench()


def test_an_exchange_is_relayed_with_the_servers_state(bench):
    bench.say(CAMERA, kind=Kind.START)
    bench.identify(CAMERA)
    bench.verdict = lambda query: ACCEPT
    bench.say(CAMERA, Eap(eapol.RESPONSE, 8, b"4stale"))
    bench.say(CAMERA, Eap(eapol.RESPONSE, 9, b"4elsewhere"), place=OTHER_PORT)
    assert not bench.events
    bench.say(CAMERA, Eap(eapol.RESPONSE, 9, b"4!"))
    assert [query.state for query in bench.queries] == [b"", b"state"]
    assert bench.sent[1:] == [Eap(eapol.REQUEST, 9, b"4?"), Eap(eapol.SUCCESS, 9)]
    assert bench.events == [("accepted", CAMERA)]


def test_a_success_inside_a_challenge_admits_nobody(bench):
    bench.verdict = lambda query: Answer("challenge", bytes(Eap(eapol.SUCCESS, 1)))
    bench.identify(CAMERA)
    assert bench.events == [("rejected", CAMERA)]


@pytest.mark.parametrize(("asked_s", "lasts_s"), [(0, 15), (60, 60), (86400, 120)])
def test_a_request_is_repeated_and_then_given_up_without_a_verdict(bench, asked_s, lasts_s):
    bench.verdict = lambda query: Answer("challenge", CHALLENGE.eap, lifetime_s=asked_s)
    bench.identify(CAMERA)
    bench.wait(lasts_s - 1)
    assert bench.authenticator.phase(Station(PORT, CAMERA)) is Phase.DEVICE
    bench.wait(2)
    assert [eap.code for eap in bench.sent] == [eapol.REQUEST] * 5
    assert bench.authenticator.phase(Station(PORT, CAMERA)) is None


def test_the_server_may_ask_for_the_identity_again(bench):
    bench.verdict = lambda query: Answer("challenge", bytes(Eap(eapol.REQUEST, 9, b"\x01realm?")), b"state")
    bench.identify(CAMERA)
    bench.verdict = lambda query: ACCEPT
    bench.say(CAMERA, eapol.identity_response(9, b"name@realm"))
    assert (bench.queries[-1].identity, bench.queries[-1].state) == (b"name@realm", b"state")
    assert bench.events == [("accepted", CAMERA)]


def test_a_restarted_supplicant_is_asked_who_it_is_before_the_old_confirmation_is_repeated(bench):
    confirm = Eap(eapol.REQUEST, 9, bytes([52, 3]))
    bench.verdict = lambda query: Answer("challenge", bytes(confirm), b"state")
    bench.identify(CAMERA)
    bench.wait(8)
    assert [eap == confirm for eap in bench.sent] == [True, False, False, False, True]
    bench.identify(CAMERA)
    assert bench.events == [("unconfirmed", CAMERA)]


def test_a_start_from_a_neighbour_does_not_break_a_running_exchange(bench):
    bench.identify(CAMERA)
    bench.say(CAMERA, kind=Kind.START)
    bench.verdict = lambda query: ACCEPT
    bench.say(CAMERA, Eap(eapol.RESPONSE, 9, b"4!"))
    assert bench.events == [("accepted", CAMERA)]


@pytest.mark.parametrize("verdict", [REJECT, CHALLENGE], ids=["rejected", "broken off"])
def test_guessing_is_slowed_even_if_the_link_flaps(bench, verdict):
    bench.verdict = lambda query: verdict
    for attempt in range(600):
        bench.identify(CAMERA)
        bench.wait(0.05)
        if attempt % 3 == 0:
            bench.authenticator.close_port(PORT, bench.now)
    assert 10 < len(bench.queries) <= 60 / 4 + 6


def test_failures_delay_neither_neighbours_nor_other_ports_and_lock_nobody_out(bench):
    bench.verdict = lambda query: ACCEPT if query.identity == b"true" else REJECT
    for mac in [CAMERA] * 10 + [stranger(number) for number in range(300)]:
        bench.identify(mac)
    bench.identify(LAMP, b"true")
    assert ("accepted", LAMP) in bench.events
    bench.identify(CAMERA, b"true", OTHER_PORT)
    assert ("accepted", CAMERA) in bench.events
    bench.events.clear()
    bench.identify(CAMERA, b"true")
    bench.wait(4.1)
    assert ("accepted", CAMERA) in bench.events


def test_made_up_macs_leave_room_for_a_known_device(bench):
    for mac in [*map(stranger, range(1000)), CAMERA]:
        bench.authenticator.receive(PORT, Frame(mac, Kind.START), bench.now)
    assert len(bench.sent) == MAX_STRANGERS + 1
    assert bench.authenticator.phase(Station(PORT, CAMERA)) is Phase.IDENTITY


def test_a_silent_server_is_not_the_devices_failure(bench):
    bench.verdict = lambda query: SILENCE
    for _ in range(10):
        bench.identify(CAMERA)
    assert bench.events == [("unanswered", True)] * 10
    bench.wait(1.1)
    assert [eap.identity for eap in bench.sent] == [b""]


def test_a_frame_reads_back_without_its_padding_or_tag():
    response = eapol.identity_response(7, b"camera")
    frame = eapol.write_frame(CAMERA, eapol.GROUP_MAC, response)
    assert frame[:23].hex() == "0180c2000003020000000001888e0200000b0207000b01"
    for form in (frame, frame[:12] + b"\x81\x00\xe0\x00" + frame[12:]):
        assert eapol.read_frame(form) == Frame(CAMERA, Kind.PACKET, response)
    assert eapol.read_frame(frame[:25]) is None


_BODIES = st.builds(
    lambda kind, length, eap_length, rest: bytes([1, kind, 0, length, 2, 9, 0, eap_length]) + rest,
    st.integers(0, 3),
    st.integers(0, 20),
    st.integers(0, 12),
    st.binary(max_size=8).map(lambda rest: b"\x01" + rest) | st.binary(max_size=8),
)


@given(st.lists(_BODIES | st.binary(max_size=12), max_size=12))
def test_no_frames_get_a_device_in_without_an_accept(bodies):
    bench = Bench()
    for body in bodies:
        if frame := eapol.read_frame(bytes.fromhex("0180c2000003020000000001888e") + body):
            bench.authenticator.receive(PORT, frame, bench.now)
        bench.wait(0.5)
    bench.wait(31)
    assert all(eap.code != eapol.SUCCESS for eap in bench.sent)
    assert bench.authenticator.phase(Station(PORT, CAMERA)) is None
