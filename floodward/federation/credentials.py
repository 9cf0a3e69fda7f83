"""A folder of keys, passwords and configuration for each machine of a federation."""

import re
import secrets
from collections.abc import Sequence
from ipaddress import ip_address
from pathlib import Path
from typing import Literal
from urllib.parse import urlencode

import msgspec

from floodward import home
from floodward.access.private_files import write_private
from floodward.config import CENTRE, NAME_PATTERN
from floodward.errors import FloodwardError
from floodward.federation import redis_configs
from floodward.federation.address import SENTINEL_PORT
from floodward.federation.certificates import Identity, new_identity
from floodward.federation.messages import MAX_SUBDOMAINS
from floodward.federation.redis_configs import OPERATOR, REDIS_PORT, SERVICE

MANIFEST = "federation.json"
CENTRE_PORT, SUBDOMAIN_PORT = 6650, 6653
MAX_REDIS_HOSTS = 9
_RESERVED = re.compile(rf"{CENTRE}|default|{MANIFEST}|redis-\d+")
_HOST_NAME = re.compile(r"(?=.{1,253}\Z)([a-z0-9][a-z0-9-]{0,62}\.)*[a-z][a-z0-9-]{0,62}")


class _Manifest(msgspec.Struct):
    """What a later run needs in order to add a subdomain."""

    version: Literal[1]
    redis_hosts: list[str]
    redis_identity: Identity
    passwords: dict[str, str]


def write_credentials(
    folder: Path, subdomains: Sequence[str], redis_hosts: Sequence[str], backbone: str
) -> list[str]:
    """Keeps what an earlier run wrote. Returns the subdomains that had a user and now have none."""
    folder, hosts = folder.absolute(), [_host(text) for text in redis_hosts]
    _check(folder, subdomains, hosts, backbone)
    manifest = _manifest_in(folder, hosts)
    earlier = manifest.passwords
    manifest.passwords = {
        user: earlier.get(user) or secrets.token_hex(32) for user in (OPERATOR, CENTRE, *subdomains)
    }
    home.make_dir(folder).chmod(0o711)  # a service may run from the one folder that it was given
    _write(folder, {MANIFEST: msgspec.json.encode(manifest).decode()}, replacing=True)
    for name in (CENTRE, *subdomains):
        _write_controller(folder / name, name, manifest, backbone, is_new=name not in earlier)
    for number, host in enumerate(manifest.redis_hosts, 1):
        _write_redis(folder / f"redis-{number}", host, manifest)
    return [name for name in earlier if name not in manifest.passwords]


def _host(text: str) -> str:
    try:
        address = ip_address(text)
    except ValueError:
        if _HOST_NAME.fullmatch(text.lower()):
            return text.lower()
    else:
        if not (address.is_unspecified or address.is_multicast or "%" in text):
            return str(address)
    raise FloodwardError(f"--redis {text!r}: give the name or address of a machine, without a port")


def _check(folder: Path, subdomains: Sequence[str], hosts: list[str], backbone: str) -> None:
    if not str(folder).isprintable() or set(str(folder)) & set('"\\$'):
        raise FloodwardError(
            f'{str(folder)!r}: a configuration cannot hold a path with ", \\, $ or a control character'
        )
    if len(subdomains) > MAX_SUBDOMAINS:
        raise FloodwardError(f"a federation has at most {MAX_SUBDOMAINS} subdomains")
    for name in subdomains:
        if not re.match(NAME_PATTERN, name):
            raise FloodwardError(
                f"subdomain {name!r}: use up to 63 letters, digits, dots, dashes and underscores"
            )
        if _RESERVED.fullmatch(name):
            raise FloodwardError(f"subdomain {name!r}: that name is reserved")
    for names in (subdomains, hosts):
        if twice := next((name for name in names if names.count(name) > 1), None):
            raise FloodwardError(f"{twice} is given twice")
    if len(hosts) == 2 or len(hosts) > MAX_REDIS_HOSTS:
        raise FloodwardError(
            f"give --redis once, or 3 to {MAX_REDIS_HOSTS} times: Sentinels need a majority to act"
        )
    if not re.match(NAME_PATTERN, backbone):
        raise FloodwardError(f"--backbone {backbone!r} is not a port's name")


def _manifest_in(folder: Path, hosts: list[str]) -> _Manifest:
    if not (folder / MANIFEST).exists():
        if folder.exists() and any(folder.iterdir()):
            raise FloodwardError(f"{folder} holds other files: name a new or empty folder")
        return _Manifest(1, hosts, new_identity("bus", "Redis", hosts), {})
    try:
        manifest = msgspec.json.decode((folder / MANIFEST).read_bytes(), type=_Manifest)
    except msgspec.DecodeError as error:
        raise FloodwardError(f"{folder / MANIFEST} is damaged or of another version: {error}") from error
    if sorted(manifest.redis_hosts) != sorted(hosts):
        raise FloodwardError(
            f"{folder} is for Redis on {', '.join(manifest.redis_hosts)}: for other hosts, name a new folder"
        )
    return manifest


def _write_controller(folder: Path, name: str, manifest: _Manifest, backbone: str, is_new: bool) -> None:
    if not is_new and (folder / "controller.conf").exists():
        return
    has_sentinels = len(manifest.redis_hosts) > 1
    port = SENTINEL_PORT if has_sentinels else REDIS_PORT
    hosts = ",".join(f"[{host}]:{port}" if ":" in host else f"{host}:{port}" for host in manifest.redis_hosts)
    scheme, path = ("rediss+sentinel", SERVICE) if has_sentinels else ("rediss", "0")
    trust = urlencode({"ssl_ca_certs": folder / "redis.crt"}, safe="/")
    settings = {
        **({} if name == CENTRE else {"name": name, "backbone": backbone}),
        "bus": f"{scheme}://{name}:{manifest.passwords[name]}@{hosts}/{path}?{trust}",
        "ofp_listen_host": "0.0.0.0",
        "ofp_ssl_listen_port": CENTRE_PORT if name == CENTRE else SUBDOMAIN_PORT,
        "ctl_privkey": folder / "controller.key",
        "ctl_cert": folder / "controller.crt",
        "ca_certs": folder / "switch.crt",
    }
    files = {"redis.crt": manifest.redis_identity.certificate}
    for role in ("controller", "switch"):
        files[f"{role}.key"], files[f"{role}.crt"] = new_identity(name, role)
    files["controller.conf"] = "[DEFAULT]\n" + "".join(
        f"{key} = {value}\n" for key, value in settings.items()
    )
    _write(folder, files, replacing=True)


def _write_redis(folder: Path, host: str, manifest: _Manifest) -> None:
    hosts, password = manifest.redis_hosts, manifest.passwords[OPERATOR]
    files = dict(zip(("redis.key", "redis.crt"), manifest.redis_identity, strict=True))
    files["redis.conf"] = redis_configs.server(folder, host, hosts[0], password)
    users = {"redis.acl": redis_configs.users(manifest.passwords, for_sentinel=False)}
    if len(hosts) > 1:
        files["sentinel.conf"] = redis_configs.sentinel(folder, host, hosts, password)
        users["sentinel.acl"] = redis_configs.users(manifest.passwords, for_sentinel=True)
    _write(folder, files, replacing=False)  # both programs keep their state in their configuration
    _write(folder, users, replacing=True)


def _write(folder: Path, files: dict[str, str], replacing: bool) -> None:
    if not folder.exists():
        home.make_dir(folder).chmod(0o700)
    for name, text in files.items():
        if replacing or not (folder / name).exists():
            write_private(folder / name, text.encode())
