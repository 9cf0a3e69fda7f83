"""Requests about blocks while no controller runs. The next one gives the switch the rules that follow."""

import time
from contextlib import closing

from msgspec.structs import replace

from floodward import state
from floodward.access.bans import Bans
from floodward.console.files import keep_mistake
from floodward.console.view import View
from floodward.state import Allowed, Ban, Case, Request, Store


def carry_out(view: View, request: Request) -> None:
    name, now = view.status.subdomain, time.time()
    with closing(Store(view.folder)) as store:
        bans = Bans(state.read(view.folder, Ban), now, name)
        bans.changed = lambda ban: store.put(Ban, ban.key, bans.in_force.get(ban.key))
        cases = {case.key: case for case in state.read(view.folder, Case)}
        before = {ban.id for ban in bans.in_force.values()}
        match request.action:
            case "block":
                bans.impose_by_hand(request, now)
            case "unblock":
                bans.pardon(request)
            case "mistake":
                for block_id in request.ids:
                    keep_mistake(view.folder, block_id)
                    store.put(Case, block_id, replace(cases[block_id], mistake=True))
            case "allow" | "disallow":
                record = Allowed(name, request.text, by_flag=False)
                store.put(Allowed, record.key, record if request.action == "allow" else None)
        for block_id in before.intersection(cases) - {ban.id for ban in bans.in_force.values()}:
            store.put(Case, block_id, replace(cases[block_id], lifted=now))
