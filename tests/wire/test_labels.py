"""Labels come back from each way of printing them, and any value gives labels or a clear reason."""

import json
import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamml.data.batch import Partial
from streamml.settings.groups import FieldSettings
from streamml.wire.labels import MAX_CELL_LENGTH, LabelReader
from streamml.wire.values import InvalidRecord, find, load_json

AWKWARD = st.sampled_from("\"',;|\\{}[]()<>:#= é中😀") | st.characters(categories=["Ll"], max_codepoint=127)
NAMES = st.lists(st.text(AWKWARD, max_size=6).map(lambda name: " ".join(f"x{name}".split())), unique=True, max_size=4)


def as_postgresql(names):
    quoted = ('"' + name.replace("\\", "\\\\").replace('"', '\\"') + '"' for name in names)
    return "{" + ",".join(name if name.isalpha() else other for name, other in zip(names, quoted, strict=True)) + "}"


PRINTERS = {
    "JSON": json.dumps,
    "Python": repr,
    "tuple": lambda names: repr(tuple(names)),
    "NumPy": lambda names: str(np.array(names, dtype=object)),
    "PostgreSQL": as_postgresql,
    "objects": lambda names: repr([{"id": 1, "name": name} for name in names]),
    "marks": lambda names: json.dumps(dict.fromkeys(names, True) | {"other": False}),
}


@pytest.mark.parametrize("printer", PRINTERS)
@given(NAMES)
def test_printed_labels_come_back(printer, names):
    assert LabelReader().read(PRINTERS[printer](names)) == names


SCRAPS = st.sampled_from(
    [
        *"\"',;|\\{}[]()<>: \n01.-aé²",
        "np.str_(",
        "array(",
        "c(",
        "dtype=",
        "NULL",
        "True",
        "__label__",
        "\\u",
        "\\N{",
        '"name": ',
    ]
)
CELLS = st.lists(SCRAPS, max_size=12).map("".join)
KEYS = st.sampled_from(["name", "score", "value", "choices", "taxonomy", "a", "0", ""])
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-1, 2) | st.integers() | st.floats() | CELLS,
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=8,
)
STYLES = st.builds(
    FieldSettings,
    label_separator=st.sampled_from([None, ",", " "]),
    multi_hot=st.sampled_from([None, True, False]),
    label_threshold=st.sampled_from([None, 0.5]),
    unknown_label=st.sampled_from([None, "-1"]),
)


@given(VALUES | CELLS, STYLES, st.lists(KEYS, max_size=2))
def test_any_value_gives_clean_names_or_a_one_line_reason(value, style, steps):
    try:
        truth = LabelReader(style).read(find({"labels": value}, [".".join(["labels", *steps])]))
    except InvalidRecord as refusal:
        assert str(refusal).isprintable()
        return
    names = [*truth.add, *truth.remove] if isinstance(truth, Partial) else truth or []
    assert len(set(names)) == len(names)
    assert all(name and name == unicodedata.normalize("NFC", name).strip() and name.encode() for name in names)


@pytest.mark.parametrize(
    ("cell", "reason"),
    [
        ('[{"a": ' * 100_000, "nested deeper"),
        ("a;" * MAX_CELL_LENGTH, "longer than the limit"),
        (";".join(map(str, range(2000))), "more labels than the limit"),
        ("<a" * 400_000, "longer than the limit"),
        ("['" + "\\'" * 400_000, "not closed"),
        ([0] * 300_000, "longer than the limit of 200,000"),
    ],
    ids=range(6),
)
def test_a_huge_cell_is_refused(cell, reason):
    with pytest.raises(InvalidRecord, match=reason):
        LabelReader().read(cell)


@given(st.text(st.sampled_from(["\ud83d", "\ude00", "\\", "u", "d", "a"]), max_size=8))
def test_only_halves_of_surrogate_pairs_are_replaced(text):
    assert load_json(json.dumps(text)) == text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
