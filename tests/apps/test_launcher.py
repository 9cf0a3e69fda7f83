"""ryu-manager as a process, with switches played by sockets on loopback."""

import contextlib
import random
import signal
import socket
import ssl
import struct
import subprocess
import sys

import pytest

HELLO, ERROR, ECHO_REQUEST, ECHO_REPLY, FEATURES_REQUEST, FEATURES_REPLY = 0, 1, 2, 3, 5, 6
PACKET_IN, PORTS_REQUEST, PORTS_REPLY = 10, 18, 19
SUBDOMAIN = "floodward.controller.subdomain"

RYU_APP = """
from ryu import cfg
from ryu.base import app_manager
from ryu.controller import ofp_event
from ryu.controller.handler import MAIN_DISPATCHER, set_ev_cls
from ryu.lib.packet import ethernet, packet
from ryu.ofproto import ofproto_v1_3


class Watcher(app_manager.RyuApp):
    OFP_VERSIONS = [ofproto_v1_3.OFP_VERSION]

    @set_ev_cls(ofp_event.EventOFPPacketIn, MAIN_DISPATCHER)
    def packet_in(self, event):
        source = packet.Packet(event.msg.data).get_protocol(ethernet.ethernet).src
        self.logger.info("%s %s", getattr(cfg.CONF, "greeting", "saw"), source)
"""


class Manager:
    def __init__(self, folder, *arguments):
        with socket.create_server(("127.0.0.1", 0)) as spare:
            self.port = spare.getsockname()[1]
        command = [
            sys.executable,
            "-m",
            "floodward.apps.launcher",
            "--ofp-tcp-listen-port",
            self.port,
            *arguments,
        ]
        self.process = subprocess.Popen(
            [str(word) for word in command], cwd=folder, stderr=subprocess.PIPE, text=True
        )

    def read_until(self, text):
        lines = []
        for line in self.process.stderr:
            lines.append(line)
            if text in line:
                return lines
        pytest.fail(f"no {text!r} in {lines}")

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=10)

    def stop(self, how=signal.SIGTERM):
        self.process.send_signal(how)
        return self.process.wait(10), self.process.stderr.read()


@pytest.fixture
def launch(tmp_path):
    (tmp_path / "watcher.py").write_text(RYU_APP)
    started = []
    yield lambda *arguments: started.append(Manager(tmp_path, *arguments)) or started[-1]
    for manager in started:
        manager.process.kill()
        manager.process.communicate()


def message(kind, body=b"", version=4):
    return struct.pack("!BBHI", version, kind, 8 + len(body), 1) + body


def await_message(stream, kind):
    while True:
        _, got, size, _ = struct.unpack("!BBHI", stream.read(8))
        body = stream.read(size - 8)
        if got == kind:
            return body


def shake_hands(switch, datapath_id=1, hello=None):
    stream = switch.makefile("rb")
    switch.sendall(hello or message(HELLO))
    await_message(stream, FEATURES_REQUEST)
    switch.sendall(message(FEATURES_REPLY, struct.pack("!Q16x", datapath_id)))
    await_message(stream, PORTS_REQUEST)
    switch.sendall(message(PORTS_REPLY, struct.pack("!H6x", 13)))
    return stream


def foreign_packet_in():
    frame = bytes.fromhex("ffffffffffff 020000000007 9000") + bytes(46)
    return message(
        PACKET_IN, struct.pack("!IHBBQHHII6x", 0xFFFFFFFF, 60, 0, 0, 0, 1, 12, 0x80000004, 1) + frame
    )


@pytest.mark.parametrize(("app", "how"), [("watcher.py", signal.SIGINT), ("watcher", signal.SIGTERM)])
def test_an_app_written_for_ryu_runs_and_stops_cleanly(launch, tmp_path, app, how):
    (tmp_path / "flags.py").write_text(
        "from ryu import cfg\ncfg.CONF.register_cli_opt(cfg.StrOpt('greeting'))"
    )
    manager = launch("--user-flags", "flags.py", "--greeting", "hello", "--observe-links", app)
    assert manager.read_until("ready")[0].endswith(f" 127.0.0.1:{manager.port}\n")
    with manager.connect() as switch, shake_hands(switch):
        for byte in foreign_packet_in():
            switch.sendall(bytes([byte]))
        manager.read_until("hello 02:00:00:00:00:07")
        status, rest = manager.stop(how)
    assert (status, rest.split()[1:]) == (0, ["stopped"])


def test_peers_that_are_no_use_get_one_line_each_and_hold_up_nobody(launch):
    manager = launch("watcher.py")
    manager.read_until("ready")
    for _ in range(3):
        with manager.connect() as old, old.makefile("rb") as stream:
            assert set(stream.read(8)) <= {0, *range(2, 127)}  # any other byte upsets Mininet
            old.sendall(message(HELLO, version=1))
            await_message(stream, ERROR)
    with manager.connect() as garbage:
        garbage.sendall(bytes(64))
        manager_lines = manager.read_until("does not speak OpenFlow")
    assert len(manager_lines) == 2
    assert "does not offer OpenFlow 1.3" in manager_lines[0]

    unknown, two_bitmaps = struct.pack("!HH1s3x", 99, 5, b"?"), struct.pack("!HHII4x", 1, 12, 1 << 4, 1)
    for number, hello in enumerate([message(HELLO, unknown + two_bitmaps), message(HELLO, version=9)], 3):
        with manager.connect() as newer:
            shake_hands(newer, number, hello).close()

    with (
        manager.connect() as deaf,
        shake_hands(deaf),
        manager.connect() as good,
        shake_hands(good, 2) as stream,
    ):
        deaf.sendall(message(ECHO_REQUEST, bytes(60000)) * 300)
        good.sendall(message(ECHO_REQUEST, b"still there?"))
        assert await_message(stream, ECHO_REPLY) == b"still there?"


def test_no_message_hangs_or_crashes_the_controller(launch, tmp_path):
    manager, rng = launch(SUBDOMAIN, "--state-dir", tmp_path), random.Random(0)
    manager.read_until("ready")
    # OS-Ken's parser would never return from these, each with an entry of length zero.
    sent = [message(HELLO, bytes(4)), message(PORTS_REPLY, b"\0\x0a" + bytes(14))]
    for kind in [*range(30), *[HELLO, PACKET_IN, PORTS_REPLY] * 10] * 3:
        body = rng.choices([0, 1, 8, 13, 56, 255], [10, 2, 1, 1, 1, 1], k=rng.choice([0, 4, 8, 24, 72, 136]))
        sent.append(message(kind, bytes(body), rng.choice([4, 4, 4, 4, 1, 5, 9])))
    for number, garbage in enumerate(sent):
        with manager.connect() as peer, contextlib.suppress(ConnectionError):
            if number % 2:
                shake_hands(peer).close()
            peer.sendall(garbage)
            peer.shutdown(socket.SHUT_WR)
            while peer.recv(4096):
                pass
    status, log = manager.stop()
    assert status == 0
    assert "Traceback" not in log, log


def test_tls_admits_only_a_switch_with_a_certificate(launch, tmp_path):
    key, certificate = tmp_path / "key.pem", tmp_path / "certificate.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    subprocess.run([*request.split(), "-keyout", key, "-out", certificate], check=True, capture_output=True)
    manager = launch("--ctl-privkey", key, "--ctl-cert", certificate, "--ca-certs", certificate, "watcher.py")
    manager.read_until("with TLS")
    context = ssl.create_default_context(cafile=certificate)
    with context.wrap_socket(manager.connect(), server_hostname="test"):
        manager.read_until("TLS with the switch at 127.0.0.1 failed")
    context.load_cert_chain(certificate, key)
    with context.wrap_socket(manager.connect(), server_hostname="test") as switch, shake_hands(switch):
        switch.sendall(foreign_packet_in() * 400 + message(ECHO_REQUEST))
        for _ in range(400):
            manager.read_until("saw")


def test_a_log_that_is_full_or_unread_holds_up_no_switch(launch):
    manager = launch("--log-file", "/dev/full", "watcher.py")
    manager.read_until("ready")
    with manager.connect() as switch, shake_hands(switch) as stream:
        switch.sendall(foreign_packet_in() * 3000 + message(ECHO_REQUEST))  # more lines than a pipe holds
        await_message(stream, ECHO_REPLY)
    assert len([line for _ in range(3000) for line in manager.read_until("saw")]) == 3000


def test_a_flag_wins_over_a_config_file_that_follows_it(launch, tmp_path):
    (tmp_path / "ryu.conf").write_text("[DEFAULT]\nofp_tcp_listen_port = 99999\n")
    manager = launch("watcher.py", "--config-file", "ryu.conf")
    assert manager.read_until("ready")[0].endswith(f":{manager.port}\n")


def test_a_misspelt_key_in_a_config_folder_is_refused(launch, tmp_path):
    (tmp_path / "site.conf").write_text("[DEFAULT]\nuplinks = eth0\n")
    launch("--config-dir", tmp_path, "--state-dir", tmp_path, SUBDOMAIN).read_until("did you mean uplink?")


def test_a_busy_port_is_one_line(launch):
    with socket.create_server(("127.0.0.1", 0), reuse_port=True) as holder:
        manager = launch("--ofp-tcp-listen-port", holder.getsockname()[1], "watcher.py")
        assert manager.process.wait(60) == 1
    (line,) = manager.process.stderr
    assert "is in use" in line


@pytest.mark.parametrize(
    ("arguments", "config", "cause"),
    [
        (["missing.py"], "", "cannot find the app missing.py"),
        (["./imports.py"], "", "(broken.py, line 2)"),
        (["controller/central.py"], "", "name it floodward.controller.central"),
        (["json"], "", "defines no RyuApp"),
        (["--enrole", "5", "watcher.py"], "", "--enrole"),
        (["watcher.py"], "enrol = soon", "enrol"),
        ([SUBDOMAIN], "state-dir = here", "did you mean state_dir?"),
        ([SUBDOMAIN], "uplink = eth0  # to the router", "on a line of its own"),
        (["watcher.py"], "[floodward]\nmonitor = true", "belongs under [DEFAULT]"),
        ([SUBDOMAIN], "bus = redis://127.0.0.1:1", "give --name and --backbone"),
        ([SUBDOMAIN], "devices = none.csv", "none.csv"),
        ([SUBDOMAIN], "uplink = patch-br0-to-br-int", "first 15 bytes"),
        ([SUBDOMAIN], "vlan = eth1=4095", "an ID from 1 to 4094"),
        (["--allow-plaintext", "all", "watcher.py"], "", "name openflow or bus"),
        (["floodward.controller.central", "--monitor"], "", "--monitor is for a subdomain"),
    ],
)
def test_a_mistake_is_one_line(launch, tmp_path, arguments, config, cause):
    (tmp_path / "ryu.conf").write_text(f"[DEFAULT]\n{config}\n")
    (tmp_path / "imports.py").write_text("import broken\n")
    (tmp_path / "broken.py").write_text("\ndef\n")
    manager = launch("--config-file", "ryu.conf", "--state-dir", tmp_path, *arguments)
    assert manager.process.wait(60) != 0
    (line,) = manager.process.stderr
    assert cause in line
