"""Puts OS-Ken's threads on eventlet, where Ryu's were.

OS-Ken's own are real threads. Ryu apps, ours too, count on handlers that nothing interrupts.
"""

import logging
import os
import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import Any

log = logging.getLogger(__name__)


def _guarded(work: Callable[..., Any], *args: Any, raise_error: bool = False, **options: Any) -> Any:
    try:
        return work(*args, **options)
    except Exception:
        if raise_error:
            raise
        log.exception("fault in a thread")
        return None


def install() -> None:
    """Call before anything else imports sockets or OS-Ken."""
    os.environ.setdefault("EVENTLET_NO_GREENDNS", "yes")
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", message=r"\s*Eventlet is deprecated")
        import eventlet
    eventlet.monkey_patch(thread=False)
    from eventlet.support.greenlets import GreenletExit
    from os_ken.lib import hub

    def join_all(threads: Iterable[Any]) -> None:
        for thread in threads:
            with suppress(GreenletExit):  # it was killed
                thread.wait()

    vars(hub).update(
        spawn=lambda *args, **options: eventlet.spawn(_guarded, *args, **options),
        spawn_after=lambda seconds, *args, **options: eventlet.spawn_after(
            seconds, _guarded, *args, **options
        ),
        kill=lambda thread: thread.kill(),
        joinall=join_all,
        sleep=eventlet.sleep,
        getcurrent=eventlet.getcurrent,
        Queue=eventlet.queue.LightQueue,
        QueueEmpty=eventlet.queue.Empty,
        Semaphore=eventlet.semaphore.Semaphore,
        BoundedSemaphore=eventlet.semaphore.BoundedSemaphore,
        HubEvent=eventlet.event.Event,
        Timeout=eventlet.Timeout,
        TaskExit=GreenletExit,
    )
