"""Attacks that are more than a stream of packets: scans, floods of requests, and broken packets."""

import math
from collections.abc import Callable

from floodward.flows import events
from floodward.packets import batch
from floodward.packets.batch import ACK, FIN, PSH, RST, SYN, URG
from floodward.traffic.ordinary import BROKER_PORTS, OTHER_PORTS, WEB_PORTS, any_port, is_bare
from floodward.traffic.stage import NORMAL, UNSURE, Stage, mark
from floodward.traffic.talk import CLIENT, SERVER, SYN_OPTIONS, Talk
from floodward.traffic.tape import Host, icmp_protocol, udp_segment

_PROBE_FLAGS = {"syn": SYN, "ack": ACK, "fin": FIN, "null": 0, "xmas": FIN | PSH | URG}
SCAN_KINDS = ("syn", "syn", "connect", "udp", "udp", "ack", "fin", "null", "xmas")
SWEEP_KINDS = ("resolve", "resolve", "echo", "echo", "syn", "connect", "ack", "udp", "udp", "udp")
_SHORTEST = 4  # bytes in a request. As short as a sensor's, or shortness would be learnt as innocence


class _Scanner:
    def __init__(self, stage: Stage, attacker: Host, kind: str) -> None:
        self._stage, self._attacker, self._kind = stage, attacker, kind
        self._port = stage.rng.choice([0, stage.port()])
        self._options = stage.rng.choice([b"", SYN_OPTIONS]) if kind == "syn" else b""
        self.payload = stage.rng.choice([b"", stage.rng.randbytes(stage.count(8, 300))])

    def probe(self, time: float, target: Host, port: int, state: str, frame_mark: int) -> None:
        stage, tape, attacker = self._stage, self._stage.tape, self._attacker
        ports, later = (self._port or stage.port(), port), time + stage.delay()
        if self._kind == "connect":
            talk = Talk(stage, attacker, target, port, time)
            talk.mark = frame_mark
            {"open": talk.connect, "closed": talk.refused, "filtered": talk.knock}[state]()
            return
        tape.mark = frame_mark
        if self._kind == "resolve":
            tape.resolve(time, attacker, target)
        elif self._kind == "echo":
            tape.echo(time, attacker, target, ports[0], 0, self.payload)
        elif self._kind == "udp":
            packet = tape.udp(time, attacker, target, *ports, self.payload)
        else:
            tape.tcp(time, attacker, target, *ports, _PROBE_FLAGS[self._kind], 1, 0, b"", self._options)
        tape.mark = NORMAL
        if state == "filtered":
            return
        if self._kind == "resolve":
            tape.resolve(later, target, attacker, reply=True)
        elif self._kind == "echo":
            tape.echo(later, target, attacker, ports[0], 0, self.payload, reply=True)
        elif self._kind == "udp":
            tape.port_unreachable(later, target, attacker, packet)
        elif self._kind == "syn" and state == "open":
            tape.tcp(later, target, attacker, *ports[::-1], SYN | ACK, 9, 2)
            tape.tcp(later + 2e-5, attacker, target, *ports, RST, 2)
        else:
            tape.tcp(later, target, attacker, *ports[::-1], RST | ACK, 0, 2)


def port_scan(stage: Stage, attacker: Host, victim: Host) -> None:
    kind = stage.rng.choice(SCAN_KINDS)
    scanner = _Scanner(stage, attacker, kind)
    targets = [victim, *(stage.device() for _ in range(stage.rng.choice([0, 0, 0, 2])))]
    needed = (60 if kind == "udp" and scanner.payload else 24) * len(targets)
    ports = list(range(1, stage.rng.choice([1025, 1025, 65536])))
    ports = ports[:1000] if stage.chance(0.4) else stage.rng.sample(ports, 1000)
    usual_state = stage.rng.choice(["closed", "closed", "filtered"])
    rate = stage.between(needed / 12, 30_000)
    for sent, time in enumerate(stage.times(rate, stage.count(2 * needed + 60, 1000))):
        state = "open" if stage.chance(0.02) else usual_state
        target, port = targets[sent % len(targets)], ports[sent // len(targets)]
        scanner.probe(time, target, port, state, mark("port-scan", sent / needed))


def host_sweep(stage: Stage, attacker: Host, _victim: Host) -> None:
    kind = stage.rng.choice(SWEEP_KINDS)
    scanner = _Scanner(stage, attacker, kind)
    ports = stage.rng.sample([22, 23, 53, 80, 123, 161, 443, 445, 1900, 2323, 5683, 40125], stage.count(1, 6))
    # A resolver or a browser also has many first packets in flight, until their answers are due.
    has_lookalikes = kind in ("syn", "connect") or (kind == "udp" and bool(scanner.payload))
    wait_s, at_once = (0.6, 300) if has_lookalikes else (0.05, 120)
    needed = 36
    if kind not in ("resolve", "echo") and stage.chance(0.1):
        # A new port for every host is how a peer-to-peer program starts, too.
        ports = list(range(1, 65536))
        if has_lookalikes:
            needed = at_once = 400
    alive, tries = stage.rng.choice([0, 0.02, 0.1, 0.3]), stage.rng.choice([1, 1, 2, 3])
    live_state, pause = stage.rng.choice(["open", "closed"]), stage.between(0.1, 2)
    for sent, time in enumerate(
        stage.times(
            stage.rng.choice([stage.between(2.5, 50), stage.between(2.5, 40_000)]),
            stage.count(200, 600) + needed,
        )
    ):
        target, state = stage.device(), live_state if stage.chance(alive) else "filtered"
        port = stage.rng.choice(ports)
        for attempt in range(tries if state == "filtered" else 1):
            later = time + attempt * pause
            progress = max(min(sent * (1 - alive) / needed, (later - stage.start) / wait_s), sent / at_once)
            frame_mark = mark("host-sweep", progress)
            scanner.probe(later, target, port, state, UNSURE if attempt and progress < 1 else frame_mark)


def connection_flood(stage: Stage, attacker: Host, victim: Host) -> None:
    """A whole connection for every request, or for nothing at all."""
    port = stage.rng.choice(WEB_PORTS * 2 + BROKER_PORTS + OTHER_PORTS[:3])
    slowest, needed = (400, 900) if port in OTHER_PORTS else (70, 300)
    attack = "http-flood" if port in WEB_PORTS else "mqtt-flood" if port in BROKER_PORTS else "syn-flood"
    bare, asks = is_bare(stage), port not in OTHER_PORTS and stage.chance(0.8)
    for sent, time in enumerate(stage.times(stage.attack_rate(slowest, 5000), needed + 500)):
        talk = Talk(stage, attacker, victim, port, time, bare)
        # Until the first answers are back, these are only SYNs, like a SYN flood's.
        is_early = sent >= needed and time - stage.start < 2 * stage.round_trip
        talk.mark = UNSURE if is_early else mark(attack, sent / needed)
        talk.connect()
        if asks:
            talk.ask(stage.count(_SHORTEST, 500), stage.count(4, 1400))
        talk.mark = UNSURE
        talk.close()


def request_flood(stage: Stage, attacker: Host, victim: Host) -> None:
    """Requests or publications as fast as they go, on a few connections."""
    port = stage.rng.choice(WEB_PORTS + BROKER_PORTS)
    is_web = port in WEB_PORTS
    links, size = stage.count(1, 60), stage.count(_SHORTEST, 700 if is_web else 3000)
    repeats = stage.chance(0.5)
    # A fast sensor also publishes a few hundred small readings a second, but each is new.
    is_like_a_sensor = not repeats and links < 8 and size < 700
    rate = stage.attack_rate(80 if is_web else 800 if is_like_a_sensor else 260, 20_000)
    answer_size = stage.count(100, 1400) if is_web else stage.rng.choice([0, 4])
    if size > 1000:
        links += 3  # on one connection, large messages are an upload
    needed_s, shown = (400 if is_web else 550) / rate, min(rate, 500) / links
    for _ in range(links):
        talk = Talk(stage, attacker, victim, port, stage.start, is_bare(stage))
        talk.connect()
        talk.ask(size, answer_size or 4)
        begun, talk.repeats_itself = talk.time, repeats
        for share in (0.25, 0.75, 1.0):
            talk.mark = mark("http-flood" if is_web else "mqtt-flood", share)
            seconds = needed_s / 2 if share < 1 else 2 * needed_s + 1
            talk.time = max(talk.time, begun + needed_s * (share - 0.25 if share < 1 else 1))
            talk.stream(stage.times(shown, int(seconds * shown) + 1), rate / links, CLIENT, size, answer_size)


def slow_attack(stage: Stage, attacker: Host, victim: Host) -> None:
    """Connections held open: by a request that never ends, in silence, or after the server's first answer."""
    manner = stage.rng.choice(["trickle", "trickle", "silent", "answered"])
    port = stage.rng.choice(WEB_PORTS + BROKER_PORTS + (() if manner == "trickle" else (22, 502)))
    needed = 280 if manner == "answered" and port not in BROKER_PORTS else 150
    connections = stage.count(45 if manner == "trickle" else needed + 80, 1000)
    pause, bare = stage.between(1, 15), is_bare(stage)
    rate = stage.between(needed / 16, 3000)
    for sent, time in enumerate(stage.times(rate, connections)):
        talk = Talk(stage, attacker, victim, port, time, bare)
        fade_s = events.FADE_S[events.LONG]
        still_open = rate * fade_s * -math.expm1(-sent / rate / fade_s)
        opening_mark = mark("slow-attack", still_open / needed)
        # Until the first answers are back, these are only SYNs, like a page load's or a SYN flood's.
        is_early = still_open - rate * stage.round_trip < needed and opening_mark != NORMAL
        talk.mark = UNSURE if is_early else opening_mark
        talk.connect()
        talk.mark = opening_mark
        if manner != "silent":
            talk.send(CLIENT, stage.count(_SHORTEST, 400))
        if manner == "answered":
            talk.send(SERVER, 4)
        for turn in range(min(int(20 / pause) + 1, 3000 // connections) * (manner == "trickle")):
            talk.time += pause
            talk.mark = mark(
                "slow-attack",
                max((turn * connections + sent) / 15, 0.5) if turn * pause + pause > 1.5 else 0.5,
            )
            talk.send(CLIENT, stage.count(2, 60))
            talk.segment(SERVER, ACK)


def land(stage: Stage, attacker: Host, victim: Host) -> None:
    port, over_udp = any_port(stage), stage.chance(0.15)
    sender = Host(victim.ip, attacker.mac)
    stage.tape.mark = mark("land")
    for time in stage.times(stage.between(0.2, 5000), stage.count(3, 200)):
        if over_udp:
            stage.tape.udp(time, sender, victim, 7, 7, b"loop")
        else:
            stage.tape.tcp(time, sender, victim, port, port, SYN, stage.rng.getrandbits(32))


def smurf(stage: Stage, attacker: Host, victim: Host) -> None:
    """Echo requests to everyone in the victim's name."""
    group, payload = stage.group(), bytes(stage.rng.choice([0, 56, 1024]))
    answering = [stage.device() for _ in range(stage.count(1, 30) * stage.chance(0.6))]
    for sent, time in enumerate(stage.times(stage.between(15, 3000), 2000 // (len(answering) + 4))):
        stage.tape.mark = mark("smurf", sent / 20)
        stage.tape.echo(time, Host(victim.ip, attacker.mac), group, 1, sent, payload)
        stage.tape.mark = UNSURE
        for device in answering:
            stage.tape.echo(time + stage.delay(), device, victim, 1, sent, payload, reply=True)


def teardrop(stage: Stage, attacker: Host, victim: Host) -> None:
    first = udp_segment(
        attacker, victim, stage.port(), stage.count(1, 65535), bytes(stage.rng.choice([28, 32, 792]))
    )
    start, second = 8 * stage.rng.randint(1, 3), bytes(stage.rng.choice([4, 8, 116, 800]))
    for time in stage.times(stage.between(0.2, 2000), stage.count(3, 200)):
        ident = stage.tape.new_datagram_id()
        stage.tape.mark = UNSURE
        stage.tape.fragment(time, attacker, victim, batch.UDP, ident, 0, True, first)
        stage.tape.mark = mark("teardrop")
        stage.tape.fragment(time + 1e-6, attacker, victim, batch.UDP, ident, start, False, second)


def ping_of_death(stage: Stage, attacker: Host, victim: Host) -> None:
    protocol, piece = icmp_protocol(victim), 8 * stage.rng.choice([100, 150, 181])
    echo = bytes([batch.ECHO_REQUEST6 if stage.ipv6 else batch.ECHO_REQUEST]) + bytes(piece - 1)
    starts = range(0, 65536, piece)[stage.rng.choice([0, 0, -1]) :]
    for time in stage.times(stage.between(0.2, 50), stage.count(2, 40)):
        ident = stage.tape.new_datagram_id()
        for start in starts:
            more = start + piece < 65536
            stage.tape.mark = UNSURE if more else mark("ping-of-death")
            stage.tape.fragment(time + start * 1e-9, attacker, victim, protocol, ident, start, more, echo)


ATTACKS_BY_ONE: tuple[Callable[[Stage, Host, Host], None], ...] = (
    *[port_scan] * 5, *[host_sweep] * 8, connection_flood, request_flood,
    request_flood, slow_attack, slow_attack, land, smurf, teardrop, ping_of_death,
)  # fmt: skip
