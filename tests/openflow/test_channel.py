import hashlib
import inspect

from os_ken.base.app_manager import Datapath
from os_ken.controller.ofp_handler import OFPHandler


def test_the_parts_of_os_ken_that_we_replace_have_not_changed():
    """If this fails, carry what is new over to channel.py and listener.py, and renew the digest."""
    receive_loop = inspect.getclosurevars(Datapath._recv_loop).nonlocals["method"]
    parts = [
        *(Datapath.__init__, Datapath.serve, Datapath.close, Datapath.send, Datapath.send_msg),
        *(Datapath._send_loop, Datapath._echo_request_loop, receive_loop),
        *(OFPHandler.start, OFPHandler._hello_failed),
    ]
    source = "".join(inspect.getsource(part) for part in parts)
    assert hashlib.sha256(source.encode()).hexdigest()[:16] == "a829ca6b2632fd06"
