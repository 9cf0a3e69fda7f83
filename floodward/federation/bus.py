"""Messages between controllers, over Redis channels. Redis stores none: each connection starts anew."""

import logging
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import redis
from os_ken.lib import hub

from floodward.errors import FloodwardError
from floodward.federation import messages
from floodward.federation.address import ANSWER_WITHIN_S, Address, Endpoint
from floodward.federation.channels import Channel
from floodward.federation.messages import Message
from floodward.openflow.pacing import Notices

RETRY_S = 0.1
QUIET_S = 0.5
ASK_SENTINEL_EVERY_S = 1
MAX_UNSENT = 16384
FAULTS = (redis.RedisError, OSError, FloodwardError)

log = logging.getLogger(__name__)


class Bus:
    """Publishing never waits, and drops the message while there is no connection."""

    def __init__(
        self,
        address: Address,
        patterns: list[Channel],
        connected: Callable[[], None],
        received: Callable[[Channel, Message], None],
    ) -> None:
        self.client: redis.Redis | None = None  # while connected
        self.connection = ""
        self.address = address
        self._patterns = patterns
        self._connected = connected
        self._received = received
        self._unsent = hub.Queue()
        self._notices = Notices(log)
        self._thread: Any = None

    def start(self) -> None:
        self._thread = hub.spawn(self._stay_connected)

    def stop(self, last_words: tuple[Channel, Message] | None = None) -> None:
        if self.client and last_words:
            try:
                self.client.publish(self.address.scope + last_words[0], messages.encode(last_words[1]))
            except FAULTS as error:
                log.warning("could not tell the centre that this controller is stopping: %s", error)
        if self._thread:
            hub.kill(self._thread)

    def publish(self, channel: Channel, message: Message) -> None:
        if self.client and self._unsent.qsize() < MAX_UNSENT:
            self._unsent.put((self.address.scope + channel, messages.encode(message)))

    def _stay_connected(self) -> None:
        while True:
            was = self.connection
            try:
                primary = self.address.primary()
                with self.address.client(primary) as client, client.pubsub() as subscription:
                    self._subscribe(client, subscription)
                    self._serve(client, subscription, primary)
            except FAULTS as error:
                if self._notices.due(type(error).__name__) or self.connection != was:
                    log.warning("no bus at %s, still trying: %s", self.address, error)
            hub.sleep(RETRY_S)

    def _subscribe(self, client: Any, subscription: Any) -> None:
        # A replica would accept messages too, and show them to its own clients alone.
        with suppress(redis.ResponseError):  # a site's user may not be allowed to ask
            if client.role()[0] != b"master":
                raise ConnectionError("the server there is not the primary")
        subscription.psubscribe(*(self.address.scope + pattern for pattern in self._patterns))
        for _ in self._patterns:
            if subscription.get_message(timeout=ANSWER_WITHIN_S) is None:
                raise TimeoutError("it does not answer")

    def _serve(self, client: Any, subscription: Any, primary: Endpoint | None) -> None:
        """Raises the first fault of any of its threads."""
        faults = hub.Queue()

        def run(job: Callable[[Any], None], subject: Any) -> None:
            try:
                job(subject)
            except Exception as error:
                faults.put(error if isinstance(error, FAULTS) else ConnectionError(repr(error)))

        self.client, self.connection, self._unsent = client, secrets.token_hex(8), hub.Queue()
        threads = [hub.spawn(run, self._send, client), hub.spawn(run, self._listen, subscription)]
        if primary:
            threads.append(hub.spawn(run, self._watch, primary))
        try:
            log.info("connected to the bus at %s", self.address)
            self._connected()
            raise faults.get()
        finally:
            self.client = None
            for thread in threads:
                hub.kill(thread)

    def _send(self, client: Any) -> None:
        while True:
            batch = client.pipeline(transaction=False)
            batch.publish(*self._unsent.get())
            while not self._unsent.empty():
                batch.publish(*self._unsent.get())
            try:
                batch.execute()
            except redis.ResponseError as error:  # its text quotes the message
                raise ConnectionError(str(error).rpartition("caused error: ")[2]) from None

    def _listen(self, subscription: Any) -> None:
        pinged = 0.0
        while True:
            if delivery := subscription.get_message(timeout=QUIET_S):
                pinged = 0
                if delivery["type"] == "pmessage":
                    name = delivery["channel"].decode(errors="replace").removeprefix(self.address.scope)
                    self._deliver(Channel(name), delivery["data"])
                hub.sleep(0)
            elif not pinged:
                pinged = time.monotonic()
                subscription.ping()  # a link that has died in silence shows only when used
            elif time.monotonic() - pinged > ANSWER_WITHIN_S:
                raise TimeoutError("it does not answer")

    def _watch(self, primary: Endpoint) -> None:
        """A primary that the Sentinels have lost may still be within our reach."""
        while True:
            hub.sleep(ASK_SENTINEL_EVERY_S)
            try:
                named = self.address.primary()
            except FAULTS:
                continue
            if named != primary:
                raise ConnectionError("the Sentinels have chosen another primary")

    def _deliver(self, channel: Channel, data: bytes) -> None:
        try:
            self._received(channel, messages.decode(data))
        except ValueError as error:
            self._notices.warn(channel, "ignored a message on %r: %r", channel, str(error))
        except Exception:  # one message must not cost the connection
            if self._notices.due("fault"):
                log.exception("fault while handling a message on %r", channel)
