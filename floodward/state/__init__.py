"""What a controller remembers. docs/state.md describes the format."""

from floodward.state.database import DATABASE
from floodward.state.folder import folders, in_use, read, submit
from floodward.state.records import (
    FOREVER,
    MANUAL,
    Attachment,
    Ban,
    Device,
    Host,
    Mac,
    OutsideBan,
    Pardon,
    Place,
    Request,
    Session,
    Text,
    Trunk,
)
from floodward.state.reports import Allowed, Case, Report, Sample, Status, Stranger, Totals, XssAlert
from floodward.state.store import Store

__all__ = [
    "DATABASE",
    "FOREVER",
    "MANUAL",
    "Allowed",
    "Attachment",
    "Ban",
    "Case",
    "Device",
    "Host",
    "Mac",
    "OutsideBan",
    "Pardon",
    "Place",
    "Report",
    "Request",
    "Sample",
    "Session",
    "Status",
    "Store",
    "Stranger",
    "Text",
    "Totals",
    "Trunk",
    "XssAlert",
    "folders",
    "in_use",
    "read",
    "submit",
]
