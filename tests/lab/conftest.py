"""Drive stock Mininet and ryu-manager inside a sandbox.

def test_ping(sandbox, tmp_path):
    sandbox.ryu_manager("floodward.controller.subdomain", "--enrol", 600, "--state-dir", tmp_path)
    net = sandbox.mininet("--topo", "single,3")
    assert net.ping("h1", "10.0.0.2")
"""

import os
import re
import shlex
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest

from floodward.lab.sandbox import entering
from floodward.linux import python_module

REPOSITORY = Path(__file__).parents[2]
# The project's commands come first, but `mn` is always the system's.
ENVIRONMENT = {**os.environ, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
STOCK_MN = "/usr/bin/mn"


def _words(command):
    """A string is a shell command; a list may hold paths and numbers."""
    return ["sh", "-c", command] if isinstance(command, str) else [str(word) for word in command]


def _children(pid):
    listing = subprocess.run(["ps", "-o", "pid=", "--ppid", str(pid)], capture_output=True, text=True)
    return [int(child) for child in listing.stdout.split()]


def _eventually(condition, timeout=10):
    deadline = time.monotonic() + timeout
    while not (result := condition()):
        assert time.monotonic() < deadline, f"still false after {timeout} s"
        time.sleep(0.05)
    return result


class Process:
    """A background command. `output` holds both of its streams so far."""

    def __init__(self, command, **options):
        self.command = _words(command)
        self.output = ""
        self.popen = subprocess.Popen(
            self.command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
            **{"env": ENVIRONMENT, **options},
        )
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()

    def _read(self):
        while chunk := self.popen.stdout.read1():
            self.output += chunk.decode(errors="replace")

    def expect(self, pattern, timeout=30, start=0):
        """Wait for the output to match a regular expression, and return the match."""
        deadline = time.monotonic() + timeout
        while True:
            alive = self._reader.is_alive()
            if found := re.compile(pattern).search(self.output, start):
                return found
            assert alive and time.monotonic() < deadline, f"no {pattern!r} in:\n{self.output}"
            time.sleep(0.02)

    def type(self, line):
        self.popen.stdin.write(f"{line}\n".encode())
        self.popen.stdin.flush()

    def wait(self, timeout=30):
        status = self.popen.wait(timeout)
        self._reader.join(2)
        return status

    def stop(self, how=signal.SIGTERM):
        """Signal the command itself, and return its exit status."""
        if self.popen.poll() is None:
            entered = self.command[0] == "nsenter"
            for pid in _children(self.popen.pid) if entered else [self.popen.pid]:
                os.kill(pid, how)
        return self.wait()


class Mininet:
    """Debian's `mn`, with a remote controller and the sandbox's datapath."""

    def __init__(self, sandbox, arguments):
        self._sandbox = sandbox
        controller = [] if "--controller" in arguments else ["--controller", "remote,ip=127.0.0.1,port=6653"]
        switch = ["--switch", "ovs,datapath=user"] * (sandbox.datapath == "netdev")
        mn = _words([STOCK_MN, *switch, *controller, *arguments])
        # After an error mn deletes /tmp/*.log and /tmp/*.out, so it gets a /tmp of its own.
        private_tmp = f"mount -t tmpfs tmpfs /tmp && exec {shlex.join(mn)}"
        self.process = sandbox.start(["unshare", "--mount", "sh", "-c", private_tmp])
        self.process.expect("mininet> ", timeout=60)
        self.pids = dict(re.findall(r"<\w*Host (\S+): .* pid=(\d+)>", self.cli("dump")))
        for host in self.pids:
            self.run(host, f"ethtool -K {host}-eth0 tx {sandbox.offloading}")

    def cli(self, line, timeout=60):
        """Type a line at the prompt, and return what it printed."""
        start = len(self.process.output)
        self.process.type(line)
        return self.process.expect(r"(?s)(.*?)mininet> ", timeout, start)[1]

    def _on(self, host, command):
        return ["nsenter", f"--net=/proc/{self.pids[host]}/ns/net", *_words(command)]

    def run(self, host, command, **options):
        return self._sandbox.run(self._on(host, command), **options)

    def start(self, host, command):
        return self._sandbox.start(self._on(host, command))

    def ping(self, host, address, wait=2):
        """Whether an echo comes back within `wait` seconds."""
        return self.run(host, f"ping -c1 -i0.2 -w{wait} {address}", check=False).returncode == 0

    def wait_connected(self):
        """Wait until every switch has rules from its controller."""
        for switch in self._sandbox.run("ovs-vsctl list-br").stdout.split():
            _eventually(lambda switch=switch: "actions=" in self.flows(switch), timeout=20)

    def flows(self, switch="s1"):
        return self._sandbox.run(f"ovs-ofctl -O OpenFlow13 dump-flows {switch}").stdout

    def stop(self):
        self.process.type("exit")
        self.process.wait()


class Sandbox:
    """A private network, process table and Open vSwitch. Files are shared with the test."""

    def __init__(self):
        self._holder = Process([*python_module("floodward.lab.sandbox"), "sh", "-c", "echo up; exec cat"])
        self._holder.expect("up\n")
        self._prefix = entering(_children(self._holder.popen.pid)[0])
        self._started = []
        has_module = not self.run("ovs-dpctl add-dp probe && ovs-dpctl del-dp probe", check=False).returncode
        # TCP hangs on the userspace datapath while checksums are offloaded.
        self.datapath, self.offloading = ("system", "on") if has_module else ("netdev", "off")

    def run(self, command, timeout=30, check=True):
        """Run a command to its end, and return its CompletedProcess."""
        done = subprocess.run(
            [*self._prefix, *_words(command)],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=timeout,
            env=ENVIRONMENT,
        )
        assert not (check and done.returncode), (
            f"{command} gave {done.returncode}:\n{done.stdout}{done.stderr}"
        )
        return done

    def start(self, command):
        self._started.append(Process([*self._prefix, *_words(command)]))
        return self._started[-1]

    def ryu_manager(self, *arguments):
        """Start a controller and wait until it listens."""
        controller = self.start(["ryu-manager", *arguments])
        controller.expect(r"\bready\b", timeout=180)
        return controller

    def mininet(self, *arguments, wait=True):
        """Start `mn` with these arguments; with `wait`, return once its switches have rules."""
        net = Mininet(self, arguments)
        if wait:
            net.wait_connected()
        return net

    def close(self):
        self._holder.stop()
        for process in self._started:
            process.wait()
            print(f"--- {shlex.join(process.command[len(self._prefix) :])}\n{process.output[-4000:]}")


@pytest.fixture
def sandbox():
    box = Sandbox()
    yield box
    box.close()


@pytest.fixture(scope="module")
def module_sandbox():
    """One sandbox for all the tests of a file."""
    box = Sandbox()
    yield box
    box.close()


@pytest.fixture(scope="session")
def eventually():
    """eventually(condition, timeout=10) polls until the condition is true, and returns its value."""
    return _eventually


@pytest.fixture
def start():
    """Start a command outside any sandbox. It is killed when the test ends."""
    started = []

    def start_one(command, **options):
        started.append(Process(command, **options))
        return started[-1]

    yield start_one
    for process in started:
        process.stop(signal.SIGKILL)


@pytest.fixture(scope="session")
def processes_in():
    """The live processes of a process namespace, which is named as readlink names it."""

    def listing(namespace):
        table = subprocess.run(["ps", "-eo", "pidns=,state=,comm="], capture_output=True, text=True).stdout
        rows = [row.split(maxsplit=2) for row in table.splitlines()]
        return [name for number, state, name in rows if f"pid:[{number}]" == namespace and state != "Z"]

    return listing
