"""The authenticator's side of each EAP exchange. It does no I/O and reads no clock."""

from collections import deque
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple, Protocol

from floodward.access.dot1x import eapol
from floodward.access.dot1x.eapol import Eap, Frame, Kind
from floodward.access.dot1x.penalties import Penalty
from floodward.access.dot1x.queries import MAX_ATTRIBUTE, Answer, Query, Reply, refusal
from floodward.state import Place

WAITS_S = (1, 2, 3, 1, 8)  # for the device, after each sending of a request
LONGEST_CHALLENGE_S = 120  # for which a server may ask, so that a person can find a token
RETRY_AFTER_S = 1  # once the server has been silent
QUEUED_FOR_S = 30  # as long as a supplicant waits
MAX_STEPS = 50
MAX_STRANGERS = 256  # exchanges on a port, past which only known devices may begin one
MAX_EXCHANGES = 512


class Station(NamedTuple):
    """A MAC at a port. A copy of the MAC on another port is another station, and disturbs nothing."""

    place: Place
    mac: str


class Owner(Protocol):
    def send(self, station: Station, eap: Eap) -> None: ...

    def ask(self, query: Query, reply: Reply) -> None: ...

    def is_known(self, mac: str) -> bool: ...

    def accepted(self, station: Station, answer: Answer) -> bool:
        """Returns whether the device was let in."""

    def rejected(self, station: Station, identity: bytes, why: str) -> None: ...

    def unconfirmed(self, station: Station) -> None: ...

    def unanswered(self, station: Station, at_first_step: bool) -> None: ...

    def logged_off(self, station: Station) -> None: ...


class Phase(Enum):
    """What an exchange waits for."""

    IDENTITY = auto()
    TURN = auto()
    SERVER = auto()
    DEVICE = auto()


@dataclass
class _Exchange:
    since: float
    due: float
    request: Eap
    phase: Phase = Phase.IDENTITY
    sent: int = 0
    last_sent: float = 0
    open_until: float = 0  # at least
    response: Eap = Eap(eapol.RESPONSE, 0)  # noqa: RUF009 (a tuple)
    identity: bytes = b""
    state: bytes = b""
    steps: int = 0
    wants_restart: bool = False

    def awaits(self, response: Eap) -> bool:
        """An identity begins a new exchange, unless it was the server that asked for one."""
        if self.phase is not Phase.DEVICE or response.number != self.request.number:
            return False
        return response.identity is None or (self.request.identity is not None and _fits(response.identity))


class Authenticator:
    def __init__(self, owner: Owner) -> None:
        self._owner = owner
        self._ports: dict[Place, dict[str, _Exchange]] = {}
        self._penalties: dict[tuple[int, int], Penalty] = {}  # they outlast a link that goes down
        self._answers: deque[tuple[Station, _Exchange, Answer]] = deque()

    def phase(self, station: Station) -> Phase | None:
        exchange = self._exchange(station)
        return exchange.phase if exchange else None

    def is_busy(self, place: Place) -> bool:
        return any(exchange.phase is not Phase.IDENTITY for exchange in self._ports.get(place, {}).values())

    def invite(self, station: Station, now: float) -> None:
        """Ask a station who it is, unless that is under way."""
        exchange = self._exchange(station)
        if exchange is None or (exchange.phase is Phase.IDENTITY and now - exchange.last_sent >= WAITS_S[0]):
            self._begin(station, now)

    def receive(self, place: Place, frame: Frame, now: float) -> None:
        station, response = Station(place, frame.mac), frame.response
        exchange = self._exchange(station)
        if frame.kind is Kind.LOGOFF:
            self._abandon(station, now)
            self._owner.logged_off(station)
        elif response and exchange and exchange.awaits(response):
            exchange.response, exchange.wants_restart = response, False
            exchange.identity = response.identity or exchange.identity
            self._relay(station, exchange)
        elif response and response.identity is None:
            return
        elif exchange and exchange.steps and (exchange.phase is Phase.SERVER or exchange.sent == 1):
            exchange.wants_restart = True  # only if it stalls, or a neighbour could keep it from finishing
        elif response:
            self._identified(station, response, now)
        else:
            self._begin(station, now)

    def close_port(self, place: Place, now: float) -> None:
        for mac in list(self._ports.get(place, ())):
            self._abandon(Station(place, mac), now)

    def tick(self, now: float) -> None:
        while self._answers:
            station, exchange, answer = self._answers.popleft()
            if self._exchange(station) is exchange:
                self._answered(station, exchange, answer, now)
        self._penalties = {port: one for port, one in self._penalties.items() if not one.is_over(now)}
        for place, exchanges in list(self._ports.items()):
            for mac, exchange in list(exchanges.items()):
                if now >= exchange.due and exchange.phase is not Phase.SERVER:
                    self._overdue(Station(place, mac), exchange, now)
            self._give_turn(place, now)

    def _exchange(self, station: Station) -> _Exchange | None:
        return self._ports.get(station.place, {}).get(station.mac)

    def _known(self, mac: str) -> str | None:
        return mac if self._owner.is_known(mac) else None

    def _open(self, station: Station, now: float) -> _Exchange | None:
        earlier = self._abandon(station, now)
        if len(self._ports.get(station.place, ())) >= (
            MAX_EXCHANGES if self._known(station.mac) else MAX_STRANGERS
        ):
            return None
        since = earlier.since if earlier and not earlier.steps else now  # it keeps its place in the queue
        exchange = _Exchange(since, now, eapol.identity_request())
        self._ports.setdefault(station.place, {})[station.mac] = exchange
        return exchange

    def _close(self, station: Station) -> None:
        del self._ports[station.place][station.mac]
        if not self._ports[station.place]:
            del self._ports[station.place]

    def _abandon(self, station: Station, now: float) -> _Exchange | None:
        """Leaving counts as failing: a device can learn that its guess was wrong before the server does."""
        exchange = self._exchange(station)
        if exchange:
            self._close(station)
            if exchange.steps:
                penalty = self._penalties.setdefault(_port(station.place), Penalty(last_turn=now))
                penalty.add(self._known(station.mac), now)
            if exchange.phase is Phase.DEVICE and exchange.request.is_password_confirmation:
                self._owner.unconfirmed(station)
        return exchange

    def _begin(self, station: Station, now: float) -> None:
        if exchange := self._open(station, now):
            self._send_request(station, exchange, now)

    def _send_request(self, station: Station, exchange: _Exchange, now: float) -> None:
        exchange.due, exchange.last_sent = now + WAITS_S[exchange.sent], now
        exchange.sent += 1
        # A device that is silent here has most likely failed and will be restarted. The old request would
        # then hold its supplicant for 30 s, so it goes again only once nobody has answered for an identity.
        may_be_over = exchange.request.is_password_confirmation and 1 < exchange.sent < len(WAITS_S)
        self._owner.send(station, eapol.identity_request() if may_be_over else exchange.request)

    def _identified(self, station: Station, response: Eap, now: float) -> None:
        """Any number will do, since the request may have been the one sent to the whole port."""
        identity = response.identity or b""
        if not _fits(identity) or not (exchange := self._open(station, now)):
            return
        exchange.response, exchange.identity = response, identity
        penalty = self._penalties.get(_port(station.place))
        if penalty is None or penalty.spares(self._known(station.mac)):
            self._relay(station, exchange)
        else:
            exchange.phase, exchange.due = Phase.TURN, now + QUEUED_FOR_S

    def _give_turn(self, place: Place, now: float) -> None:
        queue = {mac: one for mac, one in self._ports.get(place, {}).items() if one.phase is Phase.TURN}
        penalty = self._penalties.get(_port(place)) or Penalty()
        if queue and penalty.take_turn(now):
            mac = min(queue, key=lambda mac: (not self._known(mac), queue[mac].since))
            self._relay(Station(place, mac), queue[mac])

    def _relay(self, station: Station, exchange: _Exchange) -> None:
        def reply(answer: Answer) -> None:
            self._answers.append((station, exchange, answer))

        exchange.phase = Phase.SERVER
        exchange.steps += 1
        if exchange.steps > MAX_STEPS:
            reply(refusal(f"the exchange took more than {MAX_STEPS} steps"))
        else:
            eap = bytes(exchange.response)
            self._owner.ask(
                Query(station.mac, station.place.name, exchange.identity, eap, exchange.state), reply
            )

    def _answered(self, station: Station, exchange: _Exchange, answer: Answer, now: float) -> None:
        number = exchange.response.number
        if answer.verdict == "challenge" and (request := eapol.read_eap(answer.eap, eapol.REQUEST)):
            exchange.phase, exchange.request, exchange.state = Phase.DEVICE, request, answer.state
            exchange.sent, exchange.open_until = 0, now + min(answer.lifetime_s, LONGEST_CHALLENGE_S)
            self._send_request(station, exchange, now)
        elif answer.verdict == "silence":
            self._owner.unanswered(station, at_first_step=exchange.steps == 1)
            if exchange.steps == 1:  # nothing has been tried yet, so nothing has failed
                self._close(station)
            if again := self._open(station, now):
                again.due, again.last_sent = now + RETRY_AFTER_S, now
        elif answer.verdict == "accept" and self._owner.accepted(station, answer):
            self._close(station)
            self._owner.send(station, Eap(eapol.SUCCESS, number))
        else:
            self._abandon(station, now)
            if answer.verdict != "accept":
                self._owner.rejected(station, exchange.identity, answer.why or "RADIUS sent no EAP request")
            self._owner.send(station, Eap(eapol.FAILURE, number))

    def _overdue(self, station: Station, exchange: _Exchange, now: float) -> None:
        if exchange.wants_restart:
            self._begin(station, now)
        elif exchange.phase is not Phase.TURN and exchange.sent < len(WAITS_S):
            self._send_request(station, exchange, now)
        elif now >= exchange.open_until:
            self._abandon(station, now)  # in silence: a timeout is no verdict (RFC 3579, 2.1)


def _fits(identity: bytes) -> bool:
    return 0 < len(identity) <= MAX_ATTRIBUTE


def _port(place: Place) -> tuple[int, int]:
    return place.switch, place.port
