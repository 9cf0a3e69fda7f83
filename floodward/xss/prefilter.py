"""Clearing values that cannot carry script, so that the model sees only the others.

Script needs a way to act: a tag, an attribute, a URL scheme that runs code, a call, an assignment or a
template. Each test asks only what a value holds, so nothing that is added to an attack can clear it.
docs/xss-model.md has the argument.
"""

import re

SCRIPT_SCHEMES = ("javascript", "vbscript", "livescript", "mocha", "data")
# Browsers skip tabs and line ends inside a scheme, and old ones any control character.
SPACED_SCHEME = "(?:{})[\0- ]*:".format("|".join("[\0- ]*".join(scheme) for scheme in SCRIPT_SCHEMES))

# A browser wants a letter at once, but a server may first strip what stands before it.
_TAG = re.compile(r"<(?:[!?/]|[^<a-z0-9]*[a-z])")
# In code, only an operator can follow the end of a string.
_WAY_OUT = re.compile(r"""["'`](?=\W|in)|\*/|[\n\r\u2028\u2029]""")
_ACT = re.compile(r"[(`]|\b(?:import|export|new|throw|delete)\b")
_SCHEME = re.compile(SPACED_SCHEME)


def may_carry_script(decoded: str) -> bool:
    if "=" in decoded or ("<" in decoded and _TAG.search(decoded)):
        return True
    # A page's own brackets are balanced, so a value must bring both of a pair.
    if ("(" in decoded and ")" in decoded) or ("{" in decoded and "}" in decoded) or decoded.count("`") > 1:
        return True
    # Unless it has left a string or a comment: then a second value can finish what it begins.
    if (way_out := _WAY_OUT.search(decoded)) and _ACT.search(decoded, way_out.end()):
        return True
    return ":" in decoded and _SCHEME.search(decoded) is not None
