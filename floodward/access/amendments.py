"""What `floodward devices` has added to a subdomain's inventory, and revoked. It outlasts a reset."""

import fcntl
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import msgspec

from floodward.access.inventory import Listing
from floodward.access.private_files import write_private
from floodward.errors import FloodwardError
from floodward.state import Mac, Text
from floodward.versioned import Versioned, read_versioned

VERSION = 1
FILE = "inventory.json"


class Amendments(Versioned):
    added: list[Listing] = msgspec.field(default_factory=list)
    revoked: dict[Mac, Text] = msgspec.field(default_factory=dict)  # with their names
    identities: dict[Mac, str] = msgspec.field(default_factory=dict)  # of the revoked that used 802.1X


def read_amendments(folder: Path) -> Amendments:
    path = folder / FILE
    try:
        return read_versioned(path, Amendments, VERSION)
    except FileNotFoundError, NotADirectoryError:
        return Amendments(VERSION)
    except OSError as error:
        raise FloodwardError(f"cannot read {path}: {error.strerror}") from error
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise FloodwardError(
            f"{path} is damaged ({error}): restore it, or delete it and add and revoke its devices again"
        ) from error


@contextmanager
def amending(folder: Path) -> Iterator[Amendments]:
    """Saves what the block changes. Commands that run at once take turns."""
    lock = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(lock, fcntl.LOCK_EX)
        amendments = read_amendments(folder)
        yield amendments
        write_private(folder / FILE, msgspec.json.format(msgspec.json.encode(amendments)))
    finally:
        os.close(lock)
