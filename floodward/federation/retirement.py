"""Asks a running centre, through its state folder, to forget a subdomain."""

from pathlib import Path

from floodward import state
from floodward.errors import FloodwardError
from floodward.state import Attachment, Host, Request


def _subdomains_in(folder: Path) -> set[str]:
    hosts = state.read(folder, Host)
    names = {name for host in hosts for name in (host.subdomain, host.home) if name}
    return names | {attachment.subdomain for attachment in state.read(folder, Attachment)}


def retire_subdomain(top: Path, name: str) -> None:
    # Only a centre stores attachments.
    centres = [one for one in state.folders(top) if state.in_use(one) and state.read(one, Attachment)]
    if not centres:
        raise FloodwardError(f"no centre with subdomains is running with {top}: give its --state-dir")
    known = {one for folder in centres for one in _subdomains_in(folder)}
    if name not in known:
        raise FloodwardError(f"there is no subdomain {name!r}, only {', '.join(sorted(known))}")
    for folder in centres:
        state.submit(folder, Request("retire", subdomain=name))
    if all(name in _subdomains_in(folder) for folder in centres):
        raise FloodwardError(f"{name} is still running, or this centre is not the one in office")
