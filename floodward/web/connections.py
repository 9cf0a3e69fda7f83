"""The connections being followed, within bounds for each client and in all.

Only a server's packets end or replace one. A client could send a SYN, FIN or RST that its server ignores.
"""

import math
from collections import OrderedDict
from collections.abc import Iterator

from floodward.packets.batch import SYN
from floodward.web.requests import Requests
from floodward.web.segments import CLIENT, SEQUENCE_SPACE, Segment
from floodward.web.stream import Stream

MAX_BYTES_EACH = 16 << 20
MAX_BYTES = 128 << 20
OVERHEAD = 8192  # charged for each connection, which covers one ordinary request
_COVERED = 2048
MAX_HANDSHAKES = 32768
MAX_ON_SAME_PORTS = 4
_UNCONFIRMED = b""  # the one account of all that no server has answered, since their sources may be forged

Key = bytes  # as in a Segment


class Connection:
    def __init__(self, key: Key, stream: Stream, server_start: int | None) -> None:
        self.key = key
        self.stream = stream
        self.passed = stream.start  # the server has been sent all before this
        self.unread = bytearray()  # in order, and not yet given to `requests`
        self.requests = Requests()
        self.server_start = server_start  # tells this connection from a later one on the same ports
        self.last: Segment | None = None  # from the client
        self.closes_at = math.inf  # by the client's word
        self.is_refused = False
        self.is_response = False  # to a client whose own port happens to be a web port
        self.resets = 0  # once there is one, nothing more passes
        self.account = _UNCONFIRMED
        self.charged = 0

    @property
    def is_midway(self) -> bool:
        return self.requests.is_midway or self.stream.size > 0


class _Account:
    __slots__ = ("connections", "size")

    def __init__(self) -> None:
        self.connections: OrderedDict[Connection, None] = OrderedDict()  # the longest silent first
        self.size = 0


class Connections:
    def __init__(self) -> None:
        self.size = 0
        self._by_key: dict[Key, list[Connection]] = {}
        self._accounts: dict[bytes, _Account] = {}
        self._handshakes: OrderedDict[Key, tuple[int, int]] = OrderedDict()

    def __iter__(self) -> Iterator[Connection]:
        return iter([one for same in self._by_key.values() for one in same])

    def find(self, key: Key, seq: int) -> tuple[Connection, int] | None:
        """With the position of a client's sequence number. Until it sends one, there is only a handshake."""
        if key in self._handshakes:
            start, server_start = self._handshakes.pop(key)
            self._open(key, Stream(start, acked=start), server_start)
        for connection in self._by_key.get(key, ()):
            if (at := connection.stream.position(seq)) is not None:
                return connection, at
        return None

    def find_or_open(self, key: Key, segment: Segment) -> tuple[Connection, int] | None:
        """None if too many connections claim these ports."""
        seq, is_syn = segment.seq, segment.flags & SYN
        if is_syn:  # its data is of a new connection, whatever went before
            seq += 1
            for connection in self._by_key.get(key, ()):
                if connection.server_start is None and (at := connection.stream.position(seq)) is not None:
                    return connection, at
        elif found := self.find(key, seq):
            return found
        same = self._by_key.get(key, ())
        if len(same) >= MAX_ON_SAME_PORTS:
            if not (unconfirmed := [one for one in same if one.stream.acked is None]):
                return None
            self.remove(unconfirmed[0])
        opened = self._open(key, Stream(seq), None if is_syn else segment.ack)
        opened.is_response = not is_syn and segment.data.startswith(b"HTTP/1.")
        return opened, seq

    def accepted(self, key: Key, syn_ack: Segment) -> None:
        server_start = (syn_ack.seq + 1) % SEQUENCE_SPACE
        for connection in tuple(self._by_key.get(key, ())):
            stream = connection.stream
            at = stream.position(syn_ack.ack)
            if connection.server_start is None and at is not None and stream.start <= at <= stream.next:
                connection.server_start = server_start
            if connection.server_start != server_start or at is None:
                self.remove(connection)
        if key not in self._by_key:
            self._handshakes[key] = syn_ack.ack, server_start
            if len(self._handshakes) > MAX_HANDSHAKES:
                self._handshakes.popitem(last=False)

    def acknowledged(self, key: Key, ack: int) -> Connection | None:
        """The connection, if that may change what it is charged."""
        for connection in self._by_key.get(key, ()):
            stream = connection.stream
            if (at := stream.position(ack)) is not None:
                stream.acknowledge(at)
                is_plain = connection.charged == OVERHEAD and connection.account and not stream.size
                return None if is_plain else connection
        return None

    def closed(self, key: Key) -> None:
        """One without data stays: a server resets a wrong ACK, and still waits for the right one."""
        for connection in tuple(self._by_key.get(key, ())):
            if connection.last and not (connection.resets or connection.is_midway):
                self.remove(connection)

    def charge(self, connection: Connection) -> list[Connection]:
        """Count what it holds now. Gives the connections that had to go."""
        if connection.account == _UNCONFIRMED and connection.stream.acked is not None:
            self._leave(connection)
            self._enter(connection, connection.key[CLIENT])
        account = self._accounts[connection.account]
        account.connections.move_to_end(connection)
        held = connection.stream.size + len(connection.unread) + connection.requests.size
        if connection.last:
            held += len(connection.last.frame) + len(connection.last.data)
        size = OVERHEAD + held if held > _COVERED else OVERHEAD
        account.size += size - connection.charged
        self.size += size - connection.charged
        connection.charged = size
        evicted = self._shrink(account, MAX_BYTES_EACH) if account.size > MAX_BYTES_EACH else []
        if self.size > MAX_BYTES:
            # Down by a margin, so that the accounts are seldom sorted.
            for account in sorted(self._accounts.values(), key=lambda one: -one.size):
                if (excess := self.size - MAX_BYTES * 15 // 16) > 0:
                    evicted += self._shrink(account, max(account.size - excess, account.size // 2))
        return evicted

    def remove(self, connection: Connection) -> None:
        self._leave(connection)
        same = self._by_key[connection.key]
        same.remove(connection)
        if not same:
            del self._by_key[connection.key]

    def _shrink(self, account: _Account, size: int) -> list[Connection]:
        evicted = []
        while account.size > size:
            evicted.append(next(iter(account.connections)))
            self.remove(evicted[-1])
        return evicted

    def _open(self, key: Key, stream: Stream, server_start: int | None) -> Connection:
        connection = Connection(key, stream, server_start)
        self._by_key.setdefault(key, []).append(connection)
        self._enter(connection, _UNCONFIRMED if stream.acked is None else key[CLIENT])
        return connection

    def _enter(self, connection: Connection, name: bytes) -> None:
        if not (account := self._accounts.get(name)):
            account = self._accounts[name] = _Account()
        account.connections[connection] = None
        account.size += OVERHEAD
        self.size += OVERHEAD
        connection.account, connection.charged = name, OVERHEAD

    def _leave(self, connection: Connection) -> None:
        account = self._accounts[connection.account]
        del account.connections[connection]
        account.size -= connection.charged
        self.size -= connection.charged
        if not account.connections:
            del self._accounts[connection.account]
