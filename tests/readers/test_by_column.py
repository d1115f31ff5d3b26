"""Records that are read many at once give what they give one by one."""

import json
import random
from unittest.mock import patch

import pyarrow
import pytest

from streamml.errors import UserError
from streamml.readers.records import RecordReader
from tests.readers.test_binary import as_parquet

ODD = [None, "", " ", "x", "0.5", 0, 1, -2.5, True, 1e308, float("nan"), float("inf"), [], ["a", "a"], [" b"], [1, 0]]
ODD += [{}, {"a": None}, {"a": "1"}, {"a": {"b": 1}}, {'q"\\,:}': 1e-300, "é": 2}, [{"name": "a"}], "a" * 5000]
SHAPES = {
    "text": ({"id": "a1", "text": "Oil", "labels": ["a", "b"], "add": None}, {}),
    "two texts": ({"id": 7, "title": "Oil", "body": "fell", "tags": "a;b"}, {}),
    "nested": ({"story": {"text": "Oil", "tags": ["a"]}}, {"text_field": ("story.text",), "label_field": "story.tags"}),
    "named numbers": ({"features": {"x": 0.5, "y z": -3}, "text": "", "labels": ["a"]}, {}),
    "listed numbers": ({"features": [0.5, 0.0, 3.0], "labels": ["a"]}, {}),
    "flags": ({"text": "Oil", "a": 1, "b": 0}, {"label_columns": ("a", "b")}),
    "table": ({"x": 0.5, "n": 7, "plan": "pro", "labels": ["a"]}, {"category_field": ("plan",)}),
    "a number called id": ({"id": 3, "uid": "u", "add": 2, "labels": ["a"]}, {"feature_columns": ("id", "add")}),
    "embedding": ({"vector": [0.5, 1.0], "labels": ["a"]}, {"embedding_field": "vector"}),
}


def written(records, kind):
    if kind == "parquet":
        return as_parquet(pyarrow.Table.from_pylist(records))
    return json.dumps(records, indent=1) if kind == "json" else "\n".join(map(json.dumps, records))


def outcome(read, content, settings):
    try:
        rows = read("rows", content, skip_bad_rows=True, **settings)
    except UserError as error:
        return str(error)
    return [
        row._replace(truth=list(dict.fromkeys(row.truth)) if type(row.truth) is list else row.truth) for row in rows
    ]


@pytest.mark.parametrize("kind", ["jsonl", "json", "parquet"])
@pytest.mark.parametrize("shape", SHAPES)
def test_at_once_equals_one_by_one(read, shape, kind):
    (usual, settings), rng = SHAPES[shape], random.Random(0)
    for field, value in [(field, value) for field in usual for value in rng.sample(ODD, 12)]:
        try:
            content = written([usual, usual, usual | {field: value}], kind)
        except (pyarrow.ArrowException, TypeError):  # a column of Parquet has one type
            continue
        with patch.object(RecordReader, "at_once", return_value=[]):
            expected = outcome(read, content, settings)
        assert outcome(read, content, settings) == expected


@pytest.mark.parametrize("kind", ["jsonl", "json", "parquet"])
@pytest.mark.parametrize("shape", sorted(SHAPES.keys() - {"a number called id"}))
def test_usual_records_are_read_at_once(read, shape, kind):
    usual, settings = SHAPES[shape]
    with patch("streamml.readers.reader.batch_of", side_effect=AssertionError):
        assert len(read("rows", written([usual] * 3, kind), **settings)) == 3


def test_a_repeated_name_has_its_last_number(read):
    assert read("a.jsonl", '{"features": {"x": 1, "x": 2}, "labels": ["a"]}')[0].features == {"x": 2}
