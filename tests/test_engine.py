from ipaddress import IPv4Address, ip_address, ip_network

import numpy as np
import pytest

from floodward.detect.blocks import DEFER, DROP, PASS, SETTLE
from floodward.detect.inputs import Input
from floodward.detect.members import LEAF, Tree
from floodward.detect.model import Model
from floodward.engine import Engine, Jury
from floodward.flows import meters
from floodward.flows.columns import ROW
from floodward.packets.batch import ACK, DEVICE, OUTSIDE, RELAYED, RST, SYN, UDP, address_halves
from floodward.packets.headers import parse
from floodward.traffic.tape import Tape, host, udp_segment

ATTACKER_ADDRESS = ip_address("10.0.0.1")
ATTACKER, VICTIM, NEIGHBOUR = (host(ATTACKER_ADDRESS + number) for number in range(3))


def flagging(column, above):
    """A model of one test, so that these tests are about the engine and not about what was learned."""
    whole = {"inputs": [0, LEAF, LEAF], "left": [1, -1, -1], "right": [2, -1, -1], "classes": [0, 0, 1]}
    tree = Tree(
        1.0, thresholds=np.float32([above, 0, 0]), **{name: np.int32(each) for name, each in whole.items()}
    )
    return Model((Input(column),), ("normal", "flood"), (tree,), finished_connections=False)


NEVER = flagging("land", 5)


def run(engine, tape, origin=DEVICE):
    packets = parse(tape.play()[0])
    packets["origin"], packets["held"] = origin, packets["tcp_flags"] & (ACK | RST) == 0
    outcome = engine.process(packets)
    return outcome.verdicts.tolist(), outcome.blocks


def syns(count, rate=100, sender=lambda _: ATTACKER, tape=None, start=0.0, port=80):
    tape = Tape() if tape is None else tape
    for number in range(count):
        tape.tcp(start + number / rate, sender(number), VICTIM, 2000 + number, port, SYN, number)
    return tape


def stranger(number):
    return host(IPv4Address("198.18.0.1") + number)


def test_a_block_takes_a_run_of_flagged_votes_and_then_drops_what_is_on_its_way():
    engine = Engine(flagging("pair_streak", 5))
    verdicts, (block,) = run(engine, syns(30))
    assert verdicts == [PASS] * 14 + [DROP] * 16
    assert (block.scope, block.source, block.attack) == ("sender", ATTACKER_ADDRESS, "flood")
    assert (block.match, block.after_s) == ({"eth_type": 0x0800, "ipv4_src": "10.0.0.1"}, pytest.approx(0.14))
    assert engine.counts == (30, 15, 10, 0)


def test_flags_that_are_few_and_far_between_never_add_up():
    assert run(Engine(flagging("pair_streak", 0)), syns(200, rate=0.2))[1] == []


def test_the_paper_policy_drops_each_flagged_connection_at_once():
    verdicts, blocks = run(Engine(flagging("pair_streak", 2), policy="paper"), syns(4))
    assert verdicts == [PASS, PASS, DROP, DROP]
    assert [(block.scope, block.match["tcp_src"], block.match["tcp_dst"]) for block in blocks] == [
        ("flow", 2002, 80),
        ("flow", 2003, 80),
    ]


def test_windows_that_another_host_filled_never_cut_a_device_off():
    tape = syns(400, rate=400)
    syns(100, sender=lambda _: NEIGHBOUR, tape=tape)
    engine = Engine(flagging("count", 50))
    assert [block for block in run(engine, tape)[1] if block.scope == "sender"] == []
    assert engine.counts.flagged > 300


def test_many_outside_sources_get_one_rule_on_what_they_share():
    _, (block,) = run(
        Engine(flagging("crowd_hosts_second", 20), captured=True), syns(3000, 1000, stranger), OUTSIDE
    )
    assert (block.scope, block.source, block.action) == ("crowd", None, "limit")
    assert block.match == {
        "eth_type": 0x0800,
        "ipv4_dst": "10.0.0.2",
        "ip_proto": 6,
        "tcp_dst": 80,
        "tcp_flags": (2, 18),
    }


def test_outside_addresses_blocked_one_by_one_are_bounded():
    tape = syns(10_000, 5000, lambda number: stranger(number // 20))
    scopes = [
        block.scope for block in run(Engine(flagging("pair_streak", 2), captured=True), tape, OUTSIDE)[1]
    ]
    assert scopes == ["sender"] * 32 + ["crowd"]


def test_lone_outsiders_are_blocked_by_address_again_once_a_crowd_has_gone():
    tape = syns(640, 5000, lambda number: stranger(number // 20))
    syns(40, sender=lambda _: stranger(99), tape=tape, start=400)
    blocks = run(Engine(flagging("pair_streak", 2), captured=True), tape, OUTSIDE)[1]
    assert [block.scope for block in blocks] == ["sender"] * 33


def test_one_udp_flow_loses_the_flow_and_only_the_third_the_device():
    tape = Tape()
    for number in range(300):
        tape.udp(number / 1000, ATTACKER, host(ATTACKER_ADDRESS + 1 + number // 100), 5000, 5004, b"frame")
    _, blocks = run(Engine(flagging("flow_packets", 20)), tape)
    assert [block.scope for block in blocks] == ["flow", "flow", "sender"]
    assert blocks[0].match["udp_dst"] == 5004


def test_relayed_and_allowed_senders_are_never_blocked():
    model = flagging("pair_streak", 0)
    assert run(Engine(model), syns(30), RELAYED) == ([PASS] * 30, [])
    assert run(Engine(model, allowed=[ip_network("10.0.0.0/31")]), syns(30)) == ([PASS] * 30, [])
    assert run(Engine(model, allowed=[ip_network("10.0.0.2/31"), ip_network("fd00::/8")]), syns(30))[1]


def test_forgiving_lifts_the_block_and_the_evidence():
    engine = Engine(flagging("pair_streak", 0))
    assert run(engine, syns(20))[0][-1] == DROP
    engine.forgive(ATTACKER_ADDRESS)
    assert run(engine, syns(5, start=0.3, port=81)) == ([PASS] * 5, [])


@pytest.mark.parametrize(("column", "forgiven"), [("pair_streak", ATTACKER), ("crowd_unfinished", VICTIM)])
def test_what_was_forgiven_does_not_count_again(column, forgiven):
    engine = Engine(flagging(column, 20))
    run(engine, syns(28))
    flagged = engine.counts.flagged
    engine.forgive(ip_address(forgiven.ip))
    run(engine, syns(15, start=0.3, port=81))
    assert engine.counts.flagged == flagged > 0
    run(engine, syns(15, start=0.5, port=82))
    assert engine.counts.flagged > flagged


def test_a_burst_that_outruns_its_answers_is_deferred_not_dropped():
    assert run(Engine(NEVER), syns(60, rate=100_000))[0] == [PASS] * 32 + [DEFER] * 28


@pytest.mark.parametrize(("rate", "settled_at"), [(2000, 48), (1, 4), (50_000, 480)])
def test_a_flow_is_left_to_the_switch_once_judged(rate, settled_at):
    tape = Tape()
    for number in range(500):
        tape.udp(number / rate, ATTACKER, VICTIM, 5000, 5004, b"frame")
    assert run(Engine(NEVER), tape)[0].index(SETTLE) + 1 == settled_at


def test_a_capture_is_seen_through_the_switchs_meters():
    engine = Engine(NEVER, captured=True)
    run(engine, syns(20_000, rate=20_000), OUTSIDE)
    assert engine.counts.connections == pytest.approx(meters.HELD.burst + meters.HELD.packets_per_s, abs=2)


def test_answers_to_packets_that_a_meter_hid_are_not_held_against_the_victim():
    tape = Tape()
    for number in range(2000):
        if number % 8 == 0 or number < 250:
            tape.tcp(number / 2000, ATTACKER, VICTIM, 2000 + number, 80, ACK, 1, 1)
        tape.tcp(number / 2000, VICTIM, ATTACKER, 80, 2000 + number, RST, 1)
    engine = Engine(flagging("opening", 8.5))
    assert run(engine, tape)[1] == []
    assert engine.counts.flagged == 0


def test_how_packets_are_batched_changes_nothing():
    packets = parse(syns(300, 1000, lambda number: stranger(number % 3)).play()[0])
    whole, piecewise = (Engine(flagging("pair_streak", 20), captured=True) for _ in range(2))
    blocks = [block for part in np.array_split(packets, 37) for block in piecewise.process(part).blocks]
    assert len(blocks) == 3
    assert blocks == whole.process(packets).blocks


def connect(tape, time, client, port):
    tape.tcp(time, client, VICTIM, port, 80, SYN, 1)
    tape.tcp(time, VICTIM, client, 80, port, SYN | ACK, 1, 2)
    tape.tcp(time, client, VICTIM, port, 80, ACK, 2, 2)


def test_a_crowds_limit_spares_the_victims_real_clients():
    tape = syns(3000, 1000, stranger, start=1)
    for number in range(20):
        connect(tape, number / 5, NEIGHBOUR, 40000 + number)
    packets = parse(tape.play()[0])
    outcome = Engine(flagging("crowd_hosts_second", 20), captured=True).process(packets)
    assert [block.spared for block in outcome.blocks] == [(ATTACKER_ADDRESS + 2,)]
    assert set(outcome.verdicts[packets["src_port"] >= 40000]) == {PASS}


def test_a_full_table_loses_the_busy_senders_connections_and_counts_them():
    engine, tape = Engine(NEVER), Tape()
    connect(tape, 0, NEIGHBOUR, 40000)
    run(engine, tape)
    busy = Tape()
    connect(busy, 0, ATTACKER, 1)
    many = np.tile(parse(busy.play()[0]), 600_000)
    numbers = np.arange(len(many)) // 3
    many["time"] = numbers / 20_000
    for ours, theirs in (("src_port", "dst_port"), ("dst_port", "src_port")):
        is_ours = many[ours] == 1
        many[ours][is_ours], many[theirs][is_ours] = (
            numbers[is_ours] % 60_000 + 2,
            numbers[is_ours] // 60_000 + 80,
        )
    engine.process(many)
    before, later = engine.counts, Tape()
    assert before.connections - before.lost == 2**18 - 1
    later.tcp(31, NEIGHBOUR, VICTIM, 40000, 80, ACK, 2, 2)
    run(engine, later)
    assert engine.counts.connections == before.connections


@pytest.mark.parametrize("first", ["10.0.0.1", "fd00::1"])
@pytest.mark.parametrize("answered", [True, False])
def test_resolving_hosts_that_answer_is_no_sweep(first, answered):
    tape, asker = Tape(), host(ip_address(first))
    for number in range(1, 100):
        neighbour = host(ip_address(first) + number)
        tape.resolve(number / 100, asker, neighbour)
        if answered:
            tape.resolve(number / 100 + 0.001, neighbour, asker, reply=True)
    blocks = run(Engine(flagging("sender_silent_hosts", 20)), tape)[1]
    assert [block.target for block in blocks] == ([] if answered else [None])


@pytest.mark.parametrize(("devices", "blocked"), [(100, False), (1, True)])
def test_each_device_that_asks_for_a_lease_excuses_one_probe(devices, blocked):
    tape, everyone = Tape(), host(ip_address("255.255.255.255"), b"\xff" * 6)
    for number in range(100):
        nameless = stranger(number % devices)._replace(ip=bytes(4))
        tape.udp(number / 100, nameless, everyone, 68, 67, b"discover")
        tape.resolve(number / 100 + 0.001, ATTACKER, stranger(number))
    assert bool(run(Engine(flagging("sender_silent_hosts", 20)), tape)[1]) == blocked


@pytest.mark.parametrize(("received", "blocked"), [(18, False), (0, True)])
def test_a_subscribers_acknowledgements_are_no_requests(received, blocked):
    tape = Tape()
    for number in range(200):
        tape.tcp(
            number / 400, ATTACKER, VICTIM, 40000, 1883, ACK, 4 * number, received * number, b"\x40\2\0\1"
        )
        tape.tcp(
            number / 400,
            VICTIM,
            ATTACKER,
            1883,
            40000,
            ACK,
            received * number,
            4 * number + 4,
            bytes(received),
        )
    assert bool(run(Engine(flagging("pair_segments_second", 20)), tape)[1]) == blocked


def test_a_block_keeps_the_row_that_decided_it():
    (block,) = run(Engine(flagging("pair_streak", 20.5)), syns(60))[1]
    (row,) = np.frombuffer(block.row, ROW)
    assert (row["pair_streak"], row["crowd_packets_second"]) == (30, 0)


def test_a_new_model_votes_on_what_was_seen_before_it():
    engine = Engine(NEVER)
    assert run(engine, syns(60))[1] == []
    engine.use(Jury.of(flagging("pair_streak", 50)))
    assert [block.attack for block in run(engine, syns(12, start=0.6, port=81))[1]] == ["flood"]


def test_allowed_networks_can_change():
    engine = Engine(flagging("pair_streak", 5))
    engine.allow([ip_network("10.0.0.0/30")])
    assert run(engine, syns(60))[1] == []
    engine.allow([])
    assert len(run(engine, syns(12, start=0.6, port=81))[1]) == 1


@pytest.mark.parametrize(("burst", "blocks"), [(100, 0), (200, 1)])
def test_a_stalled_flow_is_owed_what_it_would_have_sent(burst, blocks):
    tape = Tape()
    for time in [*np.arange(0, 10, 0.02), *(12 + np.arange(burst) * 1e-5)]:
        tape.udp(time, ATTACKER, VICTIM, 4000, 5004, b"reading")
    assert len(run(Engine(flagging("flow_surplus", 12)), tape)[1]) == blocks


def test_a_block_on_an_outsider_spares_only_the_answers_to_devices():
    engine = Engine(flagging("pair_streak", 5))
    asking, attack, answering = Tape(), syns(30, start=0.1), Tape()
    asking.udp(0, NEIGHBOUR, ATTACKER, 4000, 53, b"question")
    for port in (4000, 4001):
        answering.udp(0.5, ATTACKER, NEIGHBOUR, 53, port, b"answer")
    run(engine, asking)
    assert run(engine, attack, OUTSIDE)[1][0].source == ATTACKER_ADDRESS
    assert run(engine, answering, OUTSIDE)[0] == [PASS, DROP]

    nobody, attacker = np.zeros(0, np.int64), np.array([address_halves(ATTACKER_ADDRESS)[1]])
    assert engine.outgoing(nobody, attacker, None)[1][["src_port", "dst_port"]].tolist() == [(4000, 53)]
    assert len(engine.outgoing(attacker, nobody, None)[1]) == 0


@pytest.mark.parametrize(("port", "verdict"), [(67, DROP), (68, DROP), (546, DROP), (5004, PASS)])
def test_a_device_cannot_hide_dhcp_from_the_switch_in_fragments(port, verdict):
    tape = Tape()
    tape.ip(0, ATTACKER, VICTIM, UDP, udp_segment(ATTACKER, VICTIM, 67, port, bytes(300)), mtu=200)
    assert run(Engine(NEVER), tape)[0] == [verdict, PASS]
    assert run(Engine(NEVER), tape, OUTSIDE)[0] == [PASS, PASS]
