import json
import time
from datetime import UTC, datetime
from itertools import cycle

import pytest

from consumers.errors import Halt
from consumers.journal.rewrite import Rewrite
from consumers.journal.topic import JournalTopic
from consumers.kafka.port import Unavailable
from tests.service.worker.corpus import checkpoint, documents, trained


def exported(service, capsys, *arguments, **changes):
    capsys.readouterr()
    assert service.command("export", *arguments, **changes) == 0
    return list(map(json.loads, capsys.readouterr().out.splitlines()))


def test_a_running_group_is_rebuilt_with_a_label_map_and_goes_on(service, tmp_path, capsys):
    rows, new = documents(60), service.broker.name("second")
    waiting = {"id": "late", "text": "oil opec"}
    service.send("documents", [*rows, waiting])
    flags = ["--label-map=crude=oil", "--label-map=trade="]
    with pytest.raises(Halt, match=f"--journal-topic {new}"), service.running() as status:
        status.until(lambda: len(status.partitions) and status.counters.predictions == 61)
        status.until(lambda: len(exported(service, capsys)) == 60)
        assert service.command("rebuild", "--new-journal-topic", new, "--without-ids=d3", *flags) == 0
        status.until(lambda: False)
    assert "Copied 59 examples" in capsys.readouterr().out
    assert "label_map" in service.refusal(journal_topic=new)

    service.send("feedback", [{"id": "late", "labels": ["crude", "trade"]}])
    with service.running(journal_topic=new, label_map={"crude": "oil", "trade": None}) as status:
        status.until(lambda: status.counters.matched_feedback)
    assert len(service.predictions()) == 61  # the positions were kept
    kept = [*rows[:3], *rows[4:], waiting | {"labels": ["crude", "trade"]}]
    model = checkpoint(tmp_path / "state")
    assert sorted(model.labels) == ["grain", "oil"]
    assert model.fingerprint() == trained(tmp_path, kept, *flags).fingerprint()

    examples = exported(service, capsys, journal_topic=new)
    assert [{key: each[key] for key in ("id", "text", "labels")} for each in examples] == kept
    assert trained(tmp_path, examples, *flags).fingerprint() == model.fingerprint()


def test_an_erased_document_stays_out_and_the_settings_stay(service, tmp_path, capsys):
    rows, retired = documents(3), {"label_map": {"trade": None}}
    second, third = service.broker.name("second"), service.broker.name("third")
    service.send("documents", rows)
    with service.running(**retired) as status:
        status.until(lambda: status.counters.predictions == 3)
    assert service.command("rebuild", "--new-journal-topic", second, "--without-ids=d1") == 0
    for stale in (["export"], ["rebuild", "--new-journal-topic", third]):
        assert service.command(*stale) == 2
        assert f"name --journal-topic {second}" in capsys.readouterr().err
    assert service.command("rebuild", "--new-journal-topic", third, journal_topic=second) == 0

    service.send("feedback", [{"id": name, "labels": ["new", "trade"]} for name in ("d1", "d1", "d2")])
    with service.running(journal_topic=third, **retired) as status:
        status.until(lambda: status.counters.matched_feedback == 3)
    assert [each["id"] for each in exported(service, capsys, journal_topic=third)] == ["d0", "d2", "d2"]
    assert "trade" not in checkpoint(tmp_path / "state").labels
    assert [path.stat().st_mode & 0o777 for path in (tmp_path / "state").glob("join-*")] == [0o600]


def test_a_new_feedback_topic_does_not_make_the_documents_new(service, tmp_path):
    service.send("documents", [*documents(5), {"id": "late", "text": "oil"}])
    with service.running() as status:
        status.until(lambda: status.counters.predictions == 6)
    new = service.broker.name("second")
    service.names["feedback_topic"] = moved = service.broker.name("moved")
    assert service.command("rebuild", "--new-journal-topic", new, "--restart-input", feedback_topic=moved) == 0
    service.send("feedback", [{"id": "late", "labels": ["crude"]}])
    with service.running(journal_topic=new, feedback_topic=moved) as status:
        status.until(lambda: status.counters.matched_feedback)
    assert (len(service.predictions()), checkpoint(tmp_path / "state").learned) == (6, 6)


def test_a_rebuild_keeps_the_group_and_its_first_model_and_outlasts_an_election(service, tmp_path, capsys, monkeypatch):
    trained(tmp_path, documents(4))
    first = tmp_path / "trained.model"
    service.send("documents", documents(5))
    with service.running(initial_model=first) as status:
        status.until(lambda: status.counters.predictions == 5)
    rebuild = "rebuild", "--new-journal-topic", service.broker.name("second")
    assert service.command(*rebuild) == 2
    assert "name it in --initial-model" in capsys.readouterr().err
    with monkeypatch.context() as patch:
        patch.delitem(service._options, "group")
        assert service.command(*rebuild, initial_model=first) == 2
        assert "name it in --group" in capsys.readouterr().err

    bounds, leaderless = type(service.cluster).bounds, cycle([True, False])

    def flaky_bounds(cluster, partitions):
        if next(leaderless):
            raise Unavailable("no leader")
        return bounds(cluster, partitions)

    monkeypatch.setattr(type(service.cluster), "bounds", flaky_bounds)
    assert service.command(*rebuild, initial_model=first) == 0
    assert "has learned 9 examples" in capsys.readouterr().out


def test_a_span_of_time_or_a_file_of_ids_is_left_out(service, tmp_path, capsys):
    hours = [int(time.time()) - 3600 * ago for ago in (4, 3, 2, 1)]
    moments = [datetime.fromtimestamp(hour, UTC).isoformat() for hour in hours]
    service.send("documents", documents(3), timestamps=[1000 * hour for hour in hours[:3]])
    service.send("feedback", [{"id": "d0", "add": ["new"]}], timestamps=[1000 * hours[3]])
    with service.running() as status:
        status.until(lambda: status.counters.matched_feedback)

    def ids(*arguments):
        return [each["id"] for each in exported(service, capsys, *arguments)]

    assert exported(service, capsys)[-1].items() >= {"id": "d0", "add": ["new"], "remove": []}.items()
    assert ids("--without-from", moments[1], "--without-until", moments[2]) == ["d0", "d2", "d0"]
    assert ids("--without-from", moments[3].removesuffix("+00:00")) == ["d0", "d1", "d2"]
    assert ids("--without-until", moments[2]) == ["d2", "d0"]
    (tmp_path / "ids.txt").write_bytes(b"\xef\xbb\xbfd0\r\n\r\nd2 \r\n")
    assert ids("--without-ids-file", tmp_path / "ids.txt") == ["d1"]


@pytest.mark.slow
def test_new_input_topics_need_a_restart_of_the_input(service, tmp_path, capsys):
    service.send("documents", documents(5))
    with service.running() as status:
        status.until(lambda: status.counters.predictions == 5)
    new, old = service.broker.name("second"), service.names["journal_topic"]
    moved = {"documents_topic": service.broker.name("moved")}
    assert service.command("rebuild", "--new-journal-topic", new, **moved) == 2
    assert "--restart-input" in capsys.readouterr().err
    assert service.command("rebuild", "--new-journal-topic", new, "--restart-input", **moved) == 0
    assert service.command("rebuild", "--new-journal-topic", new) == 2
    assert service.command("rebuild", "--new-journal-topic", old) == 2

    service.names |= moved
    service.send("documents", documents(2))
    with service.running(journal_topic=new, **moved) as status:
        status.until(lambda: status.counters.predictions == 2)
    assert checkpoint(tmp_path / "state").learned == 7


def test_a_rebuild_that_dies_leaves_the_old_journal_open_and_the_new_one_refused(service, monkeypatch):
    service.send("documents", documents(5))
    with service.running() as status:
        status.until(lambda: status.counters.predictions == 5)
    new = service.broker.name("second")
    with monkeypatch.context() as patch:
        patch.setattr(JournalTopic, "entries", lambda _: (_ for _ in ()).throw(KeyboardInterrupt))
        assert service.command("rebuild", "--new-journal-topic", new) == 130
    assert "has not finished" in service.refusal(state="new", journal_topic=new)
    with service.running() as status:
        assert status.served_model.learned == 5


@pytest.mark.slow
def test_a_rebuild_that_dies_after_the_seal_is_done_again_once_its_topic_is_deleted(service, monkeypatch, capsys):
    service.send("documents", documents(5))
    with service.running() as status:
        status.until(lambda: status.counters.predictions == 5)
    dead, new = service.broker.name("second"), service.broker.name("third")
    with monkeypatch.context() as patch:
        patch.setattr(Rewrite, "finish", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        assert service.command("rebuild", "--new-journal-topic", dead) == 130
    count = type(service.cluster).partitions
    monkeypatch.setattr(
        type(service.cluster), "partitions", lambda self, name: None if name == dead else count(self, name)
    )
    assert service.command("rebuild", "--new-journal-topic", new) == 0
    assert f"{dead}, which is gone" in capsys.readouterr().err
    assert len(exported(service, capsys, journal_topic=new)) == 5


def test_there_is_nothing_to_export_without_a_journal(service, capsys):
    assert service.command("export") == 2
    assert "there is no journal" in capsys.readouterr().err
