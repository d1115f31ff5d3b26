"""What a group stored with the first release must open whole in every later one.

The files in `format-1/` were written by that release from generated text, and are never to be made again. A group
began from `initial.model` (20 examples), learned 18 more, and was rebuilt from `journal` into `journal-2` without the
document `erased`. It then learned 10 more. The documents `w0` and `w2` wait for labels, and the feedback `early` waits
for its document.
"""

import json
import shutil
from base64 import b64decode
from pathlib import Path

import pytest

from tests.service.brokers import only_embedded, send
from tests.service.worker.corpus import checkpoint

pytestmark = only_embedded  # a broker of each test's own, since a journal names its group and its input topics

STORED = Path(__file__).parent / "format-1"
INITIAL = {"initial_model": STORED / "initial.model"}
LEARNED = 47


def lines(text):
    return list(map(json.loads, text.splitlines()))


RECORDS, EXAMPLES = (lines((STORED / name).read_text()) for name in ("topics.jsonl", "export.jsonl"))
LATER = max(record["timestamp"] for record in RECORDS) + 1000


@pytest.fixture
def group(service):
    service.names.update(
        group="group", documents_topic="documents", feedback_topic="feedback", journal_topic="journal-2"
    )
    service._options.update(service.names)
    for topic, count in {"documents": 2, "feedback": 1, "journal": 2, "journal-2": 2}.items():
        service.cluster.create(topic, count, {"retention.ms": "-1"})
        for number in range(count):
            records = [each for each in RECORDS if (each["topic"], each["partition"]) == (topic, number)]
            values = [b64decode(each["base64"]) for each in records]
            send(service.cluster, topic, values, number, timestamps=[each["timestamp"] for each in records])
    return service


def exported(group, capsys, **changes):
    capsys.readouterr()
    assert group.command("export", **changes) == 0
    return sorted(lines(capsys.readouterr().out), key=lambda each: each["source"]["partition"])


@pytest.mark.parametrize("state", ["state", "state-before-rebuild", None])
def test_a_worker_resumes_and_later_feedback_joins_the_waiting_documents(group, tmp_path, capsys, state):
    if state:
        shutil.copytree(STORED / state, tmp_path / "state")
    feedback = [
        {"id": "w0", "add": ["grain"]},  # a repeat
        {"id": "erased", "labels": ["trade"]},
        {"id": "w2", "labels": ["trade"]},
    ]
    group.send("feedback", feedback, timestamps=[LATER] * 3)
    group.send("documents", [{"id": "early", "text": "tariff"}], timestamps=[LATER])
    with group.running(**INITIAL) as status:
        status.until(lambda: status.counters.matched_feedback == 4)
    assert [each["id"] for each in group.predictions()] == ["early"]
    assert status.counters.unscored_feedback == (0 if state == "state" else 1)  # the served prediction was kept
    model = checkpoint(tmp_path / "state")
    assert (model.learned, sorted(model.labels)) == (LEARNED + 2, ["crude", "grain", "markets", "trade"])
    assert sorted(each["id"] for each in exported(group, capsys) if each not in EXAMPLES) == ["early", "w2"]


def test_the_export_is_as_it_was(group, capsys):
    assert exported(group, capsys) == sorted(EXAMPLES, key=lambda each: each["source"]["partition"])


def test_a_rebuild_keeps_every_example(group, capsys):
    before = exported(group, capsys)
    assert group.command("rebuild", "--new-journal-topic=journal-3", **INITIAL) == 0
    assert f"has learned {LEARNED} examples" in capsys.readouterr().out
    assert exported(group, capsys, journal_topic="journal-3") == before


def test_the_sealed_journal_leads_to_its_successor(group):
    with group.running(journal_topic="journal", **INITIAL) as status:
        assert status.served_model.learned == LEARNED
