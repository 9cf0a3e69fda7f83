from contextlib import closing

from floodward.access.allowlist import AllowList
from floodward.access.registry import Registry
from floodward.config import Settings
from floodward.openflow.fabric import Fabric
from floodward.state import Store
from floodward.subdomain.network import Network
from tests.access.test_registry import ONE, TWO


def test_a_named_trunk_is_no_access_port_even_before_its_far_end_is_found(tmp_path):
    settings = Settings(tmp_path, trunks=(TWO.name,))
    with closing(Store(tmp_path)) as store:
        network = Network(settings, Fabric(store, [], settings.trunks), Registry([]), AllowList(()))
        assert (network.is_access(ONE), network.is_access(TWO)) == (True, False)
