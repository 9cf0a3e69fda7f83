"""A model of each recipe, trained on NSL-KDD, in a live controller."""

import pytest

from floodward.access.roster import known_blocks
from floodward.detect.model import save_model
from floodward.flows.columns import KDD_COLUMNS
from floodward.learn import recipes
from floodward.learn.kdd import join_records, read_kdd
from floodward.learn.reproduce.plan import TRAIN_20, sample

pytestmark = pytest.mark.lab

VICTIM = "10.0.0.1"
# Each with its attacker's number, and settings that train it quickly.
RECIPES = {
    "paper": (3, recipes.fit_paper, {"most_passes": 30}),
    "ga-bpnn": (4, recipes.fit_ga_bpnn, {"steps": 3000, "generations": 5}),
    "firefly": (5, recipes.fit_firefly, {"steps": 2000, "trial_steps": 200, "generations": 3}),
    "tuned": (6, recipes.fit_tuned, {"trees": 20, "generations": 10}),
}


@pytest.fixture(scope="module")
def records(data):
    return join_records([sample(read_kdd(data / TRAIN_20), 3000, seed=0)], KDD_COLUMNS)


@pytest.fixture(scope="module")
def net(module_sandbox):
    return module_sandbox.mininet("--topo", "single,6", wait=False)


@pytest.mark.parametrize("recipe", RECIPES)
def test_the_flooder_alone_is_blocked(module_sandbox, net, records, eventually, tmp_path, recipe):
    attacker, fit, settings = RECIPES[recipe]
    model = fit(records, 0, **settings).model()
    save_model(model, tmp_path / "model.npz")
    controller = module_sandbox.ryu_manager(
        "controller/subdomain.py", "--enrol", 600, "--state-dir", tmp_path, "--model", tmp_path / "model.npz"
    )
    try:
        # This wipes the last controller's rules, and connects at once.
        module_sandbox.run("ovs-vsctl del-controller s1 && ovs-vsctl set-controller s1 tcp:127.0.0.1:6653")
        net.wait_connected()
        assert net.ping(f"h{attacker}", VICTIM, wait=10)
        flood = net.start(f"h{attacker}", f"exec hping3 -q -n --syn -p 80 -i u500 -c 10000 {VICTIM}")
        eventually(lambda: known_blocks(tmp_path), timeout=20)
        flood.stop()
        assert net.ping("h2", VICTIM, wait=10)
        (block,) = known_blocks(tmp_path)
        assert block.source == f"10.0.0.{attacker}" and block.attack in model.classes[1:]
    finally:
        controller.stop()
