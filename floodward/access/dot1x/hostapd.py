"""The RADIUS server that a controller runs when it is given no other: hostapd, with EAP-PWD."""

import logging
import secrets
import shutil
import signal
import socket
import subprocess
import time
from contextlib import suppress
from pathlib import Path

from msgspec.structs import replace

from floodward import home, linux
from floodward.access.dot1x import eapol
from floodward.access.dot1x.queries import SILENCE, Answer, Query, Reply
from floodward.access.dot1x.radius import RadiusClient
from floodward.access.private_files import write_private
from floodward.errors import FloodwardError

FOLDER = "hostapd"
RESTART_EVERY_S = 1
COMPLAIN_EVERY_S = 60
_LOOPBACK = "127.0.0.1"
_TAG_SIZE = 8
_CONFIG = """\
driver=none
interface=floodward
logger_syslog=0
logger_stdout=0
eap_server=1
eap_user_file=users
radius_server_clients=clients
radius_server_auth_port={port}
"""

log = logging.getLogger(__name__)


def find_program() -> str:
    program = shutil.which("hostapd", path=linux.search_path())
    if program is None:
        raise FloodwardError(
            "devices with a secret need hostapd: sudo apt install hostapd, or give the controller --radius"
        )
    return program


class PrivateServer:
    """It knows each device by its MAC, so no name has to be spelled in hostapd's files."""

    def __init__(self, state_dir: Path, subdomain: str) -> None:
        self._folder = state_dir / FOLDER
        self._shared_secret = secrets.token_hex(24)
        self._client = RadiusClient((), self._shared_secret.encode(), subdomain, "the private hostapd")
        self._secrets: dict[str, str] = {}
        self._tags: dict[str, bytes] = {}  # by MAC: they mark the exchanges that are still worth finishing
        self._process: subprocess.Popen[bytes] | None = None
        self._handover: socket.socket | None = None
        self._network = "own"
        self._is_stale = False
        self._next_start = self._next_complaint = 0.0

    def set_secrets(self, by_mac: dict[str, str]) -> None:
        self._tags = {mac: tag for mac, tag in self._tags.items() if by_mac.get(mac) == self._secrets[mac]}
        self._is_stale |= by_mac != self._secrets
        self._secrets = by_mac

    def ask(self, query: Query, reply: Reply) -> None:
        tag = self._tags.setdefault(query.mac, secrets.token_bytes(_TAG_SIZE))

        def tagged(answer: Answer) -> None:
            is_busy = answer.verdict == "reject" and not query.state  # no secret has been tried yet
            is_outdated = self._tags.get(query.mac) != tag
            reply(SILENCE if is_busy or is_outdated else replace(answer, state=tag + answer.state, user=b""))

        user, response = query.mac.encode(), eapol.read_eap(query.eap, eapol.RESPONSE)
        if self._is_stale or response is None or (query.state and not query.state.startswith(tag)):
            reply(SILENCE)
            return
        eap = query.eap if query.state else bytes(eapol.identity_response(response.number, user))
        self._client.ask(replace(query, identity=user, eap=eap, state=query.state[_TAG_SIZE:]), tagged)

    def poll(self) -> None:
        try:
            self._supervise()
        except (FloodwardError, OSError) as error:
            self._complain(str(error))
        self._client.poll()

    def close(self) -> None:
        self._end_process()
        shutil.rmtree(self._folder, ignore_errors=True)

    def _supervise(self) -> None:
        if self._process:
            status = self._process.poll()
            self._take_link()
            if status is not None:
                self._note_exit(status)
            elif self._is_stale and self._client.link:
                self._write_users()
                self._process.send_signal(signal.SIGHUP)
        elif self._secrets and time.monotonic() >= self._next_start:
            self._next_start = time.monotonic() + RESTART_EVERY_S
            self._start()

    def _note_exit(self, status: int) -> None:
        if self._client.link is None and status > 0 and self._network == "own":
            self._network, self._next_start = "shared", 0
            log.warning(
                "hostapd may not have a network namespace here. It answers only %s, but its port is open",
                _LOOPBACK,
            )
        else:
            self._complain(f"hostapd ended with status {status}, and is started again")
        self._end_process()

    def _start(self) -> None:
        program = find_program()
        home.make_dir(self._folder).chmod(0o700)
        with socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as probe:
            probe.bind((_LOOPBACK, 0))
            self._client.address = probe.getsockname()
        self._write("config", _CONFIG.format(port=self._client.address[1]))
        self._write("clients", f"{_LOOPBACK}/32 {self._shared_secret}\n")
        self._write_users()
        self._handover, theirs = socket.socketpair()
        self._handover.setblocking(False)
        with theirs:
            # A session of its own keeps Ctrl-C from reaching it before it reaches us.
            self._process = subprocess.Popen(
                [*linux.python_module(f"{__package__}.enclosure"), self._network, program, "config"],
                cwd=self._folder,
                stdin=theirs.fileno(),
                stdout=subprocess.DEVNULL,  # it quotes the lines of its files
                stderr=subprocess.DEVNULL,
                start_new_session=True,
            )

    def _write_users(self) -> None:
        lines = (f'"{mac}" PWD {secret.encode().hex()}\n' for mac, secret in self._secrets.items())
        self._write("users", "".join(lines))
        self._is_stale = False

    def _write(self, name: str, text: str) -> None:
        write_private(self._folder / name, text.encode(), lasting=False)

    def _take_link(self) -> None:
        if self._handover and self._client.link is None:
            with suppress(BlockingIOError):
                for descriptor in socket.recv_fds(self._handover, 1, 1)[1]:
                    self._client.link = socket.socket(socket.AF_INET, socket.SOCK_DGRAM, fileno=descriptor)
                    self._client.link.setblocking(False)

    def _end_process(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()
        if self._handover:
            self._handover.close()
        if self._client.link:
            self._tags.clear()
        self._client.close()
        self._process = self._handover = None

    def _complain(self, fault: str) -> None:
        if time.monotonic() >= self._next_complaint:
            self._next_complaint = time.monotonic() + COMPLAIN_EVERY_S
            log.error("%s", fault)
