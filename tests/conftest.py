import os
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    derandomize=True,
    deadline=None,
    max_examples=150,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("quick")

REPOSITORY = Path(__file__).parent.parent


@pytest.fixture(scope="session")
def data():
    """The folder of public data sets and captures."""
    folder = Path(os.environ.get("FLOODWARD_DATA", REPOSITORY.parent / "shared/data"))
    if not folder.is_dir():
        pytest.skip("needs the public data sets: set FLOODWARD_DATA to their folder")
    return folder


def pytest_collection_modifyitems(items):
    """Real floods need both cores, so they come last, when the tests outside the lab have ended."""
    items.sort(key=lambda item: item.path.name.startswith("test_real_"))


def pytest_runtest_setup(item):
    if item.get_closest_marker("lab") and os.geteuid() != 0:
        pytest.skip("the lab needs root: run sudo scripts/test")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("CI") == "true":
        report.outcome = "failed"
        report.longrepr = f"Nothing may be skipped in CI. {report.longrepr}"
    return report
