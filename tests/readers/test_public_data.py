"""Every public file, against a plain reading that shares no code with the readers."""

import bz2
import gzip
import json
import re

import pytest
from sklearn.datasets import load_svmlight_file

from streamml.readers import open_dataset
from tests.readers.conftest import rows_in


def lines_of(path):
    with {".gz": gzip.open, ".bz2": bz2.open}.get(path.suffix, open)(path, "rt", encoding="utf-8") as file:
        return [line.strip() for line in file if line.strip() and not line.startswith("%")]


def plain_jsonl(path):
    return [(row["id"], row["text"], {}, row["labels"]) for row in map(json.loads, lines_of(path))]


def plain_libsvm(path):
    matrix, labels = load_svmlight_file(str(path), multilabel=True, zero_based=True)
    for row, (start, end) in enumerate(zip(matrix.indptr, matrix.indptr[1:], strict=False)):
        features = dict(zip(map(str, matrix.indices[start:end].tolist()), matrix.data[start:end].tolist(), strict=True))
        yield row + 1, "", {name: x for name, x in features.items() if x}, [str(int(label)) for label in labels[row]]


def plain_arff(path):
    lines = lines_of(path)
    data = [line.lower() for line in lines].index("@data")
    names = [line.split()[1] for line in lines[1:data]]
    names = [name[1:-1].replace("\\", "") if name[0] == "'" else name for name in names]
    if count := re.search(r"-C (\d+)", lines[0]):
        labels = set(names[: int(count[1])])
    else:
        labels = set(re.findall('name="(.*?)"', path.with_name(re.split("[-.]", path.name)[0] + ".xml").read_text()))
    for row, line in enumerate(lines[data + 1 :], 1):
        pairs = (
            [pair.split() for pair in line[1:-1].split(",") if pair] if line[0] == "{" else enumerate(line.split(","))
        )
        values = {names[int(column)]: float(value) for column, value in pairs if float(value)}
        yield row, "", {n: x for n, x in values.items() if n not in labels}, [n for n in values if n in labels]


@pytest.mark.parametrize(
    ("pattern", "reference"), [("*.jsonl*", plain_jsonl), ("*.svm*", plain_libsvm), ("*.arff*", plain_arff)]
)
def test_every_file_loads_as_it_is(data_dir, pattern, reference):
    paths = sorted(data_dir.rglob(pattern))
    assert paths
    for path in paths:
        with open_dataset(path) as dataset:
            for found, expected in zip(rows_in(dataset), reference(path), strict=True):
                assert found == expected, path
