import contextlib

import pytest
from hypothesis import given
from hypothesis import strategies as st

from floodward.access.addresses import canonical_mac
from floodward.access.allowlist import AllowList
from floodward.access.inventory import read_inventory
from floodward.errors import FloodwardError
from floodward.state import Device

EXPECTED = [("camera", "02:00:00:00:0a:01", ["10.0.0.1"]), ("lamp", "02:00:00:00:0a:02", [])]


def read(folder, text):
    (folder / "devices.csv").write_bytes(text.encode())
    return [(one.name, one.mac, list(one.addresses)) for one in read_inventory(folder / "devices.csv")]


@pytest.mark.parametrize(
    "text",
    [
        "name,mac,ip\ncamera,02:00:00:00:0a:01,10.0.0.1\nlamp,02:00:00:00:0a:02,\n",
        "camera,02:00:00:00:0a:01,10.0.0.1\nlamp,2:0:0:0:a:2",
        "\ufeffOur devices;;\r\n\r\nIP address;MAC Address;Name\r\n"
        "10.0.0.1/8;02-00-00-00-0A-01;camera\r\n;0200.0000.0a02;lamp",
        "#,name,mac,ip\n1,camera,020000000a01,10.0.0.1\n#2,old,020000000a09\n3,lamp,020000000a02\n",
        "# floor 1\nroom\tname\tmac\tip\nhall\tcamera\t020000000a01\t10.0.0.1\nhall\tlamp\t020000000A02\n",
    ],
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, text):
    assert read(tmp_path, text) == EXPECTED


def test_a_device_may_have_addresses_of_both_kinds(tmp_path):
    assert read(tmp_path, "mac,ip\n02:00:00:00:0a:01,10.0.0.1 FD00:0::1")[0][2] == ["10.0.0.1", "fd00::1"]


@pytest.mark.parametrize(
    ("row", "fault"),
    [
        ("b,02:00:00:00:0A:01,", "MAC 02:00:00:00:0a:01 is also on line 2"),
        ("a,02:00:00:00:0a:02,", "name 'a' is also on line 2"),
        ("b,02:00:00:00:0a:02,10.0.0.1", "10.0.0.1 is also on line 2"),
        ("b,02:00:00:00:0a,", "not the MAC"),
        ("b,ff:ff:ff:ff:ff:ff,", "not the MAC"),
        ("b,,10.0.0.2", "MAC is missing"),
        ("b,02:00:00:00:0a:02,10.0.0.256", "not an IP address"),
        ("b,02:00:00:00:0a:02,224.0.0.1", "not an address that a device can have"),
        ("b\x1b[2J,02:00:00:00:0a:02,", "printable"),
    ],
)
def test_a_bad_row_is_named_by_its_line(tmp_path, row, fault):
    with pytest.raises(FloodwardError, match=f"line 3: .*{fault}"):
        read(tmp_path, f"name,mac,ip\na,02:00:00:00:0a:01,10.0.0.1\n{row}\n")


@pytest.mark.parametrize(
    "text",
    [
        'name,mac,ip,secret\ncamera,020000000a01,,"#a,b"\nlamp,020000000a02,,\n',
        "\ufeffShared Secret;MAC;NAME;Room\r\n#a,b;0200.0000.0a01;camera;hall\r\n;02-00-00-00-0a-02;lamp\r\n",
        'camera,020000000a01,,"#a,b"\nlamp,020000000a02\n',
    ],
)
def test_secrets_read_the_same_however_they_were_saved(tmp_path, text):
    read(tmp_path, text)
    assert [one.secret for one in read_inventory(tmp_path / "devices.csv")] == ["#a,b", ""]


@pytest.mark.parametrize(
    ("row", "fault"),
    [
        ("b,02:00:00:00:0a:02,hunter2", "the ip cell is not an IP address"),
        ("b,hunter2,02:00:00:00:0a:02", "the mac cell is not the MAC"),
        ("b,02:00:00:00:0a:02,,hunter2,hunter2", "more cells than the header"),
        (",02:00:00:00:0a:02,,hunter2", "needs a name"),
        ("b,02:00:00:00:0a:02,," + "hunter2" * 20, "up to 128 bytes"),
        ("name,mac,secret,ip", "header differs"),
    ],
)
def test_a_fault_never_quotes_a_secret(tmp_path, row, fault):
    with pytest.raises(FloodwardError, match=f"line 2: .*{fault}") as caught:
        read(tmp_path, f"name,mac,ip,secret\n{row}\n")
    assert "hunter2" not in str(caught.value)


@given(st.text(alphabet='0aF:.,;-/ \n"#%', max_size=60))
def test_no_text_gives_a_traceback(tmp_path_factory, text):
    with contextlib.suppress(FloodwardError):
        devices = read(tmp_path_factory.getbasetemp(), "name,mac,ip\n" + text)
        assert all(canonical_mac(mac) == mac for _, mac, _ in devices)


@pytest.mark.parametrize(
    ("entry", "covered"),
    [
        ("camera", True),
        ("02-00-00-00-0A-01", True),
        ("10.0.0.1", True),
        ("10.0.0.9/24", True),
        ("fd00::/8", False),
    ],
)
def test_the_allow_list_takes_names_macs_addresses_and_networks(entry, covered):
    assert (
        AllowList([entry]).covers(Device("02:00:00:00:0a:01", "camera", "listed", fixed=["10.0.0.1"]))
        == covered
    )


@pytest.mark.parametrize("entry", ["10.0.0.300", "10.0.0.0/33", "02:00:00:00:0a"])
def test_a_mistyped_address_is_not_taken_for_a_name(entry):
    with pytest.raises(FloodwardError, match="--allow"):
        AllowList([entry])


@pytest.mark.parametrize(
    "heading",
    ["Secret (optional)", "device secret", "EAP password", "802.1X Password (opt.)", "secret,password"],
)
def test_a_secret_is_found_under_its_usual_headings(tmp_path, heading):
    read(tmp_path, f"name,mac,secretary,{heading}\nc,020000000a01,Ann,hunter2\n")
    assert read_inventory(tmp_path / "devices.csv")[0].secret == "hunter2"


@pytest.mark.parametrize(
    ("text", "fault"),
    [
        ("name,mac,password\nc,020000000a01,hunter2", "line 1: if the column 'password'"),
        ("name,mac,Web PWD\nc,020000000a01,hunter2", "line 1: if the column 'Web PWD'"),
        ("name,mac,ip\nc,020000000a01,,hunter2", "line 2: it has more cells"),
        ("name,mac,ip,\nc,020000000a01,,hunter2", "line 2: it has more cells"),
        ("name,mac,ip\nc,020000000a01,hunter2", "line 2: the ip cell"),
        ("c,020000000a01,hunter2", "line 1: the ip cell"),
        ("c,02:00:00:00:01,10.0.0.1,hunter2", "line 1: the mac cell"),
        ("c,02:00:00:00:01\nd,020000000a02", "line 1: the mac cell"),
        ("Devices,2024-01-02\nc,oops,,hunter2\nd,020000000a02", "line 2: the mac cell"),
        ("name,ip\nc,10.0.0.1", "no mac column"),
    ],
)
def test_a_secret_or_a_row_is_neither_dropped_nor_quoted(tmp_path, text, fault):
    with pytest.raises(FloodwardError, match=fault) as caught:
        read(tmp_path, text)
    assert "hunter2" not in str(caught.value)
