"""The model that votes, and its replacement while the controller runs."""

import logging
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import NamedTuple

from floodward.console.background import Background
from floodward.detect.explain import Explainer
from floodward.detect.model import SHIPPED, load_model
from floodward.engine import Engine, Jury
from floodward.errors import FloodwardError
from floodward.openflow.pacing import Every

LOOK_EVERY_S = 0.5

log = logging.getLogger(__name__)

_Stamp = tuple[int, int, int] | None


class _Prepared(NamedTuple):
    jury: Jury
    explainer: Explainer


def _stamp_of(name: str) -> _Stamp:
    try:
        status = Path(name).stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns


def _prepare(name: str) -> tuple[_Stamp, _Prepared | str]:
    stamp = None
    try:
        stamp = _stamp_of(name)
        model = load_model(name)
        return stamp, _Prepared(Jury.of(model), Explainer(model))
    except (FloodwardError, OSError, ValueError) as error:
        return stamp, str(error)


class Models:
    """A model is loaded on request, or when the file of the one in use changes."""

    def __init__(self, name: str, engine: Engine, changed: Callable[[], None]) -> None:
        self.name = name
        self.explainer = Explainer(engine.model)
        self.loads = 0
        self.fault = ""
        self._engine = engine
        self._changed = changed
        self._background = Background("the model")
        self._loaded = self._seen = _stamp_of(name)
        self._look = Every(LOOK_EVERY_S)

    def load(self, name: str) -> None:
        self._background.start(partial(_prepare, name), lambda result: self._use(name, *result))

    def resume(self, name: str) -> None:
        """Go back to the model that was chosen before the restart, so that no other votes meanwhile."""
        log.info("`floodward model` chose %s in place of %s", name, self.name)
        self._use(name, *_prepare(name))

    def tick(self) -> None:
        self._background.collect()
        if self.name not in SHIPPED and not len(self._background) and self._look.is_due():
            self._background.start(partial(_stamp_of, self.name), self._compare)

    def _compare(self, stamp: _Stamp) -> None:
        is_finished = stamp == self._seen  # otherwise it may still be being written
        if stamp and is_finished and stamp != self._loaded and not len(self._background):
            self.load(self.name)
        self._seen = stamp

    def _use(self, name: str, stamp: _Stamp, prepared: _Prepared | str) -> None:
        self.loads += 1
        if isinstance(prepared, str):
            self.fault = prepared
            log.warning("refused a model, and kept the old one: %s", prepared)
        else:
            self._engine.use(prepared.jury)
            self.name, self.explainer, self.fault = name, prepared.explainer, ""
            log.info("the model %s votes from now on", name)
        if name == self.name:
            self._loaded = stamp
        self._changed()
