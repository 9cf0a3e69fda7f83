"""Messages between controllers, over Redis channels. Redis stores nothing: each connection starts anew."""

import logging
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

import redis
from os_ken.lib import hub
from redis.backoff import NoBackoff
from redis.retry import Retry

from floodward.errors import FloodwardError
from floodward.federation import messages
from floodward.federation.messages import Message
from floodward.openflow.pacing import Notices

TO_ALL = "floodward:all"
RETRY_S = 0.2
TIMEOUT_S = 3
MAX_UNSENT = 16384

log = logging.getLogger(__name__)


def channel_to(subdomain: str) -> str:
    return f"floodward:to:{subdomain}"


def channel_from(subdomain: str) -> str:
    return f"floodward:from:{subdomain}"


def without_password(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"


class Bus:
    """Publishing never waits. After a loss `connected` is called again, to make it good."""

    def __init__(
        self,
        url: str,
        patterns: list[str],
        connected: Callable[[], None],
        received: Callable[[str, Message], None],
    ) -> None:
        try:
            self._redis = redis.Redis.from_url(
                url, socket_timeout=TIMEOUT_S, socket_connect_timeout=TIMEOUT_S, retry=Retry(NoBackoff(), 0)
            )
            self._redis.connection_pool.make_connection()
        except (ValueError, TypeError, redis.RedisError) as error:
            raise FloodwardError(f"--bus is not a Redis URL: {error}") from error
        self.is_up = False
        self._where = without_password(url)
        self._patterns = patterns
        self._connected = connected
        self._received = received
        self._unsent = hub.Queue()
        self._notices = Notices(log)
        self._threads: list[Any] = []

    def start(self) -> None:
        self._threads = [hub.spawn(self._listen), hub.spawn(self._send)]

    def stop(self) -> None:
        for thread in self._threads:
            hub.kill(thread)

    def publish(self, channel: str, message: Message) -> None:
        if self._unsent.qsize() >= MAX_UNSENT:
            self.is_up = False
        if self.is_up:
            self._unsent.put((channel, messages.encode(message)))

    def _send(self) -> None:
        while True:
            batch = self._redis.pipeline(transaction=False)
            batch.publish(*self._unsent.get())
            while not self._unsent.empty():
                batch.publish(*self._unsent.get())
            try:
                batch.execute()
            except (redis.RedisError, OSError) as error:
                self._lost(error)

    def _listen(self) -> None:
        while True:
            try:
                with self._redis.pubsub() as subscription:
                    self._follow(subscription)
            except (redis.RedisError, OSError) as error:
                self._lost(error)
            hub.sleep(RETRY_S)

    def _follow(self, subscription: Any) -> None:
        subscription.psubscribe(*self._patterns)
        for _ in self._patterns:
            if subscription.get_message(timeout=TIMEOUT_S) is None:
                raise TimeoutError("it does not answer")
        self.is_up = True
        log.info("connected to the bus at %s", self._where)
        self._connected()
        while self.is_up:
            delivery = subscription.get_message(timeout=1)
            if delivery is None:
                subscription.ping()  # a link that has died in silence shows only when used
            elif delivery["type"] == "pmessage":
                self._deliver(delivery["channel"].decode(errors="replace"), delivery["data"])
            elif delivery["type"] == "psubscribe":
                return  # the client has reconnected by itself, and messages may have been missed
            hub.sleep(0)

    def _deliver(self, channel: str, data: bytes) -> None:
        try:
            self._received(channel.rpartition(":")[2], messages.decode(data))
        except ValueError as error:
            self._notices.warn(channel, "ignored a message on %r: %r", channel, str(error))

    def _lost(self, error: Exception) -> None:
        if self._notices.due("lost") or self.is_up:
            log.warning("no bus at %s, still trying: %s", self._where, error)
        self.is_up = False
