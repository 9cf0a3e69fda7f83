"""What each NSL-KDD label's attacker does, as far as headers show it."""

from typing import NamedTuple

NORMAL = "normal"


class Tactic(NamedTuple):
    """Which of a record's neighbours are the attacker's own."""

    repeats: bool = False  # to the same host and service
    across_ports: bool = False
    across_hosts: bool = False


_PROBE = Tactic(repeats=True, across_ports=True, across_hosts=True)
_FLOODS = {
    **dict.fromkeys(
        ("apache2", "back", "mailbomb", "processtable", "smurf", "teardrop", "udpstorm"), Tactic(repeats=True)
    ),
    **dict.fromkeys(("land", "pod"), Tactic(repeats=True, across_hosts=True)),
    "neptune": Tactic(repeats=True, across_ports=True),
}
_GUESSING = ("guess_passwd", "snmpguess")
# fmt: off
_INTRUSIONS = (
    "buffer_overflow", "ftp_write", "httptunnel", "imap", "loadmodule", "multihop", "named", "perl", "phf",
    "ps", "rootkit", "sendmail", "snmpgetattack", "spy", "sqlattack", "warezclient", "warezmaster", "worm",
    "xlock", "xsnoop", "xterm",
)
# fmt: on
_TACTICS = {
    **_FLOODS,
    **dict.fromkeys(_GUESSING, Tactic(repeats=True)),
    **dict.fromkeys((NORMAL, *_INTRUSIONS), Tactic()),
}


def tactic_of(label: str) -> Tactic:
    """A label that is not listed counts as a probe, which owns every neighbour like its record."""
    return _TACTICS.get(label, _PROBE)


def is_visible(label: str) -> bool:
    """False where the attack lies in a payload or on the host, and headers show an ordinary session."""
    return label not in _GUESSING + _INTRUSIONS
