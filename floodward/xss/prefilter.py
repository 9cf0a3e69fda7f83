"""Clearing values that cannot carry script, so that the model sees only the others.

Script needs a way in (a tag, a closing quote, an attribute's `=`, a URL scheme that runs code), or, where it
lands in code already, a way to act (a call, an assignment, a template). docs/xss-model.md has the argument.
"""

import re
import string

from floodward.xss.decoding import UTF_7

SCRIPT_SCHEMES = ("javascript", "vbscript", "livescript", "mocha", "data")
# Browsers skip tabs and line ends inside a scheme, and old ones any control character.
SPACED_SCHEME = "(?:{})[\0- ]*:".format("|".join("[\0- ]*".join(scheme) for scheme in SCRIPT_SCHEMES))

_SYNTAX = re.compile(r"""[<>"'`(){}\\=]""")
_SCHEME = re.compile(SPACED_SCHEME)
# Neither syntax nor the start of an encoding, save that a plus may begin UTF-7.
_PLAIN = (string.ascii_letters + string.digits + "_ .,;/@*!?~|^$#[]+-").encode()
_UTF_7 = re.compile(UTF_7.encode())
_PADDED = re.compile(rb"[\w/-]+={1,2}")


def is_plain(value: bytes) -> bool:
    """Whether a value, as on the wire, is cleared without decoding it."""
    if others := value.translate(None, _PLAIN):
        return others in (b"=", b"==") and _PADDED.fullmatch(value) is not None  # Base64
    return not _UTF_7.search(value)


def may_carry_script(decoded: str) -> bool:
    return bool(_SYNTAX.search(decoded) or (":" in decoded and _SCHEME.search(decoded)))
