from floodward.subdomain import web_worker
from floodward.web.segments import Segment


def segment(client, from_server=False):
    return Segment(bytes(1000), b"", 1, bytes([client]) * 36, 0, 0, 0, from_server, True, 1, 0.0, 14, 34, 0)


def test_a_costly_client_waits_for_a_cheap_one():
    turns, order = web_worker.Turns(), []
    for client in [1] * 50 + [2] * 50:
        turns.add(segment(client))
    while turns:
        client, _ = turns.take()
        order.append(client[0])
        turns.charge(client, 1 if client[0] == 1 else 0.01, [])
    assert order == [1, 2, 2, 2, 2, 1, 1, 1]


def test_a_full_queue_refuses_its_own_client_alone():
    turns = web_worker.Turns()
    accepted = sum(turns.add(segment(1)) for _ in range(2000))
    assert 0.7 < accepted * 1000 / web_worker.MAX_QUEUED_EACH <= 1
    assert turns.add(segment(2)) and turns.add(segment(1, from_server=True))
