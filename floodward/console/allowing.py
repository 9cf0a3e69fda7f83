"""Changes to the list of senders that are never blocked."""

from ipaddress import ip_network

from floodward.access.allowlist import AllowList, canonical_entry
from floodward.console.actions import ask, done, lift, ways_to_all
from floodward.console.shapes import Done
from floodward.console.site import Site, UnknownError
from floodward.errors import FloodwardError
from floodward.state import Request

MAX_ALLOWED = 1024
LONGEST_ENTRY = 128


def _entry(who: str) -> str:
    if not (who.strip() and who.isprintable() and len(who) <= LONGEST_ENTRY):
        raise FloodwardError(f"{who[:LONGEST_ENTRY]!r} is not a name, MAC, address or network")
    return canonical_entry(who.strip(), "allow")


def _lacking(site: Site, entry: str, wanted: bool) -> bool:
    for view in ways_to_all(site):
        having = {one.subdomain for one in view.allowed if one.entry == entry and not one.by_flag}
        if any((name in having) != wanted for name in view.reach or (view.status.subdomain,)):
            return True
    return False


def _change_allowed(site: Site, entry: str, wanted: bool) -> str:
    """Returns a note on the subdomains that have not heard."""
    views = ways_to_all(site)
    for view in views:
        ask(view, Request("allow" if wanted else "disallow", text=entry))
    site.once(lambda now: not _lacking(now, entry, wanted), "not every subdomain has confirmed it: try again")
    asked = {name for view in views for name in (*view.reach, view.status.subdomain)}
    away = sorted({name for view in views for name in view.statuses} - asked)
    return f" Out of touch, and so unchanged: {', '.join(away)}." if away else ""


def allow(site: Site, who: str) -> Done:
    entry = _entry(who)
    named = AllowList([entry])
    if len({entry, *(one.entry for view in site.current for one in view.allowed)}) > MAX_ALLOWED:
        raise FloodwardError(f"{MAX_ALLOWED} entries are allowed already, which is the limit: give a network")
    if named.networks and ip_network(entry).prefixlen == 0:
        raise FloodwardError(f"{entry} covers every sender: start the controller with --monitor instead")
    devices = {one.mac for view in site.current for one in view.roster if named.covers(one)}
    covered = [
        one
        for one in site.blocks
        if one.is_current and (one.mac in devices or (one.source and named.covers_address(one.source)))
    ]
    note = _change_allowed(site, entry, wanted=True)
    lifted = lift(site, covered, whole_senders=True) if covered else []
    if lifted:
        note += f" Lifted {', '.join(one.id for one in lifted)}."
    if named.names and not devices:
        note += " No device has that name so far."
    return done(site, f"{entry} is never blocked.{note}", lifted)


def disallow(site: Site, who: str) -> Done:
    entry = _entry(who)
    found = [one for view in site.current for one in view.allowed if one.entry == entry]
    if not found:
        raise UnknownError(f"{entry} is not on the list: see `floodward allow`")
    by_flag = "is given with --allow: start the controller without that"
    if all(one.by_flag for one in found):
        raise FloodwardError(f"{entry} {by_flag}")
    note = _change_allowed(site, entry, wanted=False)
    if any(one.by_flag for one in found):
        note += f" It also {by_flag}."
    return done(site, f"{entry} is off the list.{note}")
