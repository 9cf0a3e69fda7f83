"""A switch's limits that Open vSwitch reaches only with thousands of ports or 262,144 meters."""

from types import SimpleNamespace
from unittest.mock import Mock

from os_ken.ofproto import ofproto_parser
from os_ken.ofproto import ofproto_v1_3 as ofp
from os_ken.ofproto import ofproto_v1_3_parser as parser

from floodward.apps.app import ControllerApp
from floodward.openflow import pipeline
from floodward.openflow.switch import MAX_PORTS, Switch


def sent_by(switch):
    data, messages = b"".join(call.args[0] for call in switch.channel.send.call_args_list), []
    switch.channel.send.reset_mock()
    while data:
        size = ofproto_parser.header(data)[2]
        messages.append(data[:size])
        data = data[size:]
    return messages


def test_a_rule_without_room_for_its_meter_is_tried_again_with_it(caplog):
    switch = Switch(Mock(id=1))
    app = ControllerApp(Mock(fabric=Mock(switch_of=lambda channel: switch)))
    switch.set_rules("port", [pipeline.questions(10, 1, {})])
    messages = sent_by(switch)
    codes = ofp.OFPMMFC_OUT_OF_METERS, ofp.OFPMMFC_UNKNOWN_METER, ofp.OFPMMFC_INVALID_METER
    for message, code in zip(messages, codes, strict=True):
        error = SimpleNamespace(type=ofp.OFPET_METER_MOD_FAILED, code=code, data=message[:64])
        error.datapath, error.xid = switch.channel, ofproto_parser.header(message)[3]
        app.switch_objected(Mock(msg=error))
    assert switch.lacks("port")
    assert caplog.text.count("has no meter to spare") == 1
    switch.retry_refused()
    assert sent_by(switch) == messages
    switch.barrier_answered(switch.channel.set_xid.return_value)
    assert not switch.lacks("port")


def test_a_broadcast_fits_one_message_however_many_ports_there_are(caplog):
    ports = {
        number: parser.OFPPort(number, "02:00:00:00:00:01", b"p%d" % number, *[0] * 8)
        for number in [*range(4200, 0, -1), ofp.OFPP_LOCAL]
    }
    switch = Switch(Mock(id=1, ports=ports))
    served = {place.port for place in switch.live_ports()}
    assert served == {*range(1, MAX_PORTS), ofp.OFPP_LOCAL}
    assert "the highest get no service" in caplog.text
    rules = pipeline.flooding(served, served, served, {1: 10}, federated=True)
    switch.set_rules("flooding", [max(rules, key=lambda rule: len(rule.actions))])
    assert 64000 < len(*sent_by(switch)) <= 0xFFFF
