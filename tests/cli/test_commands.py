import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from sklearn.metrics import f1_score, hamming_loss
from sklearn.preprocessing import MultiLabelBinarizer

from streamml.evaluation import Accuracy
from streamml.evaluation.saved import SavedAccuracy
from streamml.model import Model
from tests.command_line import WORDS

COMMAND = [sys.executable, "-m", "streamml"]


def lines(text):
    return list(map(json.loads, text.splitlines()))


@pytest.fixture
def model(streamml, news):
    assert streamml("train", news, "--out", "news.model").status == 0
    return Path("news.model")


@pytest.mark.parametrize("flags", [[], ["--delay", 20], ["--test", "news.jsonl", "--passes", 2, "--refit"]])
def test_the_figures_are_those_of_the_predictions_written(streamml, news, flags):
    results = streamml("evaluate", news, "--json", "--predictions", "out.jsonl", *flags).json()
    documents, messages = lines(news.read_text()), lines(Path("out.jsonl").read_text())
    assert [message["id"] for message in messages] == [document["id"] for document in documents]
    pairs = [(row["labels"], said["labels"]) for row, said in zip(documents, messages, strict=True) if "labels" in row]
    true, chosen = map(MultiLabelBinarizer(classes=list(WORDS)).fit_transform, zip(*pairs, strict=True))
    assert (results["documents"], results["unscored"], results["labels"]) == (270, 30, 3)
    assert results["micro_f1"] == pytest.approx(f1_score(true, chosen, average="micro"))
    assert results["hamming_loss"] == pytest.approx(hamming_loss(true, chosen))
    assert results["micro_f1"] > results["baseline"]["micro_f1"] + 0.2


def test_the_table_sets_the_model_beside_the_baseline(streamml, news):
    results = streamml("evaluate", news, "--json", "--window", 50).json()
    table = [line.split() for line in streamml("evaluate", news, "--window", 50, "--per-label").out.splitlines()]
    figures = [f"{part['micro_f1']:.4f}" for part in (results, results["rolling"], results["baseline"])]
    assert ["model", "last", "50", "baseline"] in table
    assert ["Micro-F1", *figures] in table
    assert {row[-1] for row in table[-3:]} == set(WORDS)


def test_labels_cannot_drive_the_terminal(streamml):
    Path("odd.jsonl").write_text(json.dumps({"text": "a", "labels": ["x\x1b[2J\ny"]}))
    streamml("train", "odd.jsonl", "--out", "m")
    for outcome in (streamml("evaluate", "odd.jsonl", "--per-label"), streamml("inspect", "m")):
        assert "x\\x1b[2J\\ny" in outcome.out


def test_predict_answers_as_evaluate_does_on_a_test_file(streamml, news, model):
    streamml("evaluate", news, "--test", news, "--predictions", "out.jsonl")
    assert streamml("predict", model, news).out == Path("out.jsonl").read_text()


def test_explanations_name_the_telling_word(streamml, model):
    Path("new.jsonl").write_text('{"text": "w3 Barley w7"}')
    message = streamml("predict", model, "new.jsonl", "--explain").json()
    assert message["labels"] == ["grain"]
    assert message["explanations"]["grain"][0][0] == "Barley"


def test_inspect(streamml, news, model):
    facts = streamml("inspect", model, "--json").json()
    assert (facts["learned"], set(facts["labels"]), facts["settings"]["seed"]) == (270, set(WORDS), 0)
    assert facts["fingerprint"] == Model.load(model).fingerprint()
    assert facts["fingerprint"] in streamml("inspect", model).out
    streamml("train", news, "--out", model, "--passes", 2, "--label-map", "crude=oil,trade=")
    facts = streamml("inspect", model, "--json").json()
    retired = news.read_text().count('"labels": ["trade"]')  # a set of which nothing is left teaches nothing
    assert (facts["learned"], set(facts["labels"])) == (2 * (270 - retired), {"grain", "oil"})


def test_a_state_folder_serves_as_a_model(streamml, news, model):
    Path("state").mkdir()
    assert "state holds no checkpoint.model" in streamml("inspect", "state").refusal()
    accuracy = Accuracy()
    accuracy.add([["a"], ["b"]], [["a"], ["a"]])
    Model.load(model).save("state/checkpoint.model", SavedAccuracy("audit", {"accuracy": accuracy.as_dict()}))
    assert streamml("predict", "state", news).out == streamml("predict", model, news).out
    assert "0.5000 over 2 served" in streamml("inspect", "state").out


@pytest.mark.parametrize(
    ("arguments", "reason"),
    [
        ("evaluate news.jsonl --predictions news.jsonl", "would overwrite an input"),
        ("evaluate news.jsonl --report link", "would overwrite an input"),
        ("evaluate x --test news.jsonl --report ./news.jsonl", "would overwrite an input"),
        ("evaluate x --taxonomy news.jsonl --predictions link", "would overwrite an input"),
        ("train link --out news.jsonl", "would overwrite an input"),
        ("evaluate news.jsonl --predictions a --report a", "would overwrite the file of --predictions"),
        ("evaluate news.jsonl --report absent/a.html", "there is no folder"),
        ("evaluate news.jsonl --predictions -", "needs the name of a file"),
        ("train news.jsonl --out .", "needs the name of a file"),
        ("train news.jsonl --out pipe", "needs the name of a file"),
        ("evaluate absent.jsonl", "absent.jsonl"),
        ("evaluate news.jsonl --allowed-labels gain", "leave none of the labels"),
        ("train news.jsonl --allowed-labels gain --out m", "leave none of the labels"),
        ("predict news.jsonl news.jsonl", "not a streamml model"),
    ],
)
def test_refusals_leave_the_folder_as_it_was(streamml, news, arguments, reason):
    Path("link").symlink_to(news)
    os.mkfifo("pipe")
    before = news.read_bytes()
    assert reason in streamml(*arguments.split()).refusal()
    assert news.read_bytes() == before
    assert {path.name for path in Path().iterdir()} == {"link", "news.jsonl", "pipe"}


def test_a_bad_row_leaves_earlier_outputs_whole(streamml, news):
    news.write_text(news.read_text() + "{broken\n")
    Path("out.jsonl").write_text("earlier")
    assert "line 301" in streamml("evaluate", news, "--predictions", "out.jsonl", "--report", "r.html").refusal()
    assert {path.name for path in Path().iterdir()} == {"news.jsonl", "out.jsonl"}
    assert Path("out.jsonl").read_text() == "earlier"
    assert streamml("evaluate", news, "--skip-bad-rows", "--json").json()["skipped"] == 1


def test_passes_over_a_pipe_are_refused(news, tmp_path):
    arguments = [*COMMAND, "train", "-", "--passes", "2", "--out", tmp_path / "m"]
    outcome = subprocess.run(arguments, input=news.read_bytes(), capture_output=True)
    assert outcome.returncode == 2
    assert b"save standard input to a file" in outcome.stderr


@pytest.mark.parametrize(("ending", "status"), [("reader leaves", 141), ("Ctrl-C", 130)])
def test_a_live_pipe_is_answered_at_once_and_ends_quietly(model, ending, status):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "bufsize": 0}
    with subprocess.Popen(
        [*COMMAND, "predict", model, "-", "--log-level", "error"],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job inherits it as ignored
        **pipes,
    ) as process:
        process.stdin.write(b'{"text": "opec oil"}\n')
        assert json.loads(process.stdout.readline())["labels"] == ["crude"]
        if ending == "Ctrl-C":
            process.send_signal(signal.SIGINT)
        else:
            process.stdout.close()
            process.stdin.write(b'{"text": "wheat"}\n')
        assert (process.wait(60), process.stderr.read()) == (status, b"")


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_is_one_line(news, model):
    with Path("/dev/full").open("w") as full:
        outcome = subprocess.run([*COMMAND, "inspect", model], stdout=full, stderr=subprocess.PIPE)
    assert (outcome.returncode, outcome.stderr) == (2, b"streamml: No space left on device\n")


def test_the_progress_bar_is_drawn_on_a_terminal_only(streamml, news, monkeypatch):
    assert "%|" not in streamml("evaluate", news).err
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    outcome = streamml("evaluate", news, "--json")
    assert "news.jsonl:   0%|" in outcome.err
    assert outcome.json()["documents"] == 270
