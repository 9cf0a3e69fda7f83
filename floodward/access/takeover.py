"""Devices that were added before a named subdomain had a state folder of its own."""

import logging
from contextlib import closing
from pathlib import Path

from floodward import home, state
from floodward.access.amendments import amending, read_amendments
from floodward.errors import FloodwardError
from floodward.state import Device, Store

log = logging.getLogger(__name__)


def take_over(top: Path, folder: Path) -> None:
    """Move additions and revocations to a subdomain's folder, or enrolment would admit those MACs."""
    waiting = read_amendments(top)
    if not (waiting.added or waiting.revoked):
        return
    with amending(top) as early:
        macs = {one.mac for one in early.added} | early.revoked.keys()
        if not macs or state.in_use(top):
            return  # another subdomain was first, or they are a running controller's
        if any(one.seen or one.subdomain or one.mac not in macs for one in state.read(top, Device)):
            raise FloodwardError(
                f"{top} holds the added or revoked devices of another controller. Give --state-dir {top} "
                f"to carry on with them, or --state-dir {folder} to start without them"
            )
        with amending(home.make_dir(folder)) as own:
            own.added = list({one.mac: one for one in early.added + own.added}.values())
            own.revoked |= early.revoked
            own.identities |= early.identities
        with closing(Store(top)) as store:
            for mac in macs:
                store.put(Device, mac, None)
        early.added, early.revoked, early.identities = [], {}, {}
    log.info("this subdomain is now the home of the devices that were added in %s: %d", top, len(macs))
