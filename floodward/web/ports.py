"""Which TCP ports carry HTTP."""

import re

from floodward.errors import FloodwardError

DEFAULT = "80,8000,8080"
HELP = "Judge HTTP requests to these TCP ports for cross-site scripting; none turns that off."
_MOST = 256  # each costs two rules on every switch


def read_ports(text: str) -> tuple[int, ...]:
    words = text.replace(",", " ").lower().split()
    if words in ([], ["none"]):
        return ()
    for word in words:
        if not (re.fullmatch(r"[0-9]{1,5}", word) and 1 <= int(word) <= 65535):
            raise FloodwardError(f"--web-ports: {word!r} is no port. Give numbers from 1 to 65535, or none")
    if len(ports := sorted(set(map(int, words)))) > _MOST:
        raise FloodwardError(f"--web-ports: give at most {_MOST} ports")
    return tuple(ports)
