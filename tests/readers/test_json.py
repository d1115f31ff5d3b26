import pytest

from streamml.errors import UserError
from streamml.readers import open_dataset

OIL = '{"text": "Oil", "labels": ["a"]}'


def test_usual_names_are_found_and_shown(read):
    rows = read("a.jsonl", '{"_id": 7, "body": "fell", "Title": "Oil", "tags": "a|b"}\n{"body": "Rain"}\n')
    assert rows == [(7, "Oil\nfell", {}, ["a", "b"]), (2, "Rain", {}, None)]
    assert (
        read.dataset.description == "JSON Lines; id: '_id'; text: 'Title', 'body'; labels: 'tags'; labels split on '|'"
    )


def test_a_test_file_follows_its_training_file(read):
    read("train.jsonl", OIL)
    assert read("test.jsonl", '{"title": "More", "text": "Oil", "labels": ["a"]}', like=read.dataset)[0].text == "Oil"


def test_an_export_is_read_under_the_settings_of_its_group(read):
    line = (
        '{"id": "a1", "text": "Oil", "features": {"plan=pro": 1.0}, "labels": ["a"], "time": "2026-03-01T09:00",'
        ' "source": {"topic": "documents", "partition": 0, "offset": 7}}'
    )
    fields = {"id_field": "key", "text_field": ("title", "body"), "label_field": "tags", "category_field": ("plan",)}
    assert read("export.jsonl", line, envelope="debezium", **fields) == [("a1", "Oil", {"plan=pro": 1}, ["a"])]
    assert read.dataset.usage.categories == ["plan"]


@pytest.mark.parametrize("fields", [{"text_field": ("text", "labels")}, {"category_field": ("labels",)}])
def test_a_row_is_never_tagged_by_its_own_labels(read, fields):
    with pytest.raises(UserError, match="has no labels"):
        read("a.jsonl", OIL, **fields)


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
        ('{"data": [{"text": "Oil", "labels": []}, {"text": 3}]}', {}, "line 1: text must be a string, in row 2"),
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


def test_a_number_is_a_label(read):
    assert read("a.jsonl", '{"text": "Oil", "label": 2}\n')[0].truth == ["2"]


def test_half_an_emoji_and_a_blank_cell_of_pandas_do_no_harm(read):
    content = r'{"title": NaN, "text": "a \ud83d \ud83d\ude00 \\ud83d", "labels": ["b"]}'
    assert read("a.jsonl", content, text_field=("title", "text"))[0].text == "a \ufffd \U0001f600 \\ud83d"


def test_records_without_text_are_read_as_a_table_is(read):
    content = '{"size": 0.5, "colour": "red", "labels": ["a"]}\n{"size": 2, "colour": null, "labels": []}'
    assert read("a.jsonl", content) == read("a.csv", "size,colour,labels\n0.5,red,a\n2,,[]\n")
