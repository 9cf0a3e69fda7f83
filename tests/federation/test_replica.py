from hypothesis import given
from hypothesis import strategies as st

from floodward.federation import messages
from floodward.federation.replica import Copy, Original, Records
from floodward.state import Attachment, Host, Place


def mac(number):
    return f"02:00:00:00:00:{number:02x}"


class Link:
    """An original and its copy. Messages wait in `down`, and requests in `up`."""

    def __init__(self):
        self.down, self.up, self.seen = [], [], {}
        self.original = Original(Records(), self.down.append, lambda flush: None)
        self.copy = Copy(Records(), self.up.append, self.seen.__setitem__)

    def deliver(self):
        while self.down:
            self.copy.receive(messages.decode(messages.encode(self.down.pop(0))))

    def pulse(self, connection="first"):
        self.copy.receive(messages.Pulse(connection, self.original.records.digests))

    def answer(self):
        while self.up:
            self.down += self.original.answer(self.up.pop())
        self.deliver()


@given(st.lists(st.tuples(st.integers(0, 200), st.none() | st.booleans(), st.booleans())))
def test_one_pulse_makes_good_any_loss(steps):
    link, truth = Link(), {}
    for number, present, is_lost in steps:
        truth[mac(number)] = None if present is None else Host("a", mac(number), "lamp", (), present)
        link.original.put(mac(number), truth[mac(number)])
        link.original.flush()
        link.down.clear() if is_lost else link.deliver()
    link.pulse()
    link.answer()
    link.pulse()
    assert link.copy.agrees
    assert {key: link.seen.get(key) for key in truth} == truth


def test_only_what_differs_is_asked_for_and_only_once():
    link = Link()
    for number in range(200):
        link.original.put(mac(number), Host("a", mac(number), "lamp", (), True))
    link.original.put("port:a", Attachment("a", Place(1, 1, mac(1), "eth1")))
    link.original.flush()
    assert len(link.down) == 1
    link.deliver()
    link.original.put(mac(7), None)
    link.pulse()
    link.pulse()
    assert [len(want.buckets) for want in link.up] == [1]
    link.pulse("after a break")
    assert len(link.up) == 2
