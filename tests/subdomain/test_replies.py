"""What the lab would take minutes or thousands of connections to show."""

import struct
from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from os_ken.ofproto import ofproto_v1_3 as ofp

from floodward.engine import Engine
from floodward.openflow.switch import Switch
from floodward.packets.batch import DEVICE
from floodward.packets.headers import parse
from floodward.state import Place
from floodward.subdomain import replies
from floodward.traffic.tape import Tape
from tests.openflow.test_switch import sent_by
from tests.test_engine import ATTACKER, ATTACKER_ADDRESS, NEIGHBOUR, NEVER, VICTIM


class Uplink:
    """With a block on ATTACKER."""

    def __init__(self):
        self.engine, self.switch = Engine(NEVER), Switch(Mock(id=1))
        self.replies = replies.Replies(
            self.engine, Mock(switches={1: self.switch}), Mock(uplinks=[Place(1, 1, "", "p1")])
        )
        self.replies.ports_changed()
        self.replies.watch("key", Mock(source=str(ATTACKER_ADDRESS)))

    def see(self, tape):
        packets = parse(tape.play()[0])
        packets["origin"] = DEVICE
        return self.engine.process(packets)

    def flow_mods(self):
        fixed = (
            struct.unpack_from(ofp.OFP_FLOW_MOD_PACK_STR0, message, ofp.OFP_HEADER_SIZE)
            for message in sent_by(self.switch)
        )
        return [SimpleNamespace(command=each[3], hard_timeout=each[5]) for each in fixed]

    def survey(self):
        self.replies.tick()
        return [mod.command for mod in self.flow_mods()]


@pytest.fixture
def uplink(monkeypatch):
    monkeypatch.setattr(replies, "SURVEY_EVERY_S", 0)
    return Uplink()


def test_no_flood_can_keep_a_brief_rule(uplink):
    tape = Tape()
    tape.udp(0, VICTIM, ATTACKER, 4000, 53, b"question")
    uplink.replies.follow(uplink.see(tape))
    (mod,) = uplink.flow_mods()
    assert 0 < mod.hard_timeout <= replies.NEW_LONGEST_S


def test_a_ping_keeps_its_answers_when_another_to_that_host_has_ended(uplink):
    def ping(time, identifier):
        tape = Tape()
        tape.icmp(time, VICTIM, ATTACKER, 8, 0, struct.pack("!HH", identifier, time))
        uplink.see(tape)
        return uplink.survey()

    assert ping(0, 1) == [ofp.OFPFC_ADD]
    ping(1, 2)
    assert ofp.OFPFC_DELETE_STRICT not in ping(40, 1) + ping(80, 1)


def test_a_busy_device_takes_only_its_share(uplink, monkeypatch):
    monkeypatch.setattr(replies, "BOUNDS", replies.Bounds(each=3, total=5, per_s=1))
    tape = Tape()
    for number in range(20):
        tape.udp(number, VICTIM, ATTACKER, 4000 + number, 53, b"question")
    tape.udp(30, NEIGHBOUR, ATTACKER, 4000, 53, b"question")
    uplink.see(tape)
    assert uplink.survey() == [ofp.OFPFC_ADD] * 4
