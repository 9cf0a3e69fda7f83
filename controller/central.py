"""The central controller: it drives the backbone, locates hosts, and relays certified hosts and blocks.

ryu-manager controller/central.py --ofp-tcp-listen-port 6650
"""

from typing import Any

from os_ken.cfg import CONF

from floodward.apps.app import ControllerApp
from floodward.config import central_settings
from floodward.federation.centre import Centre


class CentralApp(ControllerApp):
    def __init__(self, *_args: Any, **_contexts: Any) -> None:
        super().__init__(Centre(central_settings(CONF)))
