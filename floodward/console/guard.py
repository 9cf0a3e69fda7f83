"""Keeps other web pages, and anyone without the token, away from the API."""

import hmac
from collections.abc import Collection
from urllib.parse import urlsplit

from flask import Response, request
from werkzeug.datastructures import WWWAuthenticate
from werkzeug.exceptions import Forbidden, Unauthorized

from floodward.access.addresses import as_address

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def check_site(host_names: Collection[str]) -> None:
    """A page can point its own name at this machine, but it cannot be served from an address of ours."""
    host = request.headers.get("Host", "")
    try:
        name = urlsplit(f"//{host}").hostname or ""
    except ValueError:
        name = ""
    if not (as_address(name) or name in host_names):
        raise Forbidden("this server answers only to its address, or to localhost")
    is_foreign = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
    is_link_to_page = request.path == "/" and request.headers.get("Sec-Fetch-Mode") == "navigate"
    if (is_foreign and not is_link_to_page) or request.origin not in (
        None,
        f"http://{host}",
        f"https://{host}",
    ):
        raise Forbidden("requests from other sites are refused")


def check_token(token: str) -> None:
    scheme, _, given = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not hmac.compare_digest(given.strip().encode(), token.encode()):
        raise Unauthorized(
            "give the token from the state folder, or open the link that `floodward status` prints",
            www_authenticate=WWWAuthenticate("bearer"),
        )


def add_headers(response: Response) -> Response:
    response.headers.update(_HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response
