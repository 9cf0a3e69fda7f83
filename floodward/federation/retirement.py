"""Asks a running centre, through its state folder, to forget a subdomain."""

from pathlib import Path

from floodward import state
from floodward.config import CENTRE
from floodward.console.view import View
from floodward.errors import FloodwardError
from floodward.state import Attachment, Host, Request


def _subdomains_in(folder: Path) -> set[str]:
    hosts = state.read(folder, Host)
    names = {name for host in hosts for name in (host.subdomain, host.home) if name}
    names |= {attachment.subdomain for attachment in state.read(folder, Attachment)}
    return names | View(folder).statuses.keys() - {CENTRE}


def retire_subdomain(top: Path, name: str) -> None:
    centres = [view.folder for view in map(View, state.folders(top)) if view.running and view.is_centre]
    if not centres:
        raise FloodwardError(f"no centre is running with {top}: give its --state-dir")
    known = {one for folder in centres for one in _subdomains_in(folder)}
    if name not in known:
        raise FloodwardError(
            f"there is no subdomain {name!r}. The centre knows: {', '.join(sorted(known)) or 'none'}"
        )
    for folder in centres:
        state.submit(folder, Request("retire", subdomain=name))
    if all(name in _subdomains_in(folder) for folder in centres):
        raise FloodwardError(f"{name} is still running, or this centre is not the one in office")
