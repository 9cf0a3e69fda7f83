from contextlib import closing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from floodward.federation import messages
from floodward.federation.bus import without_password
from floodward.federation.directory import Directory
from floodward.state import Host, Store

MAC = "02:00:00:00:00:01"


def host(subdomain, address="10.0.0.1"):
    return Host(subdomain, MAC, "camera", (address,), present=True)


@pytest.fixture
def directory(tmp_path):
    with closing(Store(tmp_path)) as store:
        yield Directory(store, lambda mac: None)


def test_the_earlier_claim_stands_until_it_is_withdrawn(directory):
    directory.update("a", MAC, host("a"))
    directory.update("b", MAC, host("b"))
    directory.update("a", MAC, host("a", "10.0.0.2"))
    assert directory.certified(MAC) == directory.certified("10.0.0.2") == host("a", "10.0.0.2")
    directory.replace("a", [])
    assert (directory.certified(MAC), directory.certified("10.0.0.2")) == (host("b"), None)


def test_a_subdomain_speaks_only_for_itself(directory):
    with pytest.raises(ValueError, match="not its own"):
        directory.update("a", MAC, host("b"))


@pytest.mark.parametrize(
    ("old", "new"), [(b'"version":1', b'"version":2'), (b"camera", rb"cam\u001bera"), (b"02:00", b"zz:00")]
)
def test_another_version_or_a_bad_field_is_refused(old, new):
    data = messages.encode(messages.Join([host("a")]))
    assert messages.decode(data) == messages.Join([host("a")])
    with pytest.raises(ValueError):
        messages.decode(data.replace(old, new))


@given(st.text(max_size=20))
def test_locate_takes_only_addresses(text):
    data = messages.encode(messages.Locate(MAC, "10.0.0.1", None))
    with pytest.raises(ValueError):
        messages.decode(data.replace(b"10.0.0.1", f"x{text}".encode()))


@pytest.mark.parametrize("url", ["redis://user:secret@host:1/0", "unix:///bus.sock?password=secret"])
def test_no_password_is_logged(url):
    assert "secret" not in without_password(url)
