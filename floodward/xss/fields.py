"""URLs, query strings and forms as named values. Nothing is decoded here."""

import re

Field = tuple[bytes, bytes]

_PLAIN_NAME = re.compile(rb"(?:[\w.\[\]-]|%5[BDbd])*")
_URL_OR_QUERY = re.compile(rb"[a-zA-Z]+://|[/?]|[\w.%\[\]-]+=")


def split_form(form: bytes, separator: bytes = b"&") -> list[Field]:
    """Each name and value. A name that could carry script comes again, with the whole pair as its value."""
    fields = []
    for pair in form.split(separator):
        name, _, value = pair.lstrip().partition(b"=")
        if value:
            fields.append((name, value))
        if not (name.isalnum() or _PLAIN_NAME.fullmatch(name)):
            fields.append((name, pair))
    return fields


def split_url(url: bytes) -> list[Field]:
    """The path, with the host if there is one, the query's values and the fragment."""
    path, _, query = url.partition(b"?")
    fields = [(b"path", path), *split_form(query)] if query else [(b"path", path)]
    if b"#" in url:
        # A server may or may not cut the fragment off, so it is judged both in place and alone.
        fields.append((b"fragment", url.partition(b"#")[2]))
    return fields


def values_in(line: bytes) -> list[bytes]:
    """Text that may be a URL, a query string or one value: itself, and the values that it would hold."""
    if not _URL_OR_QUERY.match(line):
        return [line]
    is_query = b"=" in line.partition(b"?")[0] and not line.startswith(b"/")
    return [line, *(value for _, value in (split_form(line) if is_query else split_url(line)))]
