import json
from random import Random

import pytest
from sklearn.metrics import f1_score
from sklearn.preprocessing import MultiLabelBinarizer

from consumers.join.matching import Outcome
from consumers.journal.format import Match
from consumers.monitoring.file import StoredMonitor
from consumers.monitoring.monitor import Monitor
from consumers.settings import LeaveOutSettings
from consumers.topics.document_columns import DocumentColumns
from streamml.data.batch import Partial
from streamml.evaluation import Accuracy
from streamml.evaluation.saved import SavedAccuracy
from streamml.model.file import Snapshot
from streamml.model.labels import LabelRules
from tests.service.stored.test_format_1 import STORED

NO_RULES = LabelRules({}, None)
START = 1_772_355_600_000  # row n comes n seconds later
LABELS = [f"label{number}" for number in range(60)]


def usual_sets(count, seed=0):
    random, weights = Random(seed), [1 / rank for rank in range(1, len(LABELS) + 1)]
    return [sorted(set(random.choices(LABELS, weights, k=random.randint(1, 3)))) for _ in range(count)]


def rows_of(truths, numbers):
    times = [START + 1000 * number for number in numbers]
    return DocumentColumns(
        list(map(str, numbers)), list(numbers), times, [""] * len(times), [None] * len(times), truths
    )


def tag(monitor, served, truths=None, first=0, at_once=70, rules=NO_RULES):
    truths = truths or [None] * len(served)
    for start in range(0, len(served), at_once):
        part = slice(start, start + at_once)
        rows = rows_of(truths[part], range(first, first + len(served))[part])
        monitor.note_tagged(0, rows, served[part], 0, rules)
        monitor.note_learned(rows, rows.offsets[-1] + 1, rules)
    return monitor.report()


def outcome(document, served, truth, review=None, first=True, offset=None):
    match = Match(START + 1000 * document, 0, document if offset is None else offset, document, truth)
    return Outcome(json.dumps({"labels": served, "review": review}).encode(), truth, match.timestamp, first, 0, match)


def row_at(moment):
    """By the settings of `rebuild`."""
    return (LeaveOutSettings(without_from=moment).without_from.timestamp() * 1000 - START) / 1000


def test_the_headline_is_the_audit_and_not_what_reviewers_or_the_model_chose():
    truths, random, monitor = usual_sets(6000), Random(1), Monitor(auditing=True)
    served = [truth if random.random() < 0.8 else ["label0"] for truth in truths]
    for row, (tags, truth) in enumerate(zip(served, truths, strict=True)):
        review = {0: "audit", 1: "unsure"}.get(row % 10)
        if review or tags != truth:
            monitor.note_feedback([outcome(row, tags, truth, review)], NO_RULES)
    report, binary = monitor.report(), MultiLabelBinarizer(classes=LABELS).fit_transform
    assert report["source"] == "audit" and report["audit"]["answered"] == 600
    assert report["rolling"]["micro_f1"] == pytest.approx(
        f1_score(binary(truths[::10]), binary(served[::10]), average="micro")
    )
    low, high = report["rolling"]["interval"]
    assert low < f1_score(binary(truths), binary(served), average="micro") < high < low + 0.07
    chosen = report["samples"]["feedback"]
    assert chosen["rolling"]["micro_f1"] < 0.4 and "reviewers chose" in chosen["title"]
    assert chosen["cumulative"]["documents"] == sum(served[row] != truths[row] for row in range(6000) if row % 10 > 1)


@pytest.mark.parametrize("apart", [False, True])
def test_corrections_made_one_at_a_time_score_as_the_final_set_would(apart):
    steps = [Partial(["c"], []), Partial(["c"], ["a"]), Partial(["c", "d"], ["a"])]
    stepwise, at_once = Monitor(), Monitor()
    for number, truth in enumerate(steps):
        stepwise.note_feedback([outcome(0, ["a", "b"], truth, first=not number, offset=number)], NO_RULES)
        if apart:
            stepwise.report()
    at_once.note_feedback([outcome(0, ["a", "b"], ["b", "c", "d"])], NO_RULES)
    for key in ("source", "cumulative", "rolling", "per_label"):
        assert stepwise.report()[key] == at_once.report()[key]
    assert stepwise.report()["rolling"]["micro_f1"] == 0.4


def test_an_audited_document_joins_the_audit_only_with_a_whole_set():
    monitor = Monitor(auditing=True)
    monitor.note_feedback([outcome(0, ["a"], Partial(["b"], []), "audit")], NO_RULES)
    assert monitor.report()["audit"]["answered"] == 0
    monitor.note_feedback([outcome(0, ["a"], ["a", "b"], "audit", offset=1)], NO_RULES)
    assert monitor.report()["audit"]["answered"] == 1


def test_a_backfill_of_labelled_documents_does_not_stay_the_headline():
    monitor = Monitor()
    assert tag(monitor, usual_sets(300), usual_sets(300))["source"] == "labelled"
    monitor.note_feedback([outcome(row, ["a"], ["b"]) for row in range(300)], NO_RULES)
    assert monitor.report()["source"] == "feedback"


def test_a_fall_in_accuracy_is_logged_with_its_time_and_a_rise_is_not(caplog):
    truths, random = usual_sets(8000), Random(0)
    chances = [chance for chance in (0.3, 0.9, 0.9, 0.5) for _ in range(2000)]
    served = [
        truth if random.random() < chance else usual_sets(1, random.random())[0]
        for truth, chance in zip(truths, chances, strict=True)
    ]
    report = tag(Monitor(), served, truths)
    [alert], [noticed] = report["alerts"], report["drifts"]
    assert 5900 < row_at(alert["began"]) <= 6010 < noticed < 6200
    assert f"--without-from {alert['began']}" in caplog.text


SPELLS = {
    "one wrong label": (500, lambda truth: ["label30"], "have the label 'label30'"),
    "the commonest label": (500, lambda truth: ["label0"], "have the label 'label0'"),
    "a stray label besides": (500, lambda truth: [*truth, "test"], "have the label 'test'"),
    "upper case": (2000, lambda truth: [label.upper() for label in truth], "LABEL"),
    "empty sets": (200, lambda truth: [], "are empty"),
}


@pytest.mark.parametrize(("length", "spoil", "words"), SPELLS.values(), ids=SPELLS)
def test_a_spell_of_wrong_labels_is_named_while_it_lasts_though_the_model_agrees_with_it(length, spoil, words):
    sets, monitor, end = usual_sets(4037 + length), Monitor(), 2037 + length
    sets[2037:end] = map(spoil, sets[2037:end])
    during = min(end, 2400)
    [alert] = [each for each in tag(monitor, sets[:during], sets[:during])["alerts"] if each["kind"] == "labels"]
    assert alert["active"] and words in alert["message"] and 2032 <= row_at(alert["began"]) <= 2037
    [alert] = [
        each for each in tag(monitor, sets[during:], sets[during:], during)["alerts"] if each["kind"] == "labels"
    ]
    assert not alert["active"] and end - 1 < row_at(alert["ended"]) < end + 10
    assert alert["message"].endswith(f"--without-from {alert['began']} --without-until {alert['ended']}")


def test_the_right_labels_that_follow_a_spell_are_not_blamed():
    truths = usual_sets(2000)
    truths[1000:1500] = [["oops"]] * 500
    served = truths[:1500] + [["oops"]] * 100 + truths[1600:]
    fall, spell = tag(Monitor(), served, truths)["alerts"]
    assert (fall["kind"], fall["active"], spell["kind"]) == ("accuracy", False, "labels")
    assert spell["began"] in fall["message"] and "--without-from" not in fall["message"]


def test_a_label_that_a_rebuild_renamed_is_no_change():
    monitor, rules = Monitor(), LabelRules({label: f"new {label}" for label in LABELS[1:]} | {"label0": None}, None)
    tag(monitor, usual_sets(2030), usual_sets(2030))
    monitor.rename(rules)
    truths = [labels for labels in usual_sets(2000, 1) if labels != ["label0"]]
    assert tag(monitor, list(map(rules.apply, truths)), truths, 2030, rules=rules)["alerts"] == []


def test_a_spell_begins_when_it_did_in_the_partition_that_had_it_first():
    monitor, learned = Monitor(), 1000
    tag(monitor, usual_sets(1000), usual_sets(1000))
    for first in (1002, 1001, 1000):
        learned += 200
        monitor.note_learned(rows_of([["label30"]] * 200, range(first, 1600, 3)), learned, NO_RULES)
    [alert] = monitor.report()["alerts"]
    assert row_at(alert["began"]) == 1000


def test_a_lasting_change_becomes_the_usual_and_a_steady_stream_raises_nothing():
    monitor, before = Monitor(), usual_sets(20_000)
    assert tag(monitor, before, before)["alerts"] == []
    after = [[label.upper() for label in labels] for labels in usual_sets(30_000)]
    alerts = tag(monitor, after, after, len(before))["alerts"]
    assert [(each["kind"], each["active"], each["ended"]) for each in alerts] == [
        ("predictions", False, None),
        ("labels", False, None),
    ]


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (lambda tags: tags[1:], "are empty"),
        (lambda tags: sorted({*tags, *Random(str(tags)).sample(LABELS, 2)}), "labels each"),
        (lambda tags: [f"label{59 - int(label[5:])}" for label in tags], "have the label 'label59'"),
    ],
)
def test_predictions_that_jump_raise_an_alert_without_any_label(change, words):
    changed = list(map(change, usual_sets(1000, 1)))
    report = tag(Monitor(), usual_sets(3000) + changed)
    [alert] = report["alerts"]
    assert alert["kind"] == "predictions" and words in alert["message"] and abs(row_at(alert["began"]) - 3000) < 50
    assert report["served"]["tags_per_document"] == sum(map(len, changed[500:])) / 500
    assert report["served"]["empty_share"] == changed[500:].count([]) / 500


def test_sets_that_the_rules_empty_are_counted():
    truths = [["Earn"], [], ["earn", "Earn"], Partial(["Earn"], []), None] * 10
    assert tag(Monitor(), [[]] * 50, truths, rules=LabelRules({}, ["earn"]))["emptied_sets"] == 10


def test_what_was_shown_is_on_disk_and_work_done_again_counts_once(tmp_path):
    served, truths = usual_sets(1500), usual_sets(1500, 1)
    feedback = [outcome(row, ["a"], ["a", "b"]) for row in range(40)]
    whole, crashed = Monitor(), StoredMonitor(tmp_path)
    crashed.note_feedback(feedback[:30], NO_RULES)
    shown = tag(crashed, served[:1000], truths[:1000])
    restarted = StoredMonitor(tmp_path)  # while the first is not closed
    assert restarted.report() == shown
    assert (tmp_path / "figures.json").stat().st_mode & 0o077 == 0
    for monitor, row in ((whole, 0), (restarted, 333)):
        monitor.note_feedback(feedback, NO_RULES)
        tag(monitor, served[row:], truths[row:], row)
    for part in ("whole_sets", "replays"):
        assert json.loads(restarted.as_json())[part] == json.loads(whole.as_json())[part]
    for name, sample in whole.report()["samples"].items():
        assert restarted.report()["samples"][name]["cumulative"] == sample["cumulative"]
    crashed.close()
    restarted.close()


@pytest.mark.parametrize("content", [b"{", b"[]", b'{"format": 1, "emptied": "3"}', b'{"format": 2}'])
def test_a_damaged_file_gives_way_to_the_checkpoint(tmp_path, caplog, content):
    before = Monitor()
    tag(before, usual_sets(50), usual_sets(50, 1))
    (tmp_path / "figures.json").write_bytes(content)
    monitor = StoredMonitor(tmp_path)
    monitor.rewind(before.for_checkpoint())
    assert monitor.report()["samples"] == before.report()["samples"]
    assert "figures.json cannot be read" in caplog.text
    monitor.close()


def test_endless_labels_do_not_swell_the_report():
    labels = tag(Monitor(), [[]] * 3, [[f"stray{number}" for number in range(20_000)], ["real"], ["real"]])["per_label"]
    assert len(labels) == 10_000 and labels[0]["label"] == "real"


def test_the_history_in_a_checkpoint_of_the_first_release_goes_on():
    checkpoint, monitor = Snapshot.read(STORED / "state" / "checkpoint.model"), Monitor()
    stored = Accuracy.from_dict(checkpoint.sections["live_accuracy"]["accuracy"])
    monitor.rewind(checkpoint.get(SavedAccuracy))
    assert monitor.report()["history"] == stored.history() and stored.documents == 8
    monitor.note_feedback([outcome(0, ["a"], ["a"])], NO_RULES)
    assert monitor.report()["cumulative"]["documents"] == stored.documents + 1
