import json
import re
import socket
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from prometheus_client.parser import text_string_to_metric_families

from consumers.web import gateway, routes
from consumers.worker.status import Lag, Unsent
from streamml.wire.documents import MAX_BYTES, InvalidRecord, Parser
from tests.service.web.conftest import news


def samples(answer):
    families = text_string_to_metric_families(answer.body.decode())
    return {
        " ".join([sample.name.removeprefix("streamml_"), *sample.labels.values()]): sample.value
        for family in families
        for sample in family.samples
    }


@pytest.mark.parametrize(
    ("state", "silence", "healthy", "ready"),
    [
        ("starting", 0, 200, 503),
        ("starting", 120, 200, 503),
        ("starting", 601, 503, 503),
        ("restoring", 120, 200, 503),
        ("ready", 30, 200, 200),
        ("ready", 61, 503, 503),
        ("stopping", 0, 200, 503),
    ],
)
def test_health_and_readiness_follow_the_worker(site, state, silence, healthy, ready):
    site.status.state, site.status.heartbeat = state, time.monotonic() - silence
    assert (site.ask("/healthz").status, site.ask("/readyz").status) == (healthy, ready)
    assert site.ask("/predict", {"text": "wheat"}).status == ready


def test_a_worker_that_cannot_write_is_alive_and_not_ready(site):
    site.status.unsent = Unsent(2757, 11.0)
    assert site.ask("/readyz").body == b"unable to write to Kafka for 11 s\n"
    assert [site.ask(*each).status for each in (["/readyz"], ["/healthz"], ["/predict", {"text": "a"}])] == [
        503,
        200,
        200,
    ]


def test_a_worker_that_holds_the_model_blocks_neither_health_nor_metrics(site, monkeypatch):
    monkeypatch.setattr(routes, "_ANSWER_SECONDS", 0.2)
    monkeypatch.setattr(gateway, "_REPORT_SECONDS", 0.05)
    with site.served_model.lock:
        assert site.ask("/predict", {"text": "wheat"}).status == 503
        site.status.heartbeat = time.monotonic() - 100
        assert samples(site.ask("/metrics"))["heartbeat_age_seconds"] >= 100
        assert site.ask("/healthz").body.startswith(b"stuck for 10")
    site.status.heartbeat += 100
    assert site.ask("/predict", {"text": "wheat"}).status == 200


def test_metrics_hold_the_workers_figures_and_no_names(site):
    status = site.status
    status.counters.predictions, status.counters.unmatched_feedback, status.waiting_documents = 300, 4, 17
    status.lag, status.checkpoint_time = Lag(5, 6, 7), time.time() - 40
    status.latency.add([99_980, 99_700, 0], now=100)
    answer = site.ask("/metrics")
    found = samples(answer)
    expected = {
        "predictions_total": 300,
        "unmatched_feedback_total": 4,
        "waiting_documents": 17,
        "lag_records feedback": 6,
        "state ready": 1,
        "state restoring": 0,
        "latency_seconds_bucket 0.01": 0,
        "latency_seconds_bucket 0.025": 1,
        "latency_seconds_bucket 0.5": 2,
        "latency_seconds_count": 3,
        "learned_examples": 300,
        "rolling_micro_f1": site.served_model.report()["rolling"]["micro_f1"],
    }
    assert {name: found[name] for name in expected} == expected
    assert 40 <= found["checkpoint_age_seconds"] < 100
    assert b"grain" not in answer.body
    assert site.ask("/metrics", headers={"Accept": "application/openmetrics-text"}).body.endswith(b"# EOF\n")


def test_the_manual_lists_every_metric(site):
    site.status.checkpoint_time = time.time()
    manual = (Path(__file__).parents[3] / "docs" / "reference" / "http.md").read_text("utf-8")
    first_column = " ".join(re.findall(r"^\| (.*?) \|", manual.partition("## Metrics")[2], re.MULTILINE))
    served = re.findall(r"# TYPE streamml_(\w+)", site.ask("/metrics").body.decode())
    assert set(re.findall(r"`(\w+)", first_column)) - {"streamml_"} == set(served)


def test_there_is_no_accuracy_until_something_is_scored(start):
    site = start()
    assert samples(site.ask("/metrics"))["state starting"] == 1
    found = samples(site.ready().ask("/metrics"))
    assert found["learned_examples"] == 0
    assert not [name for name in found if name.startswith(("rolling", "checkpoint_age"))]


def test_many_watchers_share_one_report(site, monkeypatch):
    monkeypatch.setattr(gateway, "_REPORT_SECONDS", 60)
    calls, report = [], site.served_model.report
    monkeypatch.setattr(site.served_model, "report", lambda: calls.append(1) or report())
    with ThreadPoolExecutor(8) as pool:
        assert {answer.status for answer in pool.map(site.ask, ["/metrics", "/status"] * 20)} == {200}
    assert len(calls) == 1


def test_predict_answers_as_the_topic_would_and_learns_nothing(site):
    document = {"id": 2**70, "text": "wheat harvest in port", "labels": ["new"]}
    before = site.served_model.model.fingerprint(), site.served_model.report() | {"time": 0}
    answer = site.ask("/predict", document).json()
    assert (site.served_model.model.fingerprint(), site.served_model.report() | {"time": 0}) == before
    served = json.loads(site.take([document]).status.recent.predictions()[0].message)
    assert answer | {"source": served["source"]} == served
    assert "grain" in answer["labels"]


def test_an_array_gets_the_answers_that_its_documents_would(site):
    documents = [*news(600), {"id": 2**70, "features": [1.5]}]
    for query in ("", "?explain"):
        answers = site.ask(f"/predict{query}", json.dumps(documents).encode()).json()
        assert len(answers) == len(documents)
        assert answers[::100] == [site.ask(f"/predict{query}", document).json() for document in documents[::100]]
    assert site.served_model.learned == 300
    assert site.ask("/predict", b" []").json() == []
    assert len(site.ask("/predict", b'\xef\xbb\xbf[{"text": "oil", "unread": NaN}]').json()) == 1


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (b'[{"text": "oil"}, {"text": 1}]', "the document at index 1: text must be a string"),
        (b'["oil"]', "the document at index 0: not a JSON object"),
        (b'[{"text": "oil"}', "not JSON"),
        (b"[" * 10**5, "nested deeper"),
        (b"[" + b"0," * 10_000 + b"0]", "10,001 documents, and the limit is 10,000"),
    ],
    ids=range(5),
)
def test_a_bad_array_is_refused_whole(site, body, reason):
    answer = site.ask("/predict", body)
    assert answer.status == 400 and reason in answer.json()["error"]


def test_predict_explains_on_request(start, site):
    document = {"text": "the oil barrel"}
    reasons = site.ask("/predict?explain=true", document).json()["explanations"]
    assert reasons["crude"][0][0] in ("oil", "barrel")
    assert site.ask("/predict?explain=maybe", document).status == 400
    explaining = start(explain=True).ready()
    assert "explanations" in explaining.ask("/predict", document).json()
    assert "explanations" not in explaining.ask("/predict?explain=false", document).json()


def test_predict_follows_the_field_settings(start):
    site = start(id_field="key", text_field=("story.body",))
    site.take({"story": {"body": row["text"]}, "labels": row["labels"]} for row in news(300)).ready()
    answer = site.ask("/predict", {"key": "a", "story": {"body": "oil pipeline"}}).json()
    assert (answer["id"], answer["labels"]) == ("a", ["crude"])
    assert "story.body" in site.ask("/predict", {"text": "oil"}).json()["error"]


@pytest.mark.parametrize("body", [b"", b"wheat", b"7", b'{"text": 1}', b'{"text": "\xff"}', b'{"features": [NaN]}'])
def test_a_bad_document_is_refused_with_its_dead_letters_reason(site, body):
    with pytest.raises(InvalidRecord) as refusal:
        Parser().document(body)
    answer = site.ask("/predict", body)
    assert (answer.status, answer.json()) == (400, {"error": str(refusal.value)})


def test_the_limit_on_size_is_the_topics(site):
    largest = b'{"text": "wheat"}'.ljust(MAX_BYTES)
    assert site.ask("/predict", largest).status == 200
    answer = site.ask("/predict", largest + b" ")
    assert (answer.status, f"{MAX_BYTES:,}" in answer.json()["error"]) == (413, True)


def test_predict_makes_way_for_a_backlog_and_only_for_that(site, monkeypatch):
    monkeypatch.setattr(gateway, "_PREDICT_SHARE", 1e-9)
    monkeypatch.setattr(routes, "_ANSWER_SECONDS", 1)
    statuses = []
    for waiting in (20, 20, 100_000, 100_000, 0):
        site.status.lag = Lag(documents=waiting)
        statuses.append(site.ask("/predict", {"text": "oil"}).status)
    assert statuses == [200, 200, 200, 503, 200]


def test_many_callers_are_all_answered_while_records_wait(site):
    site.status.lag = Lag(documents=1000)
    with ThreadPoolExecutor(40) as pool:
        answers = pool.map(lambda number: site.ask("/predict", {"id": number, "text": "oil"}).json(), range(40))
        assert [answer["id"] for answer in answers] == list(range(40))


@pytest.mark.parametrize(
    "sent",
    [
        b"POST /predict HTTP/1.1\r\nHost: localhost\r\nAuthorization Bearer private\r\n\r\n",
        b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\nprivate",
        b"POST /predict HTTP/1.1\r\nHost: localhost\r\nContent-Encoding: gzip\r\nContent-Length: 7\r\n\r\nprivate",
        b"POST /predict HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\nprivate\r\n",
        b"GET /status HTTP/1.1\r\nHost: private:port\r\n\r\n",
    ],
)
def test_a_broken_request_leaves_nothing_in_the_log(site, caplog, sent):
    with socket.create_connection(("127.0.0.1", site.settings.http_port)) as connection:
        connection.sendall(sent)
        time.sleep(0.1)
    assert site.ask("/healthz").status == 200
    assert not caplog.text
