"""Commands whose standard streams are closed, as a daemon's may be."""

import subprocess
import sys


def closed(redirection, *arguments):
    command = ["sh", "-c", f'exec "$@" {redirection}', "sh", sys.executable, "-m", "streamml", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=False)


def test_a_result_that_cannot_be_written_is_an_error():
    outcome = closed(">&-", "--version")
    assert (outcome.returncode, outcome.stderr) == (
        2,
        "streamml: standard output is closed, so the result cannot be written\n",
    )


def test_a_command_that_needs_no_stream_works_without_any(news, tmp_path):
    assert closed("<&- >&- 2>&-", "train", news, "--out", tmp_path / "model").returncode == 0
    assert (tmp_path / "model").exists()
