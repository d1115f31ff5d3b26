import json
import os
import pty
import re
import signal
import subprocess
import sys
from urllib.request import urlopen

import pytest

from consumers.commands.demo.news import generate
from tests.service.web.conftest import ask
from tests.waiting import eventually

STREAMML = [sys.executable, "-m", "streamml"]


def streamml(*arguments, **options):
    done = subprocess.run([*STREAMML, *map(str, arguments)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def overall_f1(output):
    return float(re.search(r"Micro-F1 is ([\d.]+)", output)[1])


def test_generated_news(tmp_path):
    output = streamml("demo", "--rate", 10**6, "--http-port", 0, env=os.environ | {"TMPDIR": str(tmp_path)})
    assert "6,000 generated news briefs" in output and "a new label appears: space" in output
    assert "6,000 predictions for 6,000 documents" in output
    curve = [float(f1) for f1 in re.findall(r"^ +[\d,]+ +(\d\.\d+) ", output, re.MULTILINE)]
    assert curve[-1] > curve[0] + 0.3
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_in_a_terminal_it_stays_up_with_documents_to_review():
    terminal, its_end = pty.openpty()
    with (
        subprocess.Popen([*STREAMML, "demo", "--rate", "1000000"], stdout=its_end) as demo,
        os.fdopen(terminal) as screen,
    ):
        os.close(its_end)
        try:
            output = "".join(iter(lambda: "" if "Still running" in (line := screen.readline()) else line, ""))
            address = re.search(r"Review: +(\S+)/review", output)[1]
            status = eventually(lambda: (now := ask(address, "/status").json())["review"]["waiting"] and now)
            assert f"{status['model']['rolling']['micro_f1']:.3f} over the last 1,000" in output
            assert [name for _, name in status["marks"]] == ["new label", "shift"]
            assert ask(address, "/review/documents", {"reviewer": "me", "wanted": 1}).json()["documents"]
        finally:
            demo.send_signal(signal.SIGINT)
    assert demo.returncode == 0


def test_a_file_with_the_papers_preset_and_staying_up(tmp_path):
    rows = [story._asdict() for story in generate(300)]
    rows[24]["text"] += " \x1b[2J"
    (file := tmp_path / "news.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    command = [*STREAMML, "demo", file, "--preset", "papers", "--client", "librdkafka", "--keep-running"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True, env=os.environ | {"COLUMNS": "999"}) as demo:
        try:
            output = "".join(iter(lambda: "" if "Still running" in (line := demo.stdout.readline()) else line, ""))
            with urlopen(re.search(r"Dashboard: (\S+)", output)[1]) as page:
                assert page.status == 200
            broker = re.search(r"Broker: +(\S+)", output)[1]
            streamml("produce", "-", "--bootstrap-servers", broker, input='{"id": "mine", "text": "Wheat fell"}')
            assert any(line.startswith("mine: ") for line in demo.stdout)
        finally:
            demo.send_signal(signal.SIGTERM)
    assert demo.returncode == 0
    assert "\x1b" not in output and r"\x1b[2J" in output
    expected = json.loads(streamml("evaluate", file, "--preset", "papers", "--json"))["micro_f1"]
    assert overall_f1(output) == round(expected, 3)


@pytest.mark.slow
def test_a_bad_row_ends_it_in_one_line(tmp_path):
    (file := tmp_path / "news.jsonl").write_text('{"text": "fine"}\n{"text": \n')
    done = subprocess.run([*STREAMML, "demo", file, "--http-port", "0"], capture_output=True, text=True)
    assert done.returncode == 2 and "line 2" in done.stderr.splitlines()[-1] and "Traceback" not in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize(("name", "rows"), [("reuters", "11,367"), ("arxiv", "30,000")])
def test_real_news(data_dir, client, name, rows):
    output = streamml("demo", data_dir / "streams" / f"{name}.jsonl.gz", "--client", client, "--http-port", 0)
    assert f"{rows} predictions for {rows} documents" in output
    assert ("streamml-journal" in output) == (name == "arxiv")  # only that journal outgrows the broker
