import math
import struct
import time

import pytest

from floodward.openflow import rules

HARD_TIMEOUT_AT = 28


@pytest.mark.parametrize(("lasts_s", "timeout"), [(-5, 1), (300, 300), (86400, 0), (math.inf, 0)])
def test_no_rule_times_out_before_its_time(monkeypatch, lasts_s, timeout):
    monkeypatch.setattr(time, "time", lambda: 1000)
    message = rules.add_rule(rules.Rule(0, 0, {}, until=1000 + lasts_s), cookie=0)
    assert struct.unpack_from("!H", message, HARD_TIMEOUT_AT) == (timeout,)
