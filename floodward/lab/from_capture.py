"""A capture as a schedule: its busiest local addresses become hosts, and the rest lie behind the uplink."""

from collections import Counter
from collections.abc import Iterator, Sequence
from ipaddress import IPv4Network, IPv6Network, ip_address
from typing import NamedTuple

import numpy as np

from floodward.errors import FloodwardError
from floodward.kernel import Array
from floodward.lab import rewrite
from floodward.lab.addresses import BROADCAST, AddressPool
from floodward.lab.schedule import (
    LONGEST_FRAME,
    MOST_BYTES,
    MOST_PACKETS,
    NOBODY,
    SHORTEST_FRAME,
    Actor,
    Attack,
    Schedule,
)
from floodward.packets import batch
from floodward.packets.capture import Capture, read_capture
from floodward.packets.headers import parse
from floodward.scan import Report
from floodward.traffic.tape import BROADCAST_MAC, Host, host

MOST_LOCAL_HOSTS = 48
MOST_PUBLIC_HOSTS = 8
LONGEST_SILENCE_S = 30

# Kind of packet: its Ethernet type, where its source address is, and where its target's.
_LAYOUTS = {
    batch.IPV4: (b"\x08\x00", slice(12, 16), slice(16, 20)),
    batch.IPV6: (b"\x86\xdd", slice(8, 24), slice(24, 40)),
    batch.ARP: (b"\x08\x06", slice(14, 18), slice(24, 28)),
}
_SOLICITED_NODE = bytes.fromhex("ff0200000000000000000001ff")
_EVERYONE = b"\xff" * 4
_LINK_BROADCAST = int.from_bytes(BROADCAST_MAC, "big")


class _Packet(NamedTuple):
    time: float
    kind: int
    data: bytes  # from the network header on
    shape: rewrite.Shape
    source: bytes
    target: bytes
    is_broadcast: bool


def _read(capture: Capture, skipped: Counter[str]) -> Iterator[_Packet]:
    size = 0
    fields = ["kind", "network_offset", "transport_offset", "protocol", "fragment_size", "dst_mac"]
    for frames in capture:
        rows = zip(
            frames.records[["time", "start", "size", "wire_size"]].tolist(),
            parse(frames)[fields].tolist(),
            strict=True,
        )
        for (time, start, captured, wire), (kind, at, transport, protocol, fragment, link_target) in rows:
            if kind not in _LAYOUTS:
                skipped["malformed" if kind == batch.MALFORMED else "other_link_or_network"] += 1
                continue
            data = frames.buffer[start + at : start + captured].tobytes()
            shape = rewrite.Shape(protocol, transport and transport - at, not fragment)
            if kind != batch.ARP:
                data = rewrite.restore_length(data, max(wire, captured) - at)
            if len(data) + 14 > LONGEST_FRAME:
                skipped["oversized"] += 1
            elif kind != batch.ARP and rewrite.steers_routes(data, shape):
                skipped["routing"] += 1
            else:
                _, source, target = _LAYOUTS[kind]
                is_request = kind == batch.ARP and data[7] == batch.ARP_REQUEST
                is_broadcast = link_target == _LINK_BROADCAST or (is_request and not link_target)
                size += len(data)
                yield _Packet(time, kind, data, shape, data[source], data[target], is_broadcast)
        if capture.packets > MOST_PACKETS or size > MOST_BYTES:
            raise FloodwardError(
                f"{capture.path}: replay takes up to {MOST_PACKETS:,} packets and {MOST_BYTES >> 30} GiB; "
                "cut the file with editcap, or use floodward scan"
            )


def _is_group(address: bytes) -> bool:
    return address[0] == 0xFF if len(address) == 16 else address[0] >> 4 == 14 or address == _EVERYONE


def _choose_hosts(packets: list[_Packet]) -> list[bytes]:
    """The addresses that get a port of their own."""
    pairs = Counter((packet.source, b"" if packet.is_broadcast else packet.target) for packet in packets)
    traffic: Counter[bytes] = Counter()
    for pair, count in pairs.items():
        for address in pair:
            if any(address) and not _is_group(address):
                traffic[address] += count
    local = []
    for address, count in traffic.most_common():
        if not ip_address(address).is_global:
            local.append(address)
        if len(local) > MOST_LOCAL_HOSTS:  # no favourites among equals, such as a flood's forged sources
            local = [busier for busier in local if traffic[busier] > count]
            break

    # Where both ends are public, the one with more peers is taken to be on the network that was watched.
    chosen = dict.fromkeys(local)
    outside = [pair for pair in pairs if pair[0] in traffic and pair[1] in traffic]
    for _ in range(MOST_PUBLIC_HOSTS):
        outside = [pair for pair in outside if pair[0] not in chosen and pair[1] not in chosen]
        if not outside:
            break
        peers = Counter(address for source, target in outside for address in (target, source))
        chosen[max(peers, key=lambda address: (peers[address], traffic[address]))] = None
    return list(chosen)


class _Casting:
    """Gives each captured address its part in the lab, when it first appears."""

    def __init__(self, hosts: list[bytes], pool: AddressPool) -> None:
        self.witness = pool.inside()
        self.actors: list[Actor] = []
        self.positions: dict[bytes, int] = {}
        self._pool = pool
        for address in hosts:
            self._add(address, inside=True)

    def _add(self, packed: bytes, inside: bool) -> None:
        address = ip_address(packed)
        part = (self._pool.inside if inside else self._pool.outside)(address.version)
        self.positions[packed] = len(self.actors)
        self.actors.append(Actor(part, address, 0 if inside else None))

    def host(self, address: bytes, is_source: bool) -> Host:
        if not any(address):
            return Host(address, self.witness.mac)
        if not is_source and _is_group(address):
            return Host(address, BROADCAST_MAC) if address == _EVERYONE else host(ip_address(address))
        if address not in self.positions:
            self._add(address, inside=False)
        return self.actors[self.positions[address]].host

    def _target(self, packet: _Packet) -> Host:
        if packet.kind == batch.IPV4 and packet.is_broadcast and not _is_group(packet.target):
            return Host(BROADCAST.packed, BROADCAST_MAC)
        message = (
            packet.data[packet.shape.transport_at :] if packet.target.startswith(_SOLICITED_NODE) else b""
        )
        if len(message) >= 24 and message[0] == batch.NEIGHBOUR_SOLICITATION:  # the group is named after it
            return self.host(_SOLICITED_NODE + self.host(message[8:24], False).ip[-3:], False)
        return self.host(packet.target, False)

    def frame(self, packet: _Packet) -> bytes:
        source, target = self.host(packet.source, True), self._target(packet)
        if packet.kind == batch.ARP:
            body = rewrite.rewrite_arp(packet.data, source, target)
        else:
            body = rewrite.rewrite_ip(packet.data, packet.shape, source, target, self.host)
        receiver = BROADCAST_MAC if packet.is_broadcast else target.mac
        if receiver == source.mac:  # a switch sends nothing back out of the port that it came in by
            receiver = self.witness.mac
        return (receiver + source.mac + _LAYOUTS[packet.kind][0] + body).ljust(SHORTEST_FRAME, b"\0")


def _steady(times: Array) -> Array:
    """Times from 0 that keep the capture's order, however its clock jumped."""
    steps = np.nan_to_num(np.diff(times, prepend=times[:1]))
    return np.cumsum(steps.clip(0, LONGEST_SILENCE_S))


def _attacks(
    actors: list[Actor], senders: Array, networks: Sequence[IPv4Network | IPv6Network]
) -> list[Attack]:
    attacks, active = [], np.unique(senders[senders != NOBODY]).tolist()
    for network in dict.fromkeys(networks):
        name = str(network.network_address if network.num_addresses == 1 else network)
        attacks.append(
            Attack(name, [position for position in active if actors[position].known_as in network])
        )
        if not attacks[-1].senders:
            raise FloodwardError(f"--attacker {name} sends nothing in this capture")
    return attacks


def capture_schedule(
    file: str, pool: AddressPool, attackers: Sequence[IPv4Network | IPv6Network]
) -> Schedule:
    capture, skipped = read_capture(file), Counter[str]()
    packets = list(_read(capture, skipped))
    casting = _Casting(_choose_hosts(packets), pool)
    frames = [casting.frame(packet) for packet in packets]
    senders = np.array([casting.positions.get(packet.source, NOBODY) for packet in packets], int)
    targets = [
        NOBODY if frame[0] & 1 or packet.kind == batch.ARP else casting.positions.get(packet.target, NOBODY)
        for packet, frame in zip(packets, frames, strict=True)
    ]
    error = f"{file}: {capture.problem}" if capture.damage else None
    return Schedule(
        report=Report(file, capture.packets, skipped=skipped, cut_off=capture.cut_off, error=error),
        witness=casting.witness,
        cast=casting.actors,
        frames=frames,
        times=_steady(np.array([packet.time for packet in packets])),
        senders=senders,
        targets=np.array(targets, int),
        attacks=_attacks(casting.actors, senders, attackers) if attackers else None,
    )
