"""The controllers' settings. Each is a flag of ryu-manager and a key of its --config-file."""

import os
import re
import socket
from collections.abc import Mapping
from dataclasses import dataclass, field
from ipaddress import ip_address
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args
from urllib.parse import urlsplit

from oslo_config import cfg

from floodward import home
from floodward.detect.blocks import Policy
from floodward.errors import FloodwardError
from floodward.web import ports

CENTRE = "central"
NAME_PATTERN = r"^[A-Za-z0-9][A-Za-z0-9_.-]{0,62}\Z"
LONGEST_PORT_NAME = 15  # bytes
Link = Literal["openflow", "bus", "http"]

OPTIONS = [
    cfg.StrOpt("devices", metavar="FILE", help="Admit the devices in this CSV file (name, mac, ip, secret)."),
    cfg.FloatOpt("enrol", default=0, min=0, metavar="SECONDS", help="Admit whoever appears for this long."),
    cfg.StrOpt("state-dir", metavar="DIR", help="Where devices and blocks are remembered."),
    cfg.StrOpt("model", default="default", help="The model that votes: default, paper or a file."),
    cfg.StrOpt(
        "policy",
        default="evidence",
        choices=get_args(Policy),
        help="Block a sender on accumulated evidence, or drop each flagged connection as the paper does.",
    ),
    cfg.MultiStrOpt("uplink", default=[], metavar="PORTNAME", help="A port that leads outside. Repeatable."),
    cfg.MultiStrOpt(
        "allow", default=[], metavar="WHO", help="Never block this name, MAC, address or network. Repeatable."
    ),
    cfg.MultiStrOpt(
        "dhcp-server",
        default=[],
        metavar="WHO",
        help="A device that may answer DHCP and advertise IPv6 routes. Repeatable.",
    ),
    cfg.MultiStrOpt(
        "trunk",
        default=[],
        metavar="PORTNAME",
        help="A port that leads to another of our switches. Repeatable.",
    ),
    cfg.MultiStrOpt(
        "vlan", default=[], metavar="PORTNAME=ID", help="An untagged port of this VLAN. Repeatable."
    ),
    cfg.MultiStrOpt(
        "access-point", default=[], metavar="PORTNAME", help="Devices may roam among these ports. Repeatable."
    ),
    cfg.StrOpt("web-ports", default=ports.DEFAULT, metavar="PORTS", help=ports.HELP),
    cfg.BoolOpt("monitor", default=False, help="Drop nothing; report what would be refused or stopped."),
    cfg.StrOpt("name", help="This subdomain's name on the bus."),
    cfg.StrOpt("bus", metavar="URL", secret=True, help="The Redis server that the controllers share."),
    cfg.StrOpt("backbone", metavar="PORTNAME", help="The port that leads to the central switch."),
    cfg.StrOpt(
        "radius", metavar="HOST[:PORT]", help="Relay 802.1X to this server, not to a private hostapd."
    ),
    cfg.StrOpt("radius-secret-file", metavar="FILE", help="The file that holds that server's shared secret."),
    cfg.FloatOpt(
        "session-timeout",
        default=3600,
        min=2,
        metavar="SECONDS",
        help="How long an 802.1X authentication lasts.",
    ),
    cfg.StrOpt(
        "http",
        default="127.0.0.1:8080",
        metavar="HOST:PORT|off",
        help="Where the dashboard, the API and the metrics are served.",
    ),
    cfg.MultiStrOpt(
        "allow-plaintext",
        default=[],
        metavar="openflow|bus|http",
        help="Let this link leave the machine without TLS. Repeatable.",
    ),
]
_CENTRAL_OPTIONS = ("state_dir", "bus", "trunk", "http", "allow_plaintext")


class HttpAddress(NamedTuple):
    host: str
    port: int


@dataclass(frozen=True)
class Settings:
    state_dir: Path
    devices: Path | None = None
    enrol: float = 0
    model: str = "default"
    policy: Policy = "evidence"
    uplinks: tuple[str, ...] = ()
    allow: tuple[str, ...] = ()
    access_points: tuple[str, ...] = ()
    dhcp_servers: tuple[str, ...] = ()
    trunks: tuple[str, ...] = ()
    vlans: Mapping[str, int] = field(default_factory=dict)
    web_ports: tuple[int, ...] = ports.read_ports(ports.DEFAULT)
    monitor: bool = False
    name: str = ""
    bus: str | None = None
    backbone: str | None = None
    radius: str | None = None
    radius_secret_file: Path | None = None
    session_timeout: float = 3600
    allow_plaintext: tuple[str, ...] = ()
    http: HttpAddress | None = None
    config: tuple[str, ...] = ()  # the files and folders that these came from
    top_dir: Path | None = None  # where `floodward devices add` writes until `state_dir` exists


def subdomain_settings(options: Any) -> Settings:
    name = options.name or ""
    if name and (not re.match(NAME_PATTERN, name) or name == CENTRE):
        raise FloodwardError(
            f"--name {name!r}: use up to 63 letters, digits, dots, dashes and underscores, and not {CENTRE!r}"
        )
    missing = [f"--{flag}" for flag in ("name", "bus", "backbone") if not options[flag]]
    if missing and (options.bus or options.backbone):
        raise FloodwardError(f"to join other subdomains, give {' and '.join(missing)} too")
    uplinks = _ports(options.uplink, "uplink")
    if options.backbone in uplinks:
        raise FloodwardError(f"port {options.backbone} cannot be both an uplink and the backbone")
    if bool(options.radius) != bool(options.radius_secret_file):
        raise FloodwardError("give --radius and --radius-secret-file together")
    return Settings(
        state_dir=_state_dir(options, name if options.bus else ""),
        top_dir=home.state_dir() if options.bus and not options.state_dir else None,
        devices=_path(options.devices),
        enrol=options.enrol or 0,
        model=options.model,
        policy=options.policy,
        uplinks=uplinks,
        allow=_items(options.allow),
        access_points=_ports(options.access_point, "access-point"),
        dhcp_servers=_items(options.dhcp_server),
        trunks=_ports(options.trunk, "trunk"),
        vlans=_vlans(_items(options.vlan)),
        web_ports=ports.read_ports(options.web_ports),
        monitor=options.monitor,
        name=name,
        bus=options.bus or None,
        backbone=_port(options.backbone, "backbone") if options.backbone else None,
        radius=options.radius or None,
        radius_secret_file=_path(options.radius_secret_file),
        session_timeout=options.session_timeout,
        http=_http_address(options),
        config=_config_files(options),
        allow_plaintext=plaintext_links(options),
    )


def central_settings(options: Any) -> Settings:
    for option in OPTIONS:
        if option.dest not in _CENTRAL_OPTIONS and _given_as_flag(options, option.dest):
            raise FloodwardError(f"--{option.name} is for a subdomain's controller, not the central one")
    return Settings(
        state_dir=_state_dir(options, CENTRE),
        name=CENTRE,
        trunks=_ports(options.trunk, "trunk"),
        bus=options.bus or None,
        http=_http_address(options),
        config=_config_files(options),
        allow_plaintext=plaintext_links(options),
    )


def is_for_the_centre(options: Any) -> bool:
    """A config file does not say, but only the centre is on a bus without a name."""
    return bool(options.bus and not options.name and not options.backbone)


def plaintext_links(options: Any) -> tuple[str, ...]:
    links = _items(options.allow_plaintext)
    for link in links:
        if link not in get_args(Link):
            raise FloodwardError(f"--allow-plaintext {link!r}: name {' or '.join(get_args(Link))}")
    return links


def is_loopback(host: str) -> bool:
    """Whether a name or address leads to this machine alone."""
    try:
        return all(ip_address(found[4][0]).is_loopback for found in socket.getaddrinfo(host, None))
    except OSError, UnicodeError:
        return False


def _http_address(options: Any) -> HttpAddress | None:
    given = options.http.strip()
    if given.lower() == "off":
        return None
    try:
        parts = urlsplit(f"//:{given}" if given.isdigit() else f"//{given}")
        host, port = parts.hostname or "127.0.0.1", parts.port
    except ValueError:
        port = None
    if port is None or parts.path:
        raise FloodwardError(f"--http {given!r}: write HOST:PORT, such as 127.0.0.1:8080, or off")
    if not is_loopback(host) and "http" not in plaintext_links(options):
        raise FloodwardError(
            f"--http {given} is not loopback, and the token would travel in the clear: "
            "reach it through an SSH tunnel, or give --allow-plaintext http"
        )
    return HttpAddress(host, port)


def _config_files(options: Any) -> tuple[str, ...]:
    return tuple(
        str(Path(path).expanduser().absolute()) for path in [*options.config_file, *options.config_dirs]
    )


def _given_as_flag(options: Any, name: str) -> bool:
    source = options.get_location(name)
    return source is not None and source.location == cfg.Locations.command_line


def _state_dir(options: Any, subfolder: str) -> Path:
    if options.state_dir:
        return Path(options.state_dir).expanduser().absolute()
    return home.state_dir() / subfolder


def _vlans(items: tuple[str, ...]) -> dict[str, int]:
    vlans: dict[str, int] = {}
    for item in items:
        port, _, number = (part.strip() for part in item.rpartition("="))
        if not (port and re.fullmatch(r"[0-9]{1,4}", number) and 1 <= int(number) <= 4094):
            raise FloodwardError(f"--vlan {item}: write PORTNAME=ID, with an ID from 1 to 4094")
        if vlans.setdefault(_port(port, "vlan"), int(number)) != int(number):
            raise FloodwardError(f"--vlan {item}: that port is already in VLAN {vlans[port]}")
    return vlans


def _ports(values: list[str], flag: str) -> tuple[str, ...]:
    return tuple(_port(name, flag) for name in _items(values))


def _port(name: str, flag: str) -> str:
    if len(os.fsencode(name)) > LONGEST_PORT_NAME:
        raise FloodwardError(
            f"--{flag} {name}: OpenFlow shows only the first {LONGEST_PORT_NAME} bytes of a port's name. "
            "Give those, if no other port begins with them, or rename the port"
        )
    return name


def _path(value: str | None) -> Path | None:
    return Path(value).expanduser() if value else None


def _items(values: list[str]) -> tuple[str, ...]:
    return tuple(item.strip() for value in values for item in value.split(",") if item.strip())
