import sys

import pytest

from floodward.console.background import JOB_TURN_S, Background


def test_threads_take_short_turns_only_while_there_are_jobs(monkeypatch):
    monkeypatch.setattr(Background, "_uncollected", 0)
    turns, first, second = [], Background("one"), Background("two")
    for background in (first, second):
        background.start(sys.getswitchinterval, turns.append)
    first.close()
    turns.append(sys.getswitchinterval())
    second.close()
    assert turns == [pytest.approx(JOB_TURN_S, rel=0.01)] * 3
    assert sys.getswitchinterval() > 10 * JOB_TURN_S
