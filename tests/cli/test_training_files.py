"""What a model keeps of its training file."""

import json
from pathlib import Path

import pytest

from streamml.model.file import Snapshot


def tags(outcome):
    assert outcome.status == 0, outcome.err
    return [(message["id"], message["labels"]) for message in map(json.loads, outcome.out.splitlines())]


@pytest.fixture
def tickets(streamml):
    Path("old.csv").write_text("ref,subject,details,queues\n" + "1,Help,lost parcel,post\n2,Help,a refund,money\n" * 30)
    flags = "--id-field", "ref", "--text-field", "subject,details", "--label-field", "queues"
    assert streamml("train", "old.csv", "--out", "model", *flags).status == 0


@pytest.mark.parametrize(
    ("name", "content", "identifier"),
    [
        ("new.csv", "details,subject,ref\na refund,Help,r7\n", "r7"),
        ("new.jsonl", '{"ref": "r7", "subject": "Help", "details": "a refund"}\n', "r7"),
        ("new.jsonl", '{"text": "Help, a refund"}\n', 1),
        ("new.txt", "I want a refund\n", 1),
    ],
)
def test_predict_reads_the_fields_that_were_trained_on(streamml, tickets, name, content, identifier):
    Path(name).write_text(content)
    assert tags(streamml("predict", "model", name)) == [(identifier, ["money"])]


def test_the_fields_are_saved_for_the_service(tickets):
    fields = {"id_field": "ref", "text_field": ["subject", "details"], "label_field": "queues"}
    assert Snapshot.read("model").sections["usage"]["fields"] == fields


def test_another_kind_of_input_is_refused(streamml, tickets):
    Path("new.svm").write_text("1 1:0.5 2:1\n")
    complaint = "new.svm holds numbers by position, but the model learned from text"
    assert complaint in streamml("predict", "model", "new.svm").refusal()
    Path("old.txt").write_text("__label__1 a refund\n")
    assert complaint in streamml("evaluate", "old.txt", "--test", "new.svm").refusal()


def test_predict_uses_the_feature_columns_that_were_trained_on(streamml):
    Path("old.csv").write_text("text,size,labels\n" + "a thing,9,big\na thing,-9,small\n" * 50)
    streamml("train", "old.csv", "--out", "model", "--feature-columns", "size")
    Path("new.csv").write_text("Size,text\n9,a thing\n-9,a thing\n")
    assert tags(streamml("predict", "model", "new.csv")) == [(1, ["big"]), (2, ["small"])]
    Path("new.csv").write_text("weight,text\n9,a thing\n")
    assert "lacks 'size', which the model learned from" in streamml("predict", "model", "new.csv").refusal()


def test_only_a_file_sorted_by_label_is_warned_of(streamml, news):
    Path("sorted.csv").write_text("text,labels\n" + "wheat,grain\n" * 100 + "oil,crude\n" * 100)
    assert "looks sorted by label" in streamml("evaluate", "sorted.csv").err
    assert "looks sorted" not in streamml("train", "sorted.csv", "--out", "model").err
    assert "looks sorted" not in streamml("evaluate", news).err
