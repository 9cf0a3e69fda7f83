"""What HTTP inspection reports."""

from dataclasses import dataclass
from ipaddress import ip_address
from urllib.parse import unquote_to_bytes

from floodward.web.segments import Segment

XSS, EVASION = "xss", "http-evasion"
_SHOWN = 200  # bytes


@dataclass(frozen=True)
class Finding:
    """Its texts come from the network, shortened but not escaped."""

    time: float
    source: str
    source_port: int
    target: str
    target_port: int
    attack: str
    method: str
    host: str
    path: str
    parameter: str  # empty for an evasion
    value: str  # as it was sent; for an evasion, what was wrong
    score: float


def finding_in(
    segment: Segment,
    attack: str,
    request: tuple[bytes, bytes, bytes],
    name: bytes,
    value: bytes,
    score: float,
) -> Finding:
    """`request` is its method, host and path."""
    source_port, target_port = segment.port_numbers()
    method, host, path, parameter, shown = (
        text[:_SHOWN].decode(errors="replace") for text in (*request, unquote_to_bytes(name[:_SHOWN]), value)
    )
    source, target = (str(ip_address(address)) for address in segment.addresses())
    ends = source, source_port, target, target_port
    return Finding(segment.time, *ends, attack, method, host, path, parameter, shown, round(score, 4))
