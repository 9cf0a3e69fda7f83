"""A decision of the engine's kernel, put into words and OpenFlow fields."""

from floodward.detect import evidence
from floodward.detect.blocks import Block, Match, Scope
from floodward.detect.enforcement import ANY_PORT, known_clients
from floodward.flows import sighting as seen
from floodward.flows.behaviour import Behaviour
from floodward.kernel import Record
from floodward.packets import batch
from floodward.packets.batch import Address, address_from_halves, mac_text
from floodward.packets.links import ETHER_IPV4, ETHER_IPV6

_SCOPES: dict[int, Scope] = {
    evidence.SENDER: "sender",
    evidence.FLOW: "flow",
    evidence.CONNECTION: "flow",
    evidence.CROWD: "crowd",
}
# Value and mask. Data segments carry PSH, so a rule on bare ACKs leaves established connections working.
_TCP_FLAGS = {
    seen.SYN: (batch.SYN, batch.SYN | batch.ACK),
    seen.SYN_ACK: (batch.SYN | batch.ACK, batch.SYN | batch.ACK),
    seen.RST: (batch.RST, batch.RST),
    seen.ODD_FLAGS: (0, batch.SYN | batch.ACK | batch.RST),
}
# As Open vSwitch's ip_frag field has it: value and mask of "any fragment".
_ANY_FRAGMENT = (1, 1)
# What the crowd's name adds to the model's: the same packets from many sides are reflected ones.
_REFLECTED = {seen.SYN_ACK: "reflection", seen.UDP_REPLY: "reflection", seen.ECHO_REPLY: "smurf"}


def block_for(decision: Record, packet: Record, attack: str, behaviour: Behaviour) -> Block:
    source = address_from_halves(packet["src_high"], packet["src_low"])
    target = address_from_halves(packet["dst_high"], packet["dst_low"])
    source_mac = packet["src_mac"]
    if decision["by_responder"]:
        source, target, source_mac = target, source, packet["dst_mac"]
    scope = _SCOPES[decision["scope"]]
    is_land = scope == "crowd" and source == target
    match: Match = {"eth_type": ETHER_IPV4 if source.version == 4 else ETHER_IPV6}
    if scope != "crowd" or is_land:
        match |= _address_field(source, "src")
    if scope != "sender":
        match |= _address_field(target, "dst") | _transport_fields(decision, packet)
    if scope == "crowd":
        attack = _REFLECTED.get(decision["opening"], attack)
    is_limit = scope == "crowd" and not decision["is_never_healthy"]
    return Block(
        scope=scope,
        attack=attack,
        action="limit" if is_limit else "drop",
        source=None if scope == "crowd" else source,
        source_mac=mac_text(source_mac),
        origin=int(decision["origin"]),
        target=None if decision["is_sweep"] else target,
        match=match,
        time=float(packet["time"]),
        after_s=float(decision["after_s"]),
        spared=known_clients(behaviour, decision["client_of"]) if is_limit else (),
        row=decision["row"].tobytes(),
    )


def _address_field(address: Address, end: str) -> Match:
    return {f"ipv{address.version}_{end}": str(address)}


def _transport_fields(decision: Record, packet: Record) -> Match:
    protocol, opening = int(packet["protocol"]), decision["opening"]
    fields: Match = {"ip_proto": protocol}
    if packet["fragment_size"]:
        # The switch sees no ports in any fragment, the first included.
        return fields | {"ip_frag": _ANY_FRAGMENT}
    if field := batch.icmp_type_field(packet):
        return fields | {field: int(packet["message_type"])}
    if protocol not in (batch.TCP, batch.UDP):
        return fields
    for end, port in zip(("src", "dst"), decision["port"].tolist(), strict=True):
        if port != ANY_PORT:
            fields[f"{'tcp' if protocol == batch.TCP else 'udp'}_{end}"] = port
    if protocol == batch.TCP and decision["scope"] != evidence.CONNECTION:
        fields["tcp_flags"] = _TCP_FLAGS.get(opening, (int(packet["tcp_flags"]), 0x3F))
    return fields
