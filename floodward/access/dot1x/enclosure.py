"""Become a server in a network of its own, and hand the parent the one socket that can reach it.

hostapd listens on every address and has no setting against that. Standard input is a socket to the parent.
"""

import fcntl
import os
import socket
import struct
import sys

from floodward import linux

_SET_INTERFACE_FLAGS, _UP = 0x8914, 1


def main(network: str, *command: str) -> None:
    if network == "own":
        os.unshare(os.CLONE_NEWNET | (os.CLONE_NEWUSER if os.geteuid() else 0))
    link = socket.socket(socket.AF_INET, socket.SOCK_DGRAM)
    if network == "own":
        fcntl.ioctl(link, _SET_INTERFACE_FLAGS, struct.pack("16sH22x", b"lo", _UP))
    linux.die_with_parent()
    parent = socket.socket(fileno=0)
    socket.send_fds(parent, [b"!"], [link.fileno()])  # fails if the parent has died already
    os.execv(command[0], command)


if __name__ == "__main__":
    main(*sys.argv[1:])
