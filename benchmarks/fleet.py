"""Admitted devices behind emulated switches, and the packet-ins that their connections cause."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from ipaddress import IPv4Address
from pathlib import Path

import numpy as np

from benchmarks import processes
from benchmarks.frames import MAC_PREFIX, SYN_OPTIONS, Ends, big_endian, columns, tcp
from benchmarks.results import failed
from benchmarks.switches import ACCESS_PORTS, UPLINK, UPLINK_PORT, Switch, Switches, packet_ins
from floodward import state
from floodward.kernel import Array
from floodward.openflow import pipeline, wire
from floodward.packets.batch import ACK, DEVICE, FIN, OUTSIDE, SYN

SWITCHES = 16
COPIES = 3  # packet-ins of each connection, besides its SYN
BURST = 25  # connections that one switch has open at a time
_SERVERS = 16  # of each switch's devices
_NETWORK, _FORGED = int(IPv4Address("10.1.0.0")), int(IPv4Address("10.64.0.0"))
_HELD = wire.TAG_TRAFFIC | wire.TAG_HELD | wire.TAG_WAITING | wire.TAG_INSPECTED
_COUNTS_LAG_S = 0.5


def _port_of(addresses: Array) -> Array:
    return np.asarray(1 + addresses % ACCESS_PORTS)


class Fleet:
    def __init__(self, devices_each: int) -> None:
        self._devices_each = devices_each
        self._opened = dict.fromkeys(range(1, SWITCHES + 1), 0)
        self._rng = np.random.default_rng(0)

    def addresses(self, switch: int) -> Array:
        return _NETWORK + 256 * switch + 1 + np.arange(self._devices_each)

    def inventory(self) -> str:
        every = [IPv4Address(int(one)) for switch in self._opened for one in self.addresses(switch)]
        rows = (f"d{int(one):x},{(MAC_PREFIX + one.packed).hex(':')},{one}\n" for one in every)
        return "name,mac,ip\n" + "".join(rows)

    def announcements(self, switch: Switch) -> Array:
        addresses = self.addresses(switch.number)
        own = big_endian(addresses, 4)
        request = bytes.fromhex("0806 0001 0800 06 04 0001")
        frames = columns(len(own), b"\xff" * 6, MAC_PREFIX, own, request, MAC_PREFIX, own, own, bytes(6), own)
        reason = pipeline.Reason.UNKNOWN_SENDER << pipeline._REASON_SHIFT
        return packet_ins(switch.cookies[wire.TAG_QUESTION], _port_of(addresses), frames, reason)

    def _next_ends(self, switch: int, count: int) -> Ends:
        servers, clients = np.split(self.addresses(switch), [_SERVERS])
        turn, client = np.divmod(self._opened[switch] + np.arange(count), len(clients))
        self._opened[switch] += count
        ports = 32768 + (turn * 2 + client * 7919) % 28229
        return Ends(clients[client], servers[client % _SERVERS], ports, np.full(count, 8883))

    def openings(self, switch: Switch, count: int) -> Array:
        """Only the SYNs, which is all that a reactive controller is sent."""
        ends, seq = self._next_ends(switch.number, count), self._rng.integers(1 << 31, size=count)
        return packet_ins(0, _port_of(ends.src), tcp(ends, SYN, seq, 0 * seq, SYN_OPTIONS))

    def connections(self, switch: Switch, count: int) -> Array:
        """Each one's SYN, SYN-ACK and two FINs. `count` is a multiple of BURST."""
        ends = self._next_ends(switch.number, count)
        ours, theirs = self._rng.integers(1 << 31, size=(2, count))
        asked, answered = self._rng.integers(200, 1400, count), self._rng.integers(500, 6000, count)
        held, copy = switch.cookies[_HELD | DEVICE], switch.cookies[wire.TAG_TRAFFIC | DEVICE]
        client, server = _port_of(ends.src), _port_of(ends.dst)
        steps = [
            packet_ins(held, client, tcp(ends, SYN, ours, 0 * ours, SYN_OPTIONS)),
            packet_ins(copy, server, tcp(ends.back(), SYN | ACK, theirs, ours + 1, SYN_OPTIONS)),
            packet_ins(copy, client, tcp(ends, FIN | ACK, ours + asked, theirs + answered)),
            packet_ins(copy, server, tcp(ends.back(), FIN | ACK, theirs + answered, ours + asked + 1)),
        ]
        return np.hstack([step.reshape(count // BURST, -1) for step in steps])

    def forged(self, switch: Switch, first: int, count: int) -> Array:
        """SYNs through the uplink, each from an address of its own."""
        ports, seq = self._rng.integers(1024, 1 << 16, count), self._rng.integers(1 << 31, size=count)
        victims = np.full(count, self.addresses(switch.number)[0])
        ends = Ends(_FORGED + first + np.arange(count), victims, ports, np.full(count, 8883))
        frames = tcp(ends, SYN, seq, 0 * seq)
        frames[:, 6:12] = 6, 1, 0, 0, 0, 1  # the router's MAC
        return packet_ins(switch.cookies[_HELD | OUTSIDE], np.full(count, UPLINK_PORT), frames)


class Subdomain:
    """A running controller, whose devices have all been admitted."""

    def __init__(self, fleet: Fleet, process: processes.Daemon, port: int, folder: Path) -> None:
        self.fleet, self.process, self._folder = fleet, process, folder
        self.switches = Switches(SWITCHES, port)
        self._wait_for_rules(wire.TAG_QUESTION)
        announcements = [fleet.announcements(switch) for switch in self.switches.all]
        self.switches.deliver(announcements)
        self.switches.await_releases(sum(map(len, announcements)))  # newcomers are admitted in turn
        self._wait_for_rules(_HELD | DEVICE)
        self._sent = self._released = 0

    def _wait_for_rules(self, tag: int) -> None:
        def have_arrived() -> bool:
            self.switches.deliver([])
            return all(tag in switch.cookies for switch in self.switches.all)

        processes.wait_for(f"rules with the tag {tag:#x}", have_arrived)

    def prepare(self, each: int) -> list[Array]:
        return [self.fleet.connections(switch, each) for switch in self.switches.all]

    def serve(self, buffers: list[Array]) -> float:
        """The seconds that these connections take."""
        count = BURST * sum(map(len, buffers))
        seconds, released = self.switches.deliver(buffers, count)
        self._sent += count
        self._released += released
        return seconds

    def counts(self) -> state.Totals:
        time.sleep(_COUNTS_LAG_S)
        return state.read(self._folder, state.Status)[0].totals

    def skipped_work(self) -> list[str]:
        """Why the connections so far were not all judged and released, if they were not."""
        judged, bans = self.counts().connections, state.read(self._folder, state.Ban)
        return failed(
            {
                f"{judged:,} of {self._sent:,} connections were counted": judged != self._sent,
                f"{self._released:,} of {self._sent:,} got a packet-out": self._released != self._sent,
                f"{len(bans)} blocks: {', '.join(sorted({ban.attack for ban in bans}))}": bans,
            }
        )


@contextmanager
def subdomain(fleet: Fleet, folder: Path) -> Iterator[Subdomain]:
    port, inventory = processes.free_port(), folder / "devices.csv"
    inventory.write_text(fleet.inventory())
    command = processes.controller_command(port, folder / "state")
    command += [f"--devices={inventory}", f"--uplink={UPLINK}"]
    with processes.daemon(*command, log=folder / "controller.log") as process:
        yield Subdomain(fleet, process, port, folder / "state")
