"""Parquet files and workbooks."""

import datetime
import io
import json
import random
import sys
import tracemalloc

import openpyxl
import pandas
import pyarrow
import pytest
from pyarrow import parquet

from streamml.errors import UserError
from streamml.readers import open_dataset
from tests.readers.conftest import rows_in
from tests.readers.test_source import stdin_pipe

CSV = 'id,text,plan,size,labels\n1,"Oil\nfell",pro,0.5,a;b\n2,Gas,3,,b\n3,Tin,,2,\n'
FRAME = pandas.read_csv(io.StringIO(CSV))
NAMED = {"category_field": ("plan",), "feature_columns": ("size",)}


def as_parquet(table):
    out = io.BytesIO()
    parquet.write_table(table if isinstance(table, pyarrow.Table) else pyarrow.table(table), out, row_group_size=500)
    return out.getvalue()


def as_workbook(**sheets):
    workbook, out = openpyxl.Workbook(), io.BytesIO()
    for name, rows in sheets.items():
        sheet = workbook.create_sheet(name)
        for row in rows:
            sheet.append(row)
    workbook.save(out)
    return out.getvalue()


def workbook_of(frame):
    frame.to_excel(out := io.BytesIO())
    return out.getvalue()


WRITERS = {"parquet": as_parquet, "excel": workbook_of}


@pytest.mark.parametrize("kind", WRITERS)
def test_the_rows_are_those_of_the_same_table_in_csv(read, monkeypatch, kind):
    content = WRITERS[kind](FRAME)
    rows = read("rows", content, **NAMED)
    assert [(str(row.id), *row[1:]) for row in rows] == read("a.csv", CSV, **NAMED)
    with stdin_pipe(monkeypatch) as pipe:
        pipe.write(content)
        pipe.close()
        with open_dataset("-") as dataset:
            assert [row.text for row in rows_in(dataset)] == [row.text for row in rows]


def test_parquets_own_types(read):
    columns = {
        "text": [b"Oil", b"Gas"],
        "tags": [[{"name": "a"}], None],
        "embedding": pyarrow.array([[0.5, 1], [2, 0]], pyarrow.list_(pyarrow.float32(), 2)),
        "seen": [datetime.datetime(2024, 5, 1), None],
    }
    rows = read("a.parquet", as_parquet(columns), features_field="embedding")
    assert rows == [(1, "Oil", {"0": 0.5, "1": 1}, ["a"]), (2, "Gas", {"0": 2}, None)]


def test_a_table_of_numbers_and_flags_in_parquet(read):
    rows = read("a.parquet", as_parquet({"x": [0.5, float("nan")], "n": [7, 9], "A": [1, 0], "B": [False, True]}))
    assert rows == [(1, "", {"x": 0.5, "n": 7}, ["A"]), (2, "", {"n": 9}, ["B"])]


def test_parquets_columns_follow_a_training_file_in_any_case(read):
    read("train.csv", CSV.replace("size", "Size"), **NAMED)
    (read.folder / "rows").write_bytes(as_parquet(FRAME))
    with open_dataset(read.folder / "rows", trained=read.dataset.usage) as dataset:
        assert rows_in(dataset)[0].features == {"plan=pro": 1, "Size": 0.5}


def test_an_empty_row_group_does_no_harm(read):
    table = pyarrow.table({"text": ["Oil"], "labels": [["a"]]})
    with parquet.ParquetWriter(out := io.BytesIO(), table.schema) as writer:
        for part in (table, table[:0], table):
            writer.write_table(part)
    assert len(read("rows", out.getvalue())) == 2


@pytest.mark.parametrize(
    ("feature", "values", "expected"),
    [
        ({"_type": "List", "feature": {"_type": "ClassLabel", "names": ["a", "b"]}}, [[0, 1], []], [["a", "b"], []]),
        ({"_type": "ClassLabel", "names": ["a", "b"]}, [1, -1], [["b"], None]),
    ],
)
def test_hugging_faces_class_names(read, feature, values, expected):
    metadata = {"huggingface": json.dumps({"info": {"features": {"text": {"_type": "Value"}, "label": feature}}})}
    table = pyarrow.table({"text": ["Oil", "Gas"], "label": values}, metadata=metadata)
    assert [row.truth for row in read("a.parquet", as_parquet(table))] == expected


def test_parquet_is_streamed(tmp_path):
    peaks = []
    for rows in (1, 2000, 20_000):  # the first imports the reader
        (tmp_path / "rows").write_bytes(as_parquet({"text": ["word " * 100] * rows, "labels": [["a"]] * rows}))
        tracemalloc.start()
        with open_dataset(tmp_path / "rows") as dataset:
            assert sum(len(block.batch) for block in dataset.blocks()) == rows
        assert dataset.position == dataset.size
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 2 * peaks[1]


def test_the_sheet_and_its_header_are_found(read):
    notes = [["Read this first"]] * 9
    tickets = [["Tickets in May"], [], ["text", "labels"], ["Oil", "a"]]
    content = as_workbook(Notes=notes, Tickets=tickets, Old=[["text", "labels"], ["Gas", "b"]])
    assert read("a.xlsx", content) == [(1, "Oil", {}, ["a"])]
    assert read.dataset.description.startswith("sheet 'Tickets'")
    assert read("a.xlsx", content, sheet="Old")[0].text == "Gas"
    with pytest.raises(UserError, match=r"no sheet 'Olde' \(is it 'Old'"):
        read("a.xlsx", content, sheet="Olde")


@pytest.mark.parametrize(
    ("content", "row"),
    [
        (as_workbook(Data=[[], ["text", "labels"], ["Two\nlines", "a"], ["Gas", "['b"]]), 4),
        (as_parquet({"text": ["Oil", "Gas"], "labels": ["a", "['b"]}), 2),
    ],
    ids=["excel", "parquet"],
)
def test_a_bad_row_is_named_by_its_number(read, content, row):
    with pytest.raises(UserError, match=f"row {row}: .*not closed"):
        read("rows", content)


@pytest.mark.parametrize(("kind", "library"), [("parquet", "pyarrow"), ("excel", "python_calamine")])
def test_a_missing_library_is_named_by_its_extra(read, monkeypatch, kind, library):
    content = WRITERS[kind](FRAME)
    monkeypatch.setitem(sys.modules, library, None)
    monkeypatch.delitem(sys.modules, f"streamml.readers.{kind}", raising=False)
    with pytest.raises(UserError, match=rf"pip install 'streamml\[{kind}\]'"):
        read("rows", content)


@pytest.mark.parametrize("kind", WRITERS)
def test_a_damaged_file_gives_rows_or_a_clear_error(read, kind):
    rng, clean, refusals = random.Random(0), WRITERS[kind](FRAME), 0
    for _ in range(100):
        content = bytearray(clean)
        place = rng.randrange(5, len(content))
        content[place : place + rng.choice([1, 1, 10**6])] = rng.randbytes(1)
        try:
            read("rows", bytes(content))
        except UserError as error:
            refusals += 1
            assert str(error).isprintable()
    assert refusals > 10
