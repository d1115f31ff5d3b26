"""LIBSVM and fastText."""

import pytest

from streamml.errors import UserError


def test_libsvm(read):
    rows = read("rows", "# made by hand\n1, 2 qid:4 7:1e-2 3:1 # why\n 0:2\n+1.0\n\n3:4\t5:nan\n")
    assert [row[2:] for row in rows] == [
        ({"7": 0.01, "3": 1}, ["1", "2"]),
        ({"0": 2}, []),
        ({}, ["1"]),
        ({"3": 4}, []),
    ]


def test_the_extreme_classification_header(read, caplog):
    assert read("train.txt", "2 5 3\n0,2 4:1\n") == [(1, "", {"4": 1}, ["0", "2"])]
    assert read.dataset.declared_labels == ["0", "1", "2"]
    assert "has 1 rows, but its header declares 2" in caplog.text


def test_libsvm_without_labels_teaches_nothing(read):
    assert read("rows", "1:2 3:4\n", labelled=False) == [(1, "", {"1": 2, "3": 4}, None)]


def test_fasttext_labels_may_stand_anywhere(read):
    rows = read("rows", "Oil __label__a fell __label__b\n__label__a\t__label__a x__label__y\nNone here\n")
    assert [(row.text, row.truth) for row in rows] == [
        ("Oil fell", ["a", "b"]),
        ("x__label__y", ["a"]),
        ("None here", None),
    ]


@pytest.mark.parametrize(
    "line", ["Oil fell, then rose", "Meet at 10:30", "[urgent] call back", "50% off", "% of sales"]
)
def test_plain_lines_of_text(read, line):
    assert read("rows", f"{line}\n", labelled=False) == [(1, line, {}, None)]


@pytest.mark.parametrize(
    ("name", "row", "complaint"),
    [
        ("a.svm", "1 2:x", "feature 2 is 'x'"),
        ("a.svm", "1 2:inf", "not a finite number"),
        ("a.svm", "1 2 3:1", "labels, joined by commas"),
        ("a.svm", "1 2:", "pairs such as"),
        ("a.svm", "1 5:1 2:1 5:2", "feature 5 is repeated"),
        ("a.svm", "1 1000000000000:1", "past the limit"),
        ("a.txt", "__label__ a b", "followed by a name"),
    ],
)
def test_a_bad_row_is_named(read, name, row, complaint):
    with pytest.raises(UserError, match=f"line 3: .*{complaint}"):
        read(
            name, f"__label__a 1:1\n\n{row}\n".replace("__label__a 1:1", "1 1:1" if name == "a.svm" else "__label__a b")
        )


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("a.csv", "text,labels\n,b\nOil,a\n"),
        ("a.jsonl", '\n{"text": " ", "labels": ["b"]}\n{"text": "Oil", "labels": ["a"]}\n'),
        ("a.txt", "\n__label__b\n__label__a Oil\n"),
    ],
)
def test_an_empty_row_is_named_and_skipped(read, caplog, name, content):
    assert read(name, content) == [(2, "Oil", {}, ["a"])]
    assert read.dataset.skipped == 1
    assert "line 2: nothing to classify" in caplog.text


def test_a_header_cannot_declare_far_more_labels_than_its_file_could_hold(read, caplog):
    assert read("a.svm", "1 5 10000000\n7 1:1\n")[0].truth == ["7"]
    assert read.dataset.declared_labels is None
    assert "too short for the 10000000 labels" in caplog.text
