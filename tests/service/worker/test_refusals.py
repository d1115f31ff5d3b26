import os

import pytest

from consumers.journal.format import Frame, Kind
from consumers.kafka.port import KafkaError
from streamml.cli.app import main
from tests.service.worker.corpus import documents, trained


def test_workers_that_do_not_fit_the_group_are_refused_by_name(service, tmp_path):
    model = trained(tmp_path, documents(20), "--seed=1")
    trained(tmp_path, documents(21), "--seed=1", name="other.model")
    start = {"initial_model": tmp_path / "trained.model"}
    service.send("documents", documents(5))
    with service.running(**start) as status:
        assert f"in use by process {os.getpid()}" in service.refusal(**start)
        status.until(lambda: status.counters.predictions == 5)
    assert service.predictions()[0]["learned"] == 20

    other = service.refusal(state="new", initial_model=tmp_path / "other.model")
    assert "the group's journal" in other and f"initial_model is {model.fingerprint()}, not " in other
    fresh = {"state": "new", "group": service.broker.name("fresh"), "journal_topic": service.broker.name("unused")}
    assert "trained with other settings: its seed is 1, not 2" in service.refusal(seed=2, **fresh, **start)
    own = service.refusal(seed=2)
    assert "the state in" in own and "seed is 1, not 2" in own and "streamml rebuild" in own
    assert "its group is" in service.refusal(state="new", group="another", **start)

    lost = {"journal_topic": service.broker.name("empty"), **start}
    assert "from another journal" in service.refusal(**lost)
    assert "has read further" in service.refusal(state="new", **lost)


def test_a_journal_that_was_lost_under_a_running_worker_is_named_as_such(service):
    service.cluster.create(service.names["journal_topic"], None, {"retention.ms": "-1"})
    service.send("journal", [Frame(Kind.CLAIM, b"token").encode()])
    assert "`streamml broker` is restarted" in service.refusal()


@pytest.mark.kafka
def test_topics_that_could_lose_records_are_refused(service):
    service.cluster.create(service.names["documents_topic"], 1, {"retention.ms": "3600000"})
    assert "keeps records for 1h" in service.refusal()
    service.cluster.create(finite := service.broker.name("finite"), 1, {})
    assert "retention.ms=-1" in service.refusal(join_window="0", journal_topic=finite)


def test_a_topic_of_other_records_is_not_taken_for_a_journal(service):
    service.cluster.create(service.names["journal_topic"], None, {"retention.ms": "-1"})
    service.send("journal", [b"hello"])
    assert "not a journal's" in service.refusal()


def test_topics_that_cannot_be_created_are_all_named(service, monkeypatch):
    def forbid(*_):
        raise KafkaError("not authorised")

    monkeypatch.setattr(type(service.cluster), "create", forbid)
    monkeypatch.setattr(
        type(service.cluster), "partitions", lambda _, topic: 2 if topic.endswith("documents") else None
    )
    reason = service.refusal()
    assert all(service.names[f"{each}_topic"] in reason for each in ("feedback", "predictions", "dead_letters"))
    assert f"{service.names['journal_topic']} needs as many partitions" in reason


@pytest.mark.parametrize(
    ("flag", "reason"),
    [
        ("--join-window=3", "a number and a unit"),
        ("--join-window=-1d", "from 0"),
        ("--join-window=nand", "from 0"),
        ("--predictions-topic=documents", "two purposes"),
        ("--documents-topic=my topic", "letters, digits"),
    ],
)
def test_bad_settings(flag, reason, capsys):
    assert main(["serve", flag]) == 2
    assert reason in capsys.readouterr().err
