from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

from floodward.federation.retirement import retire_subdomain
from floodward.state import Status, Store


def test_a_subdomain_that_was_never_found_on_the_backbone_can_be_retired(tmp_path):
    with closing(Store(tmp_path)) as store, ThreadPoolExecutor() as pool:
        store.put(Status, "status", Status("central", 1))
        store.put(Status, "a/statuses/status", Status("a", 1))
        retiring, asked = pool.submit(retire_subdomain, tmp_path, "a"), []
        while not retiring.done():
            for request in store.requests():
                asked.append((request.action, request.subdomain))
                store.put(Status, "a/statuses/status", None)
        assert (retiring.result(), asked) == (None, [("retire", "a")])
