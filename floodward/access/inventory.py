"""The --devices file: a table of name, mac and, optionally, ip and secret."""

import re
import unicodedata
from dataclasses import dataclass, field
from ipaddress import ip_interface
from pathlib import Path

from floodward.access.addresses import canonical_mac, is_device_address, is_device_mac
from floodward.access.bindings import MAX_ADDRESSES
from floodward.access.registry import MAX_DEVICES, name_for
from floodward.errors import FloodwardError
from floodward.state import Mac, Text
from floodward.tables import read_rows

MAX_NAME = 64
MAX_SECRET = 128  # bytes
AT_SITE = "radius"  # in place of a secret: only the site's server knows the device's credentials
_FAULTS_SHOWN = 10
_HEADINGS = {
    "name": r"(device|host)?name|device|host",
    "mac": r"mac(addr(ess)?)?",
    "ip": r"ip(v[46])?(addr(ess(es)?)?)?|address(es)?",
    "secret": r".*secrets?|secret(?!ar).*|.*(eap|eappwd|8021x|dot1x)password.*",
}
_PASSWORD_LIKE = r".*(pass(w|phrase|code|key)|pwd|psk|secret(?!ar)|credential).*|pass|pw|key|pin|token"
# A MAC or an IPv4 address, perhaps mistyped, but not a date or a time.
_ADDRESS_LIKE = r"\w{1,3}([:.-]\w{1,3}){3,}|\w{3,5}(\.\w{3,5}){2}|[0-9A-Fa-f]{10,14}"

_Rows = list[tuple[int, list[str]]]


@dataclass(frozen=True)
class Listing:
    mac: Mac
    name: Text
    addresses: tuple[Text, ...] = ()
    secret: str = field(default="", repr=False)


class BadValue(ValueError):
    def __init__(self, column: str, value: str, fault: str) -> None:
        super().__init__(f"{value[:80]!r} {fault}")
        self.unquoted = f"the {column} cell {fault}"


def read_inventory(path: Path) -> list[Listing]:
    columns, width, rows = _find_columns(path, list(read_rows(path)))
    body = [(line, cells) for line, cells in rows if not _is_comment(cells, columns)]
    if len(body) > MAX_DEVICES:
        raise FloodwardError(f"{path} lists {len(body)} devices; a subdomain holds up to {MAX_DEVICES}")
    listings, faults = [], []
    first_use: dict[str, int] = {}
    for line, cells in body:
        try:
            if (header := _columns(cells))["mac"] and not any(map(canonical_mac, cells)):
                if header != columns:
                    raise ValueError("this header differs from the first")
                continue  # where two files were joined
            if any(cells[width:]):
                raise ValueError(
                    "it has more cells than the header: name every column, such as secret, "
                    "and quote a cell that holds the separator"
                )
            one = listing(**{key: _cells(cells, positions) for key, positions in columns.items()})
            for value in (f"MAC {one.mac}", f"name {one.name!r}", *one.addresses):
                if first_use.setdefault(value, line) != line:
                    raise ValueError(f"{value} is also on line {first_use[value]}")
            listings.append(one)
        except BadValue as fault:  # where cells have slipped, the value may be a secret
            faults.append(f"{path}, line {line}: {fault.unquoted}")
        except ValueError as fault:
            faults.append(f"{path}, line {line}: {fault}")
    if faults:
        more = [f"and {len(faults) - _FAULTS_SHOWN} more"] if len(faults) > _FAULTS_SHOWN else []
        raise FloodwardError("\n".join(faults[:_FAULTS_SHOWN] + more))
    return listings


def _is_comment(cells: list[str], columns: dict[str, list[int]]) -> bool:
    if 0 in columns["secret"] and canonical_mac(_cells(cells, columns["mac"])):
        return False  # a secret may begin with any character
    return cells[0].startswith("#")


def _heading(cell: str) -> str:
    return re.sub(r"[\W_]", "", cell.lower())


def _columns(cells: list[str]) -> dict[str, list[int]]:
    headings = [_heading(cell) for cell in cells]
    return {
        key: [position for position, heading in enumerate(headings) if re.fullmatch(pattern, heading)]
        for key, pattern in _HEADINGS.items()
    }


def _find_columns(path: Path, rows: _Rows) -> tuple[dict[str, list[int]], int, _Rows]:
    """Where each kind of cell is, how many cells a row has, and the rows below the header."""
    for position, (line, cells) in enumerate(rows):
        columns = _columns(cells)
        if columns["mac"] and (len(cells) > 1 or not cells[0].startswith("#")):
            for key in ("mac", "secret"):
                if len(columns[key]) > 1:
                    raise FloodwardError(f"{path}, line {line}: there is more than one {key} column")
            for cell in cells:
                if not columns["secret"] and re.fullmatch(_PASSWORD_LIKE, _heading(cell)):
                    raise FloodwardError(
                        f"{path}, line {line}: if the column {cell[:80]!r} holds 802.1X secrets, name it "
                        "secret. If not, remove it or add an empty secret column"
                    )
            width = max(number for number, cell in enumerate(cells, 1) if cell)  # spreadsheets pad rows
            return columns, width, rows[position + 1 :]
        if len(cells) > 1 and canonical_mac(cells[1]) and not cells[0].startswith("#"):
            break
    has_macs = any(canonical_mac(_cells(cells, [1])) for _, cells in rows)
    for position, (_, cells) in enumerate(rows):
        if _is_device_row(cells):
            return {"name": [0], "mac": [1], "ip": [2], "secret": [3]}, 4, rows[position:]
        if _columns(cells)["name"] and not has_macs:
            break  # a header, but without a MAC
    raise FloodwardError(f"{path} has no mac column: its header should be name,mac,ip,secret")


def _is_device_row(cells: list[str]) -> bool:
    """Good or bad, as opposed to a title, in a file without a header."""
    if len(cells) < 2 or cells[0].startswith("#"):
        return False
    if any(canonical_mac(cell) or re.fullmatch(_ADDRESS_LIKE, cell) for cell in cells):
        return True
    return any(cells[3:]) and not _columns(cells)["name"]


def _cells(cells: list[str], positions: list[int]) -> str:
    return " ".join(cells[position] for position in positions if position < len(cells)).strip()


def listing(name: str, mac: str, ip: str, secret: str) -> Listing:
    """Raises ValueError for what no device can have."""
    canonical = canonical_mac(mac)
    if not mac:
        raise ValueError("the MAC is missing")
    if canonical is None or not is_device_mac(canonical):
        raise BadValue("mac", mac, "is not the MAC of a device")
    name = " ".join(name.split())
    if secret and not name:
        raise ValueError("a device with a secret needs a name, which is its identity")
    if len(name) > MAX_NAME or _has_controls(name):
        raise BadValue("name", name, f"is not a name of up to {MAX_NAME} printable characters")
    addresses = tuple(dict.fromkeys(_address(text) for text in re.findall(r"[^\s,;]+", ip)))
    if len(addresses) > MAX_ADDRESSES:
        raise ValueError(f"a device has up to {MAX_ADDRESSES} addresses")
    if _has_controls(secret) or len(secret.encode()) > MAX_SECRET:
        raise ValueError(f"a secret has up to {MAX_SECRET} bytes, all printable and on one line")
    return Listing(
        canonical, name or name_for(canonical), addresses, AT_SITE if secret.lower() == AT_SITE else secret
    )


def _has_controls(text: str) -> bool:
    """Or surrogates, which stand for the bytes of an argument that are not UTF-8."""
    return any(unicodedata.category(letter) in ("Cc", "Cs") for letter in text)


def _address(text: str) -> str:
    try:
        address = str(ip_interface(text).ip)
    except ValueError:
        raise BadValue("ip", text, "is not an IP address") from None
    if not is_device_address(address):
        raise ValueError(f"{address} is not an address that a device can have")
    return address
