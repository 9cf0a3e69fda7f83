"""Configurations of Redis and Sentinel, and what each controller's user may do there. They need Redis 7."""

from collections.abc import Mapping, Sequence
from hashlib import sha256
from pathlib import Path

from floodward.config import CENTRE
from floodward.federation.address import SENTINEL_PORT
from floodward.federation.channels import LAST_LEASE, LEASE, TO_ALL, channel_from, channel_to

REDIS_PORT = 6379
SERVICE = "floodward"  # the primary's name among the Sentinels
OPERATOR = "_redis"  # the user for replicas and Sentinels; no subdomain's name begins so


def _rights(user: str) -> str:
    """Redis has one list of channels for reading and writing, hence a selector for each."""
    writes, reads, more = [channel_from(user)], [TO_ALL, channel_to(user)], ""
    if user == CENTRE:
        writes += [TO_ALL, channel_to("*")]
        reads += [channel_from("*")]
        more = f" +eval +get +set ~{LEASE} ~{LAST_LEASE}"
    return f"+ping +role{more} (+publish &{' &'.join(writes)}) (+psubscribe &{' &'.join(reads)})"


def users(passwords: Mapping[str, str], for_sentinel: bool) -> str:
    lines = ["user default off"]
    for user, password in passwords.items():
        rights = "~* &* +@all" if user == OPERATOR else "+sentinel|masters" if for_sentinel else _rights(user)
        lines.append(f"user {user} on #{sha256(password.encode()).hexdigest()} resetchannels {rights}")
    return "\n".join(lines) + "\n"


def _listening(folder: Path, host: str, port: int, program: str) -> str:
    return f"""\
dir "{folder}"
aclfile "{folder}/{program}.acl"
bind {host}
port 0
tls-port {port}
tls-key-file "{folder}/redis.key"
tls-cert-file "{folder}/redis.crt"
tls-ca-cert-file "{folder}/redis.crt"
tls-auth-clients no
tls-replication yes
"""


def server(folder: Path, host: str, first: str, password: str) -> str:
    return (
        _listening(folder, host, REDIS_PORT, "redis")
        + f"""\
save ""
proto-max-bulk-len 16mb
repl-diskless-sync-delay 0
replica-announce-ip {host}
masteruser {OPERATOR}
masterauth {password}
"""
        + (f"replicaof {first} {REDIS_PORT}\n" if host != first else "")
    )


def sentinel(folder: Path, host: str, hosts: Sequence[str], password: str) -> str:
    return (
        _listening(folder, host, SENTINEL_PORT, "sentinel")
        + f"""\
sentinel resolve-hostnames yes
sentinel announce-hostnames yes
sentinel announce-ip {host}
sentinel sentinel-user {OPERATOR}
sentinel sentinel-pass {password}
sentinel monitor {SERVICE} {hosts[0]} {REDIS_PORT} {len(hosts) // 2 + 1}
sentinel auth-user {SERVICE} {OPERATOR}
sentinel auth-pass {SERVICE} {password}
sentinel down-after-milliseconds {SERVICE} 500
sentinel failover-timeout {SERVICE} 2000
sentinel parallel-syncs {SERVICE} {len(hosts)}
"""
    )
