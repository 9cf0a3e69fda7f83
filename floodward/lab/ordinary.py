"""What healthy hosts do. Each subdomain's first host is a hub that serves MQTT, HTTP and DNS to the rest.

Servers and clients are threads that have joined a host's network, so a host costs no process of its own.
"""

import http.client
import json
import random
import socket
import socketserver
import subprocess
import threading
import time
from collections import Counter
from collections.abc import Callable
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler
from typing import Any, NamedTuple

import dns.exception
import dns.message
import dns.query
import dns.rrset
from paho.mqtt.client import Client
from paho.mqtt.enums import CallbackAPIVersion

from floodward.access.addresses import mac_bytes
from floodward.access.dot1x.supplicant import supplicant_config
from floodward.access.private_files import write_private
from floodward.lab import broker, sandbox, system

PATIENCE_S = 3
REQUEST_ERRORS = (OSError, http.client.HTTPException, dns.exception.DNSException)
_PAUSE_S = (1.0, 3.0)
_PAGE = b"<!doctype html><title>Hub</title>" + b"<p>All sensors report normal readings.</p>" * 100


class Device(NamedTuple):
    name: str
    ip: str
    pid: int  # of a process in its network


class _Page(BaseHTTPRequestHandler):
    timeout = 120

    def do_GET(self) -> None:
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.send_header("Content-Length", str(len(_PAGE)))
        self.end_headers()
        self.wfile.write(_PAGE)

    def log_message(self, *_: Any) -> None:
        pass


class _Resolver(socketserver.BaseRequestHandler):
    """Answers every name with the hub's own address."""

    def handle(self) -> None:
        data, connection = self.request
        with suppress(dns.exception.DNSException, IndexError):
            reply = dns.message.make_response(query := dns.message.from_wire(data))
            address = connection.getsockname()[0]
            reply.answer.append(dns.rrset.from_text(query.question[0].name, 60, "IN", "A", address))
            connection.sendto(reply.to_wire(), self.client_address)


class _TcpServer(socketserver.ThreadingTCPServer):
    daemon_threads = True
    request_queue_size = 512

    def handle_error(self, *_: Any) -> None:
        pass  # users flood and scan the hubs, and each broken connection would print a traceback


def serve(hub: Device) -> None:
    with system.network_of(hub.pid):
        servers = (
            _TcpServer((hub.ip, 1883), broker.Session),
            _TcpServer((hub.ip, 80), _Page),
            socketserver.UDPServer((hub.ip, 53), _Resolver),
        )
    for server in servers:
        threading.Thread(target=server.serve_forever, daemon=True).start()


def _publish(hub: str) -> bool:
    client = Client(CallbackAPIVersion.VERSION2)
    client.connect_timeout = PATIENCE_S
    client.connect(hub)
    message = client.publish("sensors/temperature", json.dumps({"celsius": random.gauss(21, 2)}), qos=1)
    deadline = time.monotonic() + PATIENCE_S
    while not message.is_published() and time.monotonic() < deadline and not client.loop(0.1):
        pass
    client.disconnect()
    return message.is_published()


def get(address: str, target: str, port: int = 80) -> bytes:
    """The answer to an HTTP request. It may raise any of REQUEST_ERRORS."""
    with closing(http.client.HTTPConnection(address, port, timeout=PATIENCE_S)) as connection:
        connection.request("GET", target)
        return connection.getresponse().read()


def _fetch(hub: str) -> bool:
    return get(hub, "/") == _PAGE


def _look_up(hub: str) -> bool:
    reply = dns.query.udp(dns.message.make_query("hub.lab.test", "A"), hub, timeout=PATIENCE_S)
    return [str(record) for records in reply.answer for record in records] == [hub]


def _ping(hub: str) -> bool:
    command = ["ping", "-n", "-c1", f"-w{PATIENCE_S}", hub]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, start_new_session=True)
    return done.returncode == 0


PROTOCOLS: dict[str, Callable[[str], bool]] = {
    "MQTT": _publish,
    "HTTP": _fetch,
    "DNS": _look_up,
    "ping": _ping,
}


def exchange(client: Device, hub: Device, protocol: str) -> bool:
    """Whether one request got its right answer."""
    with system.network_of(client.pid):
        try:
            return PROTOCOLS[protocol](hub.ip)
        except REQUEST_ERRORS:
            return False


def announce(device: Device, mac: str) -> None:
    """Send the gratuitous ARP by which a device that has just started makes itself known."""
    own = mac_bytes(mac) + socket.inet_aton(device.ip)
    request = bytes.fromhex("0001 0800 06 04 0001") + own + bytes(6) + own[6:]
    with system.network_of(device.pid), socket.socket(socket.AF_PACKET, socket.SOCK_DGRAM) as link:
        link.sendto(request, (f"{device.name}-eth0", 0x0806, 0, 0, b"\xff" * 6))


def authenticate(device: Device, identity: str, secret: str) -> None:
    """Start a stock wpa_supplicant on a device."""
    config = sandbox.FOLDER / f"{device.name}.supplicant"
    write_private(config, supplicant_config(identity, secret).encode())
    with system.network_of(device.pid):
        system.run("wpa_supplicant", "-B", "-D", "wired", "-i", f"{device.name}-eth0", "-c", str(config))


class Chatter:
    """Keeps clients talking to their hubs for as long as the lab runs, and counts how that goes."""

    def __init__(self) -> None:
        self.answered: Counter[str] = Counter()
        self.unanswered: Counter[str] = Counter()

    def add(self, client: Device, hubs: list[Device]) -> None:
        threading.Thread(target=self._talk, args=(client, hubs), daemon=True).start()

    def _talk(self, client: Device, hubs: list[Device]) -> None:
        while True:
            time.sleep(random.uniform(*_PAUSE_S))
            answered = exchange(client, random.choice(hubs), random.choice(list(PROTOCOLS)))
            (self.answered if answered else self.unanswered)[client.name] += 1
