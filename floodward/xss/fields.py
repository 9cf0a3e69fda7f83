"""URLs, query strings and forms as named values. Plain ones are left out, and nothing is decoded here."""

import re

from floodward.xss.plain import is_all_plain, next_suspect_pair

Field = tuple[bytes, bytes]

_URL_OR_QUERY = re.compile(rb"[a-zA-Z]+://|[/?]|[\w.%\[\]-]+=")


def split_form(form: bytes, separator: int = ord("&")) -> list[Field]:
    """Each name and value. A name that could carry script comes again, with the whole pair as its value."""
    fields = []
    start, stop, is_name_plain = next_suspect_pair(form, 0, separator)
    while stop:
        pair = form[start:stop]
        name, _, value = pair.lstrip().partition(b"=")
        if value:
            fields.append((name, value))
        if not is_name_plain:
            fields.append((name, pair))
        start, stop, is_name_plain = next_suspect_pair(form, stop + 1, separator)
    return fields


def split_url(url: bytes) -> list[Field]:
    """The path, with the host if there is one, the query's values and the fragment."""
    if is_all_plain(url):
        return []
    path, _, query = url.partition(b"?")
    fields = split_form(query)
    if not is_all_plain(path):
        fields.insert(0, (b"path", path))
    # A server may or may not cut the fragment off, so it is judged both in place and alone.
    if fragment := url.partition(b"#")[2]:
        fields.append((b"fragment", fragment))
    return fields


def values_in(line: bytes) -> list[bytes]:
    """Text that may be a URL, a query string or one value: itself, and the values that it would hold."""
    if not _URL_OR_QUERY.match(line):
        return [line]
    is_query = b"=" in line.partition(b"?")[0] and not line.startswith(b"/")
    return [line, *(value for _, value in (split_form(line) if is_query else split_url(line)))]
