"""The hosts that a replay plugs into the lab, and the one socket that sends and receives for them all.

Their interfaces have no addresses, so no kernel answers a replayed packet with a reset or an error.
"""

import re
import select
import socket
import struct
import time
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from ipaddress import ip_address
from typing import NamedTuple

import numpy as np

from floodward import state
from floodward.errors import FloodwardError
from floodward.kernel import Array
from floodward.lab import system
from floodward.lab.addresses import GATEWAY, AddressPool
from floodward.lab.controllers import UPLINK
from floodward.lab.network import Lab
from floodward.lab.player import Performance, Player
from floodward.lab.schedule import LONGEST_FRAME, SHORTEST_FRAME, Schedule
from floodward.lab.turns import Conversations
from floodward.traffic.tape import BROADCAST_MAC, MTU, Host, Tape, host

_ADMISSION_S = 20
_GROUP = "1"  # of interfaces, so that one command reaches them all
_RECEIVE_BUFFER = 256 << 20
_EVERY_PROTOCOL, _SO_RCVBUFFORCE, _SOL_PACKET, _PACKET_STATISTICS = 3, 33, 263, 6


class _Port(NamedTuple):
    host: Host
    name: str
    subdomain: int


class Stage:
    def __init__(self, lab: Lab, schedule: Schedule, pool: AddressPool) -> None:
        self._lab = lab
        self._witness = {4: schedule.witness, 16: Host(pool.inside(6).ip, schedule.witness.mac)}
        placed = [(schedule.witness, 0)]
        placed += [(actor.host, actor.subdomain) for actor in schedule.cast if actor.subdomain is not None]
        ports = [_Port(part, f"replay{number}", place) for number, (part, place) in enumerate(placed)]
        if any(actor.host.mac == GATEWAY.mac for actor in schedule.cast):
            ports.append(_Port(pool.outside(), UPLINK, 0))
        self._ports = {port.host.mac: port for port in ports}
        _unplug_earlier_hosts()
        self._socket = self._plug_in(max(map(len, schedule.frames), default=0) - 14)

    def _plug_in(self, longest_packet: int) -> socket.socket:
        mtu = max(longest_packet, MTU)
        names = [port.name for port in self._ports.values()]
        with system.new_network():
            system.disable_ipv6()
            link = socket.socket(socket.AF_PACKET, socket.SOCK_RAW, socket.htons(_EVERY_PROTOCOL))
            link.setsockopt(socket.SOL_SOCKET, _SO_RCVBUFFORCE, _RECEIVE_BUFFER)
            # The switch's end of each pair goes to the network of the sandbox's first process.
            pair = "link add {0} up mtu {1} group {2} type veth peer name {0} mtu {1} group {2} netns 1\n"
            system.run("ip", "-batch", "-", stdin="".join(pair.format(name, mtu, _GROUP) for name in names))
            system.run("ip", "link", "set", "group", _GROUP, "up")
        system.run("ip", "link", "set", "group", _GROUP, "up")
        command = ["ovs-vsctl"]
        for port in self._ports.values():
            command += ["--", "add-port", self._lab.subdomains[port.subdomain].name, port.name]
        system.run(*command)
        return link

    def admit(self) -> None:
        """Return once every host has exchanged a ping with the witness, so that later loss means a block."""
        witness, *waiting = self._ports.values()
        deadline = time.monotonic() + _ADMISSION_S
        while waiting:
            self._lab.check_controllers()
            if time.monotonic() > deadline:
                raise FloodwardError(self._refusal(waiting))
            hosts = [GATEWAY if port.name == UPLINK else port.host for port in waiting]
            self._announce([*self._witness.values(), *hosts])
            for position, controller in enumerate(self._lab.controllers):
                macs = [port.host.mac.hex(":") for port in [witness, *waiting] if port.subdomain == position]
                state.submit(controller.folder, state.Request("approve", tuple(macs)))
            asked = self._ping(waiting, reply=False)
            answered = self._ping(asked, reply=True)
            waiting = [port for port in waiting if port not in answered]

    def _refusal(self, waiting: list[_Port]) -> str:
        if self._lab.controllers:
            return f"the replay's hosts could not reach each other within {_ADMISSION_S} s"
        if [port.name for port in waiting] == [UPLINK]:
            return f"this capture has outside addresses: start your controller with --uplink {UPLINK}"
        return "your controller does not carry the replay's hosts: start it with --enrol SECONDS"

    def _announce(self, hosts: Iterable[Host]) -> None:
        tape = Tape()
        for part in hosts:
            everyone = host(ip_address("ff02::1")) if part.is_ipv6 else Host(part.ip, BROADCAST_MAC)
            tape.resolve(0, part, everyone, reply=part.is_ipv6)
        for frame in _frames_on(tape):
            self._send(frame)
        time.sleep(0.05)

    def _ping(self, ports: list[_Port], reply: bool) -> list[_Port]:
        tape = Tape()
        for port in ports:
            ends = (port.host, self._witness[len(port.host.ip)])
            tape.echo(0, ends[reply], ends[not reply], 1, 1, bytes(range(32)), reply)
        return [port for port, arrived in zip(ports, self.probe(_frames_on(tape)), strict=True) if arrived]

    def probe(self, frames: Sequence[bytes]) -> Array:
        """Send these gently, whatever they answer. Returns whether each arrived."""
        times = np.arange(len(frames)) * 0.001
        return self.play(frames, times, Conversations.unrelated(len(frames))).arrived

    def play(
        self,
        frames: Sequence[bytes],
        times: Array,
        conversations: Conversations,
        on_progress: Callable[[int], None] = lambda _: None,
    ) -> Performance:
        self._received()
        self._overflowed()
        performance = Player(frames, conversations, self._send, self._wait_for_frames).play(
            times, on_progress
        )
        if self._overflowed():
            raise FloodwardError(
                "the receivers could not keep up, so nothing was scored: choose a lower --rate"
            )
        return performance

    def _wait_for_frames(self, seconds: float) -> list[bytes]:
        return self._received() if select.select([self._socket], [], [], seconds)[0] else []

    def _send(self, frame: bytes) -> None:
        self._socket.sendto(frame, (self._ports[frame[6:12]].name, 0))

    def _received(self) -> list[bytes]:
        """The waiting frames that reached the host they were meant for."""
        frames = []
        with suppress(BlockingIOError):
            while True:
                frame, (interface, *_) = self._socket.recvfrom(LONGEST_FRAME, socket.MSG_DONTWAIT)
                port = self._ports.get(frame[:6])
                if frame[0] & 1 or (port and port.name == interface):
                    frames.append(frame)
        return frames

    def _overflowed(self) -> bool:
        """Since the last call."""
        _, dropped = struct.unpack("II", self._socket.getsockopt(_SOL_PACKET, _PACKET_STATISTICS, 8))
        return bool(dropped)


def _unplug_earlier_hosts() -> None:
    # The system is asked which there are, since Ctrl-C may have left a replay half plugged in.
    ports = system.run("ovs-vsctl", "--bare", "--columns=name", "list", "port").split()
    if earlier := [port for port in ports if re.fullmatch(rf"replay\d+|{UPLINK}", port)]:
        system.run("ovs-vsctl", *(word for port in earlier for word in ("--", "del-port", port)))
    if system.run("ip", "-oneline", "link", "show", "group", _GROUP).strip():
        system.run("ip", "link", "delete", "group", _GROUP)


def _frames_on(tape: Tape) -> list[bytes]:
    frames, _ = tape.play()
    return [frames.frame(position).ljust(SHORTEST_FRAME, b"\0") for position in range(len(frames.records))]
