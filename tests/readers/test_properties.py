"""For every reader: generated rows come back, wherever blocks are cut, and any bytes give rows or a clear error."""

import csv
import io
import json
import math
import random
from unittest.mock import patch

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from streamml.errors import UserError
from streamml.readers import source
from tests.readers.conftest import Row

LABELS = ["0", "1", "2", "17"]
FEATURES = ["0", "1", "2", "3", "4"]

awkward = st.sampled_from("\"',;|\t\n\\{}[]%#:? é中😀")
prose = st.text(awkward | st.characters(categories=["L", "N"]), max_size=12).map(lambda text: f"{text} word".strip())
numbers = st.floats(allow_nan=False, allow_infinity=False).filter(bool) | st.integers(1, 999).map(lambda n: n / 100)
label_sets = st.lists(st.sampled_from(LABELS), unique=True).map(lambda labels: sorted(labels, key=int))
contents = st.tuples(prose, st.dictionaries(st.sampled_from(FEATURES), numbers, min_size=1), label_sets)


def as_json(rows):
    return [{"text": row.text, "features": row.features, "labels": row.truth} for row in rows]


def table(rows, delimiter, flags):
    out = io.StringIO()
    writer = csv.writer(out, delimiter=delimiter, lineterminator="\n")
    writer.writerow(["text", *FEATURES, *([f"L{label}" for label in LABELS] if flags else ["labels"])])
    for row in rows:
        truth = [int(f"L{label}" in row.truth) for label in LABELS] if flags else ["|".join(row.truth) or "[]"]
        writer.writerow([row.text, *(row.features.get(name, "") for name in FEATURES), *truth])
    return out.getvalue()


def arff(rows, sparse):
    lines = [f"@relation 'r: -C -{len(LABELS)}'", "@attribute text string"]
    lines += [f"@attribute {name} numeric" for name in FEATURES] + [f"@attribute L{name} {{0,1}}" for name in LABELS]
    lines.append("@data")
    for row in rows:
        text = row.text.replace("\\", "\\\\").replace("'", "\\'").replace("\n", "\\n")
        cells = [f"'{text}'", *(row.features.get(name, 0) for name in FEATURES)]
        cells += [int(f"L{label}" in row.truth) for label in LABELS]
        pairs = ", ".join(f"{column} {cell}" for column, cell in enumerate(cells) if cell)
        lines.append(f"{{{pairs}}}" if sparse else ",".join(map(str, cells)))
    return "\n".join(lines)


def libsvm(rows):
    return "\n".join(" ".join([",".join(row.truth), *(f"{i}:{x}" for i, x in row.features.items())]) for row in rows)


def fasttext(rows):
    return "\n".join(" ".join([*(f"__label__{label}" for label in row.truth or ()), row.text]) for row in rows)


def flagged(row):
    return row._replace(truth=[f"L{label}" for label in row.truth])


def on_one_line(row):
    return row._replace(text=" ".join(row.text.split()), features={}, truth=row.truth or None)


NAMED = {"feature_columns": tuple(FEATURES)}
# For each file name: how to write rows, what the format can hold of a row, and the settings to read it with.
FORMATS = {
    "a.jsonl": (lambda rows: "\n".join(map(json.dumps, as_json(rows))), Row._make, {}),
    "a.json": (lambda rows: json.dumps(as_json(rows), ensure_ascii=False), Row._make, {}),
    "indented.json": (lambda rows: json.dumps(as_json(rows), indent=1), Row._make, {}),
    "a.csv": (lambda rows: table(rows, ",", False), Row._make, NAMED),
    "flags.tsv": (lambda rows: table(rows, "\t", True), flagged, NAMED),
    "dense.arff": (lambda rows: arff(rows, False), flagged, {}),
    "sparse.arff": (lambda rows: arff(rows, True), flagged, {}),
    "a.svm": (libsvm, lambda row: row._replace(text=""), {}),
    "a.txt": (fasttext, on_one_line, {}),
}


def sample(name, more=()):
    write, narrow, _ = FORMATS[name]
    given = [("Oil, fell", {"1": 0.5, "3": -2e-3}, ["1", "17"]), *more]
    rows = [narrow(Row(number, *content)) for number, content in enumerate(given, 1)]
    return rows, write(rows)


@pytest.mark.parametrize("name", FORMATS)
@settings(max_examples=40)
@given(st.lists(contents, max_size=8), st.sampled_from([1, 7, 50, 2**18]), st.sampled_from(["\n", "\r\n", "\r"]))
def test_rows_come_back_wherever_blocks_are_cut(read, name, more, block_bytes, newline):
    rows, content = sample(name, more)
    with patch.object(source, "BLOCK_BYTES", block_bytes):
        found = read(name, content.replace("\n", newline), **FORMATS[name][2])
    assert found == rows


def outcome(read, name, content, **settings):
    try:
        rows = read(name, content, **settings)
    except UserError as error:
        assert name in str(error)
        assert str(error).isprintable()
        return str(error)
    for row in rows:
        assert all(map(math.isfinite, row.features.values()))
        json.dumps(row, ensure_ascii=False).encode()
    return rows


@pytest.mark.parametrize("name", FORMATS)
def test_a_damaged_file_gives_rows_or_a_clear_error(read, name):
    rng = random.Random(0)
    clean = sample(name, [('Say "hi"\nthere é', {"0": 3.0}, []), ("Rates up", {"4": 1e30}, ["2"])] * 2)[1].encode()
    scraps = [*(bytes([byte]) for byte in b"\"',;|\t\n\r\\{}[]%#:? 019.e-@\0\xff"), b"9" * 30, b"", b"nan", b"\\u"]
    kinds = set()
    for _ in range(400):
        content = bytearray(clean)
        for _ in range(rng.randint(1, 4)):
            place = rng.randrange(len(content) + 1)
            content[place : place + rng.choice([0, 0, 1, 3, 20, 1000])] = rng.choice(scraps)
        options = {"labelled": rng.random() < 0.7, "skip_bad_rows": rng.random() < 0.5}
        with patch.object(source, "BLOCK_BYTES", rng.choice([5, 2**18])):
            kinds.add(type(outcome(read, name, bytes(content), **options, **FORMATS[name][2])))
    assert kinds == {str, list}


@pytest.mark.parametrize("format", [None, "jsonl", "json", "csv", "tsv", "arff", "libsvm", "fasttext"])
@given(st.sampled_from([b"", b"\x1f\x8b\x08", b"BZh9", b"\xfd7zXZ\0", b"text,labels\n"]), st.binary(), st.booleans())
def test_any_bytes_give_rows_or_a_clear_error(read, format, start, rest, labelled):
    outcome(read, "bytes", start + rest, format=format, labelled=labelled)


def test_numbers_equal_those_of_float(read):
    rng = random.Random(0)
    short = [f"{rng.uniform(-1, 1) * 10 ** rng.randint(-5, 6):.{rng.randint(6, 8)}f}" for _ in range(3000)]
    short += ["1.", ".5", "+2", "1E3", "1e-22", "007", "5e-324", "1.7976931348623157e308"]
    long = [repr(rng.uniform(-1, 1) * 10.0 ** rng.randint(-300, 300)) for _ in range(3000)]
    long += ["0." + "0" * 40 + "123", "1" * 60, "0." + "3" * 60, "1e23", str(2**53 + 1)]
    long += [f"{rng.random():.18e}" for _ in range(1000)]
    found = [row.features.get("0", 0) for row in read("n.svm", "".join(f"1 0:{x}\n" for x in short + long))]
    assert found == list(map(float, short + long))
