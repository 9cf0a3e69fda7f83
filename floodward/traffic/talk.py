"""One TCP connection between two well-behaved stacks, written turn by turn."""

from floodward.packets.batch import ACK, FIN, PSH, RST, SYN
from floodward.traffic import payloads
from floodward.traffic.stage import NORMAL, Stage
from floodward.traffic.tape import Host

SYN_OPTIONS = b"\x02\x04\x05\xa0"
SEGMENT_SIZE = 1440
CLIENT, SERVER = 0, 1


class Talk:
    """`mark` is put on the client's frames; the server's are always normal."""

    def __init__(
        self, stage: Stage, client: Host, server: Host, port: int, time: float, bare: bool = False
    ) -> None:
        self.time = time
        self.mark = NORMAL
        self.repeats_itself = False
        self._stage = stage
        self._hosts, self._ports = (client, server), (stage.port(), port)
        self._seq = [stage.rng.getrandbits(32), stage.rng.getrandbits(32)]
        self._options = b"" if bare else SYN_OPTIONS
        self._speaker = CLIENT
        self._acks_every = stage.rng.choice([1, 2, 2, 8])

    def segment(self, side: int, flags: int, payload: bytes = b"") -> None:
        stage = self._stage
        is_far = side == SERVER and self._speaker == CLIENT
        self.time += stage.delay() if is_far else 2e-5
        self._speaker = side
        stage.tape.mark = self.mark if side == CLIENT else NORMAL
        if flags & SYN or not stage.chance(stage.loss):
            ends = (self._hosts[side], self._hosts[1 - side], self._ports[side], self._ports[1 - side])
            ack = self._seq[1 - side] if flags & ACK else 0
            options = self._options if flags & SYN else b""
            stage.tape.tcp(self.time, *ends, flags, self._seq[side], ack, payload, options)
        self._seq[side] += len(payload) + bool(flags & (SYN | FIN))

    def knock(self, retries: int = 0) -> None:
        """The SYN, sent again with doubling pauses if it goes unanswered."""
        for retry in range(retries):
            self.segment(CLIENT, SYN)
            self._seq[CLIENT] -= 1
            self.time += 2**retry
        self.segment(CLIENT, SYN)

    def refused(self) -> None:
        self.knock()
        self.segment(SERVER, RST | ACK)

    def connect(self) -> None:
        self.knock(retries=self._stage.chance(self._stage.loss))
        self.segment(SERVER, SYN | ACK)
        self.segment(CLIENT, ACK)

    def send(self, side: int, size: int) -> None:
        port = self._ports[SERVER] if side == CLIENT else 0
        for sent in range(0, size, SEGMENT_SIZE):
            length = min(size - sent, SEGMENT_SIZE)
            payload = (
                bytes(length) if self.repeats_itself else payloads.request(self._stage.rng, port, length)
            )
            self.segment(side, ACK | PSH * (sent + SEGMENT_SIZE >= size), payload)

    def ask(self, request_size: int, answer_size: int) -> None:
        self.send(CLIENT, request_size)
        self.send(SERVER, answer_size)
        self.segment(CLIENT, ACK)

    def skip(self, side: int, size: int) -> None:
        """Bytes that went by in packets which no meter would have let through."""
        self._seq[side] += size

    def close(self) -> None:
        if self._stage.chance(0.15):
            self.segment(CLIENT, RST | ACK)
            return
        first = self._stage.rng.choice([CLIENT, SERVER])
        self.segment(first, FIN | ACK)
        self.segment(1 - first, FIN | ACK)
        self.segment(first, ACK)

    def stream(self, times: list[float], rate: float, side: int, size: int, answer_size: int = 0) -> None:
        """Messages at `rate` a second, of which only those at `times` are written."""
        previous = times[0]
        offset = self.time - previous
        for sent, time in enumerate(times):
            hidden = int((time - previous) * rate) - 1 if rate * (time - times[0]) > 1.5 * sent + 100 else 0
            self.skip(side, max(hidden, 0) * size)
            self.skip(1 - side, max(hidden, 0) * answer_size)
            previous, self.time, self._speaker = time, time + offset, SERVER
            self.send(side, size)
            self._speaker = SERVER
            if answer_size:
                self.send(1 - side, answer_size)
            elif sent % self._acks_every == 0:
                self.segment(1 - side, ACK)
