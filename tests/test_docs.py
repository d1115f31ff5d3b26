"""The manual is true: its examples run, its links lead somewhere, and its generated page is current.

Each page's `sh` and `python` blocks run in order in an empty folder. Blocks fenced as `console` are not run.
"""

import doctest
import os
import re
import runpy
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from itertools import groupby
from pathlib import Path
from textwrap import dedent

import pytest

from tests.apache.cluster import free_ports

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/**/*.md"))]
FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)
PORT = re.compile(r"(?:(?<=localhost:)|(?<=127\.0\.0\.1:)|(?<=port ))[1-9]\d{3,4}\b")
KAFKA_PORT = "9092"


def examples(page):
    blocks = FENCE.findall(page.read_text("utf-8"))
    return [(language, dedent(code)) for _, language, code in blocks if language in ("sh", "python")]


def spare_ports(page):
    """One for each port that a page names, so that no example can reach a developer's own broker."""
    named = {KAFKA_PORT, *PORT.findall(page.read_text("utf-8"))}
    return dict(zip(named, map(str, free_ports(len(named))), strict=True))


def run_shell(script, log, cleanup):
    """What it leaves in the background lives until the page ends."""
    with log.open("w") as output:
        streams = {"stdin": subprocess.DEVNULL, "stdout": output, "stderr": output}
        shell = subprocess.Popen(["bash", "-euxc", script], start_new_session=True, **streams)
    cleanup.callback(end_group, shell.pid)
    with suppress(subprocess.TimeoutExpired):
        shell.wait(200)
    assert shell.returncode == 0, log.read_text()[-5000:]


def end_group(leader):
    with suppress(ProcessLookupError):
        os.killpg(leader, signal.SIGKILL)


def run_python(code, page, names):
    if code.startswith(">>>"):
        example = doctest.DocTestParser().get_doctest(code, names, page.name, str(page), 0)
        runner = doctest.DocTestRunner(optionflags=doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE)
        assert not runner.run(example, clear_globs=False).failed
        names.update(example.globs)
    else:
        exec(compile(code, f"an example in {page.name}", "exec"), names)


@pytest.mark.parametrize("page", [page for page in PAGES if examples(page)], ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    ports = spare_ports(page)
    monkeypatch.setenv("STREAMML_BOOTSTRAP_SERVERS", f"127.0.0.1:{ports[KAFKA_PORT]}")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    (tmp_path / "empty").mkdir()
    monkeypatch.chdir(tmp_path / "empty")
    names = {"__name__": "__main__"}
    with ExitStack() as cleanup:
        for language, blocks in groupby(examples(page), key=lambda block: block[0]):
            codes = [PORT.sub(lambda port: ports[port[0]], code) for _, code in blocks]
            if language == "sh":
                run_shell("\n".join(codes), tmp_path / "shell.log", cleanup)  # one shell, as a reader would use
            else:
                for code in codes:
                    run_python(code, page, names)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_files(page):
    targets = re.findall(r"\]\((?!\w+:)([^)#\s]+)", FENCE.sub("", page.read_text("utf-8")))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_settings_page_is_current():
    generator = runpy.run_path(str(ROOT / "docs" / "generate_settings.py"))
    assert generator["PAGE"].read_text("utf-8") == generator["render"](), "run python docs/generate_settings.py"
