import subprocess
import sys

# What a Ryu app may do with the hub.
APP = """
from floodward.apps import green_hub
green_hub.install()
import threading
from os_ken.lib import hub

done, never = [], hub.Event()
threads = [
    hub.spawn(lambda: done.append(threading.get_native_id())),
    hub.spawn(lambda: 1 / 0),
    hub.spawn(never.wait),
    hub.spawn_after(0.01, done.append, "later"),
]
assert not done, "a thread ran before its turn"
assert not never.wait(timeout=0.05)
hub.kill(threads[2])
hub.joinall(threads)
assert done == [threading.get_native_id(), "later"]
"""


def test_threads_take_turns_can_be_killed_and_log_their_faults():
    done = subprocess.run([sys.executable, "-c", APP], capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stderr
    assert done.stderr.startswith("fault in a thread") and "ZeroDivisionError" in done.stderr
