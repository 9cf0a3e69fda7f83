"""Values as they are on the wire to scores."""

from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path

from floodward.errors import FloodwardError
from floodward.xss.decoding import decode
from floodward.xss.fields import values_in
from floodward.xss.model import XssModel, load_model
from floodward.xss.network import Network
from floodward.xss.plain import is_plain
from floodward.xss.prefilter import may_carry_script
from floodward.xss.tokens import readings

MAX_VALUE_BYTES = 16 << 20
_LONGEST_REMEMBERED = 2048
_REMEMBERED_VALUES = 8192
_REMEMBERED_WINDOWS = 2048


class Judge:
    """A score runs from 0 to 1, and is an attack from `threshold` up. Each thread needs its own judge."""

    def __init__(self, model: XssModel) -> None:
        self.threshold = model.threshold
        # Requests repeat their headers, and values that differ only in numbers or hosts have the same tokens.
        self._remembered = lru_cache(_REMEMBERED_VALUES)(self._work_out)
        self._score_window = lru_cache(_REMEMBERED_WINDOWS)(Network(model).score)

    @classmethod
    def load(cls, path: str | Path | None = None) -> Judge:
        """With the model in a file, or the shipped one."""
        return cls(load_model(path))

    def _work_out(self, value: bytes) -> float:
        if len(value) > MAX_VALUE_BYTES:
            raise FloodwardError(f"A value is longer than the limit of {MAX_VALUE_BYTES >> 20} MiB.")
        if is_plain(value):
            return 0.0
        decoded = decode(value)
        return max(map(self._score_window, readings(decoded))) if may_carry_script(decoded) else 0.0

    def score(self, value: bytes) -> float:
        return self._remembered(value) if len(value) <= _LONGEST_REMEMBERED else self._work_out(value)

    def scores(self, values: Iterable[bytes]) -> list[float]:
        return list(map(self.score, values))

    def score_line(self, line: bytes) -> float:
        """For text that may be a URL, a query string or one value: the highest score that it could get."""
        return max(map(self.score, values_in(line)))
