from ipaddress import IPv4Address

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from floodward.errors import FloodwardError
from floodward.flows.columns import KDD_COLUMNS
from floodward.flows.services import VOCABULARIES
from floodward.packets import batch
from floodward.packets.headers import parse
from floodward.traffic.kdd import Cast, synthesize
from floodward.traffic.kdd_profiles import draw_records, profile_labels
from floodward.traffic.tape import host

HOSTS = [host(IPv4Address("10.0.0.1") + number) for number in range(70)]
CAST = Cast(HOSTS[0], HOSTS[1], HOSTS[2:6], HOSTS[6:])
SENDER, TARGET = (batch.address_halves(IPv4Address(who.ip))[1] for who in HOSTS[:2])


def record(protocol="tcp", service="http", flag="SF", **numbers):
    names = {"protocol_type": protocol, "service": service, "flag": flag}
    values = {name: VOCABULARIES[name].index(word) for name, word in names.items()} | numbers
    return np.array([values.get(name, 0) for name in KDD_COLUMNS], float)


def flood(protocol, service, count, **numbers):
    return record(protocol, service, count=count, srv_count=count, same_srv_rate=1, **numbers)


def play(row, label, compact=False, seed=0):
    scene = synthesize(row, label, CAST, np.random.default_rng(seed), compact)
    return scene, parse(scene.frames)


def test_neptune_sends_unanswered_syns_across_ports():
    rates = {"serror_rate": 1, "srv_serror_rate": 1, "same_srv_rate": 0.05, "diff_srv_rate": 0.06}
    scene, packets = play(record(flag="S0", count=200, srv_count=10, **rates), "neptune")
    assert len(packets) == 200
    assert scene.from_sender.all()
    assert set(packets["tcp_flags"]) == {batch.SYN}
    assert len(set(packets["dst_port"])) == 12
    assert np.count_nonzero(packets["dst_port"] == 80) == 10
    assert np.flatnonzero(scene.subject).tolist() == [199]


def test_smurf_sends_echo_replies():
    _, packets = play(flood("icmp", "ecr_i", 300, src_bytes=1032), "smurf")
    assert packets[["message_type", "payload_size", "dst_low"]].tolist() == [(0, 1032, TARGET)] * 300


@pytest.mark.parametrize("size", [0, 28, 100])
def test_teardrop_fragments_overlap(size):
    _, (first, second) = play(flood("udp", "private", 1, src_bytes=size), "teardrop")
    assert first["fragment_id"] == second["fragment_id"]
    assert (
        0
        < second["fragment_start"]
        < second["fragment_start"] + second["fragment_size"]
        < first["fragment_size"]
    )


def test_ping_of_death_ends_past_the_largest_datagram():
    _, packets = play(flood("icmp", "ecr_i", 1, src_bytes=1480), "pod")
    assert len(set(packets["fragment_id"])) == 1
    assert (
        packets["fragment_size"].sum() == packets[-1]["fragment_start"] + packets[-1]["fragment_size"] > 65535
    )


def test_land_forges_the_target_but_counts_as_the_senders():
    scene, (packet,) = play(flood("tcp", "finger", 1, flag="S0", land=1), "land")
    assert packet[["src_low", "dst_low", "src_port", "dst_port"]].tolist() == (TARGET, TARGET, 79, 79)
    assert scene.from_sender.all()


def test_a_sweep_tries_vacant_addresses_which_stay_silent():
    row = record("icmp", "eco_i", src_bytes=8, count=1, srv_count=40, same_srv_rate=1, srv_diff_host_rate=1)
    scene, packets = play(row, "ipsweep")
    assert len(set(packets["dst_low"][scene.from_sender])) == 40
    assert packets["src_low"][~scene.from_sender].tolist() == [TARGET]


def test_bystanders_do_not_act_out_an_attack_that_a_normal_record_stood_in():
    rates = {"serror_rate": 0.99, "same_srv_rate": 0.01, "diff_srv_rate": 0.5}
    _, packets = play(record(src_bytes=200, dst_bytes=900, count=200, srv_count=1, **rates), "normal")
    syns, answers = (
        np.count_nonzero(packets["tcp_flags"] == flags) for flags in (batch.SYN, batch.SYN | batch.ACK)
    )
    assert syns - answers == 3 * len(CAST.others)
    assert answers + np.count_nonzero(packets["protocol"] == batch.UDP) // 2 == 200 - 3 * len(CAST.others)


def test_an_intruder_sends_only_the_records_own_connection():
    scene, _ = play(flood("tcp", "telnet", 9, src_bytes=500), "rootkit")
    assert scene.from_sender.any()
    assert scene.subject[scene.from_sender].all()


@pytest.mark.parametrize("label", profile_labels())
def test_compact_scenes_are_short_well_formed_and_repeatable(label):
    for row in draw_records(label, 2, np.random.default_rng(1)):
        scene, packets = play(row, label, compact=True)
        assert packets["time"][0] == 0
        assert np.all(np.diff(packets["time"]) >= 0)
        assert packets["time"][-1] < 2.5
        assert set(packets["kind"]) == {batch.IPV4}
        assert scene.frames.records["size"].max() <= 1514
        assert np.array_equal(scene.frames.buffer, play(row, label, compact=True)[0].frames.buffer)


def any_value(name):
    if name in VOCABULARIES:
        return st.integers(0, 2 if name == "protocol_type" else len(VOCABULARIES[name]) - 1)
    return st.floats(0, 1) if name.endswith("rate") else st.integers(0, 1 if name == "land" else 511)


@settings(max_examples=40)
@given(st.tuples(*map(any_value, KDD_COLUMNS)), st.sampled_from(["normal", "satan", "teardrop", "new"]))
def test_contradictory_records_still_give_packets_between_the_cast(values, label):
    scene, packets = play(np.array(values, float), label)
    assert set(packets["kind"]) == {batch.IPV4}
    assert scene.from_sender[scene.subject][0]
    assert {*packets["src_low"], *packets["dst_low"]} <= set(range(SENDER, SENDER + len(HOSTS)))


@pytest.mark.parametrize(
    "fault", [{"count": 1e9}, {"duration": 1e12}, {"serror_rate": np.nan}, {"src_bytes": -1}]
)
def test_impossible_records_are_refused_by_name(fault):
    with pytest.raises(FloodwardError, match=next(iter(fault))):
        play(record(**fault), "normal")


def test_an_unknown_profile_lists_the_known_ones():
    with pytest.raises(FloodwardError, match="neptune"):
        draw_records("neptun", 1, np.random.default_rng(0))
