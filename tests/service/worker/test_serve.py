import json
import shutil

import pytest

from streamml.cli.app import main
from tests.service.worker.corpus import checkpoint, documents, trained, write


@pytest.mark.parametrize(
    "flags", [{}, pytest.param({"preset": "papers"}, marks=pytest.mark.slow)], ids=["default", "papers"]
)
def test_one_partition_equals_evaluate_and_train_through_a_restart_and_a_lost_disk(service, tmp_path, flags):
    rows = documents(600)
    for number, row in enumerate(rows):
        row |= {"features": [{"size": number / 7}, [0.1, 1e-9 * number], None][number % 3]}
        row |= {"labels": None} if number % 5 == 0 else {}
    for part, lose_disk in ((rows[:200], False), (rows[200:400], True), (rows[400:], False)):
        service.send("documents", part)
        with service.running(**flags) as status:
            status.until(lambda: status.counters.predictions == 200)
        if lose_disk:
            shutil.rmtree(tmp_path / "state")

    arguments = [f"--{key}={value}" for key, value in flags.items()]
    expected = tmp_path / "expected.jsonl"
    assert main(["evaluate", write(tmp_path / "rows.jsonl", rows), "--predictions", str(expected), *arguments]) == 0
    served = service.predictions()
    assert len({each.pop("model") for each in served}) == 1
    assert [each.pop("source")["offset"] for each in served] == list(range(600))
    assert served == list(map(json.loads, expected.read_text().splitlines()))
    assert checkpoint(tmp_path / "state").fingerprint() == trained(tmp_path, rows, *arguments).fingerprint()


def test_a_prediction_keeps_its_documents_id_key_and_headers(service):
    values = [{"id": 7, "text": "a"}, {"id": 2**70, "text": "b"}, {"text": "c"}, {"text": "d"}, {"text": "e"}]
    keys, headers = [b"k", None, b"by-key", None, b"\xff"], [[("trace", b"1")], None, None, None, None]
    service.send("documents", values, keys=keys, headers=headers)
    with service.running() as status:
        status.until(lambda: status.counters.predictions == 5)
    topic = service.names["documents_topic"]
    assert [each["id"] for each in service.predictions()] == [7, 2**70, "by-key", f"{topic}-0-3", "\\xff"]
    assert [(key, pairs or None) for key, _, pairs in service.records("predictions")] == list(
        zip(keys, headers, strict=True)
    )


def test_bad_records_become_dead_letters_and_leave_the_model_alone(service, tmp_path, caplog):
    good = [*documents(2), {"id": "a\0b", "text": "\0", "features": [1e308, -1e308], "labels": ["\0"]}]
    bad = {
        b'{"text": "secret': "not JSON",
        b'{"text": "secret \\x"}': "not JSON",
        b'{"text": "secret \xff"}': "not UTF-8",
        b'{"text": "secret", "labels": true}': "labels must be",
        b'{"features": [NaN], "labels": ["secret"]}': "NaN",
        b"": "not JSON",
        b'{"labels": ["secret"]}': "nothing to classify",
    }
    service.send("documents", [good[0], *bad, None, *good[1:]])
    service.send("documents", [good[0]], keys=[b"k" * 300_000])
    service.send("documents", [b"x" * 1_048_500])  # it fits, and its dead letter would not
    with service.running() as status:
        status.until(lambda: status.counters.dead_letters == len(bad) + 2)

    letters = {value: dict(headers) for _, value, headers in service.records("dead_letters")}
    for offset, (value, reason) in enumerate(bad.items(), 1):
        assert reason in letters[value]["reason"].decode()
        assert json.loads(letters[value]["source"])["offset"] == offset
    assert b"key and headers" in letters[json.dumps(good[0]).encode()]["reason"]
    assert b"x" * 1_048_500 in letters or letters[b"x" * 2**16]["truncated"] == b"true"
    assert (status.counters.predictions, status.counters.tombstones) == (3, 1)
    assert checkpoint(tmp_path / "state").fingerprint() == trained(tmp_path, good).fingerprint()
    assert "secret" not in caplog.text


def test_a_prediction_too_large_for_a_record_does_not_stop_the_stream(service, monkeypatch):
    monkeypatch.setattr("consumers.topics.output.MAX_PREDICTION_BYTES", 400)
    service.send("documents", [{"id": "x" * 400, "text": "a"}, {"id": "small", "text": "b"}])
    with service.running() as status:
        status.until(lambda: status.counters.dead_letters)
    assert [each["id"] for each in service.predictions()] == ["small"]
    [(_, value, headers)] = service.records("dead_letters")
    assert json.loads(value)["text"] == "a" and b"its prediction" in dict(headers)["reason"]


def test_explanations_come_from_the_model_before_it_learns_the_document(service, tmp_path):
    rows = [*documents(100), {"id": "last", "text": "wheat unheard", "labels": ["grain"]}]
    service.send("documents", rows)
    with service.running(explain=True) as status:
        status.until(lambda: status.counters.predictions == len(rows))
    last = service.predictions()[-1]
    assert last["learned"] == 100 and list(last["explanations"]) == last["labels"]
    assert [word for word, _ in last["explanations"]["grain"]] == ["wheat"]
    assert checkpoint(tmp_path / "state").fingerprint() == trained(tmp_path, rows).fingerprint()


def test_late_feedback_scores_what_was_served_before_a_restart(service, tmp_path):
    model = trained(tmp_path, documents(200))
    start = {"initial_model": tmp_path / "trained.model"}
    service.send("documents", [{"id": 7, "text": "wheat barley"}, {"id": "b", "text": "oil opec"}])
    with service.running(**start) as status:
        status.until(lambda: status.counters.predictions == 2)
    assert [each["labels"] for each in service.predictions()] == [["grain"], ["crude"]]

    first = {"id": "7", "labels": ["grain", "trade"]}
    feedback = [first, first, {"id": 7.0, "labels": ["trade"]}, {"add": ["trade"]}, b"[]"]
    service.send("feedback", feedback, partition=1, keys=[None, None, None, b"b", None])
    with service.running(**start) as status:
        status.until(lambda: status.counters.matched_feedback == 4 and status.counters.dead_letters == 1)
        report = status.served_model.report()
    assert report["learned"] == model.learned + 3  # not the repeat
    scored = report["cumulative"]  # each document once, as its feedback now stands
    assert (report["source"], scored["documents"]) == ("feedback", 2)
    assert (scored["right"], scored["wrong"], scored["missed"]) == (1, 1, 2)


def test_feedback_without_a_document_becomes_a_dead_letter_and_the_store_empties(service):
    with service.running(join_window="1s") as status:
        service.send("documents", documents(3))
        service.send("feedback", [{"id": "nobody", "labels": ["a"]}])
        status.until(lambda: status.counters.predictions == 3 and status.counters.dead_letters)
        status.until(lambda: status.waiting_documents == 0)
    [(_, value, headers)] = service.records("dead_letters")
    assert json.loads(value)["id"] == "nobody" and dict(headers)["reason"].startswith(b"unmatched")


def test_a_worker_reads_the_fields_that_its_initial_model_was_trained_on_and_the_plain_ones(service, tmp_path):
    model = trained(tmp_path, [{"body": row["text"], "tags": row["labels"]} for row in documents(200)])
    service.send("documents", [{"body": "wheat barley", "tags": ["grain"]}, {"text": "oil opec", "labels": ["crude"]}])
    with service.running(initial_model=tmp_path / "trained.model") as status:
        status.until(lambda: status.counters.predictions + status.counters.dead_letters == 2)
    assert [each["labels"] for each in service.predictions()] == [["grain"], ["crude"]]
    assert checkpoint(tmp_path / "state").learned == model.learned + 2
