from typing import Any, NamedTuple

import pytest

from streamml.readers import open_dataset
from streamml.settings.groups import FileSettings


class Row(NamedTuple):
    id: Any
    text: str
    features: dict
    truth: Any


def rows_in(dataset):
    return [
        Row(ids[row], batch.texts[row], nonzero(batch.numbers, row), batch.truths[row])
        for batch, ids in dataset.blocks()
        for row in range(len(batch))
    ]


def nonzero(numbers, row):
    return {name: value for name, value in numbers.row(row).items() if value} if numbers else {}


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Save content under a name and read its rows back. `read.dataset` is the last one opened."""
    folder = tmp_path_factory.mktemp("files")

    def read(name, content, labelled=True, like=None, label_names=(), **settings):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        options = {"labelled": labelled, "like": like, "label_names": label_names}
        with open_dataset(folder / name, FileSettings(**settings), **options) as read.dataset:
            return rows_in(read.dataset)

    read.folder = folder
    return read
