from ipaddress import ip_address

from floodward.openflow import pipeline
from floodward.openflow.flow_rules import Bounds, FlowRules, flow_match
from floodward.packets.batch import ICMPV6
from floodward.packets.headers import parse
from floodward.traffic.tape import Tape, host


class Table(set):
    def add(self, rule):
        super().add(rule.match["udp_dst"])

    def delete(self, rule):
        self.remove(rule.match["udp_dst"])


def test_a_busy_owner_loses_its_own_oldest_rules_and_the_total_is_bounded():
    table = Table()
    rules = FlowRules(table, Bounds(each=3, total=5, per_s=0))
    for owner, port in [("quiet", 0), *(("busy", port) for port in range(1, 10))]:
        rules.add(owner, pipeline.settled({"udp_dst": port}))
    assert table == {0, 7, 8, 9}
    for port in (10, 11):
        rules.add("third", pipeline.settled({"udp_dst": port}))
    assert table == {7, 8, 9, 10, 11}
    assert [rules.may_add("busy") for _ in range(4)] + [rules.may_add("quiet")] == [True] * 3 + [False, True]


def test_a_match_names_no_field_of_the_other_ip_version():
    tape = Tape()
    tape.ip(0, host(ip_address("10.0.0.1")), host(ip_address("10.0.0.2")), ICMPV6, b"\x80" + bytes(20))
    assert flow_match(parse(tape.play()[0])[0]).keys() == {"eth_type", "ip_proto", "ipv4_src", "ipv4_dst"}
