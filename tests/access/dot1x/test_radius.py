import hashlib
import select
import socket
from contextlib import closing
from unittest.mock import Mock

import numpy as np
import pytest
from pyrad import packet
from pyrad.dictionary import Dictionary

from floodward.access.dot1x import radius
from floodward.access.dot1x.attributes import AT_ONCE_S
from floodward.access.dot1x.queries import SILENCE, Query
from floodward.errors import FloodwardError

SECRET = b"shared"
QUERY = Query("02:00:00:00:0a:01", "eth1", b"camera", bytes(range(200)) * 3)


@pytest.fixture
def link(tmp_path):
    """A client that has sent a query, the server's socket, and the answers so far."""
    (tmp_path / "secret").write_bytes(b"\xef\xbb\xbf" + SECRET + b"\r\n")
    with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as server:
        server.bind(("127.0.0.1", 0))
        server.settimeout(5)
        where = f"127.0.0.1:{server.getsockname()[1]}"
        with closing(radius.site_server(where, tmp_path / "secret", "a")) as client:
            answers = []
            client.ask(QUERY, answers.append)
            yield client, server, answers


def accept(request, **options):
    reply = request.CreateReply(**options)
    reply[27] = [(90).to_bytes(4, "big")]
    return reply.ReplyPacket()


def under_another_secret(request):
    reply = request.CreateReply()
    reply.secret = b"another"
    return reply.ReplyPacket()


def with_only_the_outer_authenticator_right(request):
    data = accept(request)[:-1] + b"\xff"
    return data[:4] + hashlib.md5(data[:4] + request.authenticator + data[20:] + SECRET).digest() + data[20:]


@pytest.mark.parametrize(
    "forge",
    [
        under_another_secret,
        with_only_the_outer_authenticator_right,
        lambda request: accept(request)[:4] + bytes(16) + accept(request)[20:],
        lambda request: accept(request, message_authenticator=False),
        lambda request: accept(request)[:-3],
    ],
)
def test_only_a_reply_with_both_authenticators_counts(link, forge):
    client, server, answers = link
    data, address = server.recvfrom(4096)
    request = packet.AuthPacket(packet=data, secret=SECRET, dict=Dictionary())
    assert request.verify_message_authenticator()
    assert (b"".join(request[79]), request[31]) == (QUERY.eap, [b"02-00-00-00-0A-01"])
    for reply, expected in ((forge(request), []), (accept(request), [("accept", 90)])):
        server.sendto(reply, address)
        select.select([client.link], [], [], 5)
        client.poll()
        assert [(answer.verdict, answer.lifetime_s) for answer in answers] == expected


def test_a_request_is_repeated_unchanged_and_every_query_is_answered(link, monkeypatch):
    client, server, answers = link
    began = radius.time.monotonic()
    monkeypatch.setattr(radius.time, "monotonic", lambda: began + 1)
    client.poll()
    assert server.recv(4096) == server.recv(4096)
    for _ in range(300):
        client.ask(QUERY, answers.append)
    monkeypatch.setattr(radius.time, "monotonic", lambda: began + 1.1 + radius.GIVE_UP_S)
    client.poll()
    assert answers == [SILENCE] * 301


def test_repeats_back_off_and_are_not_in_step(link, monkeypatch):
    client, _, answers = link
    now, times = radius.time.monotonic(), {}
    monkeypatch.setattr(radius.time, "monotonic", lambda: now)
    monkeypatch.setattr(client, "link", Mock(recv=Mock(side_effect=BlockingIOError), close=client.link.close))
    client.link.send = lambda data: times.setdefault(data[1], []).append(now)
    for _ in range(20):
        client.ask(QUERY, answers.append)
    for _ in range(600):
        now += 0.005
        client.poll()
    waits = np.diff([times[number][:4] for number in range(1, 21)])
    assert np.all(np.abs(waits[:, 1:] / waits[:, :-1] - 2) < 0.3)
    assert len(set(waits[:, 2].round(3))) > 5


@pytest.mark.parametrize(
    ("where", "content", "fault"),
    [("127.0.0.1:port", "x", "--radius"), (":1812", "x", "HOST"), ("127.0.0.1", "\n", "one line")],
)
def test_bad_settings_are_named(tmp_path, where, content, fault):
    (tmp_path / "secret").write_text(content)
    with pytest.raises(FloodwardError, match=fault):
        radius.site_server(where, tmp_path / "secret", "")


@pytest.mark.parametrize(
    ("code", "attributes", "expected"),
    [
        (packet.AccessAccept, {81: b"\x0120"}, [("accept", 20)]),
        (packet.AccessAccept, {81: b"20"}, [("accept", 20)]),
        (packet.AccessAccept, {81: b"quarantine"}, [("reject", 0)]),
        (packet.AccessAccept, {11: b"guests"}, [("reject", 0)]),
        (packet.AccessAccept, {92: b"deny in ip from any to any"}, [("reject", 0)]),
        (packet.AccessAccept, {81: b"0"}, [("reject", 0)]),
        (packet.AccessAccept, {64: b"\x01\0\0\x0d", 81: b"\x010020"}, [("accept", 20)]),
        (packet.AccessAccept, {64: b"\0\0\0\x03"}, [("reject", 0)]),  # L2TP
        (packet.AccessAccept, {56: b"\x31\0\0\x14"}, [("reject", 0)]),
        (packet.AccessAccept, {6: b"\0\0\0\x02"}, [("accept", 0)]),
        (packet.AccessAccept, {6: b"\0\0\0\x06"}, [("reject", 0)]),  # Administrative
        (packet.AccessAccept, {27: b"\0\0\0\0\x3c"}, [("reject", 0)]),
        (packet.CoAACK, {}, []),
    ],
)
def test_no_restriction_in_a_reply_is_ignored(link, code, attributes, expected):
    assert [(answer.verdict, answer.vlan) for answer in answered(link, code, attributes)] == expected


@pytest.mark.parametrize(
    ("code", "attributes", "lifetime_s"),
    [
        (packet.AccessAccept, {27: bytes(4)}, 0),
        (packet.AccessAccept, {27: bytes(4), 29: b"\0\0\0\x01"}, AT_ONCE_S),
        (packet.AccessChallenge, {27: b"\0\0\0\x3c"}, 60),
    ],
)
def test_each_meaning_of_session_timeout(link, code, attributes, lifetime_s):
    assert [answer.lifetime_s for answer in answered(link, code, attributes)] == [lifetime_s]


def answered(link, code, attributes):
    client, server, answers = link
    data, address = server.recvfrom(4096)
    reply = packet.AuthPacket(packet=data, secret=SECRET, dict=Dictionary()).CreateReply()
    reply.code = code
    for attribute, value in attributes.items():
        reply[attribute] = [value]
    server.sendto(reply.ReplyPacket() + bytes(3), address)  # with padding, which RFC 2865 allows
    select.select([client.link], [], [], 5)
    client.poll()
    return answers
