"""Capture files as labelled rows: users' own, and the public ones that the default model learns from."""

from collections.abc import Iterator, Sequence
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import NamedTuple

import numpy as np

from floodward.errors import FloodwardError
from floodward.flows.columns import COLUMNS
from floodward.flows.moments import Moments, voting_moments
from floodward.kernel import Array
from floodward.learn.examples import Examples, join, pick
from floodward.packets.batch import in_networks
from floodward.packets.capture import read_capture
from floodward.packets.headers import parse
from floodward.traffic.stage import NORMAL, UNNAMED, UNSURE, mark

# An attacker's first votes look like anyone's, and training on them would teach the model to flag anyone.
_EVIDENT_AFTER_VOTES = 100
_CROWD_PER_S = 60
_ROWS_PER_BATCH = 1500
# Licensed for non-commercial use: evaluated on, never trained on.
UNTRAINABLE_SOURCES = ("mqttset",)


class LabelledCapture(NamedTuple):
    """With no attackers and no forged flood, all of it is harmless."""

    path: Path
    attackers: Sequence[IPv4Network | IPv6Network] = ()
    attack: str = UNNAMED
    # Of a flood whose every packet has a new source.
    victim: IPv4Network | IPv6Network | None = None

    @property
    def source(self) -> str:
        """Who recorded it: in the public set, the folder under benign/ or attacks/."""
        return next((folder.name for folder in self.path.parents if folder.parent.name in _KINDS), "")


_KINDS = ("benign", "attacks")
# Model-labelled from each file's busiest addresses. The two that the index marks as weak are left out.
_PUBLIC_ATTACKS = {
    "cwhitman/hping3Fast3.pcap": ("syn-flood", "192.168.56.103 192.168.56.104/29 192.168.56.112/30"),
    "ddos-dissector/24-AnonymousDoS-10s-3.pcapng": ("http-flood", "192.168.0.103"),
    "mqttset/malariados.pcap": ("mqtt-flood", "192.168.1.90"),
    "mqttset/slowite.pcap": ("slow-attack", "10.16.120.44"),
    "ndsec1/bidir_botnet_SYN-FLOOD.pcap": ("slow-attack", "192.168.1.152"),
    "pcaphunt/hs-arpScan.pcap": ("host-sweep", "10.0.0.128"),
    "pcaphunt/hs-icmpScan.pcap": ("host-sweep", "10.0.0.128"),
    "pcaphunt/hs-icmpScan.pcapng": ("host-sweep", "10.0.0.128"),
    "pcaphunt/hs-tcp_ackPingSweepRand.pcapng": ("host-sweep", "10.0.0.128"),
    "pcaphunt/hs-tcp_synPingSweepRand.pcapng": ("host-sweep", "10.0.0.128"),
    "pcaphunt/hs-udpScan.pcap": ("host-sweep", "246.237.45.150"),
    "pcaphunt/ps-tcp_ack.pcap": ("port-scan", "10.0.0.135"),
    "pcaphunt/ps-tcp_syn.pcap": ("port-scan", "10.0.0.140"),
    "pcaphunt/ps-udp.pcap": ("port-scan", "10.0.0.135"),
}
_PUBLIC_FORGED_FLOODS = {
    "krishnanand/syn_flood.pcapng": ("syn-flood", "127.0.0.1"),
    "krishnanand/udp_flood.pcapng": ("udp-flood", "127.0.0.1"),
    "sop/syn_flood.pcapng": ("syn-flood", "192.168.198.130"),
}


def public_captures(data: Path) -> list[LabelledCapture]:
    """Those that are present in a data folder."""
    folder = data / "captures"
    captures = [LabelledCapture(path) for path in sorted(folder.glob("benign/**/*.pcap*"))]
    for name, (attack, attackers) in _PUBLIC_ATTACKS.items():
        captures.append(
            LabelledCapture(folder / "attacks" / name, list(map(ip_network, attackers.split())), attack)
        )
    for name, (attack, victim) in _PUBLIC_FORGED_FLOODS.items():
        captures.append(LabelledCapture(folder / "attacks" / name, attack=attack, victim=ip_network(victim)))
    return [capture for capture in captures if capture.path.is_file()]


def packets_of(path: Path) -> Iterator[Array]:
    capture = read_capture(path)
    yield from map(parse, capture)
    if capture.damage:
        raise FloodwardError(f"{path}: {capture.problem}")


def is_attack(capture: LabelledCapture, packets: Array) -> Array:
    if capture.victim:
        forged: Array = in_networks(packets, "dst", [capture.victim]) & ~in_networks(
            packets, "src", [capture.victim]
        )
        return forged
    return in_networks(packets, "src", capture.attackers)


def _marks(capture: LabelledCapture, moments: Moments, earlier_votes: int) -> Array:
    attacking = is_attack(capture, moments.packets)
    is_evident = earlier_votes + np.cumsum(attacking) > _EVIDENT_AFTER_VOTES
    if capture.victim:
        is_evident &= moments.rows[:, COLUMNS.index("crowd_hosts_second")] > _CROWD_PER_S
    else:
        is_evident &= _is_busy(moments.rows)
    attack = mark(capture.attack, in_crowd=bool(capture.victim))
    return np.where(attacking, np.where(is_evident, attack, UNSURE), NORMAL)


def _is_busy(rows: Array) -> Array:
    """An attacker's capture also holds its ordinary moments, and an attack's stragglers."""
    activity = [
        COLUMNS.index(name) for name in ("pair_packets_long", "sender_hosts_long", "sender_ports_long")
    ]
    is_busy: Array = rows[:, activity].max(axis=1, initial=0) > _EVIDENT_AFTER_VOTES / 2
    return is_busy


def capture_examples(capture: LabelledCapture, seed: int, per_batch: int = _ROWS_PER_BATCH) -> Examples:
    rng = np.random.default_rng(seed)
    parts, attack_votes = [], 0
    for moments in voting_moments(packets_of(capture.path)):
        parts.append(pick(moments.rows, _marks(capture, moments, attack_votes), per_batch, rng))
        attack_votes += int(is_attack(capture, moments.packets).sum())
    return join(parts)
