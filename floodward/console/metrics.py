"""Counts for Prometheus. They need no token, so they name no device and no address."""

from collections.abc import Iterator

from prometheus_client import Metric
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from floodward.console.shapes import Controller

_GAUGES = {
    "up": ("subdomain_up", "Whether the subdomain's controller is in touch."),
    "monitor": ("monitor_mode", "Whether the subdomain only reports what it would block."),
    "switches": ("switches", "Connected switches."),
    "devices": ("devices", "Known devices, apart from waiting ones."),
    "waiting": ("waiting_devices", "Strangers that wait for approval."),
    "blocks": ("active_blocks", "Blocks in force."),
}
_COUNTERS = {
    "forwarded": ("forwarded_packets", "Packets that the switches let past the blocks."),
    "dropped": ("dropped_packets", "Packets that the switches dropped because of a block."),
    "inspected": ("inspected_packets", "Packets that reached the controller's engine."),
    "connections": ("connections", "Connections that the engine has followed."),
    "flagged": ("flagged_connections", "Connections that the model has voted against."),
    "blocks": ("blocks", "Blocks that were made, or would have been in monitor mode."),
    "http_requests": ("http_requests", "HTTP requests to devices that were judged."),
    "http_unjudged": ("http_overflows", "HTTP segments dropped, and connections forgotten, past a limit."),
    "xss": ("xss_requests", "HTTP requests that carried a script."),
    "events_lost": ("lost_events", "Alerts that came too fast to be written to eve.json."),
}


class Counts(Collector):
    def __init__(self, controller: Controller) -> None:
        self._controller = controller

    def collect(self) -> Iterator[Metric]:
        controller = self._controller
        yield GaugeMetricFamily(
            "floodward_start_time_seconds", "When the controller started.", controller.started or 0
        )
        for field, (name, meaning) in _GAUGES.items():
            gauge = GaugeMetricFamily(f"floodward_{name}", meaning, labels=["subdomain"])
            for subdomain in controller.subdomains:
                gauge.add_metric([subdomain.name], float(getattr(subdomain, field)))
            yield gauge
        for field, (name, meaning) in _COUNTERS.items():
            counter = CounterMetricFamily(f"floodward_{name}", meaning, labels=["subdomain"])
            for subdomain in controller.subdomains:
                counter.add_metric([subdomain.name], getattr(subdomain.totals, field))
            yield counter
