import random

import pytest

from streamml.errors import UserError
from streamml.readers import open_dataset
from streamml.readers.json_features import scan_block
from streamml.settings.groups import FieldSettings
from streamml.wire.documents import Parser, batch_of

OIL = '{"text": "Oil", "labels": ["a"]}'


def test_usual_names_are_found_and_shown(read):
    rows = read("a.jsonl", '{"_id": 7, "body": "fell", "Title": "Oil", "tags": "a|b"}\n{"body": "Rain"}\n')
    assert rows == [(7, "Oil\nfell", {}, ["a", "b"]), (2, "Rain", {}, None)]
    assert read.dataset.description == "JSON Lines; id: '_id'; text: 'Title', 'body'; labels: 'tags' split on '|'"


def test_a_test_file_follows_its_training_file(read):
    read("train.jsonl", OIL)
    assert read("test.jsonl", '{"title": "More", "text": "Oil", "labels": ["a"]}', like=read.dataset)[0].text == "Oil"


def test_labels_may_begin_after_the_first_rows(read):
    assert read("a.jsonl", '{"text": "Oil"}\n' * 2000 + OIL)[-1].truth == ["a"]


@pytest.mark.parametrize("content", [f"[{OIL},{OIL}]", f"[\n{OIL},\n{OIL}\n]\n", OIL.replace(", ", ",\n") * 2])
def test_arrays_and_objects_over_several_lines(read, content):
    assert read("rows", content) == [(1, "Oil", {}, ["a"]), (2, "Oil", {}, ["a"])]


@pytest.mark.parametrize(
    ("content", "settings", "complaint"),
    [
        (f"{OIL}\n\n{{oops\n", {}, "line 3: not JSON"),
        (f"[\n{OIL},\n3\n]", {}, "line 3: not a JSON object"),
        (f"[{OIL},\n{OIL}", {}, "line 2: the JSON is cut short"),
        ('{"data": [{"text": "Oil"}, {"text": "Gas"}]}', {}, "one object with many rows under 'data'"),
        ('{"text": {"0": "Oil", "1": "Gas"}}', {}, "one object with many rows under 'text'"),
        ('{"story": {"words": "Oil"}}', {}, "nothing to classify.* its fields are 'story', 'story.words'"),
        (OIL, {"text_field": ("txt",)}, r"no field 'txt' \(is it 'text'\?\)"),
        (OIL, {"label_field": "tags"}, "no field 'tags'; its fields are 'text', 'labels'"),
        ('{"text": "Oil", "codes": ["a"]}', {}, "has no labels.* its fields are 'text', 'codes'"),
    ],
)
def test_mistakes_are_named(read, content, settings, complaint):
    with pytest.raises(UserError, match=complaint):
        read("a.json", content, **settings)


def test_the_rows_before_a_bad_one_are_given_first(tmp_path):
    (tmp_path / "a.jsonl").write_text(f"{OIL}\nnull\n{OIL}\n")
    with open_dataset(tmp_path / "a.jsonl") as dataset:
        blocks = dataset.blocks()
        assert next(blocks).ids == [1]
        with pytest.raises(UserError, match="line 2"):
            next(blocks)


def test_scanned_numbers_equal_those_of_the_document_parser():
    rng = random.Random(0)
    parser = Parser(FieldSettings())
    clean = [
        b'{"id": 1, "features": {"a": -1.5e-3, "b": 0, "\xc3\xa9": 10}, "labels": ["x"]}',
        b'{"text": "Oil", "features": [0.1, 20, 0.12345678901234567]}',
        b'{"more": {"features": [1]}, "features": [2]}',
        b'{"text": "Oil", "features": {}}',
    ]
    scraps = [*(bytes([byte]) for byte in b'"\\,:{}[] \n\x0c01.e+-ab\0\xff'), b"", b"null", b"1e999", b', "a": 2']
    scanned = 0
    for _ in range(20_000):
        record = bytearray(original := rng.choice(clean))
        for _ in range(rng.randint(0, 2)):
            place = rng.randrange(len(record))
            record[place : place + rng.randint(0, 2)] = rng.choice(scraps)
        records = [bytes(record), original, clean[-1]]
        if block := scan_block(parser, "features", records):
            scanned += 1
            expected = batch_of([parser.document(record) for record in records])
            assert (block.batch.texts, block.batch.truths) == (expected.texts, expected.truths)
            assert list(map(block.batch.numbers.row, range(3))) == list(map(expected.numbers.row, range(3)))
    assert scanned > 3000


def test_a_number_is_a_label_only_where_no_row_has_a_list(read):
    assert read("a.jsonl", '{"text": "Oil", "label": 2}\n')[0].truth == ["2"]
    with pytest.raises(UserError, match="line 2: labels must be a list"):
        read("a.jsonl", '{"text": "Oil", "labels": ["a"]}\n{"text": "Gas", "labels": 2}\n')
