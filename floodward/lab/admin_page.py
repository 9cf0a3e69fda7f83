"""A device's admin page that notes what it handles, and a browser's visit to it."""

import socketserver
import threading
from http.server import BaseHTTPRequestHandler
from typing import Any

from floodward.lab import ordinary, system
from floodward.lab.ordinary import Device

PORT = 8080
SERVED, RESET = "served", "reset"


class _Handler(BaseHTTPRequestHandler):
    server: AdminPage

    def do_GET(self) -> None:
        self.server.handled.append(self.path)
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_: Any) -> None:
        pass


class AdminPage(socketserver.TCPServer):
    def __init__(self, device: Device) -> None:
        self.handled: list[str] = []
        self._address = device.ip
        with system.network_of(device.pid):
            super().__init__((device.ip, PORT), _Handler)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def handle_error(self, *_: Any) -> None:
        pass  # a reset is expected

    def visit(self, browser: Device, target: str) -> str:
        with system.network_of(browser.pid):
            try:
                ordinary.get(self._address, target, PORT)
            except ConnectionResetError:
                return RESET
            except ordinary.REQUEST_ERRORS:
                return "no answer"
        return SERVED
