"""A tour of three subdomains. Every step checks what it shows."""

import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

from rich.text import Text

from floodward import screen, state
from floodward.access.roster import known_blocks, roster
from floodward.lab import admin_page, display, layout, ordinary
from floodward.lab.addresses import AddressPool
from floodward.lab.display import verdict
from floodward.lab.network import Lab
from floodward.lab.replay import Replayer
from floodward.lab.scorecard import Scorecard
from floodward.lab.sources import Sources

STRANGER = "stranger"
_LABELS = ["normal", "neptune", "smurf", "teardrop", "pod", "satan", "portsweep", "ipsweep", "land"]
_RECORDS = 8
_FORGING = "land"  # its packets die at admission, so no block is needed
_SCRIPT, _NAME = "<script>alert(document.cookie)</script>", "O'Brien's porch"


class Demo:
    def __init__(self, controller_options: Sequence[str]) -> None:
        self._output = screen.console()
        self._faults: list[str] = []
        self._step("1. Three subdomains, each with its own controller, around a central one")
        topology = layout.load_topology("three")
        topology.addLink(topology.addHost(STRANGER), "s1")
        with screen.progress("Starting Open vSwitch, the hosts and four controllers"):
            self._lab = Lab(topology, controller_options, strangers={STRANGER}, with_secrets=True)
        self._output.print(display.lab_table(self._lab))

    def run(self) -> bool:
        """Whether every check held."""
        self._show_authentication()
        self._step("2. Ordinary traffic passes, within subdomains and across them")
        self._show_ordinary_traffic()
        self._lab.start_chatter()
        self._step("3. A device that no inventory lists is refused")
        self._show_stranger()
        self._step("4. New devices join, and attack with packets derived from NSL-KDD")
        card = self._show_attacks()
        self._step("5. Each attacker is blocked at its own port, and the other controllers know")
        self._show_blocks(card)
        self._step(
            "6. A script on its way to a device's admin page is stopped, and the browser is not blocked"
        )
        self._show_scripting()
        self._step("7. Ordinary traffic still passes")
        self._show_ordinary_traffic()
        self._show_chatter()

        self._output.print()
        for fault in self._faults:
            self._output.print(verdict(False, f"FAILED: {fault}"))
        if not self._faults:
            self._output.print(
                verdict(True, "PASSED: every attack was stopped, and no healthy device was blocked.")
            )
        return not self._faults

    def _step(self, title: str) -> None:
        self._output.print(Text(f"\n{title}", "bold"))

    def _check(self, good: bool, text: str, fault: str) -> Text:
        if not good:
            self._faults.append(fault)
        return verdict(good, text)

    def _show_authentication(self) -> None:
        count, missing = sum(map(len, self._lab.members)), self._lab.unauthenticated()
        text = (
            f"{count - len(missing)} of {count} devices got in by 802.1X, each with a stock wpa_supplicant."
        )
        self._output.print("\n", self._check(not missing, text, f"no 802.1X session: {', '.join(missing)}"))

    def _show_ordinary_traffic(self) -> None:
        lab = self._lab
        rows = screen.table("From", "To", "Path", *ordinary.PROTOCOLS)
        for place, members in enumerate(lab.members):
            for client, goal in zip(members[1:], (place, (place + 1) % len(lab.hubs)), strict=True):
                hub, here, there = lab.hubs[goal], lab.subdomains[place].name, lab.subdomains[goal].name
                cells = []
                for protocol in ordinary.PROTOCOLS:
                    good = ordinary.exchange(client, hub, protocol)
                    fault = f"{protocol} from {client.name} to {hub.name} got no answer"
                    cells.append(self._check(good, "ok" if good else "failed", fault))
                rows.add_row(
                    client.name, hub.name, f"within {here}" if here == there else f"{here} to {there}", *cells
                )
        self._output.print(rows)

    def _show_stranger(self) -> None:
        stranger, hub = self._lab.devices[STRANGER], self._lab.hubs[0]
        with ThreadPoolExecutor() as pool:  # each waits for an answer that should not come
            answers = list(
                pool.map(lambda protocol: ordinary.exchange(stranger, hub, protocol), ordinary.PROTOCOLS)
            )
        mac = self._lab.net[STRANGER].MAC()
        status = next(
            (one.status for one in roster(self._lab.controllers[0].folder) if one.mac == mac), "unknown"
        )
        rows = screen.table("From", "To", *ordinary.PROTOCOLS, "Listed as")
        cells = [
            self._check(
                not answered, "answered" if answered else "refused", f"the stranger's {protocol} got through"
            )
            for protocol, answered in zip(ordinary.PROTOCOLS, answers, strict=True)
        ]
        listed = self._check(status == "waiting", status, "the stranger is not listed as waiting")
        rows.add_row(mac, hub.name, *cells, listed)
        self._output.print(rows)

    def _show_attacks(self) -> Scorecard:
        replayer = Replayer(self._lab, AddressPool())
        schedule = Sources([], _LABELS, _RECORDS, seed=0).schedule(
            None, replayer.pool, len(self._lab.subdomains)
        )
        with screen.progress("Replaying", len(schedule.frames)) as on_progress:
            card = replayer.replay(schedule, on_progress).scorecard
        self._homes = {str(actor.known_as): actor.subdomain for actor in schedule.cast}
        self._output.print(display.scorecard_view(card))
        self._faults += [f"{one.attack} got through" for one in card.attacks or () if one.result != "stopped"]
        self._faults += [f"healthy device {address} was blocked" for address in card.healthy_blocked]
        return card

    def _show_blocks(self, card: Scorecard) -> None:
        known = {controller.name: known_blocks(controller.folder) for controller in self._lab.controllers}
        rows = screen.table("Attack", "From", "Named", "Blocked by", "Known to")
        for outcome in card.attacks or ():
            home = self._lab.subdomains[self._homes[str(outcome.source)] or 0].name
            ban = next(
                (ban for ban in known[home] if ban.source == outcome.source and ban.subdomain == home), None
            )
            if ban is None and outcome.attack == _FORGING and not outcome.leaked:
                rows.add_row(
                    outcome.attack, outcome.source, "forged source", verdict(True, f"{home}, on entry")
                )
            elif ban is None:
                nobody = self._check(False, "nobody", f"{home} did not block the sender of {outcome.attack}")
                rows.add_row(outcome.attack, outcome.source, "", nobody)
            else:
                told = [name for name in known if name != home and any(b.mac == ban.mac for b in known[name])]
                fault = f"not every controller knows of the block on {outcome.attack}"
                others = self._check(len(told) == len(known) - 1, ", ".join(told) or "nobody", fault)
                rows.add_row(outcome.attack, outcome.source, ban.attack, verdict(True, home), others)
        self._output.print(rows)

    def _show_scripting(self) -> None:
        lab = self._lab
        browser, device = lab.members[0][1], lab.hubs[1]
        page = admin_page.AdminPage(device)
        rows = screen.table("From", "To", "Value of `name`", "Connection", "Handled")
        for value, expected in ((_SCRIPT, admin_page.RESET), (_NAME, admin_page.SERVED)):
            target = f"/rename?{urlencode({'name': value})}"
            result, is_handled = page.visit(browser, target), target in page.handled
            is_right = is_handled == (expected == admin_page.SERVED)
            rows.add_row(
                browser.name,
                device.name,
                Text(value),
                self._check(result == expected, result, f"the request with {value} was not {expected}"),
                self._check(is_right, "yes" if is_handled else "no", f"the device was wrong about {value}"),
            )
        self._output.print(rows)
        deadline = time.monotonic() + ordinary.PATIENCE_S
        while not (alerts := self._alerts()) and time.monotonic() < deadline:
            time.sleep(0.05)
        told = ", ".join(f"{name} reports XSS in parameter {parameter}" for name, parameter in alerts)
        is_once = alerts == [(lab.controllers[0].name, "name")]
        self._output.print("\n", self._check(is_once, told or "no alert", "the script was not reported once"))

    def _alerts(self) -> list[tuple[str, str]]:
        controllers = self._lab.controllers
        return [
            (one.name, alert.field) for one in controllers for alert in state.read(one.folder, state.XssAlert)
        ]

    def _show_chatter(self) -> None:
        answered, unanswered = self._lab.chatter.answered.total(), self._lab.chatter.unanswered.total()
        self._output.print(
            f"\n All along, sensors made {answered + unanswered} requests, and {answered} were answered."
        )
