"""The RADIUS attributes that describe a query, and what those of a reply mean (RFC 3580)."""

import re
from typing import Any

from pyrad import packet

from floodward.access.dot1x.eapol import MAX_EAP
from floodward.access.dot1x.queries import MAX_ATTRIBUTE, Answer, Query, refusal

AT_ONCE_S = 10  # the lifetime of a session that the server wants renewed immediately

_USER_NAME, _SERVICE_TYPE, _FRAMED_MTU, _STATE, _SESSION_TIMEOUT, _TERMINATION = 1, 6, 12, 24, 27, 29
_CALLING_STATION, _NAS_IDENTIFIER, _PORT_TYPE, _EAP_MESSAGE, _PORT_ID = 31, 32, 61, 79, 87
_TUNNEL_TYPE, _TUNNEL_GROUP = 64, 81
_INTEGERS = (_SERVICE_TYPE, _SESSION_TIMEOUT, _TERMINATION, _TUNNEL_TYPE)
_UNSUPPORTED = {
    11: "Filter-Id",
    56: "Egress-VLANID",
    57: "Ingress-Filters",
    58: "Egress-VLAN-Name",
    59: "User-Priority-Table",
    92: "NAS-Filter-Rule",
}
_FRAMED, _AUTHENTICATE_ONLY, _CALL_CHECK = 2, 8, 10
_ETHERNET, _VLAN, _ASK_AGAIN = 15, 13, 1
_MTU = 1400  # a little under Ethernet's, for tags and tunnels on the way


def of_request(query: Query, nas: bytes) -> dict[int, list[bytes]]:
    values = {
        _USER_NAME: query.identity,
        _NAS_IDENTIFIER: nas,
        _PORT_ID: query.port.encode()[:MAX_ATTRIBUTE],
        _CALLING_STATION: query.mac.upper().replace(":", "-").encode(),
        _PORT_TYPE: _ETHERNET.to_bytes(4, "big"),
        _SERVICE_TYPE: _FRAMED.to_bytes(4, "big"),
        _FRAMED_MTU: _MTU.to_bytes(4, "big"),
        _STATE: query.state,
    }
    pieces = [query.eap[start : start + MAX_ATTRIBUTE] for start in range(0, len(query.eap), MAX_ATTRIBUTE)]
    return {code: [value] for code, value in values.items() if value} | {_EAP_MESSAGE: pieces}


def answer_in(reply: Any) -> Answer:
    if reply.code == packet.AccessReject:
        return refusal("RADIUS rejected its credentials")
    if any(len(value) != 4 for code in _INTEGERS for value in reply.get(code, [])):
        return refusal("RADIUS sent an attribute of the wrong length")
    if reply.code == packet.AccessAccept:
        return _acceptance(reply)
    eap = b"".join(reply.get(_EAP_MESSAGE, []))
    if len(eap) > MAX_EAP:
        return refusal("RADIUS sent more than a frame holds: lower its EAP fragment size")
    return Answer("challenge", eap, _first(reply, _STATE), lifetime_s=_integer(reply, _SESSION_TIMEOUT) or 0)


def _acceptance(reply: Any) -> Answer:
    """One on terms that cannot be met counts as a rejection (RFC 2865, 1.1 and 5.6)."""
    if unmet := [name for code, name in _UNSUPPORTED.items() if code in reply]:
        return refusal(f"RADIUS accepts it only with {unmet[0]}, which Floodward cannot apply")
    if _integer(reply, _SERVICE_TYPE) not in (None, _FRAMED, _AUTHENTICATE_ONLY, _CALL_CHECK):
        return refusal("RADIUS accepts it only for a Service-Type that is not network access")
    # Both tunnel attributes begin with a tag, which the group may leave out (RFC 2868, 3.1 and 3.6).
    if any(int.from_bytes(kind[1:], "big") != _VLAN for kind in reply.get(_TUNNEL_TYPE, [])):
        return refusal("RADIUS accepts it only through a tunnel, which Floodward cannot set up")
    vlan = re.fullmatch(rb"[\x00-\x1f]?0*([1-9][0-9]{0,3})\x00?", _first(reply, _TUNNEL_GROUP))
    if _TUNNEL_GROUP in reply and not vlan:
        return refusal("RADIUS accepts it only in a VLAN, and does not give the VLAN as a number")
    lifetime_s = _integer(reply, _SESSION_TIMEOUT)
    if lifetime_s == 0 and _integer(reply, _TERMINATION) == _ASK_AGAIN:
        lifetime_s = AT_ONCE_S
    user = _first(reply, _USER_NAME)
    return Answer("accept", user=user, lifetime_s=lifetime_s or 0, vlan=int(vlan[1]) if vlan else 0)


def _first(reply: Any, code: int) -> bytes:
    return bytes(reply.get(code, [b""])[0])


def _integer(reply: Any, code: int) -> int | None:
    return int.from_bytes(_first(reply, code), "big") if code in reply else None
