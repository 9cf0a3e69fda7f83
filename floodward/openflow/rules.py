"""Rules and actions as plain values, which can be compared, and their OpenFlow messages."""

import math
import operator
import struct
import sys
import time
from collections.abc import Hashable, Iterable, Mapping
from dataclasses import dataclass
from functools import lru_cache
from itertools import chain, starmap
from typing import Any, NamedTuple

from os_ken.ofproto import nicira_ext, ofproto_protocol
from os_ken.ofproto import ofproto_v1_3 as ofp
from os_ken.ofproto import ofproto_v1_3_parser as parser

from floodward.flows.meters import Meter

# Added to every priority: a rule that someone adds without naming a priority then loses to ours.
BASE_PRIORITY = 40000
_LONGEST_TIMEOUT_S = 0xFFFF
_NICIRA_CLONE = 42
_REMEMBERED_PARTS = 256
_MATCH_HEADER = struct.Struct("!HH")
_PROTOCOL = ofproto_protocol.ProtocolDesc(ofp.OFP_VERSION)

type Fields = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Output:
    port: int

    def build(self) -> list[Any]:
        return [parser.OFPActionOutput(self.port, ofp.OFPCML_NO_BUFFER)]


@dataclass(frozen=True, slots=True)
class Visit:
    """Run the packet through a table, then go on with the next action."""

    table: int

    def build(self) -> list[Any]:
        return [parser.NXActionResubmitTable(table_id=self.table)]


@dataclass(frozen=True, slots=True)
class Mark:
    """Set a run of bits in the packet's metadata."""

    value: int
    mask: int

    def build(self) -> list[Any]:
        first, last = (self.mask & -self.mask).bit_length() - 1, self.mask.bit_length() - 1
        return [parser.NXActionRegLoad(nicira_ext.ofs_nbits(first, last), "metadata", self.value >> first)]


@dataclass(frozen=True, slots=True)
class Tag:
    vlan: int

    def build(self) -> list[Any]:
        return [parser.OFPActionPushVlan(), parser.OFPActionSetField(**in_vlan(self.vlan))]


@dataclass(frozen=True, slots=True)
class Untag:
    def build(self) -> list[Any]:
        return [parser.OFPActionPopVlan()]


@dataclass(frozen=True)
class Aside:
    """Run these on a copy, so that the next action has the packet as it was."""

    actions: tuple[Action, ...]

    def build(self) -> list[Any]:
        nested = bytearray()
        for action in _built(self.actions):
            action.serialize(nested, len(nested))
        return [parser.NXActionUnknown(_NICIRA_CLONE, bytes(6) + nested)]


class BitMeter(NamedTuple):
    kilobits_per_s: int
    burst: int


def in_vlan(vlan: int) -> Fields:
    """0 stands for untagged."""
    return {"vlan_vid": vlan | ofp.OFPVID_PRESENT if vlan else ofp.OFPVID_NONE}


type Action = Output | Visit | Mark | Tag | Untag | Aside
TAGGED = {"vlan_vid": (ofp.OFPVID_PRESENT, ofp.OFPVID_PRESENT)}
TO_CONTROLLER = Output(ofp.OFPP_CONTROLLER)


@dataclass(frozen=True, slots=True)
class Rule:
    """With neither actions nor a next table, it drops."""

    table: int
    priority: int
    match: Fields
    actions: tuple[Action, ...] = ()
    goto: int | None = None
    meter: Meter | BitMeter | None = None  # its own. For a packet that it drops, no later action runs
    tag: int = 0  # the low bits of its cookie
    until: float = 0  # wall-clock time; 0 for ever
    idle_s: int = 0

    @property
    def key(self) -> Hashable:
        """What the switch tells rules apart by. It is flat, since each device has a dozen."""
        return self.table, self.priority, *chain(*sorted(self.match.items()))


def _built(actions: Iterable[Action]) -> list[Any]:
    return [part for action in actions for part in action.build()]


def _bytes(message: Any) -> bytes:
    message.serialize()
    return bytes(message.buf)


@lru_cache(_REMEMBERED_PARTS)
def _instructions(meter_id: int, actions: tuple[Action, ...], goto: int | None) -> bytes:
    instructions = [parser.OFPInstructionMeter(meter_id)] if meter_id else []
    if actions:
        instructions.append(parser.OFPInstructionActions(ofp.OFPIT_APPLY_ACTIONS, _built(actions)))
    if goto is not None:
        instructions.append(parser.OFPInstructionGotoTable(goto))
    written = bytearray()
    for instruction in instructions:
        instruction.serialize(written, len(written))
    return bytes(written)


def add_rule(rule: Rule, cookie: int, meter_id: int = 0, transaction: int = 0) -> bytes:
    remaining_s = max(rule.until - time.time(), 1)
    # A rule that outlasts the longest timeout gets none, and stays until the controller deletes it.
    lifetime = math.ceil(remaining_s) if rule.until and remaining_s <= _LONGEST_TIMEOUT_S else 0
    return _flow_mod(
        rule,
        ofp.OFPFC_ADD,
        transaction,
        cookie | rule.tag,
        timeouts=(rule.idle_s, lifetime),
        instructions=_instructions(meter_id, rule.actions, rule.goto),
    )


def delete_rule(rule: Rule) -> bytes:
    return _flow_mod(rule, command=ofp.OFPFC_DELETE_STRICT)


def delete_by_cookie(cookie: int, mask: int) -> bytes:
    return _flow_mod(Rule(ofp.OFPTT_ALL, 0, {}), command=ofp.OFPFC_DELETE, cookie=cookie, cookie_mask=mask)


@lru_cache(_REMEMBERED_PARTS)
def _field(name: str, value: Any) -> tuple[int, bytes]:
    """Its rank in a match, where each field must follow those that it depends on, and its bytes."""
    number, packed, mask = ofp.oxm_from_user(name, value)
    if mask:
        packed = bytes(
            map(operator.and_, packed, mask, strict=True)
        )  # the switch refuses bits outside the mask
    written = bytearray()
    ofp.oxm_serialize(number, packed, mask, written, 0)
    # Nicira's ip_frag has a low number, but depends on the EtherType.
    rank = sys.maxsize if name == "ip_frag" else number[0] if isinstance(number, tuple) else number
    return rank, bytes(written)


def _match(fields: Fields) -> bytes:
    body = b"".join(written for _, written in sorted(starmap(_field, fields.items())))
    size = _MATCH_HEADER.size + len(body)
    return _MATCH_HEADER.pack(ofp.OFPMT_OXM, size) + body + bytes(-size % 8)


def _flow_mod(
    rule: Rule,
    command: int,
    transaction: int = 0,
    cookie: int = 0,
    cookie_mask: int = 0,
    timeouts: tuple[int, int] = (0, 0),
    instructions: bytes = b"",
) -> bytes:
    """From remembered parts: OFPFlowMod converts each field four times, which was most of an admission."""
    target = BASE_PRIORITY + rule.priority, ofp.OFP_NO_BUFFER, ofp.OFPP_ANY, ofp.OFPG_ANY
    flags = 0 if rule.match else ofp.OFPFF_SEND_FLOW_REM  # see Switch.rule_removed
    fixed = struct.pack(
        ofp.OFP_FLOW_MOD_PACK_STR0, cookie, cookie_mask, rule.table, command, *timeouts, *target, flags
    )
    body = fixed + _match(rule.match) + instructions
    size = ofp.OFP_HEADER_SIZE + len(body)
    return struct.pack(ofp.OFP_HEADER_PACK_STR, ofp.OFP_VERSION, ofp.OFPT_FLOW_MOD, size, transaction) + body


def set_meter(meter_id: int, meter: Meter | BitMeter) -> bytes:
    """Add, then modify: an earlier run may have left the meter, and deleting it deletes its rules."""
    band = parser.OFPMeterBandDrop(*meter)
    unit = ofp.OFPMF_KBPS if isinstance(meter, BitMeter) else ofp.OFPMF_PKTPS
    return b"".join(
        _bytes(parser.OFPMeterMod(_PROTOCOL, command, unit | ofp.OFPMF_BURST, meter_id, [band]))
        for command in (ofp.OFPMC_ADD, ofp.OFPMC_MODIFY)
    )


def packet_out(frame: bytes, actions: Iterable[Action], in_port: int = ofp.OFPP_CONTROLLER) -> bytes:
    return _bytes(parser.OFPPacketOut(_PROTOCOL, ofp.OFP_NO_BUFFER, in_port, _built(actions), frame))
