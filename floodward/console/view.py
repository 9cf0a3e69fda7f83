"""One state folder as people see it. Each table is read once, whether or not the controller runs."""

import time
from collections import Counter
from functools import cached_property
from pathlib import Path

from msgspec.structs import asdict

from floodward import state
from floodward.access.roster import Entry, roster_of
from floodward.config import CENTRE
from floodward.console import shapes
from floodward.console.files import evidence_path
from floodward.state import FOREVER, Allowed, Ban, Case, Host, OutsideBan, Pardon, Sample, Status, XssAlert
from floodward.state.reports import TRAFFIC_KEPT_S

MAX_ALERTS = 1000


class View:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.now = time.time()
        self.running = state.in_use(folder)

    @cached_property
    def statuses(self) -> dict[str, Status]:
        return {status.subdomain: status for status in state.read(self.folder, Status)}

    @property
    def is_centre(self) -> bool:
        return CENTRE in self.statuses

    @cached_property
    def status(self) -> Status:
        """Of the folder's own controller."""
        return self.statuses.get(CENTRE) or next(iter(self.statuses.values()), Status("", 0))

    @property
    def reach(self) -> tuple[str, ...]:
        """The subdomains that carry out what this folder's controller is asked."""
        if not self.running:
            return ()
        return self.status.in_touch or () if self.is_centre else (self.status.subdomain,)

    @cached_property
    def roster(self) -> list[Entry]:
        """Other subdomains' devices too."""
        return roster_of([self.folder])

    @cached_property
    def devices(self) -> list[Entry]:
        return [entry for entry in self.roster if self.is_centre or not entry.remote]

    @cached_property
    def allowed(self) -> list[Allowed]:
        return state.read(self.folder, Allowed)

    @cached_property
    def alerts(self) -> list[XssAlert]:
        return sorted(state.read(self.folder, XssAlert), key=lambda alert: -alert.time)[:MAX_ALERTS]

    @cached_property
    def pardons(self) -> dict[str, Pardon]:
        return {pardon.ban.id: pardon for pardon in state.read(self.folder, Pardon)}

    @cached_property
    def _cases(self) -> dict[tuple[str, str], Case]:
        return {(case.subdomain, case.key): case for case in state.read(self.folder, Case)}

    @cached_property
    def blocks(self) -> list[shapes.Block]:
        hosts = state.read(self.folder, Host)
        relayed = [ban for host in hosts for ban in host.bans]
        relayed += [record.ban for record in state.read(self.folder, OutsideBan)]
        bans = {(ban.subdomain, ban.id): ban for ban in relayed}
        bans |= {(self.status.subdomain, ban.id): ban for ban in state.read(self.folder, Ban)}
        names = {host.mac: host.name for host in hosts}
        if any(ban.mac and key not in self._cases for key, ban in bans.items()):
            names |= {device.mac: device.name for device in state.read(self.folder, state.Device)}
        blocks = [
            self._block(key[0], bans.get(key), self._cases.get(key), names) for key in bans | self._cases
        ]
        return sorted(blocks, key=lambda block: -block.since)

    def explain(self, block: shapes.Block) -> shapes.Explanation:
        case, path = self._cases.get((block.subdomain, block.id)), evidence_path(self.folder, block.id)
        return shapes.Explanation(
            **asdict(block),
            model=case.model if case else "",
            votes=case.votes if case else (),
            features=case.features if case else (),
            evidence_packets=case.evidence_packets if case else 0,
            evidence=str(path.absolute()) if case and case.evidence_packets and path.exists() else None,
        )

    @cached_property
    def controller(self) -> shapes.Controller:
        status = self.status
        names = {*self.statuses, *(entry.subdomain for entry in self.devices)} - {CENTRE}
        is_member = not self.is_centre and status.in_touch is not None
        return shapes.Controller(
            name=status.subdomain,
            role=("standby" if status.standby else "central") if self.is_centre else "subdomain",
            running=self.running,
            started=status.started if self.running and status.started else None,
            state_dir=str(self.folder.absolute()),
            url=status.url if self.running else None,
            centre_in_touch=self.running and bool(status.in_touch) if is_member else None,
            subdomains=self._subdomains(sorted(names) if self.is_centre else [status.subdomain]),
        )

    @cached_property
    def _samples(self) -> dict[int, Sample]:
        return {sample.time: sample for sample in state.read(self.folder, Sample)}

    def traffic(self, subdomain: str | None = None) -> list[shapes.Rate]:
        last = int(self.now - 0.25)  # by then, that second's sample has been stored
        rates = []
        for second in range(last - TRAFFIC_KEPT_S + 1, last + 1):
            known = self._samples[second].rates if second in self._samples else {}
            chosen = [rate for name, rate in known.items() if subdomain in (None, name)]
            rates.append(shapes.Rate(second, sum(one[0] for one in chosen), sum(one[1] for one in chosen)))
        return rates

    def overview(self) -> shapes.Overview:
        return shapes.Overview(
            self.now, self.controller, self.devices, self.blocks, self.alerts, self.traffic()
        )

    def _subdomains(self, names: list[str]) -> list[shapes.Subdomain]:
        devices = Counter(
            (entry.subdomain if self.is_centre else names[0], entry.status == "waiting")
            for entry in self.devices
        )
        blocks = Counter(block.subdomain for block in self.blocks if block.state == "active")
        subdomains = []
        for name in names:
            status, is_up = self.statuses.get(name) or Status(name, 0), name in self.reach
            subdomains.append(
                shapes.Subdomain(
                    name=name,
                    up=is_up,
                    switches=status.switches * is_up,
                    monitor=status.monitor,
                    model=status.model,
                    devices=devices[name, False],
                    waiting=devices[name, True],
                    blocks=blocks[name],
                    forwarded_per_s=status.forwarded_per_s * is_up,
                    dropped_per_s=status.dropped_per_s * is_up,
                    totals=status.totals,
                )
            )
        return subdomains

    def _block(
        self, subdomain: str, stored: Ban | None, case: Case | None, names: dict[str, str]
    ) -> shapes.Block:
        ban = case.ban if case else stored
        assert ban
        lifted = self.pardons[ban.id].time if ban.id in self.pardons else case.lifted if case else None
        standing: shapes.BlockState = "expired"
        if stored and stored.until > self.now:
            is_resting = self.status.monitor and subdomain == self.status.subdomain
            standing, lifted = "monitored" if is_resting else "active", None
        elif lifted:
            standing = "lifted"
        elif case and case.monitored:
            standing = "monitored"
        elif ban.until > self.now:  # the centre has only the case of a block that stays with a port
            standing = "active"
        return shapes.Block(
            id=ban.id,
            state=standing,
            subdomain=subdomain,
            name=case.name if case else names.get(ban.mac or ""),
            mac=ban.mac or (str(ban.match["eth_src"]) if "eth_src" in ban.match else None),
            port=case.port if case else None,
            source=ban.source,
            target=ban.target,
            attack=ban.attack,
            scope=ban.scope,
            action=ban.action,
            match=ban.match,
            since=ban.since,
            until=lifted or (ban.until if ban.until < FOREVER else None),
            after_s=ban.after_s,
            offences=ban.offences,
            dropped=case.dropped if case else None,
            mistake=bool(case and case.mistake),
        )
