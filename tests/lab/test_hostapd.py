import sys

import pytest

pytestmark = [pytest.mark.lab, pytest.mark.patient]

ASK = """
import sys, time
from pathlib import Path
from floodward.access.dot1x import eapol, hostapd, queries

mac, answers = "02:00:00:00:00:01", []
server = hostapd.PrivateServer(Path(sys.argv[1]), "")
server.set_secrets({mac: "secret"})
server.poll()
identity = bytes(eapol.identity_response(1, b"camera"))
server.ask(queries.Query(mac, "eth1", b"camera", identity), answers.append)
while not answers:
    server.poll()
    time.sleep(0.02)
server.close()
print(answers[0].verdict)
"""


def test_the_private_server_works_where_namespaces_are_forbidden(sandbox, tmp_path):
    done = sandbox.run(["setpriv", "--bounding-set=-sys_admin", sys.executable, "-c", ASK, tmp_path])
    assert done.stdout == "challenge\n"
    assert "may not have a network namespace" in done.stderr
