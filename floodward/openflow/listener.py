"""Accepts switches in place of OS-Ken's server, which shares a busy port and knows only its own Datapath."""

import errno
import logging
import socket
import ssl
from typing import Any

import numpy as np
from os_ken.controller import ofp_handler
from os_ken.controller.controller import _split_addr
from os_ken.lib import hub
from os_ken.ofproto import ofproto_common, ofproto_parser

from floodward.config import is_loopback, plaintext_links
from floodward.errors import FloodwardError
from floodward.openflow import wire
from floodward.openflow.connection import serve
from floodward.openflow.pacing import Notices
from floodward.packets.batch import FRAME

log = logging.getLogger(__name__)
_notices = Notices(log)


class Listener:
    """Making one only checks the options."""

    def __init__(self, options: Any) -> None:
        self._options = options
        self._tls = _tls_context(options)
        chosen = (self._tls and options.ofp_ssl_listen_port) or options.ofp_tcp_listen_port
        if not chosen and options.ofp_ssl_listen_port:
            raise FloodwardError("--ofp-ssl-listen-port needs --ctl-privkey and --ctl-cert")
        ports = [chosen] if chosen else [ofproto_common.OFP_TCP_PORT, ofproto_common.OFP_TCP_PORT_OLD]
        try:
            self._switches = [_split_addr(address) for address in options.ofp_switch_address_list]
        except ValueError as error:
            raise FloodwardError(f"--ofp-switch-address-list: {error}") from error
        if "openflow" not in plaintext_links(options):
            self._refuse_plaintext()
        self._ports = ports
        self._sockets: dict[int, socket.socket] = {}

    def bind(self) -> None:
        """Early, so that a busy port is reported before the kernels compile."""
        self._sockets = {port: self._bind(port) for port in self._ports}
        buffer, frames, tickets, spans = (np.zeros(0, of) for of in (np.uint8, FRAME, wire.TICKET, wire.SPAN))
        wire.split(buffer, 0, 0.0, frames, tickets, spans)  # compiled now, not under the first switch
        wire.gather_web(buffer, spans, 0.0, frames, tickets)
        # OS-Ken's handshake app would start its own server, and log every attempt of an old switch.
        ofp_handler.OpenFlowController = lambda: hub.Event().wait
        ofp_handler.OFPHandler._hello_failed = _refuse_version
        ofproto_parser.LOG.addFilter(_note_malformed)

    def _refuse_plaintext(self) -> None:
        host = self._options.ofp_listen_host
        if not self._options.ca_certs and not is_loopback(host):  # or anyone could pose as a switch
            raise FloodwardError(
                f"--ofp-listen-host {host!r} is not loopback, so OpenFlow needs TLS: give --ctl-privkey, "
                "--ctl-cert and --ca-certs, or --allow-plaintext openflow"
            )
        for switch, _ in self._switches:
            if not is_loopback(switch):
                raise FloodwardError(
                    f"--ofp-switch-address-list has no TLS, and {switch} is not loopback: "
                    "let the switch connect to the controller, or give --allow-plaintext openflow"
                )

    def _bind(self, port: int) -> socket.socket:
        host = self._options.ofp_listen_host
        server = socket.socket(socket.AF_INET6 if ":" in host else socket.AF_INET)
        server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
        try:
            server.bind((host, port))
        except (OSError, OverflowError) as error:
            raise self._cannot_listen(port, error) from error
        return server

    def _cannot_listen(self, port: int, error: Exception) -> FloodwardError:
        where = f"{self._options.ofp_listen_host}:{port}"
        if isinstance(error, OSError) and error.errno == errno.EADDRINUSE:
            return FloodwardError(
                f"{where} is in use: stop what holds it, or give another --ofp-tcp-listen-port"
            )
        return FloodwardError(f"cannot listen on {where}: {error}")

    def listen(self) -> str:
        """Start to accept switches, and say where."""
        for port, server in self._sockets.items():
            try:
                server.listen(socket.SOMAXCONN)
            except OSError as error:
                raise self._cannot_listen(port, error) from error
            hub.spawn(self._accept, server)
        for address in self._switches:
            # Without a timeout, TCP's back-off would leave a switch that has come back waiting for a minute.
            caller = hub.StreamClient(address, self._options.socket_timeout)
            hub.spawn(caller.connect_loop, serve, self._options.ofp_switch_connect_interval)
        places = " and ".join(f"{self._options.ofp_listen_host}:{port}" for port in self._sockets)
        return f"{places} with TLS" if self._tls else places

    def _accept(self, server: socket.socket) -> None:
        while True:
            try:
                hub.spawn(self._greet, *server.accept())
            except OSError as error:
                _notices.warn("accept", "cannot accept a switch: %s", error)
                hub.sleep(0.1)

    def _greet(self, connection: socket.socket, address: Any) -> None:
        if self._tls:
            try:
                connection.settimeout(self._options.socket_timeout)
                connection = self._tls.wrap_socket(connection, server_side=True)
            except OSError as error:
                _notices.warn((address[0], "tls"), "TLS with the switch at %s failed: %s", address[0], error)
                connection.close()
                return
        serve(connection, address)


def _tls_context(options: Any) -> ssl.SSLContext | None:
    if not (options.ctl_privkey or options.ctl_cert or options.ca_certs):
        return None
    if not (options.ctl_privkey and options.ctl_cert):
        raise FloodwardError("TLS needs both --ctl-privkey and --ctl-cert")
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    try:
        context.load_cert_chain(options.ctl_cert, options.ctl_privkey)
        if options.ca_certs:
            context.verify_mode = ssl.CERT_REQUIRED
            context.load_verify_locations(options.ca_certs)
        if options.ciphers:
            context.set_ciphers(options.ciphers)
    except OSError as error:
        files = ", ".join(filter(None, [options.ctl_privkey, options.ctl_cert, options.ca_certs]))
        raise FloodwardError(f"cannot set up TLS from {files}: {error}") from error
    return context


def _note_malformed(_record: logging.LogRecord) -> bool:
    """In place of OS-Ken's traceback for each."""
    _notices.warn("malformed", "ignored a malformed message from a switch")
    return False


def _refuse_version(handler: Any, channel: Any, details: str) -> None:
    version = max(channel.supported_ofp_version) - 1
    _notices.warn(
        (channel.address[0], "version"),
        "the switch at %s does not offer OpenFlow 1.%d. "
        "Turn it on: ovs-vsctl set bridge NAME protocols=OpenFlow1%d",
        channel.address[0],
        version,
        version,
    )
    ofp = channel.ofproto
    error = channel.ofproto_parser.OFPErrorMsg(
        channel, ofp.OFPET_HELLO_FAILED, ofp.OFPHFC_INCOMPATIBLE, details.encode()
    )
    channel.send_msg(error, close_socket=True)
