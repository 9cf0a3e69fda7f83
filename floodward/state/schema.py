"""Which table holds each kind of record, and records as JSON."""

from collections.abc import Iterator
from ipaddress import ip_address

import msgspec

from floodward.state.records import Attachment, Ban, Device, Host, OutsideBan, Pardon, Trunk
from floodward.state.reports import Allowed, Case, Sample, Status, Stranger, XssAlert

VERSION = 4
READABLE = range(1, VERSION + 1)  # the earlier formats only lack some tables and fields

TABLES: dict[type[msgspec.Struct], str] = {
    Device: "devices",
    Ban: "blocks",
    Host: "hosts",
    OutsideBan: "outside_blocks",
    Pardon: "pardons",
    Attachment: "attachments",
    Trunk: "trunks",
    Case: "cases",
    XssAlert: "xss_alerts",
    Stranger: "strangers",
    Allowed: "allowed",
    Status: "statuses",
    Sample: "samples",
}
REQUESTS = "requests"

# By table and key: the record as JSON, or None to delete it.
type Changes = dict[tuple[str, str], str | None]


def from_json[Stored: msgspec.Struct](text: str, kind: type[Stored]) -> Stored:
    record = msgspec.json.decode(text, type=kind)
    try:
        for address in _addresses_in(record):
            ip_address(address)
    except ValueError as error:
        raise msgspec.ValidationError(str(error)) from error
    return record


def _addresses_in(record: msgspec.Struct) -> Iterator[str]:
    """No more than is checked on the bus, or a peer could have a record stored that stops the next start."""
    match record:
        case Device():
            yield from record.fixed + record.learned + record.former
        case Host():
            yield from record.addresses + record.fixed
            for ban in record.bans:
                yield from _addresses_in(ban)
        case OutsideBan() | Pardon() | Case():
            yield from _addresses_in(record.ban)
        case Ban():
            yield from filter(None, (record.source, record.target))


def as_json(record: msgspec.Struct) -> str:
    return msgspec.json.encode(record).decode()
