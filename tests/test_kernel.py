import os
import subprocess
import sys

from floodward.detect.model import load_model
from floodward.engine import Engine
from floodward.kernel import forget_old_versions

START = """
import sys
from floodward.detect.model import load_model
from floodward.engine import Engine
Engine(load_model("default"))
print("numba.np.arraymath" in sys.modules)
"""


def test_cached_kernels_load_without_numbas_compiler():
    Engine(load_model("default"))
    assert subprocess.run([sys.executable, "-c", START], capture_output=True, text=True).stdout == "False\n"


def test_only_old_versions_of_the_kernels_are_removed(tmp_path):
    for name in ("old", "recent"):
        (tmp_path / name / "flows").mkdir(parents=True)
    os.utime(tmp_path / "old", (0, 0))
    forget_old_versions(tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["recent"]
