import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest
from numba.core.caching import UserProvidedCacheLocator

from floodward import kernel
from floodward.errors import FloodwardError
from floodward.lab import system

REPOSITORY = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The commands of a wheel, in an environment that shares our dependencies but cannot see the checkout."""
    folder = tmp_path_factory.mktemp("wheel")
    source = folder / "source"
    shutil.copytree(
        REPOSITORY, source, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info", "__pycache__")
    )
    pip = [sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check"]
    subprocess.run([*pip, "wheel", "--no-deps", "--no-build-isolation", "-w", folder, source], check=True)
    shutil.rmtree(source)
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", folder / "venv"], check=True)
    python = folder / "venv/bin/python"
    subprocess.run([*pip, "--python", python, "install", "--no-deps", *folder.glob("*.whl")], check=True)
    (packages,) = folder.glob("venv/lib/*/site-packages")
    ours = Path(pytest.__file__).parents[1]
    (packages / "all-dependencies.pth").write_text(str(ours))
    shutil.copy(ours / "distutils-precedence.pth", packages)  # setuptools' stand-in, which Mininet imports
    return python.parent


def lend_kernels(installed):
    """Spare the wheel a second compilation. The test below has it compile them itself."""
    (packages,) = installed.parent.glob("lib/*/site-packages")
    cache = Path(kernel.numba.config.CACHE_DIR)
    for marker in REPOSITORY.glob("floodward/**/__init__.py"):
        ours, theirs = (
            cache / UserProvidedCacheLocator.get_suitable_cache_subpath(top / marker.relative_to(REPOSITORY))
            for top in (REPOSITORY, packages)
        )
        if ours.is_dir():
            shutil.copytree(ours, theirs, ignore=shutil.ignore_patterns("*.tmp.*"), dirs_exist_ok=True)


def test_a_wheel_has_both_commands_and_its_data(installed, tmp_path):
    def run(*command):
        return subprocess.check_output([installed / command[0], *command[1:]], cwd=tmp_path, text=True)

    assert str(installed.parent) in run(
        "python", "-c", "import floodward.controller as it; print(it.__file__)"
    )
    assert "--enrol" in run("ryu-manager", "--help")
    run("floodward", "replay", "neptune", "--records", "1", "--dry-run", "--write", "neptune.pcap")
    assert '"source": "10.1.' in run("floodward", "scan", "neptune.pcap", "--json")


@pytest.mark.lab
def test_the_demo_script_takes_under_90_seconds(tmp_path):
    subprocess.run([REPOSITORY / "scripts/setup"], check=True)
    started = time.monotonic()
    done = subprocess.run([REPOSITORY / "scripts/demo"], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    assert time.monotonic() - started < 90
    for shown in ("9 of 9 devices got in by 802.1X", "within s1", "s1 to s2", "waiting", "neptune", "s2, s3"):
        assert shown in done.stdout
    assert "s1 reports XSS in parameter name" in done.stdout


@pytest.mark.lab
def test_the_demo_runs_from_a_wheel_and_fails_when_nothing_is_dropped(installed, tmp_path):
    lend_kernels(installed)
    command = [installed / "floodward", "demo", "--monitor"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.stderr == ""
    assert "got no answer" not in done.stdout
    assert done.returncode == 1
    assert "FAILED: neptune got through" in done.stdout
    assert "FAILED: the stranger's ping got through" in done.stdout


def test_one_line_names_all_that_is_missing(monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    monkeypatch.setattr(shutil, "which", lambda program, path: program not in ("mnexec", "redis-server"))
    with pytest.raises(FloodwardError, match=r"^[^\n]*apt install mininet redis-server[^\n]*with sudo\)$"):
        system.require_lab()
