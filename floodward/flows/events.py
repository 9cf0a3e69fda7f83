"""What one packet adds to the tallies of its connection's originator. Each is a position in one vector."""

EVENTS = (
    "packets", "bytes", "empty", "repeats", "scrambled", "segments", "turns", "trickles",
    "opened", "bare", "retries", "strangers", "ports", "hosts", "loose_fragments",
    "completed", "refused", "aborted", "replies", "hosts_answered", "open", "mute", "services",
)  # fmt: skip

PACKETS = 0  # sent by the originator
BYTES = 1  # of its payload
EMPTY = 2  # a UDP or ICMP packet without payload
REPEATS = 3  # the same payload, or the same TCP numbers, as the packet before
SCRAMBLED = 4  # no header in common with the payload before, or TCP numbers from nowhere
SEGMENTS = 5  # TCP segments with payload, those that a meter hid included
TURNS = 6  # those of them sent after hearing something new: requests, as opposed to an upload
TRICKLES = 7  # a little more of a request that the server is still waiting for
OPENED = 8
BARE = 9  # a SYN without options, which no operating system sends
RETRIES = 10  # a retransmitted SYN
STRANGERS = 11  # opened by a host that has never completed a connection
PORTS = 12  # the first connection in a while to this port of this host
HOSTS = 13  # the first connection in a while between these two hosts
LOOSE_FRAGMENTS = 14  # +1 when a fragmented datagram starts, -1 when it is whole
COMPLETED = 15  # a finished handshake, or a first answer
REFUSED = 16  # by a reset or an ICMP error
ABORTED = 17  # reset by the originator before the handshake finished
REPLIES = 18  # packets from the responder, other than refusals
HOSTS_ANSWERED = 19
OPEN = 20  # +1 when a TCP connection is established, -1 when it closes
MUTE = 21  # +1 then too, -1 when the server first says something
SERVICES = 22  # a new host is tried at a port that its originator has not used on another lately

WIDTH = 24  # a whole number of SIMD registers

# Tallies fade exponentially, over three time constants.
BURST, SECOND, LONG = range(3)
FADE_S = (0.1, 1.0, 20.0)
