import subprocess
import sys

from floodward.detect.model import load_model
from floodward.engine import Engine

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
