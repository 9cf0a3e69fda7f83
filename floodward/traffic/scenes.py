"""Whole scenes for training: healthy traffic, or an attack with healthy traffic around it."""

from typing import NamedTuple

import numpy as np

from floodward.kernel import Array
from floodward.packets.batch import Frames
from floodward.packets.headers import parse
from floodward.traffic import fleets, floods, ordinary
from floodward.traffic.attacks import ATTACKS_BY_ONE
from floodward.traffic.routine import routine
from floodward.traffic.stage import NORMAL, UNSURE, Stage
from floodward.traffic.tape import Host, Tape, sent_by

# A capture may hold only one direction. These scenes still look healthy then; a resolver would not.
_HEALTHY_ONE_WAY = (
    ordinary.bulk_transfer, ordinary.page_load, ordinary.polling, ordinary.short_connections,
    fleets.busy_server, fleets.fan_out,
)  # fmt: skip


class Scene(NamedTuple):
    name: str
    frames: Frames
    marks: Array


def draw_scene(seed: int | str) -> Scene:
    return _draw(seed, {"activity": 34, "fleet": 7, "flood": 26, "crowd": 12, "attack": 21})[-1]


def draw_scene_with_routine(seed: int | str) -> Scene:
    """Or the model learns that a device which does anything else is no attacker."""
    stage, client, server, scene = _draw(seed, {"activity": 32, "caller": 6, "flood": 47, "attack": 15})
    packets = parse(scene.frames)
    is_attack = scene.marks > NORMAL
    own = np.flatnonzero(is_attack if is_attack.any() else sent_by(scene.frames, client))
    if not len(own):
        return scene
    telling = packets[own[0]]
    stage.tape = Tape()
    routine(stage, client, server, int(telling["dst_port"]), float(telling["time"]))
    frames = stage.tape.play()[0]
    # An attacker's chores are no attack, but its pair's tallies may be the flood's.
    is_telling = (frames.records["time"] >= telling["time"]) & ~is_attack.any()
    return _merged(scene, frames, np.where(is_telling, NORMAL, UNSURE))


def _merged(scene: Scene, frames: Frames, marks: Array) -> Scene:
    added = frames.records.copy()
    added["start"] += len(scene.frames.buffer)
    records = np.concatenate([scene.frames.records, added], dtype=added.dtype)
    order = np.argsort(records["time"], kind="stable")
    buffer = np.concatenate([scene.frames.buffer, frames.buffer])
    return Scene(scene.name, Frames(buffer, records[order]), np.concatenate([scene.marks, marks])[order])


def _draw(seed: int | str, kinds: dict[str, int]) -> tuple[Stage, Host, Host, Scene]:
    stage = Stage(seed)
    stage.ipv6 = stage.chance(0.1)
    client, server = stage.device(), stage.device()
    kind = stage.rng.choices(list(kinds), list(kinds.values()))[0]
    return stage, client, server, _scene(stage, kind, client, server)


def _scene(stage: Stage, kind: str, client: Host, server: Host) -> Scene:
    if kind == "activity":
        activity = stage.rng.choice(ordinary.ACTIVITIES)
        activity(stage, client, server)
        if stage.chance(0.35):
            # With the same server, the packets of one and the failures of the other land in one tally.
            stage.start = stage.between(0.01, 3) * stage.rng.choice([-1, 1])
            second = ordinary.bulk_transfer if stage.chance(0.65) else ordinary.udp_stream
            second(stage, client, server if stage.chance(0.75) else stage.device())
        return _healthy(stage, activity.__name__, server, activity in _HEALTHY_ONE_WAY)
    if kind == "caller":
        caller = stage.rng.choice(fleets.CALLERS)
        caller(stage, client)
        return Scene(caller.__name__, *stage.tape.play())
    if kind == "fleet":
        fleet = stage.rng.choice(fleets.FLEETS)
        fleet(stage, server)
        return _healthy(stage, fleet.__name__, server, fleet in _HEALTHY_ONE_WAY)
    return _attack(stage, kind, client, server)


def _healthy(stage: Stage, name: str, server: Host, may_be_one_way: bool) -> Scene:
    frames, marks = stage.tape.play()
    kept = np.ones(len(marks), bool)
    if may_be_one_way and stage.chance(0.2):
        kept = sent_by(frames, server) == stage.chance(0.5)
        name += " one way"
    # Seen without its past, a backlog with no header is just how a flood begins.
    if stage.chance(0.2) and name != ordinary.stalling_headerless_stream.__name__:
        kept[: int(len(kept) * stage.rng.uniform(0.02, 0.5))] = False
    return Scene(name, Frames(frames.buffer, frames.records[kept]), marks[kept])


def _attack(stage: Stage, kind: str, attacker: Host, victim: Host) -> Scene:
    # The attacker was a healthy device a moment ago, and its neighbours still are.
    has_past = kind != "crowd" and stage.chance(0.2)
    if has_past:
        stage.rng.choice([ordinary.ping, ordinary.polling, ordinary.udp_queries])(
            stage, attacker, stage.device()
        )
        stage.rng.choice([ordinary.short_connections, ordinary.polling])(
            stage, attacker, victim, stage.between(0.5, 5)
        )
    begins = stage.between(0.5, 10)
    for _ in range(stage.rng.choice([0, 0, 0, 1])):
        stage.start = max(begins + stage.rng.uniform(-1, 0.3), 0)
        stage.rng.choice(ordinary.ACTIVITIES)(stage, stage.device(), victim)
    if stage.chance(0.05):
        fleets.busy_server(stage, victim, rate=stage.between(20, 200))
    stage.start = begins
    healthy_frames = len(stage.tape)
    name = _write_attack(stage, kind, attacker, victim)
    frames, marks = stage.tape.play()
    if has_past:
        is_background = stage.tape.order() < healthy_frames
        marks[is_background & sent_by(frames, attacker) & (frames.records["time"] >= begins)] = UNSURE
    return Scene(name, frames, marks)


def _write_attack(stage: Stage, kind: str, attacker: Host, victim: Host) -> str:
    stage.tape.mark = NORMAL
    if kind == "attack":
        attack = stage.rng.choice(ATTACKS_BY_ONE)
        attack(stage, attacker, victim)
        return attack.__name__
    if kind == "crowd" and stage.chance(0.25):
        floods.reflection(stage, victim)
        return "reflection"
    flood = stage.rng.choice(floods.FLOODS)
    if kind == "flood":
        flood(stage, floods.lone(stage, attacker), victim)
        return flood.__name__
    is_forged = stage.chance(0.5)
    flood(stage, floods.forged(stage) if is_forged else floods.botnet(stage), victim)
    return f"{flood.__name__} {'forged' if is_forged else 'botnet'}"
