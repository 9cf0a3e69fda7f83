"""MACs and addresses, kept as text in one spelling so that they can be compared and used as keys."""

import re
from ipaddress import ip_address


def canonical_mac(text: str) -> str | None:
    """The MAC in lower case with colons, or None if the text is not one."""
    groups = re.split(r"[:. -]", text.strip().lower())
    digits = "".join(group.zfill(2) if group else "?" for group in groups)
    if len(groups) in (1, 2, 3, 6) and re.fullmatch(r"[0-9a-f]{12}", digits):
        return bytes.fromhex(digits).hex(":")
    return None


def as_address(text: str) -> str | None:
    try:
        address = ip_address(text.partition("%")[0])
    except ValueError:
        return None
    return str(getattr(address, "ipv4_mapped", None) or address)


def mac_bytes(mac: str) -> bytes:
    return bytes.fromhex(mac.replace(":", ""))


def is_device_mac(mac: str) -> bool:
    return not int(mac[:2], 16) & 1 and mac != "00:00:00:00:00:00"


def is_device_address(text: str) -> bool:
    address = ip_address(text)
    reserved = address.version == 4 and address.is_reserved  # 240.0.0.0/4, which holds the broadcast address
    return not (address.is_multicast or address.is_unspecified or address.is_loopback or reserved)


def is_ipv6(address: str) -> bool:
    return ":" in address


def is_link_local(address: str) -> bool:
    return ip_address(address).is_link_local
