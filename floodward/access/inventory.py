"""The --devices file: a table of name, mac and, optionally, ip."""

import re
import unicodedata
from ipaddress import ip_interface
from pathlib import Path

from floodward.access.addresses import canonical_mac, is_device_address, is_device_mac
from floodward.access.registry import MAX_ADDRESSES, MAX_DEVICES, name_for
from floodward.errors import FloodwardError
from floodward.state import Device
from floodward.tables import read_rows

MAX_NAME = 64
_FAULTS_SHOWN = 10
_HEADINGS = {
    "name": r"(device|host)?name|device|host",
    "mac": r"mac(addr(ess)?)?",
    "ip": r"ip(v[46])?(addr(ess(es)?)?)?|address(es)?",
}


def read_inventory(path: Path) -> list[Device]:
    columns, rows = _find_columns(path, list(read_rows(path)))
    body = [(line, cells) for line, cells in rows if not cells[0].startswith("#")]
    if len(body) > MAX_DEVICES:
        raise FloodwardError(f"{path} lists {len(body)} devices; a subdomain holds up to {MAX_DEVICES}")
    devices, faults = [], []
    first_use: dict[str, int] = {}
    for line, cells in body:
        if _columns(cells) == columns:
            continue  # the header again, where two files were joined
        try:
            device = _device(**{key: _cells(cells, positions) for key, positions in columns.items()})
            for value in (f"name {device.name!r}", f"MAC {device.mac}", *device.fixed):
                if first_use.setdefault(value, line) != line:
                    raise ValueError(f"{value} is also on line {first_use[value]}")
            devices.append(device)
        except ValueError as fault:
            faults.append(f"{path}, line {line}: {fault}")
    if faults:
        more = [f"and {len(faults) - _FAULTS_SHOWN} more"] if len(faults) > _FAULTS_SHOWN else []
        raise FloodwardError("\n".join(faults[:_FAULTS_SHOWN] + more))
    return devices


def _columns(cells: list[str]) -> dict[str, list[int]]:
    headings = [re.sub(r"[\W_]", "", cell.lower()) for cell in cells]
    return {
        key: [position for position, heading in enumerate(headings) if re.fullmatch(pattern, heading)]
        for key, pattern in _HEADINGS.items()
    }


def _find_columns(
    path: Path, rows: list[tuple[int, list[str]]]
) -> tuple[dict[str, list[int]], list[tuple[int, list[str]]]]:
    for position, (line, cells) in enumerate(rows):
        columns = _columns(cells)
        if len(columns["mac"]) > 1:
            raise FloodwardError(f"{path}, line {line}: there is more than one mac column")
        if columns["mac"] and (len(cells) > 1 or not cells[0].startswith("#")):
            return columns, rows[position + 1 :]
        if len(cells) > 1 and canonical_mac(cells[1]) and not cells[0].startswith("#"):
            return {"name": [0], "mac": [1], "ip": [2]}, rows[position:]
    raise FloodwardError(f"{path} has no mac column: its header should be name,mac,ip")


def _cells(cells: list[str], positions: list[int]) -> str:
    return " ".join(cells[position] for position in positions if position < len(cells)).strip()


def _device(name: str, mac: str, ip: str) -> Device:
    canonical = canonical_mac(mac)
    if canonical is None or not is_device_mac(canonical):
        raise ValueError(f"{mac!r} is not the MAC of a device" if mac else "the MAC is missing")
    name = " ".join(name.split())
    if len(name) > MAX_NAME or any(unicodedata.category(letter) == "Cc" for letter in name):
        raise ValueError(f"a name has up to {MAX_NAME} printable characters, unlike {name[:80]!r}")
    addresses = list(dict.fromkeys(_address(text) for text in re.findall(r"[^\s,;]+", ip)))
    if len(addresses) > MAX_ADDRESSES:
        raise ValueError(f"a device has up to {MAX_ADDRESSES} addresses")
    return Device(canonical, name or name_for(canonical), "listed", fixed=addresses)


def _address(text: str) -> str:
    try:
        address = str(ip_interface(text).ip)
    except ValueError:
        raise ValueError(f"{text!r} is not an IP address") from None
    if not is_device_address(address):
        raise ValueError(f"{address} is not an address that a device can have")
    return address
