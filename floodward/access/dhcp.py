"""The fields of a DHCP message that bindings depend on (RFC 2131 and 2132).

OS-Ken's parser stops at a pad option, behind which a client could hide from us what its server reads.
"""

from ipaddress import IPv4Address
from typing import NamedTuple

OFFER, ACK, RELEASE = 2, 5, 7

_BOOT_REPLY = 2
_TRANSACTION, _CLIENT_ADDRESS, _YOUR_ADDRESS = slice(4, 8), slice(12, 16), slice(16, 20)
_HARDWARE_ADDRESS, _SERVER_NAME, _FILE = slice(28, 34), slice(44, 108), slice(108, 236)
_OPTIONS_AT = 240  # after the magic cookie
_PAD, _REQUESTED, _LEASE_TIME, _OVERLOAD, _KIND, _CLIENT_ID, _END = 0, 50, 51, 52, 53, 61, 255
_FOR_EVER_S = 0xFFFFFFFF


class Message(NamedTuple):
    is_answer: bool
    kind: int | None  # None in plain BOOTP
    transaction: bytes
    mac: str  # the client's
    address: str | None  # in an answer, the one given; in a request, the one that the client names
    client_id: bytes | None
    lease_s: int


def read_dhcp(payload: bytes) -> Message | None:
    """None if it is too short for any server or client to take."""
    if len(payload) < _FILE.stop:
        return None
    options = _options(payload[_OPTIONS_AT:])
    overload = int.from_bytes(options.get(_OVERLOAD, b""), "big")
    for bit, field in ((2, _SERVER_NAME), (1, _FILE)):
        if overload & bit:
            options = _options(payload[field]) | options
    is_answer = payload[0] == _BOOT_REPLY
    address = payload[_YOUR_ADDRESS] if is_answer else options.get(_REQUESTED, payload[_CLIENT_ADDRESS])[:4]
    lease = options.get(_LEASE_TIME, b"")
    return Message(
        is_answer,
        kind=next(iter(options.get(_KIND, b"")), None),
        transaction=payload[_TRANSACTION],
        mac=payload[_HARDWARE_ADDRESS].hex(":"),
        address=str(IPv4Address(address)) if len(address) == 4 and any(address) else None,
        client_id=options.get(_CLIENT_ID),
        lease_s=int.from_bytes(lease, "big") if len(lease) == 4 else _FOR_EVER_S,
    )


def _options(data: bytes) -> dict[int, bytes]:
    options: dict[int, bytes] = {}
    at = 0
    while at + 1 < len(data) and data[at] != _END:
        if data[at] == _PAD:
            at += 1
            continue
        end = at + 2 + data[at + 1]
        options.setdefault(data[at], data[at + 2 : end])
        at = end
    return options
