"""The bus against a real Redis and Sentinel."""

import socket
import subprocess
import sys

import pytest

from floodward.federation.address import Address

# Each URL gets a bus. The first one speaks, and all say what they hear.
TALK = """
from floodward.apps import green_hub
green_hub.install()
from os_ken.lib import hub
import sys
from floodward.federation import messages
from floodward.federation.address import Address
from floodward.federation.bus import Bus

heard, connected = hub.Queue(), hub.Queue()

def start(name, url):
    def hear(channel, message):
        heard.put(f"{name} hears {channel}")
    bus = Bus(Address(url), ["floodward:*"], lambda: connected.put(name), hear)
    bus.start()
    return bus

start("replica", sys.argv[1])
buses = {name: start(name, f"{sys.argv[2]}/{name}") for name in "02"}
assert {connected.get(timeout=20) for _ in buses} == set(buses)
for name, bus in buses.items():
    bus.publish(f"floodward:{name}", messages.Stopping())
    print(heard.get(timeout=20))
hub.sleep(0.1)
print(heard.qsize(), "more, and", connected.qsize(), "at the replica")
"""


@pytest.fixture
def serve(tmp_path):
    started = []

    def serve(config, *flags):
        with socket.create_server(("127.0.0.1", 0)) as spare:
            port = spare.getsockname()[1]
        (path := tmp_path / f"{port}.conf").write_text(f"bind 127.0.0.1\nport {port}\n{config}\n")
        command = ["redis-server", path, *flags]
        started.append(subprocess.Popen(command, cwd=tmp_path, stdout=subprocess.PIPE, text=True))
        assert any("Ready to accept" in line or "+monitor" in line for line in started[-1].stdout)
        return port

    yield serve
    for server in started:
        server.kill()
        server.communicate()


def test_databases_do_not_hear_each_other_and_a_replica_is_no_bus(serve):
    primary = serve("")
    replica = serve(f"replicaof 127.0.0.1 {primary}")
    done = subprocess.run(
        [sys.executable, "-c", TALK, *(f"redis://127.0.0.1:{port}" for port in (replica, primary))],
        capture_output=True,
        text=True,
    )
    expected = ["0 hears floodward:0", "2 hears floodward:2", "0 more, and 0 at the replica"]
    assert done.stdout.splitlines() == expected, done.stderr


def test_a_sentinel_needs_neither_the_password_nor_the_database_of_its_redis(serve):
    primary = serve("requirepass secret")
    watching = f"sentinel monitor site 127.0.0.1 {primary} 1\nsentinel auth-pass site secret"
    address = Address(f"redis+sentinel://:secret@127.0.0.1:{serve(watching, '--sentinel')}/site?db=2")
    assert address.primary() == ("127.0.0.1", primary)
    assert address.client(address.primary()).ping()

    locked = serve(f"requirepass another\n{watching}", "--sentinel")
    with pytest.raises(ConnectionError, match="invalid username-password"):
        Address(f"redis+sentinel://:secret@127.0.0.1:{locked}/site").primary()
