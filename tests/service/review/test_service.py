"""The review queue of real workers, through its HTTP requests."""

import json
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from pydantic import ValidationError

from consumers.settings import ServeSettings
from tests.service.commands.test_rebuild import exported
from tests.service.review.conftest import waiting
from tests.service.web.conftest import Site, ask, news
from tests.waiting import eventually


def take(status, reviewer, wanted=3, **more):
    answer = ask(status.address, "/review/documents", {"reviewer": reviewer, "wanted": wanted, **more})
    assert answer.status == 200, answer.body
    return answer.json()


def answer(status, document, labels, headers=None):
    body = {"id": document["id"], "labels": labels, "expires": document["expires"], "source": document["source"]}
    return ask(status.address, "/review/answers", body, headers)


def test_reviewers_on_two_workers_answer_each_document_once_across_a_restart(reviewing):
    rows = {str(row["id"]): row for row in news(60)}

    def review(status, reviewer, turns):
        for _ in range(turns):
            for document in take(status, reviewer)["documents"]:
                assert document["text"] == rows[document["id"]]["text"]
                assert answer(status, document, rows[document["id"]]["labels"]).status == 200

    with reviewing.worker(audit_rate=0.3) as first:
        reviewing.send(first, rows.values())
        with reviewing.worker(state="second") as second, ThreadPoolExecutor(4) as pool:
            list(pool.map(review, [first, second] * 2, "abcd", [3] * 4))
            left = 60 - len(reviewing.feedback())
            held = take(second, "a")["documents"]
    with reviewing.worker(state="new") as third:
        assert 0 < left == waiting(third)
        assert {each["id"] for each in take(third, "a")["documents"]} == {each["id"] for each in held}
        review(third, "a", 20)
        third.until(lambda: third.served_model.learned == 60)
        assert ask(third.address, "/predict", {"text": "oil barrel"}).json()["labels"] == ["crude"]
    sent = sorted(reviewing.feedback(), key=lambda each: int(each["id"]))
    assert sent == [{"id": name, "labels": row["labels"]} for name, row in rows.items()]
    marked = {str(each["id"]): each["review"] for each in reviewing.service.predictions()}
    written = [json.loads(value) for _, value, _ in reviewing.service.records("review") if value]
    assert {each["id"]: each["review"] for each in written} == marked
    assert set(marked.values()) == {"audit", "unsure"}


def test_what_must_not_be_learned_never_reaches_the_feedback_topic(reviewing):
    with reviewing.worker(join_window="1h", allowed_labels=("grain", "crude")) as status:
        reviewing.service.send("documents", [{"id": "old", "text": "oil"}], timestamps=[int(time.time() - 3700) * 1000])
        status.until(lambda: status.counters.predictions == 1)
        reviewing.service.send("documents", [{"id": "new", "text": "oil"}])
        status.until(lambda: status.counters.predictions == 2 and take(status, "ann")["documents"])
        [document] = take(status, "ann")["documents"]
        assert document["id"] == "new"
        assert ask(status.address, "/review/labels").json()["open"] is False
        refusals = [
            answer(status, document | {"expires": int(time.time() * 1000)}, ["grain"]),
            answer(status, document, ["ship"]),
            answer(status, document, [""]),
            answer(status, document, "grain"),
            answer(status, document, ["grain"], {"Origin": "https://example.com"}),
            answer(status, document, ["grain"], {"Sec-Fetch-Site": "same-site"}),
            answer(status, document, ["grain"], {"Host": "example.com"}),
        ]
        assert [each.status for each in refusals] == [410, 400, 400, 400, 403, 403, 403]
        assert not reviewing.feedback()

        reviewing.service.send("feedback", [{"id": "new", "labels": ["crude"]}])  # as another program would
        status.until(lambda: take(status, "ann", 0, holding=["new"])["lost"] == [["new", "answered"]])


def test_a_rebuild_finds_the_review_topic_and_erases_from_it(reviewing):
    with reviewing.worker() as status:
        reviewing.send(status, [{"id": name, "text": "oil"} for name in ("kept", "private")])
        held = {each["id"]: each for each in take(status, "ann")["documents"]}
    assert reviewing.service.command("rebuild", "--without-ids", "private,unknown") == 0
    assert (b"private", None) in [record[:2] for record in reviewing.service.records("review")]
    with reviewing.worker() as status:
        assert take(status, "ann", 0, holding=list(held))["lost"] == [["private", "erased"]]
        assert [answer(status, held[name], []).status for name in ("private", "kept")] == [410, 200]


def test_an_id_that_comes_again_is_offered_and_learned_with_its_latest_text(reviewing, capsys):
    service = reviewing.service
    with reviewing.worker() as status:
        service.send("documents", [{"id": 1, "text": "wheat", "labels": []}, {"id": 1, "text": "oil"}])
        for examples, text in enumerate(["port", "tanker"], 2):
            service.send("documents", [{"id": 1, "text": text}])
            status.until(lambda text=text: [each["text"] for each in take(status, "ann")["documents"]] == [text])
            assert answer(status, take(status, "ann")["documents"][0], [text]).status == 200
            status.until(lambda examples=examples: len(exported(service, capsys)) == examples)
    learned = [(each["text"], each["labels"]) for each in exported(service, capsys)]
    assert learned == [("wheat", []), ("port", ["port"]), ("tanker", ["tanker"])]


def test_a_key_that_is_too_long_for_an_answer_is_not_offered(reviewing):
    with reviewing.worker() as status:
        reviewing.service.send("documents", [{"text": "oil"}, {"text": "port"}], keys=[b"k" * 5000, b"short"])
        status.until(lambda: waiting(status))
        assert [each["id"] for each in take(status, "ann")["documents"]] == ["short"]


def test_it_is_off_by_default_and_needs_the_join():
    with ExitStack() as stack:
        assert "--review-topic" in Site(stack).ready().ask("/review/labels").json()["error"]
    with pytest.raises(ValidationError, match="--join-window"):
        ServeSettings(review_topic="review", join_window="0")


@pytest.mark.kafka
def test_the_topic_is_made_to_forget(reviewing, kafka):
    with reviewing.worker(join_window="1h"):
        retention = reviewing.service.cluster.retention(reviewing.topic)
    assert (retention.milliseconds, retention.compacted) == (3_900_000, True)
    assert reviewing.service.cluster.partitions(reviewing.topic) == 1


@pytest.mark.slow
@pytest.mark.kafka
def test_kafka_deletes_an_erased_text(reviewing, kafka):
    service = reviewing.service
    with reviewing.worker() as status:
        reviewing.send(status, [{"id": name, "text": name} for name in ("kept", "private")])
        take(status, "ann")
    assert service.command("rebuild", "--without-ids", "private") == 0
    kafka.configure([reviewing.topic], {"segment.ms": "100", "max.compaction.lag.ms": "100"})  # for the hour

    def texts():
        service.send("review", [None], keys=[b"later"])
        return [json.loads(value)["text"] for _, value, _ in service.records("review") if value]

    eventually(lambda: texts() == ["kept"], 120, every=1)
