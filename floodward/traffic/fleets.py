"""Healthy traffic of many hosts at once: the lookalikes of sweeps and of distributed floods."""

from collections.abc import Callable

from floodward.packets.batch import ACK
from floodward.traffic.ordinary import any_port, is_bare
from floodward.traffic.payloads import STRUCTURED, payloads
from floodward.traffic.stage import NORMAL, Stage
from floodward.traffic.talk import CLIENT, SERVER, Talk
from floodward.traffic.tape import Host


def _fleet(stage: Stage, size: int) -> list[Host]:
    new_host = stage.rng.choice([stage.device, stage.outsider])
    return [new_host() for _ in range(size)]


def busy_server(stage: Stage, server: Host, rate: float = 0) -> None:
    fleet = _fleet(stage, stage.count(10, 3000))
    rate = rate or min(stage.between(50, 5000), 10 * len(fleet))
    port, bare, stays = any_port(stage), is_bare(stage), stage.chance(0.4)
    for turn, time in enumerate(stage.times(rate, max(len(fleet), 1500))):
        talk = Talk(stage, fleet[turn % len(fleet)], server, port, time, bare)
        talk.connect()
        talk.ask(stage.count(20, 300), stage.count(4, 600))
        if not stays or turn >= len(fleet):
            talk.close()


def outage(stage: Stage, server: Host) -> None:
    """The server goes away, every client keeps trying, and all of them come back together."""
    fleet = _fleet(stage, stage.count(20, 2500))
    port, was_seen_up, refuses = any_port(stage), stage.chance(0.5), stage.chance(0.5)
    bare = (was_seen_up or len(fleet) < 100) and is_bare(stage)
    spread, pause = stage.between(0.02, 3), stage.between(0.8 if bare else 0.4, 3)
    tries, retries = min(stage.count(1, 60), 5000 // len(fleet)), stage.rng.choice([0, 1, 2, 3])
    waits = stage.chance(0.5)  # for one attempt to fail before it makes the next
    for client in fleet:
        time = stage.start + spread * stage.rng.random()
        if was_seen_up:
            Talk(stage, client, server, port, time, bare).connect()
            time += 3
        for _ in range(tries):
            talk = Talk(stage, client, server, port, time, bare)
            if refuses:
                talk.refused()
            else:
                talk.knock(retries or pause > 1)
            time = (talk.time if waits else time) + pause * stage.rng.uniform(0.8, 1.2)
        talk = Talk(stage, client, server, port, time, bare)
        talk.connect()
        talk.ask(40, 4)


def busy_udp_server(stage: Stage, server: Host) -> None:
    """A resolver or time server, or a collector of readings that never answers. It may be down."""
    fleet = _fleet(stage, stage.count(10, 3000))
    rate = min(stage.between(50, 5000), 25 * len(fleet))
    answers, is_down, keeps_ports = stage.chance(0.55), stage.chance(0.4), stage.chance(0.4)
    port = stage.rng.choice([53, 53, 123, 514, 5683, 8125])
    is_small = stage.chance(0.3)
    if is_small:
        fleet = fleet[:130]
        rate = len(fleet) * stage.between(0.2, 1.6)
    style = stage.rng.choice([*STRUCTURED, "query"] + ["constant", "random"] * (answers + 2 * is_small))
    payload = payloads(stage.rng, style, stage.count(16, 300))
    stage.tape.mark = NORMAL
    for turn, time in enumerate(stage.times(rate, 12 * len(fleet) if is_small else 4000)):
        client = fleet[turn % len(fleet)]
        client_port = 40000 + turn % len(fleet) if keeps_ports else stage.port()
        packet = stage.tape.udp(time, client, server, client_port, port, payload())
        if is_down and not answers:
            stage.tape.port_unreachable(time + stage.delay(), server, client, packet)
        elif answers and not stage.chance(stage.loss):
            stage.tape.udp(time + stage.delay(), server, client, port, client_port, payload())


def fan_out(stage: Stage, server: Host) -> None:
    """A broker and its clients talk over connections that were opened before anyone was watching."""
    port, answer_size = any_port(stage), stage.rng.choice([0, 4])
    talks = [Talk(stage, client, server, port, 0) for client in _fleet(stage, stage.count(10, 2000))]
    first = stage.rng.choice([CLIENT, SERVER])
    for turn, time in enumerate(stage.times(min(stage.between(50, 20_000), 20 * len(talks)), 3000)):
        talk = talks[turn % len(talks)]
        talk.time = time
        talk.send(first, stage.count(2, 200))
        talk.segment(1 - first, ACK, bytes(answer_size))


def ask_many(stage: Stage, client: Host) -> None:
    """A hub polls its devices, or a resolver asks the world's name servers. A few are away."""
    fleet, over_udp = _fleet(stage, stage.count(10, 1500)), stage.chance(0.5)
    away = set(fleet[: min(int(len(fleet) * stage.rng.choice([0, 0.03, 0.15])), 60)])
    stage.rng.shuffle(fleet)
    port, query = (
        stage.rng.choice([53, 161, 123, 5683]),
        payloads(stage.rng, stage.rng.choice(STRUCTURED), 40),
    )
    tcp_port, bare = any_port(stage), is_bare(stage)
    rate = min(stage.between(10, 3000), 200 / stage.round_trip, 10 * len(fleet))
    for turn, time in enumerate(stage.times(rate, 3000 if over_udp else 800)):
        server = fleet[turn % len(fleet)]
        if over_udp:
            stage.tape.mark, client_port = NORMAL, stage.port()
            stage.tape.udp(time, client, server, client_port, port, query())
            if server not in away:
                stage.tape.udp(time + stage.delay(), server, client, port, client_port, query())
            continue
        talk = Talk(stage, client, server, tcp_port, time, bare)
        if server in away:
            talk.knock(2)
        else:
            talk.connect()
            talk.ask(12, 40)
            talk.close()


def find_peers(stage: Stage, client: Host) -> None:
    """A peer-to-peer program calls the peers that it remembers, each at its own port. Most have gone."""
    ports = [stage.rng.randrange(1024, 65536) for _ in range(stage.count(20, stage.rng.choice([40, 400])))]
    present, tcp_share = stage.rng.choice([0, 0.1, 0.5]), stage.rng.choice([0, 0.1, 0.3, 1])
    own_port, rate = stage.port(), stage.between(2, stage.rng.choice([6, 6, 3000]))
    hello = payloads(stage.rng, stage.rng.choice([*STRUCTURED, "random"]), stage.count(16, 300))
    for time in stage.times(rate, stage.count(100, 250)):
        peer, port, is_there = stage.outsider(), stage.rng.choice(ports), stage.chance(present)
        stage.tape.mark = NORMAL
        if not stage.chance(tcp_share):
            stage.tape.udp(time, client, peer, own_port, port, hello())
            if is_there:
                stage.tape.udp(time + stage.delay(), peer, client, port, own_port, hello())
        elif is_there:
            talk = Talk(stage, client, peer, port, time)
            talk.connect()
            for _ in range(stage.count(1, 8)):
                talk.ask(stage.count(8, 200), 40)
                talk.time += stage.between(0.01, 3)
        else:
            Talk(stage, client, peer, port, time).knock(2)


def tell_many(stage: Stage, server: Host) -> None:
    """Answers whose questions were broadcast or went unseen: DHCP offers, or one direction of DNS."""
    fleet, ports = (
        _fleet(stage, stage.count(10, 2000)),
        stage.rng.choice([(67, 68), (53, 0), (123, 123), (5683, 0)]),
    )
    payload = payloads(stage.rng, stage.rng.choice([*STRUCTURED, "constant"]), stage.count(40, 550))
    stage.tape.mark = NORMAL
    for turn, time in enumerate(stage.times(min(stage.between(10, 5000), 10 * len(fleet)), 1500)):
        stage.tape.udp(
            time, server, fleet[turn // 2 % len(fleet)], ports[0], ports[1] or stage.port(), payload()
        )


def ping_all(stage: Stage, first: Host) -> None:
    """Each host pings every other in turn and waits for the answer, as Mininet's `pingall` does."""
    fleet = [first, *(stage.device() for _ in range(stage.count(3, 300)))]
    away = set(stage.rng.sample(fleet[1:], min(stage.rng.choice([0, 0, 2, 15]), len(fleet) // 3)))
    pause, payload = stage.between(0.0005, 0.05), payloads(stage.rng, "counter", 56)
    time, resolves = stage.start, stage.chance(0.7)
    stage.tape.mark = NORMAL
    for client in fleet[: 1500 // len(fleet) + 1]:
        for server in fleet:
            if server is client or client in away:
                continue
            if resolves:
                stage.tape.resolve(time, client, server)
            if resolves and server not in away:
                time += 2e-4
                stage.tape.resolve(time, server, client, reply=True)
            message = (stage.port(), 1, payload())
            if not resolves or server not in away:
                stage.tape.echo(time, client, server, *message)
            if server not in away:
                time += min(stage.delay(), 0.01)
                stage.tape.echo(time, server, client, *message, reply=True)
            time += pause


def pinged_by_all(stage: Stage, gateway: Host) -> None:
    """Every device resolves the gateway and checks that it is there."""
    fleet, payload = _fleet(stage, stage.count(5, 2000)), payloads(stage.rng, "counter", 56)
    stage.tape.mark = NORMAL
    for turn, time in enumerate(stage.times(min(len(fleet) * stage.between(0.1, 2), 300), 1500)):
        client = fleet[turn % len(fleet)]
        if turn < len(fleet):
            stage.tape.resolve(time, client, gateway)
            stage.tape.resolve(time + 1e-4, gateway, client, reply=True)
        message = (turn % len(fleet) + 1, turn, payload())
        stage.tape.echo(time + 2e-4, client, gateway, *message)
        stage.tape.echo(time + 2e-4 + stage.delay(), gateway, client, *message, reply=True)


FLEETS: tuple[Callable[[Stage, Host], None], ...] = (
    busy_server,
    outage,
    outage,
    busy_udp_server,
    busy_udp_server,
    fan_out,
    fan_out,
    ask_many,
    ask_many,
    find_peers,
    tell_many,
    ping_all,
    pinged_by_all,
)
# Those in which the given host calls on the many.
CALLERS = (ask_many, find_peers, find_peers, find_peers, tell_many, ping_all)
