"""Twenty minutes of ordinary traffic, joins, leaves and attacks in three subdomains."""

import itertools
import random
import socket
import subprocess
import time
from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from ipaddress import IPv4Address

from benchmarks.floods import KINDS, RATE, Writer
from benchmarks.processes import private_mb, warm_controller
from benchmarks.results import Options, Result, Target, failed
from floodward import state
from floodward.lab import layout, ordinary, system
from floodward.lab.network import Lab
from floodward.lab.ordinary import Device
from floodward.packets.batch import SYN
from floodward.traffic.tape import Host, Tape

# In each subdomain, besides its hub. An attacker has two turns, the second after its block has ended.
_RESIDENTS, _GUESTS, _ATTACKERS = 6, 2, 14
_ATTACK_EVERY_S, _STAY_S, _SAMPLE_EVERY_S = 15, 10, 5
_WARMING_SHARE = 0.25
_GUEST_ADDRESSES = IPv4Address("10.1.0.1")
_ATTACKS: dict[str, Writer] = KINDS | {
    "port scan": lambda tape, src, dst, n: tape.tcp(n, src, dst, 2000, 1 + n, SYN, random.getrandbits(32))
}
# Shell commands that succeed if the network served them. The hub's address is $0, a port of its iperf3 $1.
_LOADS = {
    "download": "iperf3 -c $0 -p $1 -t 4 -b 40M -R",
    "upload": "iperf3 -c $0 -p $1 -t 4 -b 5M -P 8",
    "video": "iperf3 -c $0 -p $1 -t 6 -u -b 8M",
    "voice": "iperf3 -c $0 -p $1 -t 6 -u -b 128k -l 160",
    "page load": "curl -sf --noproxy '*' -m 10 -Z --parallel-immediate \"http://$0/[1-40].png\"",
    "large pings": "ping -c 5 -i 0.5 -s 3000 $0",
    "dead server": "for n in $(seq 9); do curl -s --noproxy '*' $0:81; [ $? = 7 ] || exit; sleep 0.3; done",
}


def _on(device: Device, *command: str) -> subprocess.Popen[bytes]:
    quiet = subprocess.DEVNULL
    with system.network_of(device.pid):
        return subprocess.Popen(command, stdin=quiet, stdout=quiet, stderr=quiet)


class _Soak:
    def __init__(self, seconds: float) -> None:
        each = 1 + _RESIDENTS + _GUESTS + _ATTACKERS
        self.lab = lab = Lab(layout.load_topology("three", hosts=3 * each), [f"--enrol={seconds + 600}"])
        self.residents, self.guests, self.attackers = (
            [device for members in lab.members for device in members[first : first + count]]
            for first, count in ((1, _RESIDENTS), (1 + _RESIDENTS, _GUESTS), (each - _ATTACKERS, _ATTACKERS))
        )
        self.done: Counter[str] = Counter()
        self.failed: Counter[str] = Counter()
        self.guilty: set[str] = set()
        self._loads: list[tuple[float, str, str]] = []  # when each began, on which address, and its kind
        self._began = time.time()
        self.memory: list[list[float]] = []  # for each sample, of each controller
        self._turns = itertools.cycle(random.sample(self.attackers, len(self.attackers)))
        self._kinds = itertools.cycle(_ATTACKS.values())
        self._arrivals = itertools.count()
        self._end = time.monotonic() + seconds

    def run(self) -> None:
        for device in self.residents:
            self.lab.chatter.add(device, self.lab.hubs)
        jobs = [(_SAMPLE_EVERY_S, self._sample), (_ATTACK_EVERY_S, self._attack)]
        jobs += [(_STAY_S, partial(self._visit, guest)) for guest in self.guests]
        for port in (5201, 5202):
            jobs.append((2, partial(self._load, str(port))))
            for hub in self.lab.hubs:
                _on(hub, "iperf3", "-s", "-p", str(port))
        with ThreadPoolExecutor(len(jobs)) as pool:
            list(pool.map(lambda job: self._repeat(*job), jobs))

    def _repeat(self, every_s: float, job: Callable[[], None]) -> None:
        due = time.monotonic() + random.uniform(0.5, 1) * every_s
        try:
            while due < self._end:
                time.sleep(max(due - time.monotonic(), 0))
                job()
                due = max(due + every_s, time.monotonic() + 0.5)
        except Exception:
            self._end = 0
            raise

    def _count(self, what: str, succeeded: bool) -> None:
        self.done[what] += 1
        self.failed[what] += not succeeded

    def _sample(self) -> None:
        self.lab.check_controllers()
        everyone = filter(None, [*self.lab.controllers, self.lab.central])
        self.memory.append([private_mb(controller.pid) for controller in everyone])

    def _load(self, port: str) -> None:
        what, command = random.choice(list(_LOADS.items()))
        client, hub = random.choice(self.residents), random.choice(self.lab.hubs)
        self._loads.append((time.time(), client.ip, what))
        self._count(what, not _on(client, "timeout", "30", "sh", "-c", command, hub.ip, port).wait())

    def _visit(self, port: Device) -> None:
        """Unplug the last guest, and plug in one that was never seen."""
        address = _GUEST_ADDRESSES + next(self._arrivals)
        mac, link = (b"\x02\x01" + address.packed).hex(":"), f"{port.name}-eth0"
        with system.network_of(port.pid):
            system.run("ip", "-batch", "-", stdin=f"link set {link} down\naddr flush dev {link}\n")
            time.sleep(1)
            plug_in = f"link set {link} address {mac} up\naddr add {address}/8 dev {link}\n"
            system.run("ip", "-batch", "-", stdin=plug_in)
        hub = random.choice(self.lab.hubs)
        self._count("join", any(ordinary.exchange(port, hub, "ping") for _ in range(2)))
        for protocol in ordinary.PROTOCOLS:
            self._count(protocol, ordinary.exchange(port, hub, protocol))

    def _attack(self) -> None:
        attacker, write, tape = next(self._turns), next(self._kinds), Tape()
        ends = [
            Host(IPv4Address(one.ip).packed, bytes.fromhex(self.lab.net[one.name].MAC().replace(":", "")))
            for one in (attacker, random.choice(self.lab.hubs))
        ]
        for number in range(2 * RATE):
            write(tape, ends[0], ends[1], number)
        frames, _ = tape.play()
        self.guilty.add(attacker.ip)
        started = time.time()
        with system.network_of(attacker.pid), socket.socket(socket.AF_PACKET, socket.SOCK_RAW) as link:
            for number in range(2 * RATE):
                link.sendto(frames.frame(number), (f"{attacker.name}-eth0", 0))
                time.sleep(max(started + number / RATE - time.time(), 0))
        since = [ban.since for ban in self.bans() if ban.source == attacker.ip]
        self._count("attack", max(since, default=0) >= started)

    def circumstances(self, ban: state.Ban) -> str:
        own = [(began, what) for began, ip, what in self._loads if ip == ban.source and began <= ban.since]
        doing = [
            f"{what} begun {ban.since - began:.1f} s before" for began, what in own if ban.since - began < 30
        ]
        when = f"{ban.since - self._began:.0f} s"
        return f"{ban.source} for {ban.attack} ({ban.scope}) at {when}: {' and '.join(doing) or 'chatter'}"

    def bans(self) -> list[state.Ban]:
        """Ended ones too."""
        return [ban for one in self.lab.controllers for ban in state.read(one.folder, state.Ban)]


def _memory(samples: list[list[float]], minutes: float) -> Iterator[Result]:
    warm = int(len(samples) * _WARMING_SHARE)
    for name, series in zip(("s1", "s2", "s3", "the centre"), zip(*samples, strict=True), strict=True):
        course = ", ".join(f"{series[(len(series) - 1) * quarter // 4]:.1f}" for quarter in range(5))
        yield Result(
            f"Private memory of {name}, highest in {minutes:g} minutes",
            "MB",
            max(series),
            series[warm],
            "itself, after the first quarter",
            Target("ratio", "<=", 1.05),
            f"by quarters: {course}",
        )


def measure(options: Options) -> Iterator[Result]:
    minutes = options.size(20.0, 1.0)
    warm_controller(options.folder)
    soak = _Soak(60 * minutes)
    soak.run()
    yield from _memory(soak.memory, minutes)

    attacks, missed = soak.done.pop("attack"), soak.failed.pop("attack")
    yield Result("Attacks not blocked", "", missed, target=Target("ours", "<=", 0), note=f"of {attacks}")
    false = [soak.circumstances(ban) for ban in soak.bans() if ban.source not in soak.guilty]
    judged = sum(state.read(one.folder, state.Status)[0].totals.connections for one in soak.lab.controllers)
    note = "; ".join([f"{judged:,} connections judged, {soak.done['join']} joins", *false])
    yield Result("False blocks", "", len(false), target=Target("ours", "<=", 0), note=note)

    lost = +soak.failed + Counter(chatter=soak.lab.chatter.unanswered.total())
    tried = soak.done.total() + soak.lab.chatter.answered.total() + lost["chatter"]
    yield Result(
        "Healthy exchanges that failed",
        "",
        lost.total(),
        note="; ".join([f"of {tried:,}", *(f"{what}: {count}" for what, count in lost.most_common())]),
        faults=failed(
            {"too little healthy traffic got through to show anything": lost.total() > tried / 100}
        ),
    )
