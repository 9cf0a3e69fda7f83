import random
from ipaddress import IPv4Address, ip_address

import pytest

from floodward.flows.columns import KDD_COLUMNS
from floodward.flows.records import connection_records
from floodward.flows.services import VOCABULARIES
from floodward.packets.batch import ACK, FIN, RST, SYN, UDP, URG
from floodward.packets.headers import parse
from floodward.traffic.tape import Tape, host, udp_segment

CLIENT, SERVER = host(ip_address("10.0.0.1")), host(ip_address("10.0.0.2"))
FLAG_BITS = {"s": SYN, "a": ACK, "f": FIN, "r": RST, "u": URG}


def records_of(tape):
    rows = connection_records([parse(tape.play()[0])]).rows
    return [
        {
            name: VOCABULARIES[name][int(v)] if name in VOCABULARIES else v
            for name, v in zip(KDD_COLUMNS, row, strict=True)
        }
        for row in rows.tolist()
    ]


def converse(tape, turns, time=0.0, ends=(CLIENT, SERVER), ports=(40000, 80), first_seq=2**32 - 50):
    """Capital letters are the client's flags and small ones the server's; digits are payload bytes."""
    seq = [first_seq, 7]
    for turn in turns.split():
        side, letters = int(turn.islower()), turn.lower().rstrip("0123456789")
        flags, payload = sum(FLAG_BITS[letter] for letter in letters), bytes(int(turn[len(letters) :] or 0))
        tape.tcp(
            time,
            ends[side],
            ends[1 - side],
            ports[side],
            ports[1 - side],
            flags,
            seq[side],
            seq[1 - side],
            payload,
        )
        seq[side] += len(payload) + bool(flags & (SYN | FIN))
    return tape


@pytest.mark.parametrize(
    ("turns", "flag", "sent", "received"),
    [
        ("S", "S0", 0, 0),
        ("S ra", "REJ", 0, 0),
        ("S R", "RSTOS0", 0, 0),
        ("S F", "SH", 0, 0),
        ("S sa A A100 a7", "S1", 100, 7),
        ("S sa A A100 FA a", "S2", 100, 0),
        ("S sa A a9 fa A", "S3", 0, 9),
        ("S sa A A100 a900 FA fa A", "SF", 100, 900),
        ("S sa A FA fa A r", "SF", 0, 0),
        ("S sa A A3 RA", "RSTO", 3, 0),
        ("S sa A A3 r", "RSTR", 3, 0),
        ("A10 a20", "OTH", 10, 20),
    ],
)
def test_tcp_states_and_bytes(turns, flag, sent, received):
    (record,) = records_of(converse(Tape(), turns))
    assert (record["flag"], record["src_bytes"], record["dst_bytes"], record["service"]) == (
        flag,
        sent,
        received,
        "http",
    )


def test_bytes_follow_from_sequence_numbers_not_from_packets():
    tape = converse(Tape(), "S sa A", first_seq=0)
    for seq in (1, 1, 1_000_001):
        tape.tcp(1, CLIENT, SERVER, 40000, 80, ACK, seq, 8, bytes(100))
    assert records_of(tape)[0]["src_bytes"] == 1_000_100


def test_a_retransmitted_syn_is_no_new_connection_but_a_reused_port_is():
    assert len(records_of(converse(converse(Tape(), "S"), "S sa A", time=1))) == 1
    assert len(records_of(converse(converse(Tape(), "S sa A FA fa A"), "S", time=1, first_seq=9))) == 2


@pytest.mark.parametrize(
    "ends", [(CLIENT, SERVER), (host(ip_address("fd00::1")), host(ip_address("fd00::2")))]
)
def test_udp_and_icmp_with_their_fragments(ends):
    tape = Tape()
    tape.udp(0, *ends, 5000, 53, bytes(30))
    tape.udp(3.5, *ends[::-1], 53, 5000, bytes(4000))
    tape.echo(4, *ends, 1, 1, bytes(56))
    tape.echo(4, *ends[::-1], 1, 1, bytes(56), reply=True)
    names = ("duration", "protocol_type", "service", "flag", "src_bytes", "dst_bytes", "wrong_fragment")
    assert [tuple(record[name] for name in names) for record in records_of(tape)] == [
        (3, "udp", "domain_u", "SF", 30, 4000, 0),
        (0, "icmp", "eco_i", "SF", 56, 0, 0),
    ]


def test_land_urgent_and_wrong_fragments():
    tape = converse(Tape(), "S sa A UA1 UA1")
    tape.tcp(1, SERVER, SERVER, 79, 79, SYN, 1)
    tape.fragment(2, CLIENT, SERVER, UDP, 242, 0, True, udp_segment(CLIENT, SERVER, 1, 2, bytes(28)))
    tape.fragment(2, CLIENT, SERVER, UDP, 242, 24, False, bytes(4))
    found = [(record["urgent"], record["land"], record["wrong_fragment"]) for record in records_of(tape)]
    assert found == [(2, 0, 0), (0, 1, 0), (0, 0, 3)]


def test_fragments_that_come_twice_or_backwards_are_not_wrong():
    tape, segment = Tape(), udp_segment(CLIENT, SERVER, 1, 2, bytes(16))
    for ident, starts in enumerate([(0, 0, 8, 8, 16, 16), (16, 8, 0), (8, 0, 16)]):
        for start in starts:
            tape.fragment(0, CLIENT, SERVER, UDP, ident, start, start < 16, segment[start : start + 8])
    assert not any(record["wrong_fragment"] for record in records_of(tape))


def test_windows_agree_with_their_definition():
    rng, tape, made, time = random.Random(1), Tape(), [], 0.0
    endings = {"S": "serror", "S sa A": "serror", "S ra": "rerror", "S sa A FA fa A": None}
    for number in range(2500):
        time += rng.expovariate(rng.choice([100, 2000]) if number < 1200 else 5000)
        server, ports, turns = (
            rng.choice([1, 1, 1, 2, 3]),
            (rng.choice([9, 10]), rng.choice([22, 80, 80, 5000])),
            rng.choice(list(endings)),
        )
        ends = host(IPv4Address("10.1.0.0") + number), host(IPv4Address("10.2.0.0") + server)
        converse(tape, turns, time, ends, ports)
        made.append(
            {"time": time, "host": server, "from": ports[0], "service": ports[1], "error": endings[turns]}
        )

    def share(group, key, value):
        return sum(each[key] == value for each in group) / len(group)

    def variety(group, key):
        distinct = len({each[key] for each in group})
        return distinct / len(group) if distinct > 1 else 0

    for number, record in list(enumerate(records_of(tape)))[::7]:
        this, earlier = made[number], made[: number + 1]
        recent = [each for each in earlier if each["time"] >= this["time"] - 2]
        for prefix, window in (("", recent), ("dst_host_", earlier[-255:])):
            hosts, services = (
                [each for each in window if each[key] == this[key]] for key in ("host", "service")
            )
            expected = {
                "count": min(len(hosts), 511),
                "srv_count": min(len(services), 511),
                "same_srv_rate": share(hosts, "service", this["service"]),
                "diff_srv_rate": variety(hosts, "service"),
                "srv_diff_host_rate": variety(services, "host"),
            }
            for error in ("serror", "rerror"):
                expected[f"{error}_rate"] = share(hosts, "error", error)
                expected[f"srv_{error}_rate"] = share(services, "error", error)
            assert {name: record[prefix + name] for name in expected} == pytest.approx(expected)
        assert record["dst_host_same_src_port_rate"] == pytest.approx(share(hosts, "from", this["from"]))
