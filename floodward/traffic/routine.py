"""The little that any device does all day. It says nothing about whatever else the device is up to."""

from collections.abc import Callable

from floodward.traffic.ordinary import STREAM_PORTS, any_port, is_bare
from floodward.traffic.payloads import STRUCTURED, payloads
from floodward.traffic.stage import Stage
from floodward.traffic.talk import Talk
from floodward.traffic.tape import Host

_STREAMED = 1000  # packets

Chore = Callable[[Stage, Host, Host, int, list[float]], None]


def _datagrams(stage: Stage, device: Host, peer: Host, port: int, times: list[float]) -> None:
    """Look-ups, or reports that get no answer."""
    port = port or stage.rng.choice([53, 53, 123, 514, stage.rng.choice(STREAM_PORTS)])
    payload = payloads(stage.rng, stage.rng.choice([*STRUCTURED, "query", "random"]), stage.count(12, 300))
    fixed_port, is_answered = stage.rng.choice([0, stage.port()]), stage.chance(0.6)
    for time in times:
        own_port = fixed_port or stage.port()
        stage.tape.udp(time, device, peer, own_port, port, payload())
        if is_answered:
            stage.tape.udp(time + stage.delay(), peer, device, port, own_port, payload())


def _announcements(stage: Stage, device: Host, _peer: Host, port: int, times: list[float]) -> None:
    group, port = stage.group(), port or stage.rng.choice([1900, 5353])
    own_port, text = stage.rng.choice([port, stage.port()]), stage.rng.randbytes(stage.count(20, 300))
    for time in times:
        stage.tape.udp(time, device, group, own_port, port, text)


def _requests(stage: Stage, device: Host, peer: Host, port: int, times: list[float]) -> None:
    """On one connection, or each on its own."""
    port, bare, stays_open = port or any_port(stage), is_bare(stage), stage.chance(0.5)
    for visit in [times] if stays_open else [[time] for time in times]:
        talk = Talk(stage, device, peer, port, visit[0], bare)
        talk.connect()
        for time in visit:
            talk.time = max(talk.time, time)
            talk.ask(stage.count(10, 500), stage.count(4, 1400))
        if not stays_open:
            talk.close()


def _pings(stage: Stage, device: Host, peer: Host, _port: int, times: list[float]) -> None:
    ident, payload = stage.port(), payloads(stage.rng, "counter", 56)
    for number, time in enumerate(times):
        message = (ident, number, payload())
        stage.tape.echo(time, device, peer, *message)
        stage.tape.echo(time + stage.delay(), peer, device, *message, reply=True)


_CHORES: tuple[Chore, ...] = (
    _datagrams,
    _datagrams,
    _datagrams,
    _announcements,
    _requests,
    _requests,
    _pings,
)


def routine(stage: Stage, device: Host, server: Host, port: int, around: float) -> None:
    """A few chores before and after a moment, some of them with the same server or the same port."""
    for _ in range(stage.count(1, 6)):
        peer = stage.rng.choice([server, server, stage.device(), stage.outsider()])
        count, gap = stage.count(1, 60), stage.between(0.3, 10)
        first = around - stage.between(0.001, 3) - gap * (count - 1) * stage.rng.uniform(0.5, 1)
        times = [first + gap * number for number in range(count)]
        if peer is server or stage.chance(0.3):
            stage.tape.resolve(first - 1e-3, device, peer)
            stage.tape.resolve(first - 5e-4, peer, device, reply=True)
        stage.rng.choice(_CHORES)(stage, device, peer, port * stage.chance(0.3), times)
    if stage.chance(0.12):
        _stream(stage, device, stage.rng.choice([server, stage.device()]), around)
    if stage.chance(0.25):
        _round(stage, device, around)


def _round(stage: Stage, device: Host, around: float) -> None:
    """A hub asks each of its devices, and all of them answer."""
    ask, port = stage.rng.choice([_requests, _requests, _pings]), any_port(stage)
    stage.start = around + stage.rng.choice([-stage.between(0.1, 10), stage.between(0.01, 2)])
    for time in stage.times(stage.between(20, 2000), stage.count(10, 120)):
        ask(stage, device, stage.device(), port, [time])


def _stream(stage: Stage, device: Host, peer: Host, around: float) -> None:
    """A camera goes on streaming, whatever else it does."""
    rate, ports = stage.between(20, 1000), (stage.port(), stage.rng.choice(STREAM_PORTS))
    payload = payloads(stage.rng, stage.rng.choice([*STRUCTURED, "rtp"]), stage.count(100, 1400))
    stage.start = around - _STREAMED / rate * stage.rng.uniform(0.2, 0.7)
    for time in stage.times(rate, _STREAMED):
        stage.tape.udp(time, device, peer, *ports, payload())
