"""What TCP and IP let a client try, and the bounds on what is remembered."""

import gzip

import dpkt
import pytest
from hypothesis import given
from hypothesis import strategies as st

from floodward.errors import FloodwardError
from floodward.packets.batch import ACK, FIN, RST, SYN, URG
from floodward.web import connections, fragments
from floodward.web.ports import read_ports
from floodward.web.stream import Conflict, Stream
from tests.web.talk import ENCODED, Path, Talk, get, post

BAD, GOOD = get(b"/?q=" + ENCODED), get(b"/?q=" + b"a" * len(ENCODED))
CUT = 14  # inside the attack's first tag
BOTH_VERSIONS = pytest.mark.parametrize("ends", [(), ("fd00::2", "fd00::1")])


def tcp_of(frame):
    return dpkt.ethernet.Ethernet(frame).data.data


def has_right_sums(frame):
    packet = dpkt.ethernet.Ethernet(frame)
    packet.data.sum = packet.data.data.sum = 0
    return bytes(packet) == frame


@given(st.lists(st.tuples(st.integers(0, 40), st.text("ab", min_size=1, max_size=9)), max_size=20))
def test_a_stream_gives_each_byte_once_and_refuses_a_second_version(segments):
    stream, known, read = Stream(0), {}, ""
    for at, text in segments:
        if any(known.get(place, letter) != letter for place, letter in enumerate(text, at)):
            with pytest.raises(Conflict):
                stream.add(at, text.encode())
            continue
        known.update(enumerate(text, at))
        read += stream.add(at, text.encode()).decode()
        assert read == "".join(known.get(place, " ") for place in range(50)).split(" ")[0]


@BOTH_VERSIONS
def test_the_reset_is_one_that_both_ends_accept(ends):
    talk = Talk(*ends, vlan=5)
    path = Path().carry(
        *talk.handshake(), talk.send(0, GOOD), talk.answer(len(GOOD)), talk.send(len(GOOD), BAD)
    )
    ((_, for_client, (for_server,)),) = path.resets
    assert (tcp_of(for_server).seq, tcp_of(for_client).seq) == (talk.start + len(GOOD), talk.server_start)
    for frame, like in ((for_server, talk.send(0)), (for_client, talk.answer(0))):
        assert tcp_of(frame).flags == RST | ACK and tcp_of(frame).dport == tcp_of(like).dport
        assert frame[:18] == like[:18] and has_right_sums(frame)
    (finding,) = path.findings
    assert (finding.method, finding.host, finding.path, finding.target_port) == ("GET", "camera", "/", 80)


def test_a_reset_connection_stays_shut_and_its_ports_can_be_used_again():
    talk, again = Talk(), Talk()
    path = Path().carry(*talk.handshake(), talk.send(0, BAD), talk.answer(0, RST), *[talk.send(0, GOOD)] * 9)
    assert (path.passed, len(path.findings), len(path.resets)) == ([], 1, 4)
    again.server_start = 90000
    assert path.carry(*again.whole(GOOD)).delivered(again) == GOOD


@pytest.mark.parametrize("start", [0, 5])
def test_a_second_version_of_a_segment_is_refused(start):
    """The server may have discarded the first, for its checksum say. After a hole, it may keep either."""
    talk = Talk()
    path = Path().carry(*talk.handshake(), talk.send(start, GOOD[start:]), talk.send(start, BAD[start:]))
    path.carry(talk.send(0, BAD[:5]))
    assert (len(path.passed), path.parameters) == (1, ["http-evasion"])


@pytest.mark.parametrize("flags", [RST, RST | ACK, FIN | ACK, SYN, SYN | ACK])
@pytest.mark.parametrize("data", [b"", b"x"])
def test_a_client_cannot_make_its_connection_be_forgotten(flags, data):
    talk = Talk()
    decoys = [talk.send(CUT - 1, flags=flags), *(talk.send(far << 26, data, flags) for far in range(1, 9))]
    path = Path().carry(*talk.handshake(), talk.send(0, BAD[:CUT]), *decoys, talk.send(CUT, BAD[CUT:]))
    assert path.parameters == ["q"]
    assert talk.send(CUT, BAD[CUT:]) not in path.passed


@pytest.mark.parametrize("request_", [BAD[: BAD.index(b" HTTP")], post(b"q=" + ENCODED + b"1")[:-1]])
@pytest.mark.parametrize("overtakes", [False, True])
def test_a_request_that_only_a_close_ends_is_judged(request_, overtakes):
    talk = Talk()
    frames = [talk.send(0, request_), talk.send(len(request_), flags=FIN | ACK)]
    path = Path().carry(*talk.handshake(), *(frames[::-1] if overtakes else frames))
    assert (path.parameters, len(path.passed)) == (["q"], 1)


@pytest.mark.parametrize("size", [CUT, len(BAD)])
def test_data_in_a_syn(size):
    talk = Talk()
    path = Path().carry(
        talk.send(-1, BAD[:size], SYN), talk.answer(size, SYN | ACK), talk.send(size, BAD[size:])
    )
    assert path.parameters == ["q"]
    assert path.delivered(talk) == (BAD[:CUT] if size == CUT else b"")


@BOTH_VERSIONS
def test_fragments_wait_for_their_datagram(ends):
    talk, other = Talk(*ends), Talk(*ends, port=22)
    path = Path().carry(*talk.handshake(), *talk.fragments(BAD, 8)[::-1])
    assert (path.passed, path.parameters) == ([], ["q"])
    assert Path().carry(*other.fragments(BAD)).passed == other.fragments(BAD)
    good, bad = talk.fragments(GOOD), talk.fragments(BAD)
    assert Path().carry(*good[:-1], bad[2], good[-1]).passed == []
    renumbered = Path().carry(*good).passed
    assert [frame[-1:] for frame in renumbered] == [frame[-1:] for frame in good] and renumbered != good
    assert len(Path().carry(*renumbered).passed) == len(good)
    assert ends or all(dpkt.in_cksum(frame[14:34]) == 0 for frame in renumbered)


def test_urgent_data_and_a_keep_alives_byte_cannot_change_the_request():
    talk = Talk()
    path = Path().carry(*talk.handshake(), talk.send(0, GOOD[:9], ACK | URG), talk.send(8, b"<", ACK))
    assert path.passed == [talk.send(0, GOOD[:9], ACK), talk.send(8, GOOD[8:9], ACK)]


def test_a_connection_older_than_the_guard_goes_on_and_is_judged():
    talk, rest = Talk(), b"end of an upload: <script>alert(1)</script>"
    path = Path().carry(
        talk.send(0, rest), talk.send(len(rest), GOOD), talk.answer(0), talk.send(-9, b"x" * 9)
    )
    assert (len(path.passed), path.findings) == (3, [])
    assert path.carry(talk.send(len(rest + GOOD), BAD)).parameters == ["q"]
    assert Path().carry(*talk.segments(BAD, 20)[1::-1], talk.send(40, BAD[40:])).parameters == ["q"]


def test_judging_resumes_after_bytes_that_passed_unseen():
    talk, size = Talk(), len(GOOD)
    path = Path().carry(
        *talk.handshake(), talk.send(0, GOOD), talk.send(5000, GOOD), talk.answer(5000 + size)
    )
    assert path.carry(talk.send(5000 + size, BAD)).parameters == ["q"]
    assert len(path.passed) == 2


def test_an_attack_is_stopped_straight_after_bytes_that_passed_unseen():
    talk, size = Talk(), len(GOOD)
    path = Path().carry(
        *talk.handshake(), talk.send(0, GOOD), talk.answer(2 * size), talk.send(2 * size, BAD)
    )
    assert (len(path.passed), len(path.resets)) == (1, 1)


@pytest.mark.parametrize("has_handshake", [False, True])
def test_a_byte_before_the_start_does_not_hide_what_follows(has_handshake):
    talk = Talk()
    opening = [*talk.handshake(), talk.answer(0, RST)] * has_handshake
    path = Path().carry(
        *opening, talk.send(-100, b"x"), talk.send(0, BAD), talk.answer(0, ACK), talk.send(0, BAD)
    )
    assert talk.send(0, BAD) not in path.passed


def test_a_response_to_a_client_on_a_web_port_is_not_judged():
    response = b"HTTP/1.1 200 OK\r\n\r\n" + BAD
    assert Path().carry(*Talk(source_port=80, port=8080).segments(response, 30)).findings == []
    assert Path().carry(*Talk().whole(response, 30)).parameters == ["q"]


def test_a_compressed_body_is_worked_off_in_turns():
    request = post(gzip.compress(b"a=1" + b"&," * 400_000), b"text/plain", b"Content-Encoding: gzip")
    path = Path().carry(*Talk().whole(request))
    assert path.turns > 1 and path.delivered(Talk()) == request


def test_a_wrong_length_does_not_keep_a_connection_for_ever():
    talk, data = Talk(), post(b"a=1") + b"23&b=1\r\n" + GOOD
    assert Path().carry(*talk.whole(data), talk.answer(len(data), FIN | ACK)).guard._connections.size == 0


def test_without_waiting_every_attack_is_reported_and_nothing_is_sent():
    talk = Talk()
    path = Path(waits=False).carry(*talk.whole(BAD + GOOD + post(b"a=%s&b=%s" % (ENCODED, ENCODED)), 30))
    assert (path.parameters, path.passed, path.resets) == (["q", "a"], [], [])


def test_a_filled_hole_is_worked_off_in_turns():
    talk = Talk()
    first, *rest = talk.segments(post(b"a=1&" * 50000 + b"q=" + ENCODED))
    path = Path().carry(*talk.handshake(), *rest)
    path.turns = 0
    assert path.carry(first).parameters == ["q"]
    assert path.turns > 10 and first not in path.passed


def test_connections_in_one_batch_get_their_own_verdicts():
    talks = [Talk(source_port=port) for port in range(2000, 2040)]
    requests = [post(b"a=1&" * 700 + b"q=" + (ENCODED if n % 3 else b"1")) for n in range(len(talks))]
    steps = zip(*(talk.whole(request) for talk, request in zip(talks, requests, strict=True)), strict=True)
    path = Path().carry(*(frame for step in steps for frame in step))
    assert path.turns > 1
    for n, (talk, request) in enumerate(zip(talks, requests, strict=True)):
        is_reported = talk.ports[0] in [finding.source_port for finding in path.findings]
        assert (is_reported, talk.segments(request)[-1] in path.passed) == (n % 3 > 0, n % 3 == 0)


def test_a_client_over_its_share_loses_its_own_connections(monkeypatch):
    monkeypatch.setattr(connections, "MAX_BYTES_EACH", 20 * connections.OVERHEAD)
    neighbour, path = Talk("10.0.0.3"), Path()
    talks = [Talk(source_port=port) for port in range(2000, 2100)]
    for talk in (neighbour, *talks):
        path.carry(*talk.handshake(), talk.send(0, BAD[:CUT]))
    assert path.guard._connections.size <= 21 * connections.OVERHEAD
    assert [tcp_of(reset.for_client).dport for reset in path.resets] == list(range(2000, 2080))
    assert path.carry(neighbour.send(CUT, BAD[CUT:])).parameters == ["q"]


def test_forged_sources_and_many_clients_stay_within_the_bounds(monkeypatch):
    monkeypatch.setattr(connections, "MAX_BYTES", 50 * connections.OVERHEAD)
    monkeypatch.setattr(fragments, "MAX_BYTES", 10000)
    talk, crowd = Talk(), [Talk(f"10.1.0.{host}") for host in range(200)]
    path = Path().carry(*talk.handshake(), talk.send(0, BAD[:CUT]))
    path.carry(*(frame for one in crowd for frame in (one.send(0, GOOD[:CUT]), one.fragments(GOOD)[1])))
    assert path.carry(talk.send(CUT, BAD[CUT:])).parameters == ["q"]
    path.carry(*(frame for one in crowd for frame in one.whole(GOOD[:CUT])))
    assert path.guard._connections.size <= connections.MAX_BYTES
    assert path.guard._fragments._size < 11000


@given(
    st.lists(st.tuples(st.integers(0, 19), st.integers(12, 80), st.integers(0, 255)), max_size=12),
    st.booleans(),
)
def test_damaged_headers_never_stop_the_guard(damage, waits):
    talk, six = Talk(), Talk("fd00::2", "fd00::1")
    frames = [*talk.whole(BAD, 30), talk.answer(40), *talk.fragments(BAD, 24), *six.fragments(BAD, 24)]
    frames = list(map(bytearray, frames))
    for which, at, value in damage:
        frame = frames[which % len(frames)]
        frame[at % len(frame)] = value
    path = Path(waits).carry(*map(bytes, frames))
    path.guard.finish()
    assert "q" in path.carry(*Talk("10.9.9.9").whole(BAD)).parameters[-1:]


def test_ports_are_read_or_refused():
    assert (read_ports("8080, 80 80"), read_ports("None"), read_ports("")) == ((80, 8080), (), ())
    for text in ("0", "65536", "80,http", "80-90", "٨٠"):
        with pytest.raises(FloodwardError, match="is no port"):
            read_ports(text)
