import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = ["tests.apache.plugin", "tests.browser", "tests.command_line", "tests.service.in_process"]

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data_dir():
    """The folder of public data sets."""
    folder = Path(os.environ.get("STREAMML_DATA", Path(__file__).parents[2] / "shared" / "data")).resolve()
    if not folder.is_dir():
        pytest.skip("set STREAMML_DATA to the folder of public data sets")
    return folder


@pytest.fixture(autouse=True)
def no_ambient_settings(monkeypatch):
    """A developer's own STREAMML_* variables must not reach the commands under test."""
    for name in list(os.environ):
        if name.startswith("STREAMML_") and name not in ("STREAMML_DATA", "STREAMML_TEST_BOOTSTRAP"):
            monkeypatch.delenv(name)
