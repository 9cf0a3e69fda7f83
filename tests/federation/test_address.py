import pytest

from floodward.errors import FloodwardError
from floodward.federation.address import Address

AWAY = "192.0.2.1"  # never connected to


@pytest.mark.parametrize(
    "url",
    [
        "redis://user:secret@127.0.0.1:1/0",
        "unix:///bus.sock?password=secret",
        f"rediss://user:secret@{AWAY}",
        f"rediss+sentinel://user:secret@{AWAY},[::1]:26380/floodward",
    ],
)
def test_no_password_is_shown(url):
    assert "secret" not in str(Address(url))


@pytest.mark.parametrize(
    "url",
    [
        "http://user:secret@localhost",
        "redis://user:secret/x@localhost",
        "redis://localhost:12/secret@localhost",
        "redis://localhost:12?secret@localhost",
        "redis://user:secret#x@localhost",
        "redis://user:secret@localhost?colour=red",
        "redis://user:secret@",
        "redis+sentinel://user:secret@localhost",
        "redis+cluster://user:secret@localhost/floodward",
    ],
)
def test_a_bad_url_is_refused_without_being_quoted(url):
    with pytest.raises(FloodwardError, match="not a Redis URL") as refusal:
        Address(url)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    "url", [f"redis://{AWAY}", f"redis://?host={AWAY}", f"redis+sentinel://127.0.0.1,{AWAY}/floodward"]
)
def test_plain_text_leaves_the_machine_only_when_asked_for(url):
    Address(url, allows_plaintext=True)
    with pytest.raises(FloodwardError, match=r"192\.0\.2\.1 is not loopback.*--allow-plaintext bus"):
        Address(url)


def test_a_local_sentinel_cannot_send_plain_text_off_the_machine():
    with pytest.raises(FloodwardError, match="not loopback"):
        Address("redis+sentinel://127.0.0.1/floodward").client((AWAY, 6379))


def test_a_missing_certificate_is_named(tmp_path):
    with pytest.raises(FloodwardError, match=r"redis\.crt, which is not a file"):
        Address(f"rediss://localhost?ssl_ca_certs={tmp_path}/redis.crt")
