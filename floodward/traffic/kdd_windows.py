"""The neighbouring connections that a record's window features imply.

Every neighbour shares the record's host, its service or both, and lies in the last 2 seconds or before. The
counts and rates fix how many of each kind there are, how many failed, and over how many services and hosts
they spread. Where the features contradict each other, the counts win.
"""

from collections import Counter
from collections.abc import Mapping
from enum import Enum
from typing import NamedTuple

from floodward.flows import services


class Shares(Enum):
    BOTH = "host and service"
    HOST = "host"
    SERVICE = "service"


class Failure(Enum):
    NONE = ""
    SYN = "serror"
    RESET = "rerror"


class Neighbour(NamedTuple):
    shares: Shares
    failure: Failure
    recent: bool
    # Which other service or host. Failed and successful neighbours number their services apart.
    variant: int


class _Window(NamedTuple):
    """Without the record itself."""

    kinds: Counter[tuple[Shares, Failure]]
    other_services: int
    other_hosts: int


def failure_of(flag: int) -> Failure:
    if flag in (services.S0, services.S1, services.S2, services.S3, services.SH):
        return Failure.SYN
    if flag in (services.REJ, services.RSTO, services.RSTR, services.RSTOS0):
        return Failure.RESET
    return Failure.NONE


def _window(record: Mapping[str, float], prefix: str) -> _Window:
    at_host, at_service = (max(1, round(record[prefix + name])) for name in ("count", "srv_count"))
    host_spread = record[prefix + "srv_diff_host_rate"]
    both = min(max(1, round(at_host * record[prefix + "same_srv_rate"])), at_service)
    # Rates have two decimals, so the service's own count is the sharper figure where the two agree.
    if not host_spread and at_service - both <= at_host * 0.005 + 0.5:
        both = min(at_host, at_service)
    room = {Shares.BOTH: both - 1, Shares.HOST: at_host - both, Shares.SERVICE: at_service - both}
    kinds: Counter[tuple[Shares, Failure]] = Counter()
    for failure in (Failure.SYN, Failure.RESET):
        own = failure is failure_of(int(record["flag"]))
        of_host = max(0, round(at_host * record[f"{prefix}{failure.value}_rate"]) - own)
        of_service = max(0, round(at_service * record[f"{prefix}srv_{failure.value}_rate"]) - own)
        if record["protocol_type"] != services.TCP_CODE:
            of_service = 0
        shared = min(of_host, of_service, room[Shares.BOTH])
        for shares, wanted in zip(Shares, (shared, of_host - shared, of_service - shared), strict=True):
            kinds[shares, failure] = min(wanted, room[shares])
            room[shares] -= kinds[shares, failure]
    kinds.update({(shares, Failure.NONE): count for shares, count in room.items()})
    other_services = round(at_host * record[prefix + "diff_srv_rate"]) - 1
    return _Window(kinds, max(1, other_services), max(1, round(at_service * host_spread) - 1))


def _older(history: _Window, recent: _Window) -> Counter[tuple[Shares, Failure]]:
    older = history.kinds - recent.kinds
    for shares in Shares:
        surplus = -sum((history.kinds[shares, how] - recent.kinds[shares, how]) for how in Failure)
        surplus += sum(older[shares, how] for how in Failure)
        for failure in Failure:
            cut = min(surplus, older[shares, failure])
            older[shares, failure] -= cut
            surplus -= cut
    return older


def _variety(window: _Window, shares: Shares, failure: Failure) -> int:
    if shares is not Shares.HOST:
        return window.other_hosts if shares is Shares.SERVICE else 1
    # Connections that work keep to a few services, so the failed ones take as much of the spread as they can.
    failed = window.kinds[shares, Failure.SYN] + window.kinds[shares, Failure.RESET]
    working = min(window.kinds[shares, Failure.NONE], max(1, window.other_services - failed))
    return max(1, working if failure is Failure.NONE else window.other_services - working)


def neighbours_of(record: Mapping[str, float]) -> list[Neighbour]:
    """The recent ones first."""
    recent, history = _window(record, ""), _window(record, "dst_host_")
    neighbours = []
    turns: Counter[tuple[Shares, bool]] = Counter()
    for window, kinds in ((recent, recent.kinds), (history, _older(history, recent))):
        for (shares, failure), count in kinds.items():
            variety = _variety(window, shares, failure)
            rota = shares, shares is Shares.HOST and failure is Failure.NONE
            for turn in range(turns[rota], turns[rota] + count):
                neighbours.append(Neighbour(shares, failure, window is recent, turn % variety))
            turns[rota] += count
        # The older ones go on with the first variant that the recent ones left unused.
        for rota in turns:
            failure = Failure.NONE if rota[1] else Failure.SYN
            turns[rota] = min(turns[rota], _variety(window, rota[0], failure))
    return neighbours
