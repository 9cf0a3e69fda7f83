"""What is read from a request, however it is cut up and reordered."""

import gzip
import json
import random
import zlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from floodward.web.requests import Requests
from floodward.web.values import WINDOW, Unreadable
from tests.web.talk import ATTACK, ENCODED, Path, Talk, chunked, firmware, get, parts, post

FORM, JSON, FILE = b"application/x-www-form-urlencoded", b"application/json", b"application/octet-stream"
QUERY, PAD = b"a=1&q=" + ENCODED, b"x" * (3 * WINDOW)
EVASION, GZIP = "http-evasion", b"Content-Encoding: gzip"
UPGRADE = get(b"/live", b"Connection: Upgrade", b"Upgrade: websocket")
NOISE = random.Random(1).randbytes(20000)
ESCAPED = b'{"a": [1, true, {"b": "\\""}], "q": "\\u003cscript>alert(document.cookie)<\\/script>"}'

# The parameter that must be named, and the request.
ATTACKS = {
    "query": ("q", get(b"/?" + QUERY)),
    "path": ("path", get(b"/" + ENCODED)),
    "cookie": ("Cookie id", get(b"/", b"Cookie: a=1; id=" + ENCODED)),
    "cookie with semicolons": ("Cookie id", get(b"/", b'Cookie: id=";alert(1);//; a=1')),
    "referer": ("Referer", get(b"/", b"Referer: http://a.test/?" + QUERY)),
    "agent": ("User-Agent", get(b"/", b"user-agent: " + ATTACK)),
    "form": ("q", post(QUERY)),
    "json": ("q", post(ESCAPED, JSON)),
    "json labelled as a form": ("q", post(ESCAPED)),
    "json with a repeated key": ("q", post(b'{"q": "%s", "q": ""}' % ATTACK, JSON)),
    "form labelled as json": ("q", post(QUERY, JSON)),
    "form labelled as a file": ("q", post(QUERY, FILE)),
    "text": ("body", post(ATTACK, b"text/plain")),
    "json in utf-16": ("body", post(ESCAPED.decode().encode("utf-16-le"), JSON)),
    "part with a stray byte": ("q", parts((b'name="q"', b"';alert(document.cookie)//\xff"))),
    "form with stray bytes": ("q", post(b"a=" + bytes(16) + b'&q=";alert(1)//\xff&b=1')),
    "form that names multipart": ("q", post(b"--e\r\n&" + QUERY, FORM + b'; boundary=e; x="multipart/"')),
    "chunks that a server may ignore": (
        "q",
        post(b'1;x="&%s&"\r\nx\r\n0\r\n\r\n' % QUERY, FORM, b"Transfer-Encoding: chunked"),
    ),
    "utf-16": ("body", post(ATTACK.decode().encode("utf-16"), b"text/plain")),
    "part": ("q", parts((b'name="f"; filename="a"', NOISE[:300]), (b'name="q"', ATTACK))),
    "file name": ("f", parts((b'name="f"; filename="%s"' % ATTACK, b""))),
    "chunks": ("q", chunked(QUERY)),
    "chunks and a length": ("q", chunked(QUERY, 7, b"Content-Length: 3")),
    "gzip": ("q", post(gzip.compress(QUERY), FORM, GZIP)),
    "gzip in two members": ("q", post(gzip.compress(QUERY[:12]) + gzip.compress(QUERY[12:]), FORM, GZIP)),
    "gzip with a bad sum": ("q", post(gzip.compress(QUERY)[:-8] + bytes(8), FORM, GZIP)),
    "gzip in chunks": ("q", chunked(gzip.compress(ESCAPED), 7, GZIP)),
    "gzip in name only": ("q", post(QUERY, FORM, GZIP)),
    "bare deflate": ("q", post(zlib.compress(QUERY)[2:-4], FORM, b"Content-Encoding: deflate")),
    "pipelined": ("q", get() + post(b"a=1") + chunked(b"a=1") + get(b"/?" + QUERY)),
    "expecting": ("q", post(QUERY, FORM, b"Expect: 100-continue")),
    "after a refused upgrade": ("q", UPGRADE + post(QUERY)),
    "after junk": ("q", b"\x16\x03junk\n" + post(QUERY)),
    "line feeds alone": ("q", post(QUERY).replace(b"\r\n", b"\n")),
    "no version": ("q", b"GET /?" + QUERY + b"\r\n"),
    "odd method and blanks": ("q", b"\r\n fetch\t/?q=<img src=x onerror=alert(1)>  http/1.1\r\n\r\n"),
    "folded": ("User-Agent", get(b"/", b"User-Agent: a", b"\t" + ATTACK)),
    "space before the colon": ("User-Agent", get(b"/", b"User-Agent : " + ATTACK)),
    "bare return": ("User-Agent", get(b"/", b"X: 1\rUser-Agent: " + ATTACK)),
    "no length": ("q", b"POST / HTTP/1.0\r\n\r\n" + QUERY),
    "signed length": ("q", b"POST / HTTP/1.0\r\nContent-Length: +99\r\n\r\n" + QUERY),
    "two lengths": ("q", post(QUERY, FORM, b"Content-Length: 1")),
    "request as a body": ("GET /?q", post(get(b"/?q=" + ENCODED), FILE)),
    "odd chunk sizes": (EVASION, chunked(QUERY).replace(b"\n7\r", b"\n0x7\r")),
    "compressed twice": (EVASION, post(gzip.compress(gzip.compress(QUERY)), FORM, GZIP + b", gzip")),
}
PADDED = {
    "query": ("q", get(b"/?p=" + PAD + b"&" + QUERY)),
    "query's value": ("q", get(b"/?q=" + PAD + ENCODED + PAD)),
    "zeros in an entity": ("q", get(b"/?q=java%26%23" + b"0%30" * WINDOW + b"115;cript:go(1)")),
    "blanks in a scheme": ("q", post(b"q=java" + b"%09%0a" * WINDOW + b"script:go(1)")),
    "blanks in a handler": ("q", post(b'{"q": "\\" onfocus' + b" \\t" * WINDOW + b'=go(1)"}', JSON)),
    "a repeated percent": ("Referer", get(b"/", b"Referer: /%" + b"25" * WINDOW + b"3Cscript src=//a.test>")),
    "headers": ("User-Agent", get(b"/", *[b"X: " + PAD[:90]] * 900, b"User-Agent: " + PAD + ATTACK)),
    "form": ("q", post(b"a=1&" * 30000 + b"q=" + PAD + ENCODED)),
    "form, with noise": ("q", post(b"p=" + NOISE + b"&" + QUERY)),
    "form, after noise": ("q", post(NOISE + b"&" + QUERY + b"&b=1")),
    "form, raw after noise": ("q", post(NOISE + b"&q=" + ATTACK)),
    "json": ("q", post(b" " * 50000 + b'{"q": "' + PAD + ATTACK + b'"}', JSON)),
    "gzip": ("q", post(gzip.compress(b"p=" + 100 * PAD + b"&" + QUERY), FORM, GZIP)),
    "gzip, for the model": (EVASION, post(gzip.compress(b"p=(1)&" * 2000000 + QUERY), FORM, GZIP)),
    "chunk extension": (EVASION, chunked(QUERY).replace(b"\n7\r", b"\n7;" + PAD + b"\r", 1)),
}
HEALTHY = {
    "page": get(b"/a/b.cgi?name=O%27Brien&n=1", b"Cookie: a=1; b=c2Vzc2lvbg==", b"User-Agent: curl/8.5.0"),
    "kept alive": get() + post(b"a=1&b=two+words") + b"\r\n" + chunked(b'{"on": true}') + get(),
    "json": post(json.dumps({"name": "Zoë's room", "levels": [1.5, None], "note": "1\n2"}).encode(), JSON),
    "repeated length": post(b"a=1", FORM, b"Content-Length: 3") + get(),
    "sloppy": b"get /set?name=living room HTTP/1.0\nHost : x\n\n",
    "page as a file": parts((b'name="f"; filename="a.html"', ATTACK), (b'name="go"', b"Upload")),
    "websocket": UPGRADE + b"\x82\xfe" + NOISE[:900],
    "tls": b"\x16\x03\x01" + NOISE[:900],
    "another protocol": b"SSH-2.0-dropbear\r\n" + ATTACK + b"\n",
    "a response": b"HTTP/1.1 200 OK\r\n\r\n" + ATTACK,
}
IMAGE = firmware(1 << 20)
UPLOADS = {
    "file": post(IMAGE, FILE),
    "part": parts((b'name="image"; filename="fw.bin"', IMAGE)),
    "sloppy part": parts((b'name="image"; filename="fw.bin"', IMAGE), line_end=b"\n"),
    "unlabelled": b"PUT /fw HTTP/1.1\r\nContent-Length: %d\r\n\r\n" % len(IMAGE) + IMAGE,
    "with a text header": post(b"version=3\n" + IMAGE, FILE),
    "part with a Latin-1 name": parts((b'name="image"; filename="ger\xe4t.bin"', IMAGE)),
    "part without a file name": parts((b'name="image"\r\nContent-Type: ' + FILE, IMAGE)),
    "repetitive json": post(
        gzip.compress(json.dumps([{"url": "http://hub/a?unit=c"}] * 9000).encode()), JSON, GZIP
    ),
    "labelled as a form": post(IMAGE),
    "chunks": chunked(IMAGE, 4000, b"Content-Type: " + FILE),
    "gzip": post(gzip.compress(firmware(1 << 16) + bytes(1 << 22), 1), FILE, GZIP),
    "no HTTP": IMAGE,
}


def shuffled(talk, request, rng):
    """Cut anywhere, with overlaps and repeats, in any order."""
    frames, at, longest = [], 0, rng.choice([1, 5, 40, 300])
    while at < len(request):
        start, at = max(at - rng.choice([0, 0, 3]), 0), at + rng.randint(1, longest)
        frames += [talk.send(start, request[start:at])] * rng.choice([1, 1, 2])
    return rng.sample(frames, len(frames)) if rng.random() < 0.5 else frames


def versions(request):
    for seed in range(6):
        rng = random.Random(seed)
        ends = ("fd00::2", "fd00::1") if seed % 2 else ()
        talk = Talk(*ends, start=rng.choice([7, 2**32 - 50]), vlan=rng.choice([None, 5]))
        frames = shuffled(talk, request, rng) if seed else talk.segments(request)
        yield talk, Path().carry(*talk.handshake(), *frames)


@pytest.mark.parametrize("case", ATTACKS)
def test_an_attack_never_arrives_whole_and_is_named_once(case):
    parameter, request = ATTACKS[case]
    for talk, path in versions(request):
        assert path.parameters == [parameter]
        assert len(path.delivered(talk)) < len(request)
        assert path.resets


@pytest.mark.parametrize("case", PADDED)
def test_padding_is_no_way_round(case):
    (parameter, request), talk = PADDED[case], Talk()
    path = Path().carry(*talk.whole(request))
    assert path.parameters == [parameter]
    assert len(path.delivered(talk)) < len(request)


def test_parts_with_bare_line_feeds_hide_nothing():
    request = parts((b'name="f"; filename="a"', b"text\n--edge\nContent-Disposition: form-data\n\n" + ATTACK))
    assert [finding.attack for finding in Path().carry(*Talk().whole(request, 9)).findings] == ["xss"]


@pytest.mark.parametrize("case", HEALTHY)
def test_healthy_traffic_arrives_unchanged(case):
    for talk, path in versions(HEALTHY[case]):
        assert (path.findings, path.resets) == ([], [])
        assert path.delivered(talk) == HEALTHY[case]


@pytest.mark.parametrize("case", UPLOADS)
def test_an_upload_completes_and_the_next_request_is_still_judged(case):
    talk, upload = Talk(), UPLOADS[case]
    path = Path().carry(*talk.handshake(), *talk.segments(upload, 9000))
    assert path.findings == []
    assert path.delivered(talk) == upload
    assert path.carry(talk.send(len(upload), get(b"/?" + QUERY))).parameters == ["q"]


@settings(max_examples=300)
@given(
    st.sampled_from([request for _, request in ATTACKS.values()]),
    st.lists(st.tuples(st.integers(0, 400), st.integers(0, 9), st.text('\r\n\0 :;="\\-&é0', max_size=4))),
    st.integers(1, 200),
)
def test_damage_is_read_or_refused(request, damage, size):
    for at, length, text in damage:
        request = request[:at] + text.encode() + request[at + length :]
    requests = Requests()
    try:
        for at in range(0, len(request), size):
            for _, fields in requests.feed(request[at : at + size]) + requests.flush():
                assert all(type(name) is type(value) is bytes for name, value in fields)
    except Unreadable as refusal:
        assert str(refusal)
