"""Decoding, the prefilter, tokens and fields."""

import base64
import html
import re
from urllib.parse import quote

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from floodward.xss.decoding import decode
from floodward.xss.fields import split_form, split_url, values_in
from floodward.xss.plain import is_plain
from floodward.xss.prefilter import may_carry_script
from floodward.xss.tokens import START, STRIDE, WINDOW, readings, tokenise, windows


def each_character(form):
    return lambda text: "".join(form.format(ord(each)) for each in text)


ENCODERS = [
    lambda text: quote(text, safe=""),
    html.escape,
    *map(each_character, ["%{:02X}", "&#{};", "&#x{:x};", "&#{:07}", "\\x{:02x}", "\\u{:04x}", "%u{:04X}"]),
    each_character("\\u{{{:x}}}"),
    lambda text: (
        f"+{base64.b64encode(text.encode('utf-16-be')).decode().rstrip('=')}-" if text == "<" else text
    ),
]
# One of the least that each place in a page needs, and the ways to act where a value lands in code.
SMALLEST = [
    "<x",
    "<!",
    '";f(',
    "'-f`",
    "*/f(",
    "';import'//x'//",
    "f`x`",
    "1);f(1",
    " onx=y",
    "javascript:name",
    "Java\tScript:x",
    "data:,x",
    "f(x)",
    "x=y",
    "{{x}}",
]


def is_cleared(value):
    return is_plain(value) or not may_carry_script(decode(value))


@pytest.mark.parametrize(
    ("value", "text"),
    [
        (b'<A HREF="http://%77%77%77%2E%67%6F%6F%67%6C%65%2E%63%6F%6D">', '<a href="http://www.google.com">'),
        (b"%" + b"25" * 500 + b"3Cb", "<b"),
        (b"&" + b"amp;" * 500 + b"lt;b", "<b"),
        (b"&#" + b"0" * 5000 + b"60b", "<b"),
        (b"%26%2360%3B%5Cx62", "<b"),
        (b"\\74 \\141 \\00006a", "< a j"),
        (b"\\6a\\61\\76\\61", "java"),
        (b"%C0%BCb%BE", "<b>"),
        (b"%EF%BC%9Cs%00vg", "<svg"),
        (b"+ADw-b+AD4-", "<b>"),
        (b"a+b%2Bc", "a b c"),
        (b"Espa%F1a Espa%C3%B1a Espa\xf1a", "españa españa españa"),
        (b"100% &c", "100% &c"),
    ],
)
def test_decoding(value, text):
    assert decode(value) == text


def test_base64_is_read_in_documents_but_not_in_pictures():
    assert "<script>" in decode(b"data:text/html;base64,PHNjcmlwdD4=")
    assert "<script>" not in decode(b"data:image/png;base64,PHNjcmlwdD4=")
    assert "/onerror=" in decode(b"<img src=x;base64,aaaa/onerror=f(1)>")


@given(
    st.sampled_from(SMALLEST),
    st.lists(st.sampled_from(ENCODERS), max_size=3),
    st.text("abc 123.-_/", max_size=30),
    st.text("xyz .-_/", max_size=30),
)
def test_the_prefilter_clears_no_way_in_however_encoded(text, encoders, before, after):
    for encode in encoders:
        text = encode(text)
    assert not is_cleared(f"{before}{text}{after}".encode())


NEAR_SCRIPT = [b"javascript", b"data", b":", b"+", b"A", b"Dw-", b"script", b"3c", b";base64,", b"PHN2Zz4x"]


@pytest.mark.parametrize("form", [b"%c", b"%%%02x"])
def test_no_byte_slips_a_way_in_past_the_quick_test(form):
    places = (
        b"_script",
        b"javascript_:x",
        b"javascrip_:x",
        b"+_ADw-x",
        b"_ADw-x",
        b"+_Dw-x",
        b"_3cx",
        b"_/new x",
    )
    starts = b"", b"\xc0", b"\xc2", b"\xe0\x80", b"\xf0\x80\x80", b"\xe2\x80", b"\xef\xbc", b"\xef\xb9"
    fillings = [b"".join(form % each for each in (*start, byte)) for start in starts for byte in range(256)]
    plain = filter(is_plain, (place.replace(b"_", filling) for place in places for filling in fillings))
    assert [value for value in plain if may_carry_script(decode(value))] == []


@settings(max_examples=300)
@given(st.lists(st.sampled_from(NEAR_SCRIPT) | st.binary(max_size=1), max_size=6), st.booleans())
def test_the_quick_test_clears_only_what_decoding_would(pieces, is_quoted):
    value = quote(b"".join(pieces)).encode() if is_quoted else b"".join(pieces)
    if is_plain(value):
        assert not may_carry_script(decode(value.rstrip(b"=")))


@pytest.mark.parametrize(
    "value",
    [b"", b"Living+room", b"YWI=", b"caf%C3%A9", b"12:30", b"http://a.example/b", b"O'Brien", b'4Q">[Ee?X'],
)
def test_ordinary_values_are_cleared(value):
    assert is_cleared(value)


@given(st.binary(max_size=200) | st.text("%&#;\\xu{}0dD8+A-/*<é", max_size=40).map(str.encode))
def test_any_bytes_give_short_ascii_tokens(value):
    for window in readings(decode(value)):
        assert 0 < len(window) <= WINDOW
        assert all(re.fullmatch("[ -~]{1,20}", token) for token in window)


def test_hosts_numbers_and_foreign_words_are_generalised():
    tokens = tokenise(decode('<A HREF="https://www.Example.org:8443/p42">привет</A>'.encode()))
    assert "|".join(tokens) == f'{START}|<|a|href|=|"|//|DOMAIN|/|p0|"|>|X|</|a|>'


@given(st.integers(1, 400), st.integers(0, 400))
def test_every_short_run_of_tokens_lies_whole_in_a_window(count, start):
    tokens = tuple(range(count))
    run = set(tokens[start : start + WINDOW - STRIDE])
    assert any(run <= set(window) for window in windows(tokens))


def test_forms_and_urls_are_split_without_decoding():
    assert split_form(b"a=%3C&b%5B0%5D=x=y&c&d=&e=a%20b") == [(b"a", b"%3C"), (b"b%5B0%5D", b"x=y")]
    assert split_form(b"a=(1); b=2; c=<", ord(";")) == [(b"a", b"(1)"), (b"c", b"<")]
    assert split_url(b"/(p)?a=1#<") == [(b"path", b"/(p)"), (b"a", b"1#<"), (b"fragment", b"<")]


def test_a_name_that_could_carry_script_is_judged_with_its_value():
    assert (b"%22onblur", b"%22onblur=f()") in split_form(b"a=1&%22onblur=f()")


def test_a_line_is_judged_whole_and_in_parts():
    assert values_in(b"a=(1)&b=/c?d=e") == [b"a=(1)&b=/c?d=e", b"(1)", b"/c?d=e"]
    assert values_in(b"<a b=c>") == [b"<a b=c>"]
