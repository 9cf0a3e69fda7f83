"""Requests about blocks while no controller runs. The next one gives the switch the rules that follow."""

import time
from contextlib import closing

from floodward import state
from floodward.access.allowlist import AllowList
from floodward.access.bans import Bans
from floodward.console import eve
from floodward.console.casebook import Casebook, case_of
from floodward.console.files import keep_mistake
from floodward.console.orders import BlockOrders
from floodward.console.view import View
from floodward.state import Ban, Device, Request, Store


class _OfflineOrders(BlockOrders):
    def __init__(self, store: Store, subdomain: str) -> None:
        self._folder = store.folder
        bans = Bans(state.read(store.folder, Ban), time.time(), subdomain)
        bans.changed = lambda ban: store.put(Ban, ban.key, bans.in_force.get(ban.key))
        devices = {device.mac: device for device in state.read(store.folder, Device)}
        super().__init__(subdomain, devices, bans, Casebook(store, subdomain), AllowList(()))

    def obey(self, request: Request) -> None:
        before = self._in_force()
        self.carry_out(request)
        after = self._in_force()
        for block_id in before.keys() - after.keys():
            self._book.amend(block_id, lifted=time.time())
        for ban in (ban for block_id, ban in after.items() if block_id not in before):
            self._book.put(case := case_of(ban, self._subdomain, self._devices))
            eve.append(self._folder, case)

    def _in_force(self) -> dict[str, Ban]:
        return {ban.id: ban for ban in self._bans.in_force.values()}

    def _mark_mistake(self, block_id: str) -> None:
        keep_mistake(self._folder, block_id)
        self._book.amend(block_id, mistake=True)


def carry_out(view: View, request: Request) -> None:
    with closing(Store(view.folder)) as store:
        _OfflineOrders(store, view.status.subdomain).obey(request)
