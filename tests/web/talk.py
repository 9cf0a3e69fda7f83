"""TCP connections as frames, built with dpkt so that they owe nothing to the code under test."""

import random
from functools import cache
from ipaddress import ip_address

import dpkt
import numpy as np

from floodward.packets.batch import ACK, FIN, PSH, SYN, ethernet_frames
from floodward.packets.headers import parse
from floodward.web.guard import Guard
from floodward.web.selection import AS_CLIENT, AS_SERVER, WAITING, Selector, unpack
from floodward.xss.judge import Judge

ATTACK = b"<script>alert(document.cookie)</script>"
ENCODED = b"%3Cscript%3Ealert(document.cookie)%3C/script%3E"
PORTS = (80, 8080)

judge = cache(Judge.load)


def get(target=b"/", *headers):
    return b"\r\n".join([b"GET %s HTTP/1.1" % target, b"Host: camera", *headers, b"", b""])


def post(body, label=b"application/x-www-form-urlencoded", *headers):
    framing = [b"Content-Type: " + label, b"Content-Length: %d" % len(body)]
    return b"POST" + get(b"/set", *framing, *headers)[3:] + body


def chunked(body, size=7, *headers):
    pieces = [body[at : at + size] for at in range(0, len(body), size)]
    chunks = b"".join(b"%x\r\n%s\r\n" % (len(piece), piece) for piece in [*pieces, b""])
    return b"POST" + get(b"/set", b"Transfer-Encoding: chunked", *headers)[3:] + chunks


def parts(*fields, line_end=b"\r\n"):
    """Each is the options of a Content-Disposition, and the content."""
    lines = []
    for options, content in fields:
        lines += [b"--edge", b"Content-Disposition: form-data; " + options, b"", content]
    return post(line_end.join([*lines, b"--edge--", b""]), b"multipart/form-data; boundary=edge")


def firmware(size, seed=0):
    """Random bytes around a web page, as in a real image."""
    noise = random.Random(seed).randbytes(size)
    return (
        noise[: size // 2]
        + b'\0<html><a href="/cgi?page=1&lang=en">'
        + ATTACK
        + b"</html>\0"
        + noise[size // 2 :]
    )


class Talk:
    """Offsets count from the client's first byte."""

    def __init__(
        self, client="10.0.0.2", server="10.0.0.1", port=80, source_port=40000, start=1000, vlan=None
    ):
        self.ends = ip_address(client).packed, ip_address(server).packed
        self.ports, self.start, self.vlan = (source_port, port), start, vlan
        self.server_start = 5000

    def tcp(self, offset, data=b"", flags=ACK | PSH):
        seq, (sport, dport) = (self.start + offset) % 2**32, self.ports
        return dpkt.tcp.TCP(sport=sport, dport=dport, seq=seq, ack=self.server_start, flags=flags, data=data)

    def frame(self, payload, back=False, protocol=6, **fields):
        source, target = self.ends[::-1] if back else self.ends
        if len(source) == 4:
            kind, ip = b"\x08\0", dpkt.ip.IP(src=source, dst=target, p=protocol, data=payload, **fields)
        else:
            ip = dpkt.ip6.IP6(src=source, dst=target, nxt=protocol, hlim=64, plen=len(payload), data=payload)
            kind, ip.p = b"\x86\xdd", protocol
        macs = [b"\2\0\0\0\0" + end[-1:] for end in (target, source)]
        return b"".join([*macs, b"\x81\0\0" + bytes([self.vlan]) if self.vlan else b"", kind, bytes(ip)])

    def send(self, offset, data=b"", flags=ACK | PSH):
        return self.frame(self.tcp(offset, data, flags))

    def answer(self, offset, flags=ACK):
        seq, (dport, sport) = self.server_start - bool(flags & SYN), self.ports
        ack = (self.start + offset) % 2**32
        return self.frame(dpkt.tcp.TCP(sport=sport, dport=dport, seq=seq, ack=ack, flags=flags), back=True)

    def handshake(self):
        return [self.send(-1, flags=SYN), self.answer(0, SYN | ACK), self.send(0, flags=ACK)]

    def segments(self, data, size=1400):
        return [self.send(at, data[at : at + size]) for at in range(0, len(data), size)]

    def whole(self, data, size=1400):
        return [*self.handshake(), *self.segments(data, size), self.send(len(data), flags=FIN | ACK)]

    def fragments(self, data, size=16):
        datagram = self.send(0, data)[-20 - len(data) :]
        frames = []
        for at in range(0, len(datagram), size):
            piece, more = datagram[at : at + size], at + size < len(datagram)
            if len(self.ends[0]) == 4:
                frames.append(self.frame(piece, id=7, _flags_offset=more << 13 | at // 8))
            else:
                frames.append(
                    self.frame(b"\6\0" + (at | more).to_bytes(2, "big") + b"\0\0\0\7" + piece, protocol=44)
                )
        return frames


class Path:
    """A guard between a client and a server, as the controller runs it."""

    def __init__(self, waits=True):
        self.guard = Guard(judge(), PORTS)
        self.passed, self.findings, self.resets = [], [], []
        self.turns = 0
        self._selector = Selector(PORTS)
        self._role = AS_SERVER | AS_CLIENT | WAITING * waits

    def carry(self, *frames):
        batch = ethernet_frames((0, frame) for frame in frames)
        roles = np.full(len(frames), self._role, np.uint8)
        picked = self._selector.select(batch, parse(batch), roles, np.zeros(len(frames), np.uint32))
        queue = unpack(*picked) if picked else []
        while queue:
            outcome = self.guard.inspect(queue, 1 << 14)
            self.passed += [segment.frame for segment in outcome.released]
            self.findings += [finding for finding, _ in outcome.findings]
            self.resets += outcome.resets
            queue, self.turns = outcome.postponed, self.turns + 1
        return self

    @property
    def parameters(self):
        return [finding.parameter or finding.attack for finding in self.findings]

    def delivered(self, talk):
        """What a server reads, if it keeps the last version of each byte."""
        segments = [dpkt.ethernet.Ethernet(frame).data.data for frame in self.passed]
        pieces = [((tcp.seq + bool(tcp.flags & SYN) - talk.start) % 2**32, tcp.data) for tcp in segments]
        size = 0
        for at, data in sorted(pieces):
            size = max(size, at + len(data)) if at <= size else size
        stream = bytearray(size)
        for at, data in pieces:
            stream[at : at + len(data)] = data if at + len(data) <= size else b""
        return bytes(stream)
