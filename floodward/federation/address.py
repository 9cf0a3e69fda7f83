"""Where the bus is: one Redis server, or whichever one some Sentinels name as the primary."""

import re
import socket
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

import redis
from redis.backoff import NoBackoff
from redis.connection import parse_url
from redis.retry import Retry

from floodward.config import is_loopback
from floodward.errors import FloodwardError

# Both are short, or TCP's back-off would decide how soon a healed link is used again.
CONNECT_WITHIN_S = 0.7
ANSWER_WITHIN_S = 1.5
SENTINEL_PORT = 26379
_FORMS = "unix:///PATH, redis[s]://[USER:PASSWORD@]HOST[:PORT] or redis[s]+sentinel://...HOST,HOST,HOST/NAME"
_PATIENCE = {
    "socket_timeout": ANSWER_WITHIN_S,
    "socket_connect_timeout": CONNECT_WITHIN_S,
    "retry": Retry(NoBackoff(), 0),
    "protocol": 2,
}
# Or the kernel would go on trying to deliver a dead connection's messages, and they would arrive out of date.
_GIVING_UP = {
    "socket_keepalive": True,
    "socket_keepalive_options": {socket.TCP_USER_TIMEOUT: int(1000 * ANSWER_WITHIN_S)},
}

Endpoint = tuple[str, int]


class _Sentinel:
    def __init__(self, server: dict[str, Any]) -> None:
        options = {"port": SENTINEL_PORT, **server, "db": 0}
        self._as_user: Any = _client(options)
        self._as_anyone: Any = _client({**options, "username": None, "password": None})

    def primaries(self) -> Any:
        """A Sentinel's users are its own: many have none, though their Redis has a password."""
        try:
            return self._as_user.sentinel_masters()
        except redis.AuthenticationError:
            with suppress(redis.AuthenticationError):
                return self._as_anyone.sentinel_masters()
            raise


class Address:
    """As text it is the URL without its password."""

    def __init__(self, url: str, allows_plaintext: bool = False) -> None:
        self._allows_plaintext = allows_plaintext
        try:
            # urlsplit would refuse a list of hosts with an IPv6 address among them.
            front, authority, back = re.split(r"://([^/?#]*)", url, maxsplit=1)
            parts = urlsplit(f"{front}://{back}")
            scheme, plus, extra = parts.scheme.partition("+")
            login, at, hosts = authority.rpartition("@")
            self._name = parts.path.strip("/")
            if hosts and not at and "@" in url:  # a password with a character that should have been escaped
                raise ValueError
            if plus and (extra != "sentinel" or scheme == "unix" or not self._name):
                raise ValueError
            urls = [f"{scheme}://{login}{at}{host}?{parts.query}" for host in hosts.split(",")]
            servers = [self._options_in(one) for one in (urls if plus else [url])]
        except ValueError, TypeError, redis.RedisError:
            # The error's own text may quote the password.
            raise FloodwardError(f"--bus is not a Redis URL: give {_FORMS}") from None
        self._text = f"{parts.scheme}://{hosts}{parts.path}"
        self._options = servers[0]
        self.has_user = "username" in self._options
        # Redis shares its channels among all its databases, so their names must keep them apart.
        self.scope = f"{self._options['db']}:" if self._options.get("db") else ""
        self._has_tls = scheme == "rediss"
        for server in servers:
            self._check(server)
        self._sentinels = [_Sentinel(one) for one in servers if plus]

    def __str__(self) -> str:
        return self._text

    @staticmethod
    def _options_in(url: str) -> dict[str, Any]:
        options: dict[str, Any] = {**_PATIENCE, **parse_url(url)}  # type: ignore[no-untyped-call]
        if "path" not in options:
            options |= _GIVING_UP
        if not (options.get("path") or options.get("host")):
            raise ValueError
        _client(options).connection_pool.make_connection()
        return options

    def _check(self, server: dict[str, Any]) -> None:
        for option in ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile"):
            if option in server and not Path(server[option]).is_file():
                raise FloodwardError(f"--bus: {option} names {server[option]}, which is not a file")
        if "host" in server and not (self._has_tls or self._allows_plaintext or is_loopback(server["host"])):
            raise FloodwardError(
                f"{server['host']} is not loopback, so the bus needs TLS: "
                "give a rediss:// URL, or --allow-plaintext bus"
            )

    def primary(self) -> Endpoint | None:
        """None without Sentinel. The library's own search would put each client's options in its error."""
        if not self._sentinels:
            return None
        cause = f"they know of no live primary called {self._name}"
        for sentinel in list(self._sentinels):
            try:
                known = sentinel.primaries().get(self._name)
                if known and not known["is_sdown"]:
                    return known["ip"], known["port"]
            except redis.RedisError as error:
                cause = str(error)
            self._sentinels.append(self._sentinels.pop(0))
        raise ConnectionError(f"no answer from the Sentinels: {cause}")

    def client(self, primary: Endpoint | None) -> redis.Redis:
        if primary is None:
            return _client(self._options)
        server = {**self._options, "host": primary[0], "port": primary[1]}
        self._check(server)
        return _client(server)


def _client(options: dict[str, Any]) -> redis.Redis:
    return redis.Redis.from_pool(redis.ConnectionPool(**options))
