"""ryu-manager's log. A thread writes it, so that a slow disk or an unread pipe holds up no packet."""

import logging
import queue
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from logging.handlers import QueueHandler, QueueListener

from os_ken import log as os_ken_log
from os_ken.cfg import CONF

MAX_WAITING_LINES = 10_000


class _BoundedHandler(QueueHandler):
    queue: queue.SimpleQueue[logging.LogRecord]

    def enqueue(self, record: logging.LogRecord) -> None:
        if self.queue.qsize() < MAX_WAITING_LINES:
            super().enqueue(record)


class _Writer(QueueListener):
    def handle(self, record: logging.LogRecord) -> None:
        with suppress(OSError):  # a log file that cannot be opened again must not end the thread
            super().handle(record)


@contextmanager
def logging_started() -> Iterator[None]:
    os_ken_log.init_log()
    logging.getLogger("numba").setLevel(logging.WARNING)
    if not CONF.verbose:
        logging.getLogger("os_ken.base.app_manager").setLevel(logging.WARNING)
    root, waiting = logging.getLogger(), queue.SimpleQueue[logging.LogRecord]()
    for handler in root.handlers:
        handler.handleError = lambda record: None  # type: ignore[method-assign]  # a full disk is no traceback
        if not CONF.log_config_file:
            handler.setFormatter(logging.Formatter("%(asctime)s.%(msecs)03d %(message)s", "%H:%M:%S"))
    writer = _Writer(waiting, *root.handlers, respect_handler_level=True)
    root.handlers = [_BoundedHandler(waiting)]
    writer.start()
    try:
        yield
    finally:
        writer.stop()
