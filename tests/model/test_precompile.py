import json
import os
import subprocess
import sys

import pytest

PROGRAM = """import sys
from streamml.cli.app import main
from streamml.stages.decisions import shared
main(["evaluate", "rows.jsonl", "--predictions", sys.argv[1]])
print(len(shared.assess._parts))"""


@pytest.mark.slow
@pytest.mark.skipif(os.cpu_count() == 1, reason="needs a second core")
def test_a_first_run_is_announced_shares_the_work_and_answers_as_later_runs_do(tmp_path):
    rows = [{"text": f"word{row % 7} word{row % 3}", "labels": [f"label{row % 3}"]} for row in range(300)]
    (tmp_path / "rows.jsonl").write_text("\n".join(map(json.dumps, rows)))

    def run(output):
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-c", PROGRAM, output]
        return subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=True)

    first, later = run("first.jsonl"), run("later.jsonl")
    assert "Compiling the kernels" in first.stderr
    assert "ompiling" not in later.stderr
    assert first.stdout.split()[-1] == "0", "the decision was not left to the second process"
    assert (tmp_path / "first.jsonl").read_bytes() == (tmp_path / "later.jsonl").read_bytes()
