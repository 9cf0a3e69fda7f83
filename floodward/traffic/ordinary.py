"""Healthy traffic between a client and a server, most of it chosen because it resembles an attack.

What a caller leaves out is drawn from a wide range. These ranges, and those of the attacks, set where the
model draws its lines.
"""

from collections.abc import Callable

from floodward.packets.batch import ACK, FIN, RST, SYN
from floodward.traffic.payloads import STRUCTURED, payloads
from floodward.traffic.stage import NORMAL, Stage
from floodward.traffic.talk import CLIENT, SEGMENT_SIZE, SERVER, Talk
from floodward.traffic.tape import Host

WEB_PORTS = (80, 80, 443, 8080)
BROKER_PORTS = (1883, 1883, 8883)
OTHER_PORTS = (21, 22, 23, 102, 445, 502, 554, 4840, 5001, 5201, 9100, 20000, 44818)
STREAM_PORTS = (443, 1234, 4500, 5000, 5004, 5201, 5683, 9999, 16384, 51820)
# Sizes of one datagram sent over and over: too large for silence or a reading, too small for a blank picture.
REPEATED_IN_NO_STREAM = range(350, 900)
_WITH_HEADER, _HEADERLESS = (*STRUCTURED, "rtp"), ("constant", "random")


def any_port(stage: Stage) -> int:
    return stage.rng.choice(stage.rng.choice([WEB_PORTS, BROKER_PORTS, OTHER_PORTS]))


def is_bare(stage: Stage) -> bool:
    """Emulators and hand-made captures often leave TCP options out."""
    return stage.chance(0.3)


def _packets(stage: Stage, rate: float, most: int) -> int:
    return min(int(rate * stage.between(2, 60)) + 5, most)


def bulk_transfer(stage: Stage, client: Host, server: Host) -> None:
    streams = stage.rng.choice([1, stage.count(1, 32), stage.count(1, 32)])
    rate = stage.between(1e6, 2e9) / 8 / SEGMENT_SIZE / streams
    side = stage.rng.choice([CLIENT, SERVER])
    port = stage.rng.choice(WEB_PORTS + OTHER_PORTS + BROKER_PORTS * 5 * (side == SERVER or streams == 1))
    bare, repeats = is_bare(stage), stage.chance(0.4)
    shown, length = min(rate, stage.between(300, 3000) / streams), stage.rng.choice([600, 2500])
    for _ in range(streams):
        talk = Talk(stage, client, server, port, stage.start + stage.rng.random() * 0.002, bare)
        talk.connect()
        if stage.chance(0.6):
            talk.ask(stage.count(30, 600), 100)
        talk.repeats_itself = repeats
        talk.stream(stage.times(shown, length // streams), rate, side, SEGMENT_SIZE)
        if stage.chance(0.3):
            # A lost segment draws a run of identical ACKs.
            for _ in range(stage.count(3, 150) // streams):
                talk.segment(side, ACK, bytes(SEGMENT_SIZE))
                talk.skip(side, -SEGMENT_SIZE)
                talk.segment(1 - side, ACK)
        talk.close()


def upload(stage: Stage, client: Host, server: Host) -> None:
    """A picture or a log, in one request or one message."""
    port, rate = stage.rng.choice(WEB_PORTS + BROKER_PORTS * 2), stage.between(200, 100_000)
    talk = Talk(stage, client, server, port, stage.start, is_bare(stage))
    talk.connect()
    if stage.chance(0.5):
        talk.ask(stage.count(30, 600), 4)
    talk.repeats_itself = stage.chance(0.3)
    talk.stream(stage.times(min(rate, 400), 900), rate, CLIENT, stage.rng.randint(1200, SEGMENT_SIZE))


def page_load(stage: Stage, client: Host, server: Host) -> None:
    connections = stage.rng.randint(6, 130)
    servers = [server, *(stage.outsider() for _ in range(stage.count(1, 70) * stage.chance(0.4)))]
    port, bare = stage.rng.choice((*WEB_PORTS, 5001)), is_bare(stage)
    thinking, idle_share = stage.between(0.0001, 1), stage.rng.choice([0, 0, 0.1, 1])
    loads = 1 if idle_share == 1 else stage.count(1, 4)
    pause = stage.between(4, 20)
    for load in range(loads):
        for time in stage.times(stage.between(50, 100_000), connections):
            talk = Talk(stage, client, stage.rng.choice(servers), port, time + load * pause, bare)
            talk.connect()
            for _ in range(0 if stage.chance(idle_share) else stage.count(1, 3)):
                talk.send(CLIENT, stage.count(60, 900))
                talk.time += thinking * stage.rng.random()
                talk.send(SERVER, stage.count(100, 4000))
                talk.segment(CLIENT, ACK)
            talk.time += stage.between(0.001, 30 if loads == 1 else pause)
            talk.close()


def polling(stage: Stage, client: Host, server: Host, rate: float = 0) -> None:
    """Requests or readings, one after another, on connections that stay open."""
    port = any_port(stage)
    links, size, repeats = stage.count(1, 8), stage.count(8, 500), stage.chance(0.3)
    to_broker = 150 if repeats or links > 3 else 400
    rate = rate or stage.rate(1, 50 if port in WEB_PORTS else to_broker if port in BROKER_PORTS else 5000)
    answer_size = stage.rng.choice([0, stage.count(4, 1400)])
    for _ in range(links):
        talk = Talk(stage, client, server, port, stage.start, is_bare(stage))
        talk.connect()
        if stage.chance(0.7):
            talk.ask(30, 4)
        talk.repeats_itself = repeats
        if stage.chance(0.2):
            # Readings that were stored while the server was away.
            backlog = stage.between(500, 20_000)
            talk.stream(stage.times(backlog, 350 // links), backlog, CLIENT, size, answer_size)
        shown = min(rate, 300) / links
        talk.stream(
            stage.times(shown, _packets(stage, shown, 3000 // links)), rate / links, CLIENT, size, answer_size
        )


def short_connections(stage: Stage, client: Host, server: Host, rate: float = 0, port: int = 0) -> None:
    """A connection for every poll, every upload or every file."""
    port = port or any_port(stage)
    is_brief = not rate and stage.chance(0.25)
    rate = rate or stage.rate(0.5, 3000 if is_brief else 150 if port in OTHER_PORTS else 35)
    bare, is_check, passive_ftp = is_bare(stage), stage.chance(0.2), rate < 30 and stage.chance(0.15)
    burst = stage.count(20, 110 if port in BROKER_PORTS else 220)
    for time in stage.times(rate, burst if is_brief else _packets(stage, rate, 1200)):
        talk = Talk(
            stage, client, server, stage.rng.randrange(1024, 65536) if passive_ftp else port, time, bare
        )
        talk.connect()
        if not is_check:
            talk.ask(stage.count(10, 500), stage.count(4, 1400))
        talk.close()


def dead_server(stage: Stage, client: Host, server: Host) -> None:
    is_page_load = stage.chance(0.25)
    rate = stage.between(100, 50_000) if is_page_load else stage.rate(0.3, 35)
    ports = [any_port(stage) for _ in range(stage.count(1, 4))]
    outcome = stage.rng.choice(
        ["refused", "refused", "silent", "half-open"][: 3 if is_page_load or rate > 5 else 4]
    )
    bare, retries = not is_page_load and is_bare(stage), stage.rng.choice([0, 1, 3, 5])
    for time in stage.times(rate, stage.count(10, 110) if is_page_load else _packets(stage, rate, 900)):
        talk = Talk(stage, client, server, stage.rng.choice(ports), time, bare)
        if outcome == "refused":
            talk.refused()
        elif outcome == "silent":
            talk.knock(retries)
        else:
            talk.knock()
            talk.segment(SERVER, SYN | ACK)
            talk.segment(CLIENT, RST)


def old_connections(stage: Stage, client: Host, server: Host) -> None:
    """Connections that were opened before anyone was watching are kept alive, closed or reset."""
    port, flags = any_port(stage), stage.rng.choice([ACK, FIN | ACK, RST | ACK, RST])
    first = stage.rng.choice([CLIENT, SERVER])
    for time in stage.times(stage.between(5, 50_000), stage.count(3, 100)):
        talk = Talk(stage, client, server, port, time)
        talk.segment(first, flags)
        if not flags & RST:
            talk.segment(1 - first, flags)


def _fastest_stream(size: int, style: str, receiver: str) -> float:
    has_header = style in STRUCTURED
    if style == "constant" and size in REPEATED_IN_NO_STREAM and receiver == "silent":
        return 50
    if size >= 900:
        return 12_000 if has_header else 3200
    if not has_header:
        return 300
    return 5000 if size >= 155 else {"gone": 150, "silent": 2500}.get(receiver, 8000)


def _with_stalls(stage: Stage, times: list[float], rate: float) -> list[float]:
    """The sender or its link stops now and then, and what has queued up leaves at once."""
    # Only the stream's own habit tells its backlog from the start of a flood, so one forms first.
    gap, position = stage.between(3e-6, 1e-4), int(min(rate / 3, len(times) / 3))
    while (position := position + stage.count(10, 600)) < len(times):
        pause = stage.between(0.3 if rate < 500 else 0.05, 3)
        queued = min(int(rate * pause), len(times) - position, 400)
        resumed = times[position] + pause
        shift = resumed + queued * gap - times[min(position + queued, len(times) - 1)]
        times[position:] = [
            *(resumed + sent * gap for sent in range(queued)),
            *(time + shift for time in times[position + queued :]),
        ]
        position += queued
    return times


def stalling_stream(stage: Stage, client: Host, server: Host) -> None:
    udp_stream(stage, client, server, _WITH_HEADER, stalls=True)


def stalling_headerless_stream(stage: Stage, client: Host, server: Host) -> None:
    udp_stream(stage, client, server, _HEADERLESS, stalls=True)


def udp_stream(
    stage: Stage,
    client: Host,
    server: Host,
    styles: tuple[str, ...] = _WITH_HEADER + _HEADERLESS,
    stalls: bool = False,
) -> None:
    """Video, voice or telemetry. Its receiver may be silent, or gone."""
    style = stage.rng.choice(styles)
    is_plain = style in STRUCTURED
    size = stage.rng.choice([stage.count(4, 800), stage.rng.randint(900, 1440), stage.count(12, 9000)])
    receiver = stage.rng.choice(["silent", "silent", "reports", "talks", "gone" if is_plain else "silent"])
    rate = (stage.rate(5, _fastest_stream(size, style, receiver))) / -(-size // 1450)
    port = stage.rng.choice(STREAM_PORTS + (69, 162, 514) * is_plain)
    flows = stage.count(1, 16) if is_plain and stage.chance(0.4) else 1
    is_thinned = size < 1450 and flows == 1
    for flow in range(flows):
        payload, client_port = payloads(stage.rng, style, size), stage.port()
        ends = (client_port, port + 2 * flow * (port > 1024 and flows < 5))
        count = (
            min(int(rate * stage.between(3, 40)), stage.rng.choice([700, 700, 4000 if is_thinned else 2500]))
            // flows
            + 5
        )
        times = stage.times(rate / flows, count, is_thinned)
        if stalls:
            times = _with_stalls(stage, times, rate / flows)
        for sent, time in enumerate(times):
            stage.tape.mark = NORMAL
            packet = stage.tape.udp(time, client, server, *ends, payload())
            if receiver == "reports" and sent == 0:
                # As in iperf, the stream starts once the receiver has answered.
                stage.tape.udp(time + 1e-6, server, client, *ends[::-1], b"ok")
            if receiver == "gone" and (sent < 6 or sent % 50 == 0 or flows == 2):
                stage.tape.port_unreachable(time + stage.delay(), server, client, packet)
            elif receiver == "talks" or (receiver == "reports" and sent % 200 == 0):
                stage.tape.udp(time + stage.delay(), server, client, *ends[::-1], payload()[:200])


def udp_queries(stage: Stage, client: Host, server: Host) -> None:
    """DNS, NTP, SNMP, CoAP or a PLC's own protocol, from one port or from a new one each time."""
    fate = stage.rng.choice(["answered"] * 3 + ["silent", "refused"])
    is_burst = stage.chance(0.3)
    style = stage.rng.choice([*STRUCTURED, "query", "query"] + ["constant", "random"] * (not is_burst))
    fixed_port = stage.rng.choice([0, 0, stage.port()])
    fastest = 2500 if fate == "answered" else 35
    rate = stage.between(200, 50_000) if is_burst else stage.rate(0.5, fastest)
    port = stage.rng.choice([53, 53, 123, 161, 5683, 47808, 9600])
    query, answer = (
        payloads(stage.rng, style, stage.count(12, 120)),
        payloads(stage.rng, style, stage.count(20, 900)),
    )
    delay = 1.0 if style in STRUCTURED else min(1, 3 / rate / stage.round_trip)
    stage.tape.mark = NORMAL
    for time in stage.times(rate, stage.count(10, 150) if is_burst else _packets(stage, rate, 2500)):
        client_port = fixed_port or stage.port()
        packet = stage.tape.udp(time, client, server, client_port, port, query())
        if fate == "refused":
            stage.tape.port_unreachable(time + stage.delay(), server, client, packet)
        elif fate == "answered" and not stage.chance(stage.loss):
            stage.tape.udp(time + stage.delay() * delay, server, client, port, client_port, answer())


def ping(stage: Stage, client: Host, server: Host) -> None:
    rate, most = stage.rng.choice(
        [
            (stage.between(0.5, 10), 300),
            (stage.rate(10, 40), 900),
            (stage.between(50, 300), 50),
            (5000, 12),
        ]
    )
    size = stage.rng.choice(
        [56, 56, 32, 0, stage.count(8, 1400), stage.count(1500, 60_000) if rate < 6 else 56]
    )
    payload = payloads(stage.rng, stage.rng.choice(["constant", "counter", "random"]), size)
    is_answered, ident = stage.chance(0.75), stage.rng.choice([0, stage.port()])
    stage.tape.mark = NORMAL
    for number, time in enumerate(stage.times(rate, min(most, 3_000_000 // (size + 1)))):
        message = (ident or stage.port(), number, payload())
        stage.tape.echo(time, client, server, *message)
        if is_answered:
            stage.tape.echo(time + stage.delay(), server, client, *message, reply=True)


def traceroute(stage: Stage, client: Host, server: Host) -> None:
    stage.tape.mark = NORMAL
    for probe, time in enumerate(stage.times(stage.between(3, 3000), stage.count(3, 14)) * 3):
        packet = stage.tape.udp(time, client, server, stage.port(), 33434 + probe, bytes(range(64, 96)))
        time_exceeded = 3 if stage.ipv6 else 11
        stage.tape.icmp(time + stage.delay(), stage.outsider(), client, time_exceeded, 0, bytes(4) + packet)


def chatter(stage: Stage, client: Host, server: Host) -> None:
    """mDNS, SSDP, DHCP and polling by broadcast, with the answers that discovery draws."""
    group, port = stage.group(), stage.rng.choice([67, 137, 1900, 3702, 5353, 6666, 30303, 47808])
    style = stage.rng.choice([*STRUCTURED, "constant", "constant", "random"])
    payload, own_port = (
        payloads(stage.rng, style, stage.count(4, 500)),
        stage.rng.choice([0, port, stage.port()]),
    )
    is_burst = stage.chance(0.4)
    rate = stage.between(100, 20_000) if is_burst else stage.rate(0.5, 400)
    stage.tape.mark = NORMAL
    answer, answer_to = (
        payloads(stage.rng, stage.rng.choice([style, "counter", "random"]), stage.count(10, 1400)),
        stage.rng.choice([None, client, group]),
    )
    for time in stage.times(rate, stage.count(5, 120) if is_burst else _packets(stage, rate, 1500)):
        client_port = own_port or stage.port()
        stage.tape.udp(time, client, group, client_port, port, payload())
        if answer_to:
            stage.tape.udp(time + stage.delay(), server, answer_to, port, client_port, answer())
    asking_port, spread = own_port or stage.port(), stage.between(0.005, 3)
    stage.tape.udp(stage.start, client, group, asking_port, port, payload())
    for _ in range(stage.count(1, 200)):
        device, time = stage.device(), stage.start + 0.001 + spread * stage.rng.random()
        for number in range(stage.count(1, 12)):
            reply = b"HTTP/1.1 200 OK\r\nST: %d" % number if port == 1900 else payload()
            stage.tape.udp(time + number * 1e-4, device, client, port, asking_port, reply)


ACTIVITIES: tuple[Callable[[Stage, Host, Host], None], ...] = (
    bulk_transfer, bulk_transfer, upload,
    page_load, page_load, polling, polling, short_connections, dead_server, dead_server,
    old_connections, *[udp_stream] * 2, *[stalling_stream] * 3, *[stalling_headerless_stream] * 2,
    udp_queries, udp_queries, ping, traceroute, chatter, chatter,
)  # fmt: skip
