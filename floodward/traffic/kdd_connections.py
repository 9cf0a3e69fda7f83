"""The packets of one connection that has NSL-KDD's basic features."""

from collections.abc import Callable
from dataclasses import dataclass
from random import Random

from floodward.flows import services
from floodward.packets import batch
from floodward.packets.batch import ACK, FIN, PSH, RST, SYN, URG
from floodward.traffic.tape import MTU, Host, Tape, icmp_segment, udp_segment

_SEGMENT_SIZE = 1460
_DATAGRAM_SIZE = 1400
_FRAGMENT_SIZE = MTU - 20
_LARGEST_DATAGRAM = 65535
# A long connection speaks this often, so that no idle timeout ends it.
_KEEPALIVE_S = 8
# Segment size, selective acknowledgements and window scale.
_SYN_OPTIONS = bytes.fromhex("020405b4 01010402 01030307")
_CLIENT, _SERVER = 0, 1

# How each TCP state ends: who sends which flags, in order.
_ENDINGS = {
    services.SF: ((_CLIENT, FIN | ACK), (_SERVER, FIN | ACK), (_CLIENT, ACK)),
    services.S2: ((_CLIENT, FIN | ACK), (_SERVER, ACK)),
    services.S3: ((_SERVER, FIN | ACK), (_CLIENT, ACK)),
    services.SH: ((_CLIENT, FIN),),
    services.REJ: ((_SERVER, RST | ACK),),
    services.RSTO: ((_CLIENT, RST | ACK),),
    services.RSTR: ((_SERVER, RST | ACK),),
    services.RSTOS0: ((_CLIENT, RST),),
}
UNANSWERED = (services.S0, services.SH, services.RSTOS0)


@dataclass(frozen=True)
class Connection:
    client: Host
    server: Host
    protocol: int  # a position in services.PROTOCOLS
    src_port: int
    dst_port: int  # ICMP: type << 8 | code
    flag: int
    src_bytes: int
    dst_bytes: int
    payload: Callable[[int], bytes]  # so many bytes of what the client says
    round_trip: float
    duration: float = 0
    urgent: int = 0
    syn_options: bool = True
    answers_echo: bool = True


def _pieces(total: int, largest: int, at_least: int = 1) -> list[int]:
    count = max(at_least, -(-total // largest))
    return [total // count + (piece < total % count) for piece in range(count)]


def _beats(duration: float) -> list[float]:
    """Moments from 0 to `duration`, both included."""
    gaps = int(-(-duration // _KEEPALIVE_S))
    return [duration * beat / max(gaps, 1) for beat in range(gaps + 1)]


class _Stream:
    def __init__(self, tape: Tape, time: float, connection: Connection, random: Random) -> None:
        self._tape, self._connection, self._random = tape, connection, random
        self.time = time
        self._next = [random.getrandbits(32), random.getrandbits(32)]
        self._speaker = _CLIENT

    def send(self, side: int, flags: int, payload: bytes = b"") -> None:
        connection = self._connection
        self.time += connection.round_trip / 2 if side != self._speaker else 1e-5
        self._speaker = side
        hosts, ports = (connection.client, connection.server), (connection.src_port, connection.dst_port)
        peer = 1 - side
        numbers = self._next[side], self._next[peer] if flags & ACK else 0
        options = _SYN_OPTIONS if flags & SYN and connection.syn_options else b""
        self._tape.tcp(
            self.time, hosts[side], hosts[peer], ports[side], ports[peer], flags, *numbers, payload, options
        )
        self._next[side] += len(payload) + bool(flags & (SYN | FIN))

    def repeat_syn(self) -> None:
        self._next[_CLIENT] -= 1
        self.send(_CLIENT, SYN)

    def transfer(self, side: int, size: int, urgent: int = 0) -> None:
        if not size and not urgent:
            return
        payload = self._connection.payload if side == _CLIENT else self._random.randbytes
        pieces = _pieces(size, _SEGMENT_SIZE, urgent)
        for number, piece in enumerate(pieces, 1):
            last = number == len(pieces)
            self.send(side, ACK | PSH * last | URG * (number <= urgent), payload(piece))
            if last or number % 10 == 0:
                self.send(1 - side, ACK)


def _write_tcp(tape: Tape, start: float, connection: Connection, random: Random) -> None:
    stream = _Stream(tape, start, connection, random)
    established = connection.flag not in (*UNANSWERED, services.REJ)
    if connection.flag == services.OTH:
        stream.send(_CLIENT, ACK)
    else:
        stream.send(_CLIENT, SYN)
        if established:
            stream.send(_SERVER, SYN | ACK)
            stream.send(_CLIENT, ACK)
    if established:
        stream.transfer(_CLIENT, connection.src_bytes, connection.urgent)
        stream.transfer(_SERVER, connection.dst_bytes)
    for beat in _beats(connection.duration)[1:]:
        stream.time = max(stream.time, start + beat)
        if established:
            stream.send(_CLIENT, ACK)
            if connection.flag != services.OTH:
                stream.send(_SERVER, ACK)
        else:
            stream.repeat_syn()
    for side, flags in _ENDINGS.get(connection.flag, ()):
        stream.send(side, flags)


def _write_udp(tape: Tape, start: float, connection: Connection, random: Random) -> None:
    client, server = connection.client, connection.server
    beats = len(_beats(connection.duration))
    requests = _pieces(connection.src_bytes, _DATAGRAM_SIZE, beats)
    for number, size in enumerate(requests):
        time = start + connection.duration * number / max(len(requests) - 1, 1)
        tape.udp(time, client, server, connection.src_port, connection.dst_port, connection.payload(size))
    answers = _pieces(connection.dst_bytes, _DATAGRAM_SIZE, beats) if connection.dst_bytes else []
    for number, size in enumerate(answers):
        time = start + connection.round_trip + connection.duration * number / max(len(answers) - 1, 1)
        tape.udp(time, server, client, connection.dst_port, connection.src_port, random.randbytes(size))


def _write_icmp(tape: Tape, start: float, connection: Connection, random: Random) -> None:
    client, server = connection.client, connection.server
    message_type, code = divmod(connection.dst_port, 256)
    payload = connection.payload(min(connection.src_bytes, _LARGEST_DATAGRAM - 28))
    if message_type == batch.UNREACHABLE:
        refused = Tape().udp(0, server, client, connection.src_port, random.randrange(1024, 65536), payload)
        tape.icmp(start, client, server, message_type, code, bytes(4) + refused[: max(len(payload), 28)])
        return
    tape.icmp(start, client, server, message_type, code, _echo_head(connection) + payload)
    if message_type == batch.ECHO_REQUEST and connection.answers_echo:
        tape.echo(start + connection.round_trip, server, client, connection.src_port, 1, payload, reply=True)


def _echo_head(connection: Connection) -> bytes:
    return connection.src_port.to_bytes(2, "big") + b"\0\1"


def write_connection(tape: Tape, start: float, connection: Connection, random: Random) -> None:
    (_write_tcp, _write_udp, _write_icmp)[connection.protocol](tape, start, connection, random)


def write_teardrop(tape: Tape, start: float, connection: Connection, random: Random) -> None:
    """A datagram whose last fragment lies inside its first."""
    ends = connection.client, connection.server
    payload = connection.payload(min(max(connection.src_bytes, 8), _DATAGRAM_SIZE))
    first = udp_segment(*ends, connection.src_port, connection.dst_port, payload)
    ident, inside = tape.new_datagram_id(), (len(first) - 5) // 8 * 8 - 8 * (len(first) > 24)
    tape.fragment(start, *ends, batch.UDP, ident, 0, True, first)
    tape.fragment(start + 1e-5, *ends, batch.UDP, ident, inside, False, random.randbytes(4))


def write_ping_of_death(tape: Tape, start: float, connection: Connection, random: Random) -> None:
    """An ICMP message whose last fragment ends past the largest size that IP can reassemble."""
    ends = connection.client, connection.server
    body = _echo_head(connection) + connection.payload(_LARGEST_DATAGRAM + random.randrange(8, 1000))
    tape.ip(start, *ends, batch.ICMP, icmp_segment(*ends, *divmod(connection.dst_port, 256), body))
