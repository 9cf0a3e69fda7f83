import math
import struct
import time

import pytest
from os_ken.ofproto import ofproto_v1_3 as ofp
from os_ken.ofproto import ofproto_v1_3_parser as parser

from floodward.openflow import entry, pipeline, rules

HARD_TIMEOUT_AT = 28


@pytest.mark.parametrize(("lasts_s", "timeout"), [(-5, 1), (300, 300), (86400, 0), (math.inf, 0)])
def test_no_rule_times_out_before_its_time(monkeypatch, lasts_s, timeout):
    monkeypatch.setattr(time, "time", lambda: 1000)
    message = rules.add_rule(rules.Rule(0, 0, {}, until=1000 + lasts_s), cookie=0)
    assert struct.unpack_from("!H", message, HARD_TIMEOUT_AT) == (timeout,)


def test_rules_are_written_as_os_ken_writes_them():
    lane, addresses = pipeline.Lane(3, 1, waits=True), {"10.0.0.1": 7, "fd00::1": 0}
    masked = pipeline.block({**pipeline.IPV4, "ipv4_src": "10.1.2.3/16", "ip_proto": 6, "tcp_flags": (3, 2)})
    for rule in (masked, *entry.base(True), *entry.device(lane, 1, "02:00:00:00:00:01", addresses, True)):
        actions = [part for action in rule.actions for part in action.build()]
        instructions = [parser.OFPInstructionMeter(5)]
        instructions += [parser.OFPInstructionActions(ofp.OFPIT_APPLY_ACTIONS, actions)] if actions else []
        instructions += [] if rule.goto is None else [parser.OFPInstructionGotoTable(rule.goto)]
        message = parser.OFPFlowMod(
            rules._PROTOCOL,
            cookie=1 << 48 | rule.tag,
            table_id=rule.table,
            priority=rules.BASE_PRIORITY + rule.priority,
            out_port=ofp.OFPP_ANY,
            out_group=ofp.OFPG_ANY,
            flags=0 if rule.match else ofp.OFPFF_SEND_FLOW_REM,
            match=parser.OFPMatch(**rule.match),
            instructions=instructions,
        )
        message.xid = 9
        message.serialize()
        assert rules.add_rule(rule, 1 << 48, meter_id=5, transaction=9) == message.buf
