"""Answers the dashboard in the API's own shapes, for states that a lab would take too long to reach."""

from importlib import resources
from urllib.parse import urlsplit

import msgspec

from floodward.access.roster import Entry
from floodward.console import shapes
from floodward.state import Totals, XssAlert

NOW = 1_800_000_000
TOKEN = "right"
URL = "http://127.0.0.1:8080/"  # never reached: the browser's requests are answered before they leave it


class Site:
    def __init__(self, page, devices=0, subdomains=("",)):
        self.page, self.now, self.reachable = page, NOW, True
        self.subdomains, self.down = subdomains, ()
        self.devices = [self._device(number) for number in range(devices)]
        self.blocks, self.alerts, self.posted = [], [], []
        page.route("**/*", self._answer)

    def open(self):
        self.page.goto(f"{URL}#token={TOKEN}")
        self.page.get_by_text("Live", exact=True).wait_for()

    def refresh(self):
        """Return once the page has asked again, and drawn the answer."""
        for _ in range(2):  # the first answer may be to an earlier question
            with self.page.expect_response("**/overview"):
                self.page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
            self.page.evaluate("new Promise(requestAnimationFrame)")

    def _device(self, number):
        high, low = divmod(number, 250)
        mac, home = f"02:00:00:00:{high:02x}:{low:02x}", self.subdomains[number % len(self.subdomains)]
        place = (home, False, True, f"eth{number}")
        return Entry(
            f"sensor-{number}", mac, [f"10.0.{high}.{low + 1}"], "admitted", "MAC", *place, *[None] * 3
        )

    def change(self, number, **fields):
        self.devices[number] = msgspec.structs.replace(self.devices[number], **fields)
        return self.devices[number]

    def block(self, number, **match):
        device = self.change(number, status="blocked")
        sender = (device.subdomain, device.name, device.mac, device.port, device.addresses[0])
        rule = ("10.0.0.1", "syn-flood", "flow" if match else "sender", "drop", match)
        term = (self.now - 20, self.now + 280, 0.012, 1)
        self.blocks.insert(0, shapes.Block(f"{number:08x}", "active", *sender, *rule, *term, 4980, False))

    def alert(self, text, time=NOW):
        self.alerts.insert(0, XssAlert(time, "10.0.0.2", 4000, "10.0.0.1", 80, *[text] * 5, 0.99, False))

    def _overview(self):
        subdomains = [
            shapes.Subdomain(name, name not in self.down, 1, False, "default", 0, 0, 0, 40, 0, Totals())
            for name in self.subdomains
        ]
        role = "subdomain" if self.subdomains == ("",) else "central"
        controller = shapes.Controller("", role, True, NOW - 3600, "", URL, None, subdomains)
        traffic = [shapes.Rate(time, 40 + time % 7, 0) for time in range(self.now - 600, self.now)]
        return shapes.Overview(self.now, controller, self.devices, self.blocks, self.alerts, traffic)

    def _answer(self, route):
        path = urlsplit(route.request.url).path
        if not path.startswith("/api/"):
            route.fulfill(path=resources.files("floodward.console") / "pages" / (path[1:] or "index.html"))
        elif not self.reachable:
            route.abort()
        elif route.request.headers["authorization"] != f"Bearer {TOKEN}":
            route.fulfill(status=401, json={"error": "the token is wrong"})
        elif route.request.method == "POST":
            self.posted.append(path.removeprefix("/api/v1/"))
            route.fulfill(json={"message": "Done."})
        elif path.endswith("/overview"):
            route.fulfill(body=msgspec.json.encode(self._overview()))
        else:
            route.fulfill(status=404, json={"error": "there is no such thing"})
