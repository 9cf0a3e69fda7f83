"""Alerts in Suricata's EVE format: https://docs.suricata.io/en/latest/output/eve/eve-json-format.html"""

import logging
import os
import zlib
from datetime import datetime
from functools import partial
from io import TextIOWrapper
from logging.handlers import RotatingFileHandler
from pathlib import Path
from typing import Any

import msgspec

from floodward import home
from floodward.access.addresses import is_ipv6
from floodward.console.files import EVE
from floodward.packets.batch import ICMP, ICMPV6, TCP, UDP
from floodward.state import FOREVER, MANUAL, Ban, Case, XssAlert
from floodward.state.database import UNPUBLISHED
from floodward.state.reports import Packet

VERSION = 1
MAX_BYTES = 16 << 20
OLDER_FILES = 4

_PROTOCOLS = {0: "IP", TCP: "TCP", UDP: "UDP", ICMP: "ICMP", ICMPV6: "IPv6-ICMP"}
# Descriptions and priorities as in Suricata's classification.config.
_FLOOD = ("Attempted Denial of Service", 2)
_SCAN = ("Detection of a Network Scan", 3)
_WEB = ("Web Application Attack", 1)
_OTHER = ("Misc activity", 3)
_SCAN_WORDS = ("scan", "sweep", "nmap", "satan")

Fields = dict[str, Any]


def _given(fields: Fields) -> Fields:
    return {key: value for key, value in fields.items() if value not in (None, "")}


def _timestamp(moment: float) -> str:
    return datetime.fromtimestamp(moment).astimezone().strftime("%Y-%m-%dT%H:%M:%S.%f%z")


def _alert(attack: str, is_blocked: bool, classification: tuple[str, int]) -> Fields:
    return {
        "action": "blocked" if is_blocked else "allowed",
        "gid": 1,
        # In the range that is kept for local rules, and the same whichever model names the attack.
        "signature_id": 1_000_000 + zlib.crc32(attack.encode()) % 1_000_000,
        "rev": 1,
        "signature": f"FLOODWARD {attack}",
        "category": classification[0],
        "severity": classification[1],
    }


def _flow_of(case: Case) -> Fields:
    """Readers expect both ends and a protocol in every alert, so "any" is written out."""
    ban, packet = case.ban, case.packet or _packet_in(case.ban)
    has_ports = packet.protocol in (TCP, UDP) and (packet.source_port or packet.target_port)
    return {
        "src_ip": ban.source or packet.source,
        "src_port": packet.source_port if has_ports else None,
        "dest_ip": ban.target or packet.target,
        "dest_port": packet.target_port if has_ports else None,
        "proto": _PROTOCOLS.get(packet.protocol, f"{packet.protocol:03}"),
    }


def _packet_in(ban: Ban) -> Packet:
    """As far as its rule describes one. The rest is zero."""
    numbers = {field: value for field, value in ban.match.items() if isinstance(value, int)}
    source_port, target_port = (
        numbers.get(f"tcp_{end}", numbers.get(f"udp_{end}", 0)) for end in ("src", "dst")
    )
    anyone = "::" if is_ipv6(ban.source or ban.target or "") else "0.0.0.0"
    return Packet(numbers.get("ip_proto", 0), anyone, source_port, anyone, target_port)


def _of_block(case: Case) -> Fields:
    ban = case.ban
    is_scan = any(word in ban.attack for word in _SCAN_WORDS)
    details = {
        "version": VERSION,
        "block_id": ban.id if ban.until > ban.since else None,
        "device": case.name,
        "mac": ban.mac,
        "scope": ban.scope,
        "rule": ban.action,
        "until": _timestamp(ban.until) if ban.since < ban.until < FOREVER else None,
    }
    return {
        "timestamp": _timestamp(ban.since),
        "flow_id": int(ban.id, 16),
        "in_iface": case.port,
        "event_type": "alert",
        **_flow_of(case),
        "alert": _alert(
            ban.attack, not case.monitored, _OTHER if ban.attack == MANUAL else _SCAN if is_scan else _FLOOD
        ),
        "floodward": _given(details),
    }


def _of_request(found: XssAlert) -> Fields:
    details = {
        "version": VERSION,
        "device": found.name,
        "mac": found.mac,
        "field": found.field,
        "value": found.value,
        "score": found.score,
    }
    return {
        "timestamp": _timestamp(found.time),
        "flow_id": zlib.crc32(found.key.encode()),
        "event_type": "alert",
        "src_ip": found.source,
        "src_port": found.source_port,
        "dest_ip": found.target,
        "dest_port": found.target_port,
        "proto": "TCP",
        "alert": _alert(
            "cross-site scripting" if found.attack == "xss" else found.attack, found.blocked, _WEB
        ),
        "app_proto": "http",
        "http": _given({"hostname": found.host, "url": found.path, "http_method": found.method}),
        "floodward": _given(details),
    }


class _File(RotatingFileHandler):
    def _open(self) -> TextIOWrapper:
        return open(self.baseFilename, "a", encoding="utf-8", opener=partial(os.open, mode=UNPUBLISHED))

    def handleError(self, record: logging.LogRecord) -> None:
        raise  # to the caller, in place of a traceback on standard error


def append(folder: Path, subject: Case | XssAlert) -> None:
    """The file is opened each time, so it may be moved or deleted at any moment."""
    fields = _of_block(subject) if isinstance(subject, Case) else _of_request(subject)
    line = msgspec.json.encode(_given({**fields, "host": subject.subdomain})).decode()
    file = _File(folder / EVE, maxBytes=MAX_BYTES, backupCount=OLDER_FILES)
    try:
        file.emit(logging.makeLogRecord({"msg": line}))
    finally:
        file.close()
    os.lchown(folder / EVE, *home.owner_in(folder))
