"""The usual way to find scripts in requests: httptools, urllib and libinjection, as in a web firewall."""

import json
from importlib.util import find_spec
from urllib.parse import parse_qsl, unquote

from httptools import HttpRequestParser

NAME = "httptools and libinjection, given whole requests"


class _Values(list[str]):
    def on_url(self, target: bytes) -> None:
        path, _, query = target.decode("latin-1").partition("?")
        self += [unquote(path), *(value for _, value in parse_qsl(query))]

    def on_header(self, name: bytes, value: bytes) -> None:
        name = name.lower()
        if name == b"cookie":
            self += [part for _, part in parse_qsl(value.decode("latin-1"), separator=";")]
        elif name == b"referer":
            self.on_url(value)
        elif name == b"user-agent":
            self.append(value.decode("latin-1"))

    def on_body(self, body: bytes) -> None:
        text = body.decode("latin-1")
        self += json.loads(text).values() if text.startswith("{") else [part for _, part in parse_qsl(text)]


def is_installed() -> bool:
    return find_spec("libinjection") is not None


def count_attacks(requests: list[bytes]) -> int:
    from libinjection import is_xss

    attacks = 0
    for request in requests:
        HttpRequestParser(values := _Values()).feed_data(request)
        attacks += any(is_xss(value)["is_xss"] for value in values)
    return attacks
