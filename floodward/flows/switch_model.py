"""What the switch would send up. A capture holds every packet; the live controller sees a metered sample."""

from floodward.flows import meters, services
from floodward.flows import sighting as seen
from floodward.kernel import Record, step
from floodward.packets import batch

HELD, SIGNAL, SAMPLE = range(3)
_METERS = tuple(tuple(meter) for meter in (meters.HELD, meters.SIGNALS, meters.SAMPLES))
_LIMIT = tuple(meters.LIMIT)


@step
def route_up(connection: Record, sighting: Record, packet: Record) -> int:
    """Which of its sender's meters the packet goes through. `connection` is blank if it has none yet."""
    opening = sighting.opening
    if packet.fragment_size or opening == seen.SYN:
        return HELD
    if sighting.protocol == services.TCP_CODE:
        return SIGNAL if packet.tcp_flags & (batch.SYN | batch.FIN | batch.RST) else SAMPLE
    if sighting.protocol == services.ARP_CODE or opening == seen.ICMP_ERROR:
        return SIGNAL
    is_settled = connection.settled[0 if sighting.from_originator else 1]
    return SAMPLE if is_settled and sighting.now - connection.last_seen < meters.SETTLED_IDLE_S else HELD


@step
def passes_meter(sender: Record, route: int, now: float) -> bool:
    return _take_token(sender, route, _METERS[route][0], _METERS[route][1], now)


@step
def passes_limit(crowd: Record, now: float) -> bool:
    return _take_token(crowd, 0, _LIMIT[0], _LIMIT[1], now)


@step
def samples_are_scarce(sender: Record, now: float) -> bool:
    """Whether the sender's meter may be hiding packets. The margin covers a switch whose clock differs."""
    rate, burst = _METERS[SAMPLE]
    return bool(sender.spent[SAMPLE] - (now - sender.spent_at[SAMPLE]) * rate > 0.6 * burst)


@step
def _take_token(owner: Record, bucket: int, rate: int, burst: int, now: float) -> bool:
    spent = max(owner.spent[bucket] - (now - owner.spent_at[bucket]) * rate, 0.0)
    has_token = spent + 1 <= burst
    owner.spent[bucket] = spent + has_token
    owner.spent_at[bucket] = now
    return bool(has_token)
