"""Floods of single packets, from one host, a botnet or forged addresses, and how victims answer them."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

from floodward.packets import batch
from floodward.packets.batch import ACK, FIN, PSH, RST, SYN, URG
from floodward.traffic.ordinary import REPEATED_IN_NO_STREAM, STREAM_PORTS, any_port
from floodward.traffic.payloads import JUNK, STRUCTURED, Payloads, payloads
from floodward.traffic.stage import NORMAL, UNSURE, Stage, mark
from floodward.traffic.talk import SYN_OPTIONS
from floodward.traffic.tape import Host, icmp_protocol

PORT_STATES = ("open", "closed", "filtered")
_FAST = 700.0  # packets a second, past anything that a retrying or polling device sends
_LARGER_THAN_A_FLEET = 2900


class Senders(NamedTuple):
    """Who floods. With no hosts, every packet has a new forged address."""

    hosts: list[Host]
    rate: float

    @property
    def is_crowd(self) -> bool:
        return len(self.hosts) != 1


def lone(stage: Stage, attacker: Host) -> Senders:
    return Senders([attacker], stage.rng.choice([stage.attack_rate(80, 3000), stage.between(700, 100_000)]))


def forged(stage: Stage) -> Senders:
    return Senders([], stage.rng.choice([stage.attack_rate(60, 5000), stage.between(2000, 200_000)]))


def botnet(stage: Stage) -> Senders:
    size = stage.count(10, 1000)
    slowest = max(min(3.5 * size, 400), 90)
    return Senders([stage.device() for _ in range(size)], stage.attack_rate(slowest, 30 * size))


class Proof(NamedTuple):
    """How much of a flood it takes to tell it from healthy traffic."""

    packets: float
    seconds: float = 0.0
    packets_at_once: float = 0.0  # that are enough however little time has passed


def packets_of(
    stage: Stage, senders: Senders, attack: str, proof: Proof, delay: float = 0, waits: bool = True
) -> Iterator[tuple[float, Host]]:
    """The time and sender of each packet, with the tape marked for it.

    `delay` is the wait for telling answers. A crowd `waits` for its members to show whether they are a fleet.
    """
    if senders.is_crowd and waits:
        proof = Proof(
            max(proof.packets, 170),
            max(proof.seconds, 0.6 * bool(senders.hosts)),
            proof.packets_at_once and _LARGER_THAN_A_FLEET,
        )
    count = (
        int(max(proof.packets + delay * senders.rate, proof.packets_at_once) * stage.between(1.5, 5)) + 200
    )
    count = max(count, int(min(senders.rate * (proof.seconds + 1) * 1.5, 1500)))
    most = max(senders.rate * (proof.seconds + 10), 3 * proof.packets)
    for sent, time in enumerate(
        stage.times(senders.rate, int(min(count, most, max(4500, 1.2 * proof.packets))))
    ):
        elapsed = time - stage.start
        progress = (sent - min(delay * senders.rate, sent)) / proof.packets
        if proof.seconds:
            progress = min(progress, elapsed / proof.seconds)
        if proof.packets_at_once:
            progress = max(progress, sent / proof.packets_at_once)
        stage.tape.mark = mark(attack, progress, senders.is_crowd)
        yield time, stage.rng.choice(senders.hosts) if senders.hosts else stage.outsider()


def _plain_proof(senders: Senders) -> Proof:
    return Proof(18 if senders.rate >= _FAST else 90)


def _source_ports(stage: Stage, one_flow: bool) -> Callable[[], int]:
    fixed = stage.rng.choice([20, 53, stage.port(), stage.port()])
    return (
        (lambda: fixed) if one_flow else stage.rng.choice([stage.port, lambda: stage.rng.randrange(1, 65536)])
    )


def _calm(stage: Stage, rate: float) -> list[float]:
    """Times of a slow, healthy flow that the switch is already forwarding when it turns into the flood."""
    stage.tape.mark = NORMAL
    return [stage.start - sent / rate for sent in range(int(rate * stage.between(2, 30)) + 4, 0, -1)]


def _lead_in(stage: Stage, senders: Senders) -> list[float]:
    if senders.is_crowd or senders.rate < _FAST or stage.chance(0.6):
        return []
    return _calm(stage, stage.between(1, 35))


def _lead_in_udp(
    stage: Stage, senders: Senders, victim: Host, ports: tuple[int, int], payload: Payloads
) -> None:
    is_answered = stage.chance(0.3)
    if not payload() or stage.chance(0.3):
        payload = payloads(stage.rng, stage.rng.choice(STRUCTURED), 160)
    for time in _lead_in(stage, senders):
        stage.tape.udp(time, senders.hosts[0], victim, *ports, payload())
        if is_answered and time < stage.start - 1:
            stage.tape.udp(time + 1e-3, victim, senders.hosts[0], *ports[::-1], b"ok")


def syn_flood(stage: Stage, senders: Senders, victim: Host) -> None:
    state, bare = stage.rng.choice(PORT_STATES), stage.chance(0.6)
    resets = state == "open" and stage.chance(0.7 if senders.hosts else 0.2)
    fixed_seq, payload = stage.chance(0.25), b"X" * stage.count(1, 1200) * (bare and stage.chance(0.25))
    if senders.is_crowd and not (bare or state == "open"):
        # A fleet whose server is down looks the same, until its members fail to come back for another try.
        wait_s = 2.0 if state == "filtered" else 4.5
        proof = Proof(10 * len(senders.hosts), 0.6) if senders.hosts else Proof(120, wait_s, 300)
        senders = senders._replace(rate=max(senders.rate, 5 * len(senders.hosts)))
    elif resets or payload or (state == "closed" and bare):
        proof = Proof(_plain_proof(senders).packets * (1 if bare else 2), 0, 300)
    else:
        proof = Proof(70, 0.6, 220) if bare else Proof(170, 0 if state == "closed" else 0.6, 260)
    port, source_port = any_port(stage), _source_ports(stage, stage.chance(0.2))
    for time, sender in packets_of(stage, senders, "syn-flood", proof, 0 if payload else stage.round_trip):
        seq, ports = 0 if fixed_seq else stage.rng.getrandbits(32), (source_port(), port)
        stage.tape.tcp(time, sender, victim, *ports, SYN, seq, 0, payload, b"" if bare else SYN_OPTIONS)
        stage.tape.mark = NORMAL
        if state != "filtered" and not stage.chance(stage.loss):
            time += stage.delay()
            flags = SYN | ACK if state == "open" else RST | ACK
            stage.tape.tcp(time, victim, sender, *ports[::-1], flags, stage.rng.getrandbits(32), seq + 1)
            if resets:
                stage.tape.mark = UNSURE
                stage.tape.tcp(time + 2e-5, sender, victim, *ports, RST, seq + 1)


def stray_flood(stage: Stage, senders: Senders, victim: Host) -> None:
    """TCP segments that belong to no connection."""
    flags = stage.rng.choice(
        [ACK, ACK, ACK | PSH, FIN | ACK, RST, RST, RST | ACK, SYN | ACK, FIN, FIN | PSH | URG]
    )
    is_answered, one_flow = not flags & RST and stage.chance(0.7), stage.chance(0.3)
    proof = Proof(50, 0, 150) if is_answered else Proof(150, 0.6 * senders.is_crowd, 300)
    port, source_port, fixed_numbers = any_port(stage), _source_ports(stage, one_flow), stage.chance(0.3)
    if one_flow and not is_answered and not senders.is_crowd:
        proof = Proof(240 if fixed_numbers else 50)
    payload = stage.rng.randbytes(stage.count(1, 1200)) * stage.chance(0.3)
    attack = "rst-flood" if flags & RST else "syn-flood" if flags & SYN else "ack-flood"
    for time, sender in packets_of(stage, senders, attack, proof, stage.round_trip * is_answered):
        seq, ack = (0, 0) if fixed_numbers else (stage.rng.getrandbits(32), stage.rng.getrandbits(32))
        ports = (source_port(), port)
        stage.tape.tcp(time, sender, victim, *ports, flags, seq, ack, payload)
        if is_answered:
            stage.tape.mark = NORMAL
            stage.tape.tcp(time + stage.delay(), victim, sender, *ports[::-1], RST, ack)


def udp_flood(stage: Stage, senders: Senders, victim: Host) -> None:
    state, style = stage.rng.choice(PORT_STATES), stage.rng.choice(JUNK)
    size = 0 if style == "empty" else stage.rng.choice([stage.count(1, 800), stage.rng.randint(1, 1440)])
    port = stage.rng.choice([0, 7, 53, 53, 80, 123, *STREAM_PORTS[1:6]])
    one_flow = stage.chance(0.55)
    if not (port or size):
        port = 9  # empty datagrams to port after port are a scan
    proof, delay = _plain_proof(senders), 0.0
    if one_flow and size and port > 1024 and not senders.is_crowd:
        # One flow to a high port is a stream, unless it is refused or is faster than a stream of its kind.
        if state == "closed":
            delay = stage.round_trip * (size >= 900 or senders.rate < _FAST)
        elif size < 900:
            senders, proof = senders._replace(rate=max(senders.rate, stage.between(_FAST, 5000))), Proof(24)
        else:
            senders, proof = senders._replace(rate=max(senders.rate, stage.between(8000, 50_000))), Proof(150)
    elif size and not one_flow and not senders.is_crowd:
        proof = Proof(24 if senders.rate >= _FAST else 90, 0 if senders.rate >= _FAST else 0.4)
    elif size and senders.is_crowd and state != "closed":
        proof = Proof(120, 0.6, 300)
    if port and not senders.is_crowd and stage.chance(0.1):
        # A victim's own call to a group must not shield a flood at the port that it called from.
        stage.tape.mark = NORMAL
        stage.tape.udp(stage.start, victim, stage.group(), port, port, b"anyone there?")
        senders, proof = senders._replace(rate=max(senders.rate, _FAST)), Proof(max(proof.packets, 150))
    payload, source_port = payloads(stage.rng, style, size), _source_ports(stage, one_flow)
    if one_flow and port:
        _lead_in_udp(stage, senders, victim, (source_port(), port), payload)
    refuses_all, echoes = stage.chance(0.3), state == "open" and not size and stage.chance(0.3)
    for sent, (time, sender) in enumerate(packets_of(stage, senders, "udp-flood", proof, delay)):
        ports = (source_port(), port or stage.rng.randrange(1, 65536))
        packet = stage.tape.udp(time, sender, victim, *ports, payload())
        stage.tape.mark = NORMAL
        if state == "closed" and (sent < 6 or refuses_all or senders.is_crowd):
            stage.tape.port_unreachable(time + stage.delay(), victim, sender, packet)
        elif echoes:
            stage.tape.udp(time + stage.delay(), victim, sender, *ports[::-1], b"")


def turned_stream(stage: Stage, senders: Senders, victim: Host) -> None:
    """A flood of junk to a port where streams go. It may have been a slow stream, until a pause."""
    if senders.is_crowd:
        udp_flood(stage, senders, victim)
        return
    size, ports = stage.count(8, 1440), (stage.port(), stage.rng.choice(STREAM_PORTS))
    payload, rate = payloads(stage.rng, stage.rng.choice(["constant", "random"]), size), stage.between(2, 40)
    slowest, needed = (_FAST, 24) if size < 900 else (8000, 150)
    senders, owed = senders._replace(rate=stage.between(slowest, 300_000)), 0.0
    if stage.chance(0.6):
        pause = stage.between(0.001, 3)
        owed = rate * pause
        for time in _calm(stage, rate):
            stage.tape.udp(time - pause, senders.hosts[0], victim, *ports, payload())
    for time, sender in packets_of(stage, senders, "udp-flood", Proof(needed), delay=owed / senders.rate):
        stage.tape.udp(time, sender, victim, *ports, payload())


def repeated_datagram(stage: Stage, senders: Senders, victim: Host) -> None:
    """One flow to a port where streams go too, which takes it all in silence."""
    payload = payloads(stage.rng, "constant", stage.rng.choice(REPEATED_IN_NO_STREAM))
    ports = stage.port(), stage.rng.choice(STREAM_PORTS)
    for time, sender in packets_of(stage, senders, "udp-flood", _plain_proof(senders)):
        stage.tape.udp(time, sender, victim, *ports, payload())


def numbered_udp_flood(stage: Stage, senders: Senders, victim: Host) -> None:
    """Small datagrams with a counter, like telemetry, but refused or unanswered and too fast for a sensor."""
    is_refused, one_flow = stage.chance(0.5), stage.chance(0.6)
    slowest = 300 if is_refused else 7000 if one_flow else _FAST
    senders = senders._replace(rate=max(senders.rate, stage.between(slowest, 5 * slowest)))
    proof = Proof(24 if is_refused and one_flow else 130 if one_flow else 250)
    if senders.is_crowd:
        # A fleet of sensors reports just so, and goes on when its collector is down.
        senders, proof = senders._replace(hosts=[]), Proof(2 * _LARGER_THAN_A_FLEET)
    payload = payloads(stage.rng, stage.rng.choice(["counter", "text"]), stage.count(8, 140))
    port, source_port = stage.rng.choice([7, 9, 80, *STREAM_PORTS[1:]]), _source_ports(stage, one_flow)
    if one_flow and senders.rate > 10_000:
        _lead_in_udp(stage, senders, victim, (source_port(), port), payload)
    for sent, (time, sender) in enumerate(
        packets_of(stage, senders, "udp-flood", proof, stage.round_trip * is_refused)
    ):
        packet = stage.tape.udp(time, sender, victim, source_port(), port, payload())
        if is_refused and sent < 6:
            stage.tape.mark = NORMAL
            stage.tape.port_unreachable(time + stage.delay(), victim, sender, packet)


def broadcast_flood(stage: Stage, senders: Senders, _victim: Host) -> None:
    group, port = stage.group(), stage.rng.choice([67, 80, 137, 1900, 5353, 9999])
    payload = payloads(stage.rng, stage.rng.choice(JUNK), stage.count(1, 800))
    source_port, senders = (
        _source_ports(stage, stage.chance(0.5)),
        senders._replace(rate=max(senders.rate, _FAST)),
    )
    for time, sender in packets_of(stage, senders, "udp-flood", Proof(400)):
        stage.tape.udp(time, sender, group, source_port(), port, payload())


def icmp_flood(stage: Stage, senders: Senders, victim: Host) -> None:
    style = stage.rng.choice([*JUNK] + ["counter"] * (2 if not senders.is_crowd or senders.rate > 600 else 0))
    payload = payloads(stage.rng, style, stage.rng.choice([56, stage.count(8, 1400)]))
    ident, is_answered = stage.rng.choice([0, stage.port(), stage.port()]), stage.chance(0.75)
    # An error about nothing, a timestamp request, or replies that nobody asked for.
    other_type = stage.rng.choice([0, 3, 13]) if not stage.ipv6 and stage.chance(0.2) else None
    attack = "smurf" if other_type == 0 else "icmp-flood"
    for number, time in enumerate(_lead_in(stage, senders)):
        message = (ident or 1, number, payload())
        stage.tape.echo(time, senders.hosts[0], victim, *message)
        stage.tape.echo(time + 1e-3, victim, senders.hosts[0], *message, reply=True)
    for number, (time, sender) in enumerate(packets_of(stage, senders, attack, _plain_proof(senders))):
        message = (ident or stage.port(), number, payload())
        if other_type:
            stage.tape.icmp(time, sender, victim, other_type, 3 * (other_type == 3), bytes(4) + message[2])
            continue
        stage.tape.echo(time, sender, victim, *message, reply=other_type == 0)
        if is_answered and other_type is None:
            stage.tape.mark = NORMAL
            stage.tape.echo(time + stage.delay(), victim, sender, *message, reply=True)


def fragment_flood(stage: Stage, senders: Senders, victim: Host) -> None:
    """Pieces of datagrams that never become whole, or large junk in many pieces."""
    protocol = stage.rng.choice([batch.UDP, batch.UDP, batch.TCP, icmp_protocol(victim)])
    body = stage.rng.randbytes(8 * stage.count(1, 180) + stage.rng.choice([0, 0, 0, 2, 4]))
    pieces = stage.rng.choice(["first", "later", "any", "all"])
    if protocol == batch.TCP and pieces == "all":
        pieces = "first"
    if protocol == icmp_protocol(victim):
        body = bytes([batch.ECHO_REQUEST6 if stage.ipv6 else batch.ECHO_REQUEST, 0]) + body[2:]
    large = bytes(stage.count(1600, 6000))
    if pieces == "all":
        senders = senders._replace(rate=max(senders.rate / 3, 30 if len(large) > 3000 else 50))
    for time, sender in packets_of(
        stage, senders, "fragment-flood", Proof(_plain_proof(senders).packets * 1.5)
    ):
        if pieces == "all" and protocol == batch.UDP:
            stage.tape.udp(time, sender, victim, stage.port(), 53, large)
        elif pieces == "all":
            stage.tape.echo(time, sender, victim, 1, 1, large)
        else:
            start = 0 if pieces == "first" else 8 * stage.rng.randrange(1, 7000)
            more = pieces != "any" or stage.chance(0.5)
            stage.tape.fragment(
                time, sender, victim, protocol, stage.tape.new_datagram_id(), start, more, body
            )


def reflection(stage: Stage, victim: Host) -> None:
    """Answers that the victim never asked for. Port 80 stands for SYN-ACKs, and 1 for a smurf's echoes."""
    port = stage.rng.choice([1, 1, 80, 80, 19, 53, 53, 123, 161, 389, 1900, 11211])
    hosts = [stage.outsider() for _ in range(stage.count(12, 5000))]
    senders = Senders(hosts, stage.between(60, min(40 * len(hosts), 30_000)))
    size = stage.count(60, 4000 if port in (53, 389) else 1400)
    payload = payloads(stage.rng, stage.rng.choice(["query", "constant", "text", "random"]), size)
    victim_port, is_answered = stage.rng.choice([0, 80, stage.port()]), stage.chance(0.5)
    attack = {1: "smurf", 80: "syn-flood"}.get(port, "udp-flood")
    for sent, (time, sender) in enumerate(packets_of(stage, senders, attack, Proof(120), waits=False)):
        ports = (port, victim_port or stage.rng.randrange(1024, 65536))
        if port == 1:
            stage.tape.echo(time, sender, victim, 7, sent, payload(), reply=True)
        elif port == 80:
            seq = stage.rng.getrandbits(32)
            stage.tape.tcp(time, sender, victim, *ports, SYN | ACK, seq, seq, b"", SYN_OPTIONS)
            stage.tape.mark = NORMAL
            if is_answered:
                stage.tape.tcp(time + 1e-4, victim, sender, *ports[::-1], RST, seq)
        else:
            packet = stage.tape.udp(time, sender, victim, *ports, payload())
            stage.tape.mark = NORMAL
            if is_answered:
                stage.tape.port_unreachable(time + 1e-4, victim, sender, packet)


FLOODS: tuple[Callable[[Stage, Senders, Host], None], ...] = (
    numbered_udp_flood,
    repeated_datagram,
    *[stray_flood] * 3,
    *[syn_flood] * 4,
    *[udp_flood] * 5,
    turned_stream,
    *[icmp_flood, fragment_flood] * 2,
    broadcast_flood,
)
