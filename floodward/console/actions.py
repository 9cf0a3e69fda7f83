"""What the operator can do, from the command line or over HTTP. Each returns once its effect is stored."""

from pathlib import Path

from floodward import state
from floodward.access.addresses import as_address, canonical_mac, is_device_address
from floodward.access.allowlist import AllowList
from floodward.access.roster import Entry
from floodward.console import offline
from floodward.console.files import MISTAKES, evidence_path
from floodward.console.shapes import Block, Done
from floodward.console.site import Site, UnknownError
from floodward.console.view import View
from floodward.console.words import ending, sender_of
from floodward.errors import FloodwardError
from floodward.state import MANUAL, Request, Status

MAX_BY_HAND = 1024  # blocks on outside addresses
LOADS_WITHIN_S = 60


def ask(view: View, request: Request) -> None:
    if view.running:
        state.submit(view.folder, request)
    elif view.is_centre:
        raise FloodwardError(f"the central controller of {view.folder} is not running")
    else:
        offline.carry_out(view, request)


def done(site: Site, message: str, blocks: list[Block] | None = None) -> Done:
    note = "" if site.running else " No controller is running: the switch follows once it starts."
    pardons = (
        {key: one for view in site.again().running for key, one in view.pardons.items()} if blocks else {}
    )
    if absent := ", ".join(sorted({one.subdomain for one in blocks or () if one.id in pardons})):
        note += f" Subdomain {absent} is out of touch: its own switches follow once it is back."
    return Done(message + note, blocks or [])


def ways_to_all(site: Site) -> list[View]:
    """The folders through which every subdomain here is asked, each once."""
    centres = [view for view in site.running if view.is_centre and view.reach][:1]
    reached = {name for centre in centres for name in centre.reach}
    views = centres + [
        one for one in site.current if not one.is_centre and one.status.subdomain not in reached
    ]
    if not views:
        raise FloodwardError(
            "no subdomain is in touch: ask one of them, or the centre in office, with --state-dir"
        )
    return views


def unblock(site: Site, who: str) -> Done:
    known = site.blocks_on(who)
    is_by_id = bool(known) and known[0].id == who.lower()
    if is_by_id and not known[0].is_current:
        return Done(f"Block {known[0].id} has ended already.")
    if is_by_id and known[0].scope == "sender":  # its narrower blocks would keep it half dark
        known = site.blocks_on(known[0].mac or known[0].source or who)
    if not known:
        raise UnknownError(f"{who} is not blocked{_why_else(site, who)}")
    lifted = lift(site, known, whole_senders=not is_by_id or known[0].scope == "sender" or len(known) > 1)
    if not lifted:
        return done(site, f"{sender_of(known[0])} is not blocked. Its earlier blocks no longer count.")
    ids = ", ".join(one.id for one in lifted)
    return done(site, f"Unblocked {sender_of(lifted[0])}: lifted {ids}.", lifted)


def _why_else(site: Site, who: str) -> str:
    device = site.device(who)
    if device and device.status in ("waiting", "revoked"):
        return f", but {device.status}: admit it with `floodward devices approve {device.mac}`"
    addresses = device.addresses if device else [as_address(who)]
    shields = [one.id for one in site.blocks if one.is_current and one.target and one.target in addresses]
    return f". It is the target of {', '.join(shields[:5])}: give an ID to lift one" if shields else ""


def lift(site: Site, blocks: list[Block], whole_senders: bool) -> list[Block]:
    """Any controller on a bus passes the request on to all, and the one that imposed a block lifts it."""
    current = {block.id for block in blocks if block.is_current}
    senders = blocks if whole_senders else []
    request = Request(
        "unblock",
        ids=tuple(current),
        macs=tuple({block.mac for block in senders if block.mac}),
        addresses=tuple({block.source for block in senders if block.source and not block.mac}),
    )
    asked: dict[Path, View] = {}
    for name in {block.subdomain for block in blocks}:
        own = [view for view in site.current if not view.is_centre and view.status.subdomain == name]
        on_bus = [view for view in site.running if view.status.in_touch is not None]
        on_bus.sort(key=lambda view: not view.status.in_touch)
        if not (own or on_bus):
            raise FloodwardError(f"no controller is running that could ask subdomain {name} to lift it")
        asked |= {view.folder: view for view in own or on_bus[:1]}
    for view in asked.values():
        ask(view, request)
    owners = ", ".join(sorted({block.subdomain for block in blocks if block.id in current}))
    after = site.once(
        lambda now: (
            not any(one.id in current and one.is_current for view in now.current for one in view.blocks)
        ),
        f"the block of subdomain {owners} is not yet lifted everywhere. A controller must be in touch "
        "with the centre to hear of it: see `floodward status`, and try again",
    )
    ended = {block.id: block for block in after.blocks}
    return [ended.get(one.id) or one.as_lifted() for one in blocks if one.id in current]


def block(site: Site, who: str, seconds: float | None) -> Done:
    device, address = site.device(who), as_address(who)
    if device:
        view, name = (
            site.way_to(device.subdomain) if device.remote else _home_of(site, device.mac),
            device.subdomain,
        )
        mac, address = device.mac, address or next(iter(device.addresses), None)
    elif address and is_device_address(address):
        view, mac = ways_to_all(site)[0], None
        names = view.reach or (view.status.subdomain,)
        name = min(names, key=lambda name: view.statuses.get(name, view.status).monitor)
        if sum(one.attack == MANUAL and not one.mac and one.is_current for one in view.blocks) >= MAX_BY_HAND:
            raise FloodwardError(
                f"{MAX_BY_HAND} outside addresses are blocked by hand already, which is the limit"
            )
    elif address or "/" in who:
        raise FloodwardError(f"{who} is not one sender's address")
    else:
        raise site.unknown(who)
    if view.running and view.statuses.get(name, view.status).monitor:
        raise FloodwardError("the controller is in monitor mode, so it drops nothing")
    for one in view.allowed:
        named = AllowList([one.entry])
        covers = named.covers(device) if device else named.covers_address(address or "")
        if covers and (one.subdomain == name or not view.is_centre):
            undo = (
                "start without that --allow" if one.by_flag else f"run `floodward allow --remove {one.entry}`"
            )
            raise FloodwardError(f"{who} is never blocked, since {one.entry} is allowed: {undo}")
    before = {one.id for one in site.blocks}

    def made(now: Site) -> list[Block]:
        by_hand = (one for one in now.blocks if one.attack == MANUAL and one.id not in before)
        return [one for one in by_hand if (one.mac, one.source) == (mac, address)]

    macs, addresses = (mac,) if mac else (), (address,) if address else ()
    ask(view, Request("block", macs, name, addresses, seconds=seconds))
    new = made(site.once(made, f"subdomain {name} has not confirmed the block"))[0]
    where = "" if mac else " at the uplinks"
    return done(site, f"Blocked {sender_of(new)}{where} {ending(new.until)}, as block {new.id}.", [new])


def _home_of(site: Site, mac: str) -> View:
    homes = [
        (one.present, view)
        for view in site.current
        for one in view.roster
        if one.mac == mac and not one.remote
    ]
    return max(homes, key=lambda home: home[0])[1]


def mistake(site: Site, block_id: str) -> Done:
    chosen = site.block(block_id)
    view = site.way_to(chosen.subdomain)
    explained = view.explain(chosen)
    if not (explained.evidence_packets if view.is_centre else explained.evidence or chosen.mistake):
        raise FloodwardError(
            f"block {chosen.id} has no evidence to learn from: lift it with `floodward unblock`"
        )
    if chosen.is_current:
        unblock(site, chosen.id)
    if not chosen.mistake:
        ask(view, Request("mistake", subdomain=chosen.subdomain, ids=(chosen.id,)))
    after = site.once(
        lambda now: now.block(block_id).mistake, "the evidence is not saved: see the controller's log"
    )
    where = (
        f"the mistakes folder of subdomain {chosen.subdomain}" if view.is_centre else view.folder / MISTAKES
    )
    message = f"Block {chosen.id} is marked as a mistake. Its evidence is in {where}, for `floodward train`."
    return done(site, message, [after.block(block_id)])


def evidence(site: Site, block_id: str) -> str:
    """The path of a block's capture. The centre fetches it from the subdomain when it is first wanted."""
    explained = site.explain(chosen := site.block(block_id))
    if (
        not explained.evidence
        and explained.evidence_packets
        and (view := site.way_to(chosen.subdomain)).is_centre
    ):
        ask(view, Request("fetch", subdomain=chosen.subdomain, ids=(chosen.id,)))
        path = evidence_path(view.folder, chosen.id)
        site.once(
            lambda _: path.exists(),
            f"subdomain {chosen.subdomain} has not sent it, and may no longer have it",
        )
        return str(path.absolute())
    if not explained.evidence:
        raise UnknownError(f"there is no capture of block {chosen.id} here")
    return explained.evidence


def _waiting(site: Site) -> list[Entry]:
    return [one for view in site.current for one in view.devices if one.status == "waiting"]


def approve(site: Site, mac: str) -> Done:
    chosen = [one for one in _waiting(site) if one.mac == canonical_mac(mac)]
    if not chosen:
        raise UnknownError(f"no device with the MAC {mac!r} is waiting")
    admit(site, chosen)
    return done(site, f"Admitted {chosen[0].name}.")


def admit(site: Site, strangers: list[Entry]) -> None:
    chosen = {(one.subdomain, one.mac) for one in strangers}
    ways = {subdomain: site.way_to(subdomain) for subdomain, _ in chosen}
    for subdomain, view in ways.items():
        macs = tuple(mac for name, mac in chosen if name == subdomain)
        state.submit(view.folder, Request("approve", macs, subdomain))
    site.once(
        lambda now: chosen.isdisjoint((one.subdomain, one.mac) for one in _waiting(now)),
        "its subdomain has not confirmed the approval",
    )


def load_model(site: Site, model: str) -> Done:
    views = [view for view in site.running if not view.is_centre]
    if not views:
        raise FloodwardError("no subdomain's controller is running here: start one with --model")
    if not model.isprintable():
        raise FloodwardError(f"{model!r} cannot be passed to the controller: rename the file")
    for view in views:
        state.submit(view.folder, Request("load", text=model))
        status = _once_loaded(view)
        if status.model_fault:
            raise FloodwardError(f"{status.model_fault} The model {status.model} stays in use.")
    return Done(f"The model {model} votes from now on, and after a restart with the same --model.")


def _once_loaded(view: View) -> Status:
    after = Site([view.folder]).once(
        lambda now: now.views[0].status.model_loads > view.status.model_loads,
        f"the controller of {view.folder} is still loading the model",
        LOADS_WITHIN_S,
    )
    return after.views[0].status
