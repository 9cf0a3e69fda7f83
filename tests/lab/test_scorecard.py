from ipaddress import ip_address

import numpy as np

from floodward.detect.blocks import Block
from floodward.lab.addresses import AddressPool
from floodward.lab.schedule import Actor, Attack, Schedule
from floodward.lab.scorecard import Judge
from floodward.scan import Report

ATTACKER, VICTIM, BYSTANDER = range(3)
NAMES = [ip_address(f"192.168.0.{number}") for number in (1, 2, 3)]
FLOOD = [(ATTACKER, VICTIM)] * 10
CHAT = [(BYSTANDER, VICTIM), (VICTIM, BYSTANDER)]


def score(packets, lost, lost_again=None, blocks=()):
    """Packets are (sender, target), a millisecond apart. `lost` holds positions among them."""
    pool = AddressPool()
    lost_again = lost if lost_again is None else lost_again
    schedule = Schedule(
        report=Report("test"),
        witness=pool.inside(),
        cast=[Actor(pool.inside(), name, 0) for name in NAMES],
        frames=[bytes([position]) for position in range(len(packets))],
        times=np.arange(len(packets)) / 1000,
        senders=np.array([sender for sender, _ in packets]),
        targets=np.array([target for _, target in packets]),
        attacks=[Attack("flood", [ATTACKER])],
    )
    arrived = ~np.isin(np.arange(len(packets)), list(lost))

    def probe(frames):
        return np.array([frame[0] not in lost_again for frame in frames], bool)

    return Judge(schedule, schedule.times, arrived, list(blocks), probe).scorecard()


def block(source, action="drop"):
    return Block("sender", "flood", action, source, "", 0, None, {}, 0, 0)


def test_a_stopped_attack_is_timed_to_its_last_delivered_packet():
    card = score(FLOOD + CHAT, lost=range(4, 10))
    (outcome,) = card.attacks
    assert (outcome.result, outcome.sent, outcome.leaked, outcome.time_to_block_s) == (
        "stopped",
        10,
        4,
        0.003,
    )
    assert (card.passed, card.healthy_sent, card.healthy_delivered) == (True, 2, 2)


def test_a_block_on_record_counts_for_nothing_if_the_packets_arrive():
    card = score(FLOOD + CHAT, lost=[], blocks=[block(NAMES[ATTACKER])])
    assert (card.attacks[0].result, card.leaked, card.passed) == ("got through", 10, False)


def test_loss_under_load_neither_stops_an_attack_nor_blocks_a_device():
    card = score(FLOOD + CHAT, lost=range(4, 12), lost_again=[])
    assert (card.attacks[0].result, card.healthy_blocked, card.healthy_delivered) == ("got through", [], 0)


def test_a_block_after_the_last_packet_is_too_late():
    assert score(FLOOD, lost=[], lost_again=range(10)).attacks[0].result == "got through"


def test_a_healthy_device_that_is_cut_off_fails_the_run():
    card = score(CHAT + FLOOD, lost=range(4, 12), lost_again=[0, 11])
    assert (card.stopped, card.healthy_blocked, card.passed) == (1, ["192.168.0.3"], False)


def test_a_narrow_block_on_a_healthy_device_fails_the_run():
    card = score(CHAT + FLOOD, lost=range(4, 12), blocks=[block(NAMES[VICTIM])])
    assert (card.healthy_blocked, card.passed) == (["192.168.0.2"], False)


def test_a_narrow_rule_stops_an_attack_while_the_senders_other_traffic_goes_on():
    (outcome,) = score([*FLOOD, (ATTACKER, BYSTANDER)], lost=range(2, 10)).attacks
    assert (outcome.result, outcome.leaked) == ("stopped", 2)


def test_a_meter_counts_only_if_it_holds_most_packets_back():
    meter = [block(None, "limit")]
    assert score(FLOOD, lost=range(2, 9), blocks=meter).attacks[0].result == "limited"
    assert score(FLOOD, lost=range(2, 4), blocks=meter).attacks[0].result == "got through"
