"""EAPOL frames (IEEE 802.1X), and the outside of the EAP packets in them (RFC 3748)."""

import secrets
import struct
from enum import IntEnum
from typing import NamedTuple

from floodward.access.addresses import is_device_mac, mac_bytes

ETHERTYPE = 0x888E
GROUP_MAC = "01:80:c2:00:00:03"
MAX_EAP = 1496  # what an Ethernet frame holds
REQUEST, RESPONSE, SUCCESS, FAILURE = 1, 2, 3, 4

_VERSION = 2
_IDENTITY = b"\x01"
_PWD_CONFIRM = bytes([52, 3])
_VLAN_TAG = b"\x81\x00"
_SMALLEST_FRAME = 60
_FRAME = struct.Struct("!6s6sHBBH")
_EAP = struct.Struct("!BBH")


class Kind(IntEnum):
    PACKET = 0
    START = 1
    LOGOFF = 2


class Eap(NamedTuple):
    code: int
    number: int
    body: bytes = b""

    def __bytes__(self) -> bytes:
        return _EAP.pack(self.code, self.number, _EAP.size + len(self.body)) + self.body

    @property
    def identity(self) -> bytes | None:
        return self.body[1:] if self.body.startswith(_IDENTITY) else None

    @property
    def is_password_confirmation(self) -> bool:
        """EAP-PWD's last step (RFC 5931). A device whose secret differs leaves it unanswered."""
        return self.body.startswith(_PWD_CONFIRM)


class Frame(NamedTuple):
    """What a supplicant may send."""

    mac: str
    kind: Kind
    response: Eap | None = None


def identity_request() -> Eap:
    return Eap(REQUEST, secrets.randbelow(256), _IDENTITY)


def identity_response(number: int, identity: bytes) -> Eap:
    return Eap(RESPONSE, number, _IDENTITY + identity)


def read_eap(data: bytes, code: int) -> Eap | None:
    """None unless it is a whole request or response, as `code` says, that fits a frame."""
    if len(data) < _EAP.size:
        return None
    found, number, length = _EAP.unpack_from(data)
    if found != code or not _EAP.size < length <= min(len(data), MAX_EAP):
        return None
    return Eap(code, number, data[_EAP.size : length])


def read_frame(frame: bytes) -> Frame | None:
    if frame[12:14] == _VLAN_TAG:
        frame = frame[:12] + frame[16:]
    if len(frame) < _FRAME.size:
        return None
    _, source, ethertype, _, kind, length = _FRAME.unpack_from(frame)
    mac = source.hex(":")
    if ethertype != ETHERTYPE or not is_device_mac(mac):
        return None
    if kind in (Kind.START, Kind.LOGOFF):
        return Frame(mac, Kind(kind))
    response = read_eap(frame[_FRAME.size :][:length], RESPONSE) if kind == Kind.PACKET else None
    return Frame(mac, Kind.PACKET, response) if response else None


def write_frame(source: str, target: str, eap: Eap) -> bytes:
    ends = mac_bytes(target), mac_bytes(source)
    body = bytes(eap)
    return (_FRAME.pack(*ends, ETHERTYPE, _VERSION, Kind.PACKET, len(body)) + body).ljust(
        _SMALLEST_FRAME, b"\0"
    )
