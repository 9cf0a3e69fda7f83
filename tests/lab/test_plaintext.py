"""OpenFlow off loopback. In a sandbox, since a controller that failed to refuse would listen everywhere."""

import pytest

pytestmark = [pytest.mark.lab, pytest.mark.patient]

APP = "os_ken.controller.ofp_handler"


@pytest.mark.parametrize(
    "flags",
    [
        ["--ofp-listen-host", "0.0.0.0"],
        ["--ofp-listen-host", "::", "--allow-plaintext", "bus"],
        ["--ofp-switch-address-list", "10.0.0.1:6653"],
    ],
)
def test_plaintext_off_loopback_is_refused(module_sandbox, flags):
    refused = module_sandbox.run(["ryu-manager", *flags, APP], check=False)
    (line,) = refused.stderr.splitlines()
    assert refused.returncode == 1
    assert "--allow-plaintext openflow" in line


def test_tls_that_would_take_any_switch_is_refused(module_sandbox, tmp_path):
    pem = tmp_path / "controller.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=test"
    module_sandbox.run([*request.split(), "-keyout", pem, "-out", pem])
    flags = ["--ofp-listen-host", "0.0.0.0", "--ctl-privkey", pem, "--ctl-cert", pem]
    assert "--ca-certs" in module_sandbox.run(["ryu-manager", *flags, APP], check=False).stderr


def test_plaintext_is_allowed_by_name(module_sandbox):
    flags = ["--ofp-listen-host", "0.0.0.0", "--allow-plaintext", "openflow", "--allow-plaintext", "bus"]
    assert "on 0.0.0.0:6653" in module_sandbox.ryu_manager(*flags, APP).output
