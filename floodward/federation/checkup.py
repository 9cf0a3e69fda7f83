"""`floodward config check`: what either controller checks as it starts, without a port or a state folder."""

from os_ken.cfg import CONF

from floodward import config
from floodward.access.allowlist import AllowList
from floodward.access.dot1x.radius import site_server
from floodward.access.inventory import read_inventory
from floodward.detect.model import load_model
from floodward.engine import Jury
from floodward.federation.address import Address
from floodward.openflow.listener import Listener


def check_settings() -> str:
    """Raises FloodwardError at the first fault. Returns which controller the settings are for."""
    Listener(CONF)
    is_central = config.is_for_the_centre(CONF)
    settings = config.central_settings(CONF) if is_central else config.subdomain_settings(CONF)
    if settings.bus:
        Address(settings.bus, "bus" in settings.allow_plaintext)
    if is_central:
        return "central"
    AllowList(settings.allow)
    AllowList(settings.dhcp_servers, "--dhcp-server")
    if settings.devices:
        read_inventory(settings.devices)
    if settings.radius and settings.radius_secret_file:
        site_server(settings.radius, settings.radius_secret_file, settings.name)
    Jury.of(load_model(settings.model))
    return "subdomain"
