import json

import pytest

from streamml.data.batch import Partial
from streamml.readers import open_dataset
from streamml.settings.groups import FileSettings

UNCHANGED = "__debezium_unavailable_value"
ROWS = [
    ("c", {"id": 1, "body": "the parcel is late", "tags": []}),
    ("u", {"id": 1, "body": UNCHANGED, "tags": ["delivery", "login"]}),
    ("u", {"id": 1, "body": "the parcel is late", "tags": [UNCHANGED]}),
    ("u", {"id": 1, "body": "the parcel is lost", "tags": ["login", "delivery"]}),
    ("u", {"id": 1, "body": UNCHANGED, "tags": ["delivery"]}),
    ("d", {"id": 1}),
    ("c", {"id": 1, "body": "my invoice", "tags": ["billing"]}),
]


def enveloped(operation, row):
    return {"schema": None, "payload": {"op": operation, "before" if operation == "d" else "after": row}}


def flattened(operation, row):
    return row | {"__deleted": str(operation == "d").lower()}


def read(folder, form, labelled=True, **settings):
    (path := folder / "events.jsonl").write_text("".join(json.dumps(form(*each)) + "\n" for each in ROWS))
    with open_dataset(path, FileSettings(**settings), labelled=labelled) as dataset:
        return [row for batch, _ in dataset.blocks() for row in zip(batch.texts, batch.truths, strict=True)]


@pytest.mark.parametrize(("form", "envelope"), [(enveloped, "debezium"), (enveloped, None), (flattened, "debezium")])
def test_a_row_is_read_when_its_text_or_labels_change(tmp_path, form, envelope):
    assert read(tmp_path, form, envelope=envelope) == [
        ("the parcel is late", None),
        ("the parcel is late", ["delivery", "login"]),
        ("the parcel is lost", None),
        ("the parcel is lost", Partial(["delivery"], ["login"])),
        ("my invoice", ["billing"]),
    ]


def test_only_new_text_is_tagged(tmp_path):
    texts = [text for text, _ in read(tmp_path, enveloped, labelled=False)]
    assert texts == ["the parcel is late", "the parcel is lost", "my invoice"]
