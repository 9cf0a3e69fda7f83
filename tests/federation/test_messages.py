import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from floodward.federation import messages
from floodward.federation.claims import MAX_CLAIMS, check_claims
from floodward.federation.replica import Records
from floodward.state import Attachment, Ban, Host, OutsideBan, Place

MAC = "02:00:00:00:00:01"
HOST = Host("a", MAC, "camera", ("10.0.0.1",), present=True)
BAN = Ban(MAC, "a", "sender", "flood", "drop", MAC, {}, "10.0.0.1", None, 0.1, 0.0, 300.0, 1)


@pytest.mark.parametrize(
    ("old", "new"), [(b'"version":3', b'"version":2'), (b"camera", rb"cam\u001bera"), (b"02:00", b"zz:00")]
)
def test_another_version_or_a_bad_field_is_refused(old, new):
    data = messages.encode(messages.Changes([HOST], []))
    assert messages.decode(data) == messages.Changes([HOST], [])
    with pytest.raises(ValueError):
        messages.decode(data.replace(old, new))


@given(st.text(max_size=20))
def test_locate_takes_only_addresses(text):
    data = messages.encode(messages.Locate(MAC, "10.0.0.1", None))
    with pytest.raises(ValueError):
        messages.decode(data.replace(b"10.0.0.1", f"x{text}".encode()))


@pytest.mark.parametrize(
    ("record", "cause"),
    [
        (replace(HOST, subdomain="b"), "speaks for another"),
        (Attachment("a", Place(1, 1, MAC, "eth1")), "speaks for another"),
        (replace(HOST, bans=(replace(BAN, subdomain="b"),)), "not its own"),
        (replace(HOST, bans=(replace(BAN, mac="02:00:00:00:00:02"),)), "not its own"),
        (OutsideBan(replace(BAN, mac=None, subdomain="b")), "not its own"),
        (replace(HOST, mac="ff:ff:ff:ff:ff:ff"), "cannot be a device's"),
        (replace(HOST, addresses=("camera",)), "does not appear to be"),
        (replace(HOST, bans=(replace(BAN, key="narrow", match={"colour": 1}),)), "no OpenFlow match"),
    ],
)
def test_a_subdomain_makes_only_well_formed_claims_of_its_own(record, cause):
    check_claims("a", [replace(HOST, bans=(BAN,)), OutsideBan(replace(BAN, mac=None))], Records())
    with pytest.raises(ValueError, match=cause):
        check_claims("a", [record], Records())


def test_a_subdomain_cannot_claim_without_end():
    full = Records(replace(HOST, mac=(n + (4 << 40)).to_bytes(6, "big").hex(":")) for n in range(MAX_CLAIMS))
    check_claims("a", [next(iter(full))], full)
    with pytest.raises(ValueError, match="more than"):
        check_claims("a", [HOST], full)
