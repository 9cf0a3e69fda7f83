"""The ways by which news leaves any controller: eve.json, other Ryu apps, and HTTP."""

import time
from collections import deque
from collections.abc import Callable
from functools import partial

from floodward import state
from floodward.apps.doorman import Doorman
from floodward.apps.events import Event, EventBlock, EventXss
from floodward.config import Settings
from floodward.console import eve
from floodward.console.background import Background
from floodward.state import Case, Sample, Store, XssAlert
from floodward.state.reports import TRAFFIC_KEPT_S

MAX_UNWRITTEN = 4096


class Outlets:
    def __init__(self, settings: Settings, store: Store) -> None:
        self.notify: Callable[[Event], None] = lambda event: None
        self.started = time.time()
        self.lost = 0  # alerts that eve.json lacks
        self._store = store
        self._doorman = Doorman(settings.http, store.folder) if settings.http else None
        self.writer = Background("alerts")
        self._second = 0
        self._sampled = deque(sample.time for sample in state.read(store.folder, Sample))

    @property
    def url(self) -> str | None:
        return self._doorman.url if self._doorman else None

    def start(self) -> None:
        if self._doorman:
            self._doorman.start()

    def stop(self) -> None:
        if self._doorman:
            self._doorman.stop()
        self.writer.close()

    def announce(self, news: Case | XssAlert) -> None:
        self.notify(
            EventBlock(news.ban, news.name, news.monitored) if isinstance(news, Case) else EventXss(news)
        )
        self.write(news)

    def write(self, news: Case | XssAlert) -> None:
        if len(self.writer) < MAX_UNWRITTEN:
            self.writer.start(partial(eve.append, self._store.folder, news))
        else:
            self.lost += 1

    def tick(self, rates: Callable[[], dict[str, tuple[float, float]]]) -> None:
        self.writer.collect()
        if (second := int(time.time())) == self._second:
            return
        self._second = second
        if busy := {name: rate for name, rate in rates().items() if any(rate)}:
            self._sampled.append(second)
            self._store.put(Sample, str(second), Sample(second, busy))
        while self._sampled and not second - TRAFFIC_KEPT_S <= self._sampled[0] <= second:
            self._store.put(Sample, str(self._sampled.popleft()), None)
