import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import streamml

CALLER = """from streamml.kernels.jit import kernel
from streamml.limit import LIMIT
answer = kernel(lambda: LIMIT)
print(answer(), sum(answer.stats.cache_hits.values()))
"""


@pytest.fixture
def run(tmp_path):
    """Runs a kernel that uses another file's constant. Gives its answer, and whether it came from the cache."""
    package = tmp_path / "streamml"
    shutil.copytree(Path(streamml.__file__).parent / "kernels", package / "kernels")
    (package / "__init__.py").touch()
    (package / "caller.py").write_text(CALLER)

    def run(limit, folder=tmp_path / "cache"):
        (package / "limit.py").write_text(f"LIMIT = {limit}")
        environment = os.environ | {"NUMBA_CACHE_DIR": str(folder), "NUMBA_DISABLE_JIT": "0"}
        printed = subprocess.check_output([sys.executable, "-Bm", "streamml.caller"], cwd=tmp_path, env=environment)
        return tuple(map(int, printed.split()))

    return run


def test_an_edit_to_an_imported_file_or_a_damaged_entry_compiles_again(run, tmp_path):
    assert [run(1), run(1), run(2)] == [(1, False), (1, True), (2, False)]
    for entry in (tmp_path / "cache").iterdir():
        entry.write_bytes(entry.read_bytes()[:-1])
    assert run(2) == (2, False)


def test_kernels_run_with_nowhere_to_write(run):
    assert run(1, Path(os.devnull, "cache")) == (1, False)
