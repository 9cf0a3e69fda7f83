"""What a switch's error messages mean for the controller, and for whoever reads its log."""

from typing import Any, NamedTuple

from os_ken.ofproto import ofproto_v1_3 as ofp

from floodward.openflow.pipeline import TABLE_NAMES

_TYPE_AT, _TABLE_AT = 1, 24  # in the refused message, of which an error quotes at least 64 bytes


class Objection(NamedTuple):
    advice: str = ""  # empty for an error that is expected
    rule_needs_room: bool = False


def read_objection(error: Any) -> Objection:
    kind = error.type, getattr(error, "code", None)
    switch, request = f"switch {error.datapath.id:016x}", bytes(error.data).ljust(_TABLE_AT + 1, b"\xff")
    if kind == (ofp.OFPET_FLOW_MOD_FAILED, ofp.OFPFMFC_TABLE_FULL):
        table = request[_TABLE_AT]
        return Objection(
            f"flow table {table} ({TABLE_NAMES.get(table, 'unknown')}) of {switch} is full. Its new rules "
            "wait until there is room: raise its flow_limit, or delete rules that are not Floodward's",
            rule_needs_room=True,
        )
    if kind == (ofp.OFPET_METER_MOD_FAILED, ofp.OFPMMFC_METER_EXISTS):  # see rules.set_meter
        return Objection()
    if error.type == ofp.OFPET_METER_MOD_FAILED:  # for the meter, and then for the rule that names it
        return Objection(
            f"{switch} has no meter to spare, so new ports and devices wait: "
            "see `ovs-ofctl -O OpenFlow13 meter-features BRIDGE`",
            rule_needs_room=request[_TYPE_AT] == ofp.OFPT_FLOW_MOD,
        )
    if kind == (ofp.OFPET_BAD_ACTION, ofp.OFPBAC_BAD_EXPERIMENTER):
        return Objection(f"{switch} lacks the Nicira extensions: Floodward needs Open vSwitch")
    cause = f"{ofp.ofp_error_type_to_str(error.type)}, {ofp.ofp_error_code_to_str(*kind)}"
    return Objection(f"{switch} rejected a message: {cause}")
