"""What a controller remembers. docs/state.md describes the format."""

from floodward.state.database import DATABASE
from floodward.state.folder import folders, in_use, read, submit
from floodward.state.records import (
    Attachment,
    Ban,
    Counts,
    Device,
    Host,
    Mac,
    OutsideBan,
    Place,
    Request,
    Session,
    Text,
    Trunk,
)
from floodward.state.store import Store

__all__ = [
    "DATABASE",
    "Attachment",
    "Ban",
    "Counts",
    "Device",
    "Host",
    "Mac",
    "OutsideBan",
    "Place",
    "Request",
    "Session",
    "Store",
    "Text",
    "Trunk",
    "folders",
    "in_use",
    "read",
    "submit",
]
