"""Passes `python3 topologies/NAME.py` on to the project's environment. It runs under any Python 3."""

import importlib.util
import os
import subprocess
import sys
from pathlib import Path


def start_lab(script: str) -> None:
    path = Path(script).resolve()
    checkout = path.parent.parent
    arguments = ["lab", "start", str(path), *sys.argv[1:]]
    os.environ["PYTHONDONTWRITEBYTECODE"] = "1"
    command = checkout / ".venv/bin/floodward"
    if not command.exists():
        if importlib.util.find_spec("floodward"):
            os.execv(sys.executable, [sys.executable, "-m", "floodward", *arguments])
        if subprocess.call([str(checkout / "scripts/setup")]):
            sys.exit(1)
    os.execv(str(command), [str(command), *arguments])
