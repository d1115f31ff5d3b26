import json
import signal
import subprocess
import sys
from pathlib import Path

import pytest

SPEED = ("seconds", "docs_per_second")


def files(**contents):
    for name, content in contents.items():
        Path(f"{name}.toml").write_text(content)
    return [f"{name}.toml" for name in contents]


def figures(results):
    return {key: value for key, value in results.items() if key not in (*SPEED, "name", "micro_f1_difference")}


def test_each_gets_the_figures_that_evaluate_gives_it(streamml, news):
    variants = files(plain="", late="delay = 150", fixes='feedback = "corrections"\nlabel_map = {grain = "g"}', same="")
    runs = streamml("compare", news, *variants, "--json", "--warm", 2).json()
    assert [run["name"] for run in runs] == variants
    for variant, run in zip(variants, runs, strict=True):
        assert figures(run) == figures(streamml("evaluate", news, "--config", variant, "--json", "--warm", 2).json())
        low, high = run["micro_f1_difference"]
        assert low <= run["micro_f1"] - runs[0]["micro_f1"] <= high
    assert runs[0]["micro_f1_difference"] == runs[3]["micro_f1_difference"] == [0, 0]
    table = streamml("compare", news, *variants, "--warm", 2).out
    assert "worse" in next(line for line in table.splitlines() if line.endswith("late.toml"))
    assert "The true labels differ" in table


def test_the_services_own_file_will_do(streamml, news):
    streamml("train", news, "--out", "news.model")
    variants = files(new="seed = 1\n[serve]\nseed = 2\ngroup = 'g'", warm="initial_model = 'news.model'")
    new, warm = streamml("compare", news, *variants, "--json").json()
    assert new["settings"]["model"]["seed"] == 2
    assert warm["learned"] == 2 * new["learned"]


def test_files_may_read_other_fields(streamml, news):
    rows = [json.loads(line) | {"title": "News"} for line in news.read_text().splitlines()]
    news.write_text("\n".join(map(json.dumps, rows)))
    variants = files(title="text_field = ['title']", both="text_field = ['title', 'text']")
    assert streamml("compare", news, *variants, "--json").json()[1]["micro_f1_difference"][0] > 0.2

    streamml("train", news, "--out", "title.model", "--text-field", "title")
    streamml("train", news, "--out", "text.model")
    variants = files(title="model = 'title.model'", text="model = 'text.model'")
    assert streamml("compare", news, *variants, "--json", "--feedback-rate", 0).json()[1]["micro_f1"] > 0.9


@pytest.mark.parametrize(
    ("contents", "reason"),
    [
        ({"a": ""}, "two or more files"),
        ({"a": "", "b": "rankr = 'mmp'"}, "unknown key rankr in b.toml; did you mean ranker?"),
        ({"a": "", "b": "ranker = 'best'"}, "b.toml: unknown ranker 'best'"),
        ({"a": "", "b": "warm = 5"}, "differ in warm"),
    ],
)
def test_mistakes_are_named(streamml, news, contents, reason):
    assert reason in streamml("compare", news, *files(**contents)).refusal()


def test_a_live_pipe_gives_running_results_and_final_ones_on_an_interrupt(streamml, news):
    variants = files(a="text_field = ['body']", b="text_field = ['body']\nobjective = 'hamming'")
    program = "from streamml.cli import app; from streamml.cli.commands import watching as w"
    command = [sys.executable, "-c", f"{program}; w.SHOW_SECONDS = 0.1; exit(app.main())", "compare", "-", *variants]
    pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
    with subprocess.Popen([*command, "--json", "--report", "out.html"], text=True, **pipes) as process:
        print(news.read_text(), end="", file=process.stdin, flush=True)
        assert any("Micro-F1 after 270 documents: a.toml 0." in line for line in process.stderr)
        process.send_signal(signal.SIGINT)
        runs = json.loads(process.stdout.read())
        assert process.wait() == 0
    expected = streamml("compare", news, *variants, "--text-field", "text", "--json").json()
    assert [run["micro_f1_difference"] for run in runs] == [run["micro_f1_difference"] for run in expected]
    assert "b.toml" in Path("out.html").read_text()
