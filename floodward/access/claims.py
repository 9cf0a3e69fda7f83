"""What a packet says about its sender, and what the registry makes of it."""

from enum import Enum, auto
from typing import NamedTuple

from floodward.state import Place


class Claim(NamedTuple):
    mac: str
    place: Place
    address: str | None  # None while the sender has none, as in DHCP
    proven: bool  # by ARP or neighbour discovery, which a tool that forges IP headers does not speak
    vlan: int = 0  # the packet's tag
    checked: bool = False  # the uplinks have been asked who uses this MAC and address


class Outcome(Enum):
    PASS = auto()
    UNPROVEN = auto()  # the address is free, but the device has yet to answer for it
    UNCHECKED = auto()  # the MAC or the address may be in use behind an uplink
    STRANGER = auto()
    NO_ROOM = auto()
    COPIED_MAC = auto()
    FORGED = auto()
    RESERVED = auto()  # the address is an absent inventory device's, which takes an approval
    BARRED = auto()  # it is revoked, or has to authenticate at this port first
