"""The connections being followed, within bounds for each client and in all.

Only a server's packets end or replace one. A client could send a SYN, FIN or RST that its server ignores.
"""

import math
from collections import OrderedDict, defaultdict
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
_ACCOUNTS_KEPT = 4096  # even if empty, since most clients come back

Key = bytes  # as in a Segment


class _Account:
    __slots__ = ("connections", "size")

    def __init__(self) -> None:
        self.connections: OrderedDict[Connection, None] = OrderedDict()  # the longest silent first
        self.size = 0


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
        self.account: _Account
        self.charged: int

    @property
    def is_midway(self) -> bool:
        return self.requests.is_midway or self.stream.size > 0


class Connections:
    def __init__(self) -> None:
        self.size = 0
        self.by_key: dict[Key, tuple[Connection, ...]] = {}
        self._accounts: defaultdict[bytes, _Account] = defaultdict(_Account)
        # The one account of all that no server has answered, since their sources may be forged.
        self._unconfirmed = self._accounts[b""]
        self._overdrawn: list[_Account] = []
        self._handshakes: OrderedDict[Key, tuple[int, int]] = OrderedDict()

    def __iter__(self) -> Iterator[Connection]:
        return iter([one for same in self.by_key.values() for one in same])

    def find(self, key: Key, seq: int) -> tuple[Connection, int] | None:
        """With the position of a client's sequence number. Until it sends one, there is only a handshake."""
        if key in self._handshakes:
            start, server_start = self._handshakes.pop(key)
            self._open(key, Stream(start, start), server_start)
        for connection in self.by_key.get(key, ()):
            if (at := connection.stream.position(seq)) is not None:
                return connection, at
        return None

    def find_or_open(self, key: Key, segment: Segment) -> tuple[Connection, int] | None:
        """None if too many connections claim these ports."""
        seq, is_syn = segment.seq, segment.flags & SYN
        if is_syn:  # its data is of a new connection, whatever went before
            seq += 1
            for connection in self.by_key.get(key, ()):
                if connection.server_start is None and (at := connection.stream.position(seq)) is not None:
                    return connection, at
        elif found := self.find(key, seq):
            return found
        same = self.by_key.get(key, ())
        if len(same) >= MAX_ON_SAME_PORTS:
            if not (unconfirmed := [one for one in same if one.stream.acked is None]):
                return None
            self.remove(unconfirmed[0])
        opened = self._open(key, Stream(seq), None if is_syn else segment.ack)
        opened.is_response = not is_syn and segment.data.startswith(b"HTTP/1.")
        return opened, seq

    def accepted(self, key: Key, syn_ack: Segment) -> None:
        server_start = (syn_ack.seq + 1) % SEQUENCE_SPACE
        for connection in self.by_key.get(key, ()):
            stream = connection.stream
            at = stream.position(syn_ack.ack)
            if connection.server_start is None and at is not None and stream.start <= at <= stream.next:
                connection.server_start = server_start
            if connection.server_start != server_start or at is None:
                self.remove(connection)
        if key not in self.by_key:
            self._handshakes[key] = syn_ack.ack, server_start
            if len(self._handshakes) > MAX_HANDSHAKES:
                self._handshakes.popitem(last=False)

    def acknowledged(self, key: Key, ack: int) -> Connection | None:
        """The connection, if that may change what it is charged."""
        for connection in self.by_key[key]:
            if connection.stream.acknowledge(ack):
                is_light = connection.charged == OVERHEAD and not connection.stream.size
                return None if is_light and connection.account is not self._unconfirmed else connection
        return None

    def closed(self, key: Key) -> None:
        """One without data stays: a server resets a wrong ACK, and still waits for the right one."""
        for connection in self.by_key.get(key, ()):
            if connection.last and not (connection.resets or connection.is_midway):
                self.remove(connection)

    def charge(self, connection: Connection) -> None:
        """Count what it holds now."""
        if connection.account is self._unconfirmed and connection.stream.acked is not None:
            self._leave(connection)
            self._enter(connection)
        account = connection.account
        account.connections.move_to_end(connection)
        held = connection.stream.size + len(connection.unread) + connection.requests.size
        if last := connection.last:
            held += len(last.frame) + len(last.data)
        if more := (OVERHEAD + held if held > _COVERED else OVERHEAD) - connection.charged:
            account.size += more
            self.size += more
            connection.charged += more
        if account.size > MAX_BYTES_EACH:
            self._overdrawn.append(account)

    def evict(self) -> list[Connection]:
        """Come back within the bounds. Gives the connections that had to go."""
        evicted = []
        while self._overdrawn:
            evicted += self._shrink(self._overdrawn.pop(), MAX_BYTES_EACH)
        if self.size > MAX_BYTES:
            # Down by a margin, so that the accounts are seldom sorted.
            for account in sorted(self._accounts.values(), key=lambda one: -one.size):
                if (excess := self.size - MAX_BYTES * 15 // 16) > 0:
                    evicted += self._shrink(account, max(account.size - excess, account.size // 2))
        return evicted

    def remove(self, connection: Connection) -> None:
        self._leave(connection)
        if len(same := self.by_key.pop(connection.key)) > 1:
            self.by_key[connection.key] = tuple(one for one in same if one is not connection)

    def _shrink(self, account: _Account, size: int) -> list[Connection]:
        evicted = []
        while account.size > size:
            evicted.append(next(iter(account.connections)))
            self.remove(evicted[-1])
        return evicted

    def _open(self, key: Key, stream: Stream, server_start: int | None) -> Connection:
        connection = Connection(key, stream, server_start)
        self.by_key[key] = (*self.by_key.get(key, ()), connection)
        self._enter(connection)
        return connection

    def _enter(self, connection: Connection) -> None:
        is_confirmed = connection.stream.acked is not None
        account = self._accounts[connection.key[CLIENT]] if is_confirmed else self._unconfirmed
        account.connections[connection] = None
        account.size += OVERHEAD
        self.size += OVERHEAD
        connection.account, connection.charged = account, OVERHEAD

    def _leave(self, connection: Connection) -> None:
        account = connection.account
        del account.connections[connection]
        account.size -= connection.charged
        self.size -= connection.charged
        if len(self._accounts) > _ACCOUNTS_KEPT and not account.size and account is not self._unconfirmed:
            del self._accounts[connection.key[CLIENT]]
