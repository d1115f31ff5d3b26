import json
import time
from contextlib import closing
from datetime import UTC, datetime
from itertools import cycle

import pytest

from consumers.commands.export import _follow
from consumers.errors import Halt
from consumers.journal.rewrite import Rewrite
from consumers.journal.topic import JournalTopic
from consumers.kafka.port import Partition, Unavailable
from consumers.topics.document_columns import DocumentColumns
from tests.service.worker.corpus import checkpoint, documents, trained


def exported(service, capsys, *arguments, **changes):
    capsys.readouterr()
    assert service.command("export", *arguments, **changes) == 0
    return list(map(json.loads, capsys.readouterr().out.splitlines()))


@pytest.fixture
def no_workers(monkeypatch):
    monkeypatch.setattr("consumers.journal.rewrite._QUIET_NOTICES", 0)


def test_a_running_worker_follows_a_rebuild_with_a_label_map(service, tmp_path, capsys):
    rows, new = documents(60), service.broker.name("second")
    waiting = {"id": "late", "text": "oil opec"}
    service.send("documents", [*rows, waiting])
    flags = ["--label-map=crude=oil", "--label-map=trade="]
    with service.running() as status:
        status.until(lambda: len(status.partitions) and status.counters.predictions == 61)
        status.until(lambda: len(exported(service, capsys)) == 60)
        assert service.command("rebuild", "--new-journal-topic", new, "--without-ids=d3", *flags) == 0
        said = capsys.readouterr().out
        service.send("feedback", [{"id": "late", "labels": ["crude", "trade"]}, {"id": "d3", "labels": ["erased"]}])
        service.send("documents", [{"id": "after", "text": "oil opec"}])
        status.until(lambda: status.counters.matched_feedback == 2 and status.counters.predictions == 62)
        assert status.counters.unscored_feedback == 0  # the served predictions were kept
    *before, after = service.predictions()
    assert len(before) == 61 and {each["model"] for each in before} == {before[0]["model"]} != {after["model"]}
    assert after["labels"] == ["oil"]
    for part in "Copied 59 examples", 'label_map: {} -> {"crude": "oil", "trade": null}', f"model {after['model']}":
        assert part in said

    assert "label_map" in service.refusal(journal_topic=new, label_map={"crude": "fuel"})
    kept = [*rows[:3], *rows[4:], waiting | {"labels": ["crude", "trade"]}]
    model = checkpoint(tmp_path / "state")
    assert sorted(model.labels) == ["grain", "oil"]
    assert model.fingerprint() == trained(tmp_path, kept, *flags).fingerprint()

    examples = exported(service, capsys)
    assert [{key: each[key] for key in ("id", "text", "labels")} for each in examples] == kept
    assert trained(tmp_path, examples, *flags).fingerprint() == model.fingerprint()


def test_an_erased_document_stays_out_and_the_settings_stay(service, no_workers, tmp_path, capsys):
    rows, retired = documents(3), {"label_map": {"trade": None}}
    second, third = service.broker.name("second"), service.broker.name("third")
    service.send("documents", rows)
    with service.running(**retired) as status:
        status.until(lambda: status.counters.predictions == 3)
    assert service.command("rebuild", "--new-journal-topic", second, "--without-ids=d1") == 0
    assert service.command("rebuild", "--new-journal-topic", third) == 0

    service.send("feedback", [{"id": name, "labels": ["new", "trade"]} for name in ("d1", "d1", "d2")])
    with service.running() as status:
        status.until(lambda: status.counters.matched_feedback == 3)
    assert [each["id"] for each in exported(service, capsys, journal_topic=third)] == ["d0", "d2", "d2"]
    assert "trade" not in checkpoint(tmp_path / "state").labels
    assert [path.stat().st_mode & 0o777 for path in (tmp_path / "state").glob("[cj]*")] == [0o600] * 2


def test_a_new_feedback_topic_does_not_make_the_documents_new(service, no_workers, tmp_path):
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


def test_a_rebuild_keeps_every_setting_and_outlasts_an_election(service, no_workers, tmp_path, capsys, monkeypatch):
    trained(tmp_path, documents(4), "--seed=3")
    first, moved = tmp_path / "trained.model", tmp_path / "moved.model"
    service.send("documents", documents(5))
    with service.running(initial_model=first) as status:
        status.until(lambda: status.counters.predictions == 5)
    assert service.command("rebuild", "--seed=4") == 2
    assert "was trained with other settings: its seed is 3, not 4" in capsys.readouterr().err
    first.rename(moved)
    assert service.command("rebuild") == 2
    assert "name it in --initial-model" in capsys.readouterr().err
    with monkeypatch.context() as patch:
        for name in "group", "documents_topic", "feedback_topic":
            patch.delitem(service._options, name)
        assert service.command("rebuild", initial_model=moved) == 0
        assert capsys.readouterr().out.startswith("No setting changes.")

    bounds, leaderless = type(service.cluster).bounds, cycle([True, *[False] * 5])

    def flaky_bounds(cluster, partitions):
        if next(leaderless):
            raise Unavailable("no leader")
        return bounds(cluster, partitions)

    monkeypatch.setattr(type(service.cluster), "bounds", flaky_bounds)
    assert service.command("rebuild") == 0
    assert (
        f"to {service.names['group']}-journal-3, " in (said := capsys.readouterr().out) and "learned 9 examples" in said
    )
    assert service.command("rebuild", "--reset=initial-model") == 0
    assert "-> unset" in (said := capsys.readouterr().out) and "seed" not in said and "learned 5 examples" in said


def test_a_label_map_applies_to_the_initial_model_too(service, tmp_path, capsys):
    trained(tmp_path, documents(200))
    with service.running(initial_model=tmp_path / "trained.model") as status:
        assert service.command("rebuild", "--label-map=crude=oil", "--label-map=trade=grain") == 0
        assert "learned 200 examples and 2 labels" in capsys.readouterr().out
        service.send("documents", [{"text": "oil barrel opec"}, {"text": "tariff export deficit"}])
        status.until(lambda: status.counters.predictions == 2)
    assert [each["labels"] for each in service.predictions()] == [["oil"], ["grain"]]
    assert sorted(checkpoint(tmp_path / "state").labels) == ["grain", "oil"]


def test_training_on_the_export_gives_the_groups_model(service, tmp_path, capsys):
    service.send("documents", [*documents(30), {"id": "a", "text": "oil"}, {"id": "b", "features": {"x": 2.5}}])
    corrections = [{"id": "a", "add": ["crude"]}, {"id": "a", "remove": ["trade"]}, {"id": "d1", "add": ["new"]}]
    service.send("feedback", [*corrections, {"id": "b", "labels": []}])
    with service.running() as status:
        status.until(lambda: status.counters.matched_feedback == 4)
    examples = exported(service, capsys)
    assert [each["remove"] for each in examples if each.get("add") == ["crude"]] == [[], ["trade"]]
    assert trained(tmp_path, examples).fingerprint() == checkpoint(tmp_path / "state").fingerprint()


def test_a_new_worker_finds_the_journal_and_takes_its_settings(service, no_workers, tmp_path, monkeypatch):
    service.send("documents", documents(20))
    with service.running(seed=1, label_map={"crude": "oil"}) as status:
        status.until(lambda: status.counters.predictions == 20)
    assert service.command("rebuild", "--seed=2", "--label-map=grain=food") == 0
    with service.running(state="stale", seed=1) as status:  # as its old configuration says
        status.until(lambda: service.names["group"] in "".join(notes(service)) and status.partitions)
    model = checkpoint(tmp_path / "stale")
    assert (model.recipe.seed, model.learned, sorted(model.labels)) == (2, 20, ["food", "oil", "trade"])

    count, deleted = type(service.cluster).partitions, service.names["journal_topic"]
    monkeypatch.setattr(
        type(service.cluster), "partitions", lambda self, name: None if name == deleted else count(self, name)
    )
    with service.running(state="new"):
        pass
    assert checkpoint(tmp_path / "new").fingerprint() == model.fingerprint()


def notes(service):
    return service.cluster.committed_notes(service.names["group"], [Partition(service.names["documents_topic"], 0)])


def test_a_worker_that_cannot_follow_stops_the_rebuild_and_goes_on(service, capsys, monkeypatch):
    def missing(manifest, given):
        raise Halt("its file is missing")

    with service.running() as status:
        monkeypatch.setattr("consumers.commands.serve.first_model", missing)
        assert service.command("rebuild", "--seed=1") == 2
        assert "a running worker cannot follow this rebuild: its file is missing" in capsys.readouterr().err
        service.send("documents", documents(5))
        status.until(lambda: len(exported(service, capsys)) == 5)


def test_a_dry_run_tells_the_change_and_writes_nothing(service, capsys):
    service.send("documents", documents(300))
    with service.running() as status:
        status.until(lambda: status.counters.predictions == 300)
    journal = set(service.records("journal"))
    capsys.readouterr()
    assert service.command("rebuild", "--dry-run", "--label-map=crude=oil", "--without-ids=d1") == 0
    said = capsys.readouterr().out
    for part in '-> {"crude": "oil"}', "299 would be copied, and 1 left", "gone: crude", "new: oil", "within the noise":
        assert part in said
    assert service.command("rebuild", "--dry-run", "--ranker=rdt", "--decision=zero") == 0
    assert "on 300 examples" in (said := capsys.readouterr().out) and ", worse" in said
    assert set(service.records("journal")) == journal
    assert not service.cluster.partitions(f"{service.names['group']}-journal-2")


def test_an_export_follows_the_group_through_a_rebuild(service, no_workers):
    rows = documents(6)
    with service.running() as status, closing(JournalTopic(service.cluster, service.names["journal_topic"])) as journal:
        entries = (entry for _, entry in _follow(journal) if entry.blocks)
        for first in 0, 2, 4:
            service.send("documents", rows[first : first + 2])
            status.until(lambda first=first: status.counters.predictions >= first + 2)
            assert list(DocumentColumns.unpack(next(entries).blocks).ids) == [f"d{first}", f"d{first + 1}"]
            assert first == 4 or service.command("rebuild") == 0
        entries.close()


def test_a_span_of_time_or_a_file_of_ids_is_left_out(service, tmp_path, capsys):
    hours = [int(time.time()) - 3600 * ago for ago in (4, 3, 2, 1)]
    moments = [datetime.fromtimestamp(hour, UTC).isoformat() for hour in hours]
    service.send("documents", documents(3), timestamps=[1000 * hour for hour in hours[:3]])
    service.send("feedback", [{"id": "d0", "add": ["new"]}], timestamps=[1000 * hours[3]])
    with service.running() as status:
        status.until(lambda: status.counters.matched_feedback)

    def ids(*arguments):
        return [each["id"] for each in exported(service, capsys, *arguments)]

    assert exported(service, capsys)[-1]["labels"] == sorted([*documents(1)[0]["labels"], "new"])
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
    assert service.command("rebuild", "--new-journal-topic", new, **moved) == 2
    assert service.command("rebuild", "--new-journal-topic", old, **moved) == 2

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
def test_a_rebuild_that_dies_after_the_seal_is_done_again_once_its_topic_is_deleted(
    service, no_workers, monkeypatch, capsys
):
    service.send("documents", documents(5))
    with service.running() as status:
        status.until(lambda: status.counters.predictions == 5)
    dead, new = service.broker.name("second"), service.broker.name("third")
    with monkeypatch.context() as patch:
        patch.setattr(Rewrite, "_finish", lambda *_: (_ for _ in ()).throw(KeyboardInterrupt))
        assert service.command("rebuild", "--new-journal-topic", dead) == 130
    assert "Run the same command again" in capsys.readouterr().err
    assert service.command("rebuild", "--new-journal-topic", dead) == 2
    assert "delete that topic and run it again" in capsys.readouterr().err
    count = type(service.cluster).partitions
    monkeypatch.setattr(
        type(service.cluster), "partitions", lambda self, name: None if name == dead else count(self, name)
    )
    assert service.command("rebuild", "--new-journal-topic", new) == 0
    assert f"{dead}, which is gone" in capsys.readouterr().err
    assert len(exported(service, capsys, journal_topic=new)) == 5


def test_of_two_rebuilds_at_once_the_slower_stops_before_it_seals(service, no_workers, monkeypatch, capsys):
    service.send("documents", documents(5))
    with service.running() as status:
        status.until(lambda: status.counters.predictions == 5)
    run = Rewrite.run

    def overtaken(*arguments, **options):
        monkeypatch.setattr(Rewrite, "run", run)
        assert service.command("rebuild", "--without-ids=d1") == 0
        run(*arguments, **options)

    monkeypatch.setattr(Rewrite, "run", overtaken)
    assert service.command("rebuild", "--without-ids=d2") == 2
    assert "another rebuild has moved the group" in capsys.readouterr().err
    assert [each["id"] for each in exported(service, capsys)] == ["d0", "d2", "d3", "d4"]


def test_there_is_nothing_to_export_without_a_journal(service, capsys):
    assert service.command("export") == 2
    assert "there is no journal" in capsys.readouterr().err
