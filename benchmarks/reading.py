"""Reading time beside learning time, for every file format.

Run `python -m benchmarks.reading`. Two text streams and two numeric sets from STREAMML_DATA are written in each format
that can hold them, repeated to at least 10,000 rows. Times are CPU microseconds a row, opening the file included, the
best of several runs with the kernels already compiled.
"""

import argparse
import csv
import gc
import gzip
import json
import math
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, TextIO

from benchmarks.data import DATA
from streamml.data.batch import Batch
from streamml.model import Model
from streamml.readers import open_dataset
from streamml.recipe import Recipe

Rows = list[dict[str, Any]]


def read(path: Path) -> Iterator[Batch]:
    with open_dataset(path) as dataset:
        for block in dataset.blocks():
            yield block.batch


def rows_of(path: Path) -> Rows:
    rows = []
    for batch in read(path):
        for row, labels in enumerate(batch.truths):
            content = {"features": batch.numbers.row(row)} if batch.numbers else {"text": batch.texts[row]}
            rows.append({**content, "labels": labels})
    return rows


def names_in(rows: Rows, key: str) -> dict[str, int]:
    return {name: place for place, name in enumerate(dict.fromkeys(name for row in rows for name in row.get(key, ())))}


def write_jsonl(rows: Rows, file: TextIO) -> None:
    file.writelines(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def write_json(rows: Rows, file: TextIO) -> None:
    json.dump(rows, file, ensure_ascii=False)


def write_table(rows: Rows, file: TextIO, delimiter: str = ",", flags: bool = False) -> None:
    features, labels = names_in(rows, "features"), names_in(rows, "labels")
    writer = csv.writer(file, delimiter=delimiter)
    writer.writerow([*(features or ["text"]), *([f"is {label}" for label in labels] if flags else ["labels"])])
    for row in rows:
        content = [row["features"].get(name, 0) for name in features] or [row["text"]]
        truth = [int(label in row["labels"]) for label in labels] if flags else [";".join(row["labels"])]
        writer.writerow(content + truth)


def write_fasttext(rows: Rows, file: TextIO) -> None:
    for row in rows:
        print(*(f"__label__{label}" for label in row["labels"]), *row["text"].split(), file=file)


def write_libsvm(rows: Rows, file: TextIO) -> None:
    features, labels = names_in(rows, "features"), names_in(rows, "labels")
    for row in rows:
        pairs = sorted((features[name], value) for name, value in row["features"].items())
        print(",".join(str(labels[name]) for name in row["labels"]), *(f"{i}:{x}" for i, x in pairs), file=file)


def write_arff(rows: Rows, file: TextIO, sparse: bool = True) -> None:
    features, labels = names_in(rows, "features"), names_in(rows, "labels")
    print(
        f"@relation 'rows: -C {len(labels)}'", *(f"@attribute L{name} {{0,1}}" for name in labels), sep="\n", file=file
    )
    print(*([f"@attribute {name} numeric" for name in features] or ["@attribute text string"]), sep="\n", file=file)
    print("@data", file=file)
    for row in rows:
        cells: dict[int, Any] = {labels[name]: 1 for name in row["labels"]}
        if features:
            cells |= {len(labels) + features[name]: value for name, value in row["features"].items()}
        else:
            cells[len(labels)] = repr(row["text"])
        if sparse:
            print("{" + ",".join(f"{column} {cells[column]}" for column in sorted(cells)) + "}", file=file)
        else:
            print(*(cells.get(column, 0) for column in range(len(labels) + len(features))), sep=",", file=file)


Writers = dict[str, Callable[[Rows, TextIO], None]]
ANY_ROWS: Writers = {"jsonl": write_jsonl, "json": write_json}
TABLES: Writers = {"csv": write_table, "flags.csv": partial(write_table, flags=True)}
CASES: dict[str, Writers] = {
    "streams/reuters.jsonl.gz": {
        **ANY_ROWS,
        **TABLES,
        "tsv": partial(write_table, delimiter="\t"),
        "arff": write_arff,
        "fasttext": write_fasttext,
    },
    "streams/goemotions.jsonl.gz": {**ANY_ROWS, **TABLES, "fasttext": write_fasttext},
    "rcv1/train_15000.svm.gz": {**ANY_ROWS, "svm": write_libsvm, "arff": write_arff},
    "mulan/yeast.arff.gz": {**ANY_ROWS, **TABLES, "svm": write_libsvm, "arff": partial(write_arff, sparse=False)},
}


def best_time(work: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(runs + 1):  # the first run loads the kernels
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return min(times[1:])


def read_through(path: Path) -> None:
    for _ in read(path):
        pass


def learn(batches: list[Batch]) -> None:
    model = Model(Recipe.named())
    for batch in batches:
        model.run(batch)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    gc.set_threshold(100_000)  # as the command line does
    print(f"{'rows':<12}{'format':<11}{'read':>7}{'gzipped':>9}{'learn':>8}")
    with tempfile.TemporaryDirectory() as folder:
        for name, writers in CASES.items():
            rows = rows_of(DATA / name)
            rows *= math.ceil(10_000 / len(rows))
            gc.freeze()  # so that no run pays for collecting among these
            for suffix, write in writers.items():
                plain, packed = Path(folder, f"rows.{suffix}"), Path(folder, f"rows.{suffix}.gz")
                with plain.open("w", encoding="utf-8", newline="") as file:
                    write(rows, file)
                packed.write_bytes(gzip.compress(plain.read_bytes(), 6))
                jobs = partial(read_through, plain), partial(read_through, packed), partial(learn, list(read(plain)))
                reading, unpacking, learning = (1e6 * best_time(job, options.runs) / len(rows) for job in jobs)
                title = Path(name).name.partition(".")[0]
                print(f"{title:<12}{suffix:<11}{reading:7.1f}{unpacking:9.1f}{learning:8.1f}", flush=True)


if __name__ == "__main__":
    main()
