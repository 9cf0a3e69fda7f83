"""Who makes each connection around an NSL-KDD record: the attacker, or a healthy host."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from itertools import cycle
from random import Random
from typing import NamedTuple

import numpy as np

from floodward.flows import services
from floodward.flows.services import ICMP_CODE, TCP_CODE, UDP_CODE
from floodward.traffic.kdd_connections import (
    UNANSWERED,
    Connection,
    write_connection,
    write_ping_of_death,
    write_teardrop,
)
from floodward.traffic.kdd_tactics import NORMAL, tactic_of
from floodward.traffic.kdd_windows import Failure, Neighbour, Shares, failure_of
from floodward.traffic.payloads import payloads, request
from floodward.traffic.tape import Host, Tape

# In each direction of the record's own connection. The data goes up to 1.4 GB.
MAX_BYTES = 8 << 20
_MAX_NEIGHBOUR_BYTES = 64 << 10
# A healthy host fails, or tries an odd port, only so often. The data's bystanders often stand in an attack.
_MISHAPS_PER_HOST = 3
_EVERYDAY_SERVICES = (
    *((TCP_CODE, port) for port in (80, 25, 443, 22, 21, 110, 143, 20)),
    *((UDP_CODE, port) for port in (53, 123)),
)
_MALFORMED = {("teardrop", UDP_CODE): write_teardrop, ("pod", ICMP_CODE): write_ping_of_death}
_NAMED_PORTS = (
    services.TCP_PORTS,
    services.UDP_PORTS,
    {name: message_type << 8 | code for name, (message_type, code) in services.ICMP_MESSAGES.items()},
)


class Cast(NamedTuple):
    """Who takes part, all IPv4."""

    sender: Host
    target: Host
    others: Sequence[Host]  # healthy clients and servers: at least one
    vacant: Sequence[Host] = ()  # addresses that a sweep tries and nobody answers at


class Director:
    """Gives each connection its hosts, ports and sizes."""

    def __init__(self, record: dict[str, float], label: str, cast: Cast, random: Random) -> None:
        self._label, self._tactic, self._cast, self._random = label, tactic_of(label), cast, random
        self._round_trip = random.uniform(0.0003, 0.004)
        self._others = random.sample(cast.others, len(cast.others))
        self._vacant = random.sample(cast.vacant, len(cast.vacant))
        self._clients = cycle(self._others)
        self._unlucky_clients = iter(self._others * _MISHAPS_PER_HOST)
        self._free_ports = iter(random.sample(range(32768, 61000), 2048))
        self._shared_ports_left = round(record["dst_host_count"] * record["dst_host_same_src_port_rate"]) - 1
        self.subject = self._subject(record)
        own = self.subject.protocol, self.subject.dst_port
        self._on_shared_port = {(self.subject.client, *own)}
        self._everyday = [service for service in _EVERYDAY_SERVICES if service != own]
        taken = {own[1], *(port for _, port in _EVERYDAY_SERVICES)}
        # Scanners try the well-known ports first.
        known = random.sample(list(services.TCP_PORTS.values()), len(services.TCP_PORTS))
        ports = dict.fromkeys(known + random.sample(range(1, 10000), 600))
        self._odd_ports = [port for port in ports if port not in taken]

    def is_attack(self, connection: Connection) -> bool:
        return self._label != NORMAL and connection.client.mac == self._cast.sender.mac

    def write(self, tape: Tape, time: float, connection: Connection) -> None:
        writer = write_connection
        if self.is_attack(connection):
            writer = _MALFORMED.get((self._label, connection.protocol), writer)
        writer(tape, time, connection, self._random)

    def _subject(self, record: dict[str, float]) -> Connection:
        protocol = int(record["protocol_type"])
        port = self._port(protocol, services.SERVICES[int(record["service"])])
        subject = Connection(
            self._cast.sender,
            self._cast.target,
            protocol,
            next(self._free_ports),
            port,
            int(record["flag"]),
            int(min(record["src_bytes"], MAX_BYTES)),
            int(min(record["dst_bytes"], MAX_BYTES)),
            self._speech(protocol, port),
            self._round_trip,
            record["duration"],
            int(record["urgent"]),
        )
        if any(self._tactic):
            # A tool repeats one payload, and may or may not leave its SYNs to the system's own stack.
            subject = replace(
                subject,
                payload=cache(subject.payload),
                syn_options=subject.src_bytes > 0 or self._random.random() < 0.5,
            )
        return _turned_on_itself(subject) if record["land"] else subject

    def _speech(self, protocol: int, port: int) -> Callable[[int], bytes]:
        if (protocol, port) == (UDP_CODE, services.UDP_PORTS["domain_u"]):
            return lambda size: payloads(self._random, "query", size)()[:size]
        return partial(request, self._random, port)

    def _port(self, protocol: int, service: str) -> int:
        if service in _NAMED_PORTS[protocol]:
            return _NAMED_PORTS[protocol][service]
        unnamed = services.SERVICES.index(
            "private" if service == "private" and protocol != ICMP_CODE else "other"
        )
        ports = np.flatnonzero(services.SERVICE_CODES[protocol, :32768] == unnamed)
        return int(ports[self._random.randrange(1, len(ports))])

    def connection_for(self, neighbour: Neighbour) -> Connection:
        connection = self._attack(neighbour) if self._is_attackers(neighbour) else self._ordinary(neighbour)
        if connection.client.ip == connection.server.ip:
            return connection
        # Only a SYN can begin a second connection between the same ports, and only a tool sends such a SYN.
        flow = connection.client, connection.protocol, connection.dst_port
        at_target = neighbour.shares is not Shares.SERVICE
        is_probe = self.is_attack(connection) and failure_of(connection.flag) is not Failure.NONE
        if at_target and self._shared_ports_left > 0 and (is_probe or flow not in self._on_shared_port):
            self._shared_ports_left -= 1
            self._on_shared_port.add(flow)
            return replace(connection, src_port=self.subject.src_port)
        return replace(connection, src_port=next(self._free_ports))

    def _is_attackers(self, neighbour: Neighbour) -> bool:
        failed = neighbour.failure is not Failure.NONE
        if neighbour.shares is Shares.HOST:
            return self._tactic.across_ports and (failed or neighbour.variant >= len(self._everyday))
        # While a scan or a SYN flood fails, what succeeds on the same service is somebody else's.
        never_completes = self._tactic.across_ports or self.subject.flag in UNANSWERED
        if never_completes and not failed and failure_of(self.subject.flag) is not Failure.NONE:
            return False
        return self._tactic.repeats if neighbour.shares is Shares.BOTH else self._tactic.across_hosts

    def _flag(self, failure: Failure) -> int:
        if failure is failure_of(self.subject.flag):
            return self.subject.flag
        reset = services.RSTR if self.subject.src_bytes > 1 else services.REJ
        return {Failure.NONE: services.SF, Failure.SYN: services.S0, Failure.RESET: reset}[failure]

    def _odd_port(self, neighbour: Neighbour) -> int:
        return self._odd_ports[neighbour.variant * (-1 if neighbour.failure is Failure.NONE else 1)]

    def _attack(self, neighbour: Neighbour) -> Connection:
        subject = self.subject
        connection = replace(
            subject,
            flag=self._flag(neighbour.failure),
            src_bytes=min(subject.src_bytes, _MAX_NEIGHBOUR_BYTES),
            dst_bytes=min(subject.dst_bytes, _MAX_NEIGHBOUR_BYTES),
            duration=0,
        )
        if neighbour.shares is Shares.HOST:
            by_udp = subject.protocol == UDP_CODE and neighbour.failure is Failure.NONE
            protocol = UDP_CODE if by_udp else TCP_CODE
            connection = replace(connection, protocol=protocol, dst_port=self._odd_port(neighbour))
        elif neighbour.shares is Shares.SERVICE:
            by_tcp = connection.protocol == TCP_CODE
            needs_answer = connection.flag not in UNANSWERED if by_tcp else connection.dst_bytes > 0
            servers = self._others if needs_answer else self._vacant + self._others
            server = servers[neighbour.variant % len(servers)]
            connection = replace(connection, server=server, answers_echo=server in self._others)
        return _turned_on_itself(connection) if subject.client.ip == subject.server.ip else connection

    def _ordinary(self, neighbour: Neighbour) -> Connection:
        subject, random = self.subject, self._random
        is_odd = neighbour.shares is Shares.HOST and neighbour.variant >= len(self._everyday)
        unlucky = (
            next(self._unlucky_clients, None) if is_odd or neighbour.failure is not Failure.NONE else None
        )
        own_turn = self._label == NORMAL and neighbour.recent and random.random() < 0.5
        client = unlucky or (self._cast.sender if own_turn else next(self._clients))
        server, protocol, port = subject.server, subject.protocol, subject.dst_port
        if neighbour.shares is Shares.HOST and unlucky:
            protocol, port = TCP_CODE, self._odd_port(neighbour)
        elif neighbour.shares is Shares.HOST:
            protocol, port = self._everyday[neighbour.variant % len(self._everyday)]
        elif neighbour.shares is Shares.SERVICE:
            server = self._others[neighbour.variant % len(self._others)]
        flag = (
            self._flag(neighbour.failure)
            if unlucky and neighbour.failure is not Failure.NONE
            else services.SF
        )
        typical = (300, 2000) if protocol == TCP_CODE else (48, 110)
        if self._label == NORMAL and neighbour.shares is not Shares.HOST and subject.src_bytes:
            typical = min(subject.src_bytes, 4000), min(subject.dst_bytes, 4000)
        spread = 0.7 if protocol == TCP_CODE else 0.2
        src_bytes, dst_bytes = (int(-(-size * random.lognormvariate(0, spread) // 1)) for size in typical)
        return Connection(
            subject.server if client == server else client,
            server,
            protocol,
            subject.src_port,
            port,
            flag,
            src_bytes,
            dst_bytes,
            self._speech(protocol, port),
            self._round_trip * random.uniform(0.6, 1.4),
        )


def _turned_on_itself(connection: Connection) -> Connection:
    """A land packet claims to come from the very address and port that it goes to."""
    forged = Host(connection.server.ip, connection.client.mac)
    return replace(connection, client=forged, src_port=connection.dst_port, flag=services.S0)
