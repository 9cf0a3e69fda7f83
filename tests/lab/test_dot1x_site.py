"""802.1X against Debian's FreeRADIUS, with a configuration and certificates made here."""

import signal
import subprocess

import pytest

from tests.lab.supplicants import FAILURE, SUCCESS, Supplicants, comes_through, device, mac, write_inventory

pytestmark = [pytest.mark.lab, pytest.mark.patient]

HUB = "10.0.0.1"
SERVER = """
libdir = /usr/lib/freeradius
client controller {{
    ipaddr = 127.0.0.1
    secret = shared-with-the-site
    require_message_authenticator = yes
}}
modules {{
    mschap {{
    }}
    eap {{
        default_eap_type = peap
        tls-config site {{
            private_key_file = {folder}/server.key
            certificate_file = {folder}/server.pem
            ca_file = {folder}/authority.pem
        }}
        tls {{
            tls = site
        }}
        peap {{
            tls = site
            default_eap_type = mschapv2
            virtual_server = inner
        }}
        mschapv2 {{
        }}
    }}
}}
server outer {{
    listen {{
        type = auth
        ipaddr = 127.0.0.1
        port = 1812
    }}
    authorize {{
        eap
    }}
    authenticate {{
        eap
    }}
    post-auth {{
        update reply {{
            Session-Timeout := 4
        }}
    }}
}}
server inner {{
    authorize {{
        update control {{
            Cleartext-Password := "peap-password"
        }}
        eap
    }}
    authenticate {{
        mschap
        eap
    }}
}}
"""


def certify(folder, name, issuer=None):
    command = ["openssl", "req", "-x509", "-newkey", "rsa:2048", "-nodes", "-subj", f"/CN={name}"]
    command += ["-CA", f"{issuer}.pem", "-CAkey", f"{issuer}.key"] if issuer else []
    command += ["-keyout", f"{name}.key", "-out", f"{name}.pem"]
    subprocess.run(command, cwd=folder, check=True, capture_output=True)


def config(folder, method, identity, **others):
    quoted = {"identity": identity, "ca_cert": folder / "authority.pem", **others}
    lines = "".join(f'{key}="{value}"\n' for key, value in quoted.items())
    return f"ap_scan=0\nnetwork={{\nkey_mgmt=IEEE8021X\neapol_flags=0\neap={method}\n{lines}}}\n"


def test_peap_and_tls_and_an_outage(sandbox, tmp_path):
    for name, issuer in (("authority", None), ("server", "authority"), ("lamp", "authority"), ("fake", None)):
        certify(tmp_path, name, issuer)
    (tmp_path / "radiusd.conf").write_text(SERVER.format(folder=tmp_path))
    (tmp_path / "shared").write_text("shared-with-the-site\n")
    write_inventory(
        tmp_path / "devices.csv", [(1, "hub", ""), (2, "camera", "radius"), (4, "lock", "radius")]
    )

    def start_server():
        server = sandbox.start(["freeradius", "-f", "-l", "stdout", "-d", tmp_path])
        server.expect("Ready to process requests")
        return server

    def tls(name):
        files = {"client_cert": tmp_path / f"{name}.pem", "private_key": tmp_path / f"{name}.key"}
        return config(tmp_path, "TLS", name, **files)

    server = start_server()
    controller = sandbox.ryu_manager(
        *("floodward.controller.subdomain", "--devices", tmp_path / "devices.csv"),
        *(
            "--state-dir",
            tmp_path / "state",
            "--radius",
            "127.0.0.1",
            "--radius-secret-file",
            tmp_path / "shared",
        ),
    )
    net = sandbox.mininet("--topo", "single,5", "--mac")
    wpa = Supplicants(sandbox, net, tmp_path)
    wpa.start("h2", config=config(tmp_path, "PEAP", "camera", password="peap-password"))
    wpa.start("h3", config=tls("lamp"))
    wpa.start("h4", config=config(tmp_path, "PEAP", "lock", password="wrong"))
    wpa.start("h5", config=tls("fake"))
    for host in ("h2", "h3"):
        assert comes_through(net, host, HUB)
    assert device(tmp_path / "state", 3).name == "lamp"
    for number in (4, 5):
        wpa.running[f"h{number}"].expect(FAILURE)
        wpa.stop(f"h{number}")
        assert f"dl_src={mac(number)}" not in net.flows()
    assert sandbox.run("ps -C hostapd", check=False).returncode == 1

    server.stop(signal.SIGKILL)
    wpa.start("h4", config=config(tmp_path, "PEAP", "lock", password="peap-password"))
    controller.expect("RADIUS server at 127.0.0.1 does not answer")  # after longer than a session lasts
    assert not net.ping("h4", HUB, wait=1)
    assert net.ping("h2", HUB) and net.ping("h3", HUB)
    seen = len(wpa.running["h3"].output)
    start_server()
    assert comes_through(net, "h4", HUB)
    wpa.running["h3"].expect(SUCCESS, start=seen)
    for unwanted in ("withdrew", "Traceback", "shared-with-the-site"):
        assert unwanted not in controller.output
