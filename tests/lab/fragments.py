"""Sends fragments that make no whole datagram: TARGET PROTOCOL PAUSE_S OFFSET,SIZE,MORE...

hping3's would not leave their host: while Open vSwitch's module is loaded, Linux holds them for reassembly.
"""

import socket
import struct
import sys
import time

IP_NODEFRAG = 22

target, protocol, pause_s, *pieces = sys.argv[1:]
raw = socket.socket(socket.AF_INET, socket.SOCK_RAW, socket.IPPROTO_RAW)
raw.setsockopt(socket.IPPROTO_IP, IP_NODEFRAG, 1)
for number in range(1, 20_000):
    for piece in pieces:
        offset, size, more = map(int, piece.split(","))
        header = struct.pack("!B3xHHBB6x", 0x45, number, more << 13 | offset // 8, 64, int(protocol))
        data = struct.pack("!HHHxx", 1024 + number, 53, size).ljust(size, b"X")
        raw.sendto(header + socket.inet_aton(target) + data, (target, 0))
    time.sleep(float(pause_s))
