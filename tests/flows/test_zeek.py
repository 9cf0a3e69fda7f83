"""TCP states and byte counts against Zeek's logs. docs/captures.md explains the differences."""

from collections import Counter

import pytest

from floodward.flows.columns import KDD_COLUMNS
from floodward.flows.records import connection_records
from floodward.flows.services import FLAGS, TCP_CODE
from floodward.packets.batch import address_from_halves
from floodward.packets.capture import read_capture
from floodward.packets.headers import parse

AGREEING = {
    "dhcp_dhcp": 0,
    "ftp_bigtransfer": 3,
    "ftp_ipv4": 5,
    "ftp_ipv6": 6,
    "http_concurrent-range-requests": 3,
    "mixed-vlan-mpls": 3,
    "pop3_pop3": 11,
    "q-in-q": 0,
    "wikipedia": 10,
}


def by_zeek(folder):
    lines = [line.split("\t") for line in (folder / "conn.log").read_text().splitlines()]
    fields = next(line[1:] for line in lines if line[0] == "#fields")
    for row in (dict(zip(fields, line, strict=True)) for line in lines if not line[0].startswith("#")):
        if row["proto"] == "tcp":
            ends = row["id.orig_h"], int(row["id.orig_p"]), row["id.resp_h"], int(row["id.resp_p"])
            sizes = (int(row[name].replace("-", "0")) for name in ("orig_bytes", "resp_bytes"))
            yield ends, row["conn_state"], *sizes


def by_floodward(folder):
    records = connection_records(map(parse, read_capture(next(folder.glob("*.pcap")))))
    for values, opener in zip(records.rows, records.openers, strict=True):
        row = dict(zip(KDD_COLUMNS, map(int, values), strict=True))
        if row["protocol_type"] == TCP_CODE:
            src, dst = (
                str(address_from_halves(opener[f"{end}_high"], opener[f"{end}_low"]))
                for end in ("src", "dst")
            )
            ends = src, int(opener["src_port"]), dst, int(opener["dst_port"])
            yield ends, FLAGS[row["flag"]], row["src_bytes"], row["dst_bytes"]


def compare(data, name):
    """How many agree, Zeek's others, and ours."""
    folder = data / "captures/zeek" / name
    theirs, ours = Counter(by_zeek(folder)), Counter(by_floodward(folder))
    return (theirs & ours).total(), sorted((theirs - ours).elements()), sorted((ours - theirs).elements())


@pytest.mark.parametrize(("name", "count"), AGREEING.items())
def test_every_connection_agrees(data, name, count):
    assert compare(data, name) == (count, [], [])


def test_a_connection_without_a_syn_is_oth_even_if_it_closes(data):
    ends = ("192.168.1.31", 51476, "192.168.1.32", 8118)
    assert compare(data, "ssh_ssh") == (22, [(ends, "SF", 76, 0)], [(ends, "OTH", 76, 0)])


def test_the_servers_half_alone_is_oth_with_the_same_bytes(data):
    _, theirs, ours = compare(data, "ssh_ssh.server-side-half-duplex")
    assert [state for _, state, *_ in theirs] == ["SHR"] * 20
    assert ours == [(ends, "OTH", *sizes) for ends, _, *sizes in theirs]


def test_the_clients_half_stays_whole_where_zeek_splits_it(data):
    agreeing, theirs, ours = compare(data, "ssh_ssh.client-side-half-duplex")
    assert agreeing == 15
    assert [state for _, state, *_ in theirs] == ["S0", "SH"] * 5
    halves = zip(theirs[::2], theirs[1::2], strict=True)
    assert ours == [(first[0], "SH", first[2] + second[2], 0) for first, second in halves]
